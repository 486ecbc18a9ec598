"""What is fuzzed: for each parser, the name of its file, a command that reads it, and sound inputs to start from."""

import gzip
import io
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Target(NamedTuple):
    file: str
    command: str
    seeds: list

    @property
    def arguments(self):
        """For the harness, up to libFuzzer's own."""
        return [self.file, *self.command.split(), "--device", "cpu", "--threads", "1", "--quiet", "--"]


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


RATINGS = [
    b"1 2 3.5\n1 3 4\n2 2 1e0\n",
    b'\xef\xbb\xbfTitle\r\n# note\r\nmovieId;userId;rating;date\r\n"a;""b""\n";Zo\xc3\xab;3,5;31 Jan 2024\r\n',
    b"1::2::5::2024-01-31T10:00:00+01:00\n2::2::4::978300760\n",
    b"%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n1 1 2.5\n3 1 1\n",
    b"%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 1\n3 1\n",
    b"1:\n7,3,2005-09-06\n8,5,2005-05-13\n2:\n7,4,2004-01-02\n",
    gzip.compress(b"a\tb\t1\nc\td\t2\n", mtime=0),
]
BASKETS = [b"1 2 3\n2 3\n\n#12 3\n", b'milk,"a, b",,\r\ncaf\xc3\xa9,milk,,\r\n']
TABLES = [b'Title\n\n,age,"sex",town\n0,18,f,a\n1,34.5,m,\n2,NA,f,"b\nc"\n3,70,m,a\n', b"a;b\n1,5;x\n2;y\n3;y\n"]
CORPORA = ["The cat's CAFÉ, Straße İ 12\r\nкот 猫 e\u0301 running\n".encode(), gzip.compress(b"a b a\nb c\n", mtime=0)]
WORD2VEC = b"2 2\n" + b"".join(word + b" " + struct.pack("<2f", 1, -2) + b"\n" for word in (b"a", b"b"))
VECTORS = b"4 2\na 1 0\nb 0.5 1\nc -1 2e0\nD 1 1\n"
SIGMF = b"""{"global": {"core:datatype": "ci16_le", "core:num_channels": 2, "core:sample_rate": 8e3,
"core:trailing_bytes": 0}, "captures": [{"core:frequency": 1e8, "core:header_bytes": 0}]}"""
MATRICES = [npy(np.eye(2, dtype=">f4")), npy(np.ones((3, 2), "c16", order="F")), npy(np.arange(2, dtype="i2"))]
SAMPLE = "--frame 4 --rate 2 -o -"
RECOVER = "--dictionary atoms.npy --sparsity 1"

TARGETS = {
    "numbers": Target("numbers", "", [b"-1.5e-3", b"1,25", b"2024-01-31T10:00:00.5+01:00", b"31 Jan 2024 1:02 PM"]),
    "options": Target("options", "", [b"a\n--factors\n1,2\n--memory=2G\n--time-limit\n8h\n-qo\nb\n--user=1\n--seed=9"]),
    "columns": Target("unused", "export ratings.csv --columns @", [b"user,2,rating", b"1,2,3,4"]),
    "shares": Target("unused", "itemsets mine baskets.txt --min-support @", [b"50%", b"0.25", b"1e-1"]),
    "ranges": Target("unused", "signal phase --atoms 4 --measurements 2 --trials 1 --sparsity @", [b"1,2", b"1:2:1"]),
    "ratings": Target("in.txt", "export in.txt --implicit", RATINGS),
    "utf-16": Target("in.txt", "export in.txt --encoding UTF-16", ["ü,b,1\nc,d,2\n".encode("utf-16")]),
    "libpmf": Target("libpmf/meta", "info libpmf", [b"2 2\n2 train\n0 test\n"]),
    "lists": Target(
        "in.csv", "factor similar model.h5 --items in.csv --names in.csv", [b'item,title\n1,"A, b"\ntea,Tea\n']
    ),
    "word-pairs": Target("in.txt", "text similarity words.vec in.txt", [b"Word 1,Word 2,Human\na,b,1\na,c,2.5\n"]),
    "baskets": Target("in.txt", "itemsets mine in.txt --top 3 --max-size 2", BASKETS),
    "table": Target("in.txt", "info in.txt --layout table --bins 2", TABLES),
    "pairs": Target("in.txt", "info in.txt --layout pairs", [b"order_id,product\n1,a\n2,b\n1,b\n", b"1 a\n1 b\n"]),
    "flags": Target("in.txt", "info in.txt --layout flags", [b",a,b\n0,1,0\n1,True,yes\n2,0,\n"]),
    "corpus": Target("in.txt", "text vocab in.txt --memory 1M --stem english", CORPORA),
    "stop-words": Target("in.txt", "text vocab corpus.txt --memory 1M --stop-words in.txt", CORPORA),
    "tokens": Target("in.txt", "text cooccur in.txt --memory 1M --window 2 --skip-invalid", CORPORA),
    "spaces": Target("in.txt", "text vocab in.txt --memory 1M --tokens spaces", CORPORA),
    "json-lines": Target(
        "in.jsonl",
        "text vocab in.jsonl --memory 1M --field text",
        [b'{"a": [1, {"text": 2}], "text": "x\\n\\u00e9\\ud83d\\ude00 y"}\n\n{"text": "z"}\n'],
    ),
    "vocabulary": Target(
        "in.txt",
        "text cooccur corpus.txt --memory 1M --vocab in.txt",
        [b"word\tcount\na\t2\nb\\\\\t1\n", b"b 1\na 1\n"],
    ),
    "glove": Target(
        "in.bin",
        "text embed in.bin --vocab corpus.txt --memory 1M --method glove --dimensions 2 --iterations 1",
        [struct.pack("<iidiid", 1, 2, 1.5, 2, 1, 1.5)],
    ),
    "vectors": Target("in.vec", "export in.vec", [VECTORS, b"a 1 2\r\nb c 3 4", b"word\tdimension_1\na\\\\\t1\n"]),
    "binary-vectors": Target("in.bin", "text neighbors in.bin a", [WORD2VEC]),
    "questions": Target(
        "in.txt", "text analogy words.vec --questions in.txt", [b": gram1\na b c d\n# note\nA b x c\n"]
    ),
    "npy": Target("in.npy", f"signal recover in.npy {RECOVER}", MATRICES),
    "npy-recording": Target("in.npy", f"signal sample in.npy {SAMPLE}", MATRICES),
    "matrix": Target("in.txt", f"signal recover in.txt {RECOVER}", [b"# note\n,a,b\n0,1,2\n1,3,4\n", b"(1-2j) 3e1j\n"]),
    "sigmf": Target("in.sigmf-meta", f"signal sample in.sigmf-meta {SAMPLE}", [SIGMF]),
}


def write_companions(folder: Path):
    """The files that the commands read beside the fuzzed one."""
    (folder / "libpmf").mkdir(exist_ok=True)
    for name, content in {
        "ratings.csv": b"user,item,rating,time\na,b,1,5\nc,d,2,6\n",
        "libpmf/train": b"1 1 5\n2 2 3\n",
        "baskets.txt": b"a b\nb c\n",
        "corpus.txt": b"a b a\nb c\n",
        "model.h5": (Path(__file__).parents[1] / "stored/model.h5").read_bytes(),
        "words.vec": VECTORS,
        "atoms.npy": npy(np.array([[1.0, 0, 1], [0, 1, 1]])),
        "in.sigmf-data": bytes(range(48)),
    }.items():
        (folder / name).write_bytes(content)
