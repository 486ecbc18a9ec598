"""Past each limit of docs/limits.md, the refusal comes under a cap on memory and on processor time."""

import gzip
import resource
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import stored
from support.driver import IS_SANITIZED, Driver

MEGABYTES, SECONDS = 1024, 20
SAMPLE = "--frame 4 --rate 2 -o out.h5"
RECOVER = "--dictionary atoms.npy --sparsity 1"


def within_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (MEGABYTES << 20,) * 2)


def text(content):
    return lambda path: Path(path).write_text(content)


def endless(start, filler=b"x"):
    """Gzip that unpacks to a line of 4 GB."""
    return lambda path: Path(path).write_bytes(gzip.compress(start) + gzip.compress(filler * (1 << 20)) * 4096)


def hollow(start, size):
    """The rest is a hole, which takes no room on the disk."""

    def write(path):
        with open(path, "wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def zeros(*shape):
    return lambda path: np.lib.format.open_memmap(path, "w+", "i1", shape).flush()


def stored_with(kind, name, rows):
    """The array is truly so long, but is a hole."""

    def write(path):
        Path(path).write_bytes(Path(f"{kind}.h5").read_bytes())
        with h5py.File(path, "r+") as file:
            del file[name]
            last = np.ones((), "S1" if name.endswith("_index") else "i1")
            file.create_dataset(name, (rows,), last.dtype)[-1] = last

    return write


def sigmf(channels):
    def write(path):
        Path(path).write_text(f'{{"global": {{"core:datatype": "ri8", "core:num_channels": {channels}}}}}')
        Path(path).with_suffix(".sigmf-data").write_bytes(bytes(channels))

    return write


SOUND_LINES = b"a,b,1\n" * 60000
SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n"
FILES = [
    ("info in.csv", text("x" * 4097 + ",b,1\n"), "4096 bytes"),
    ("info in.csv --layout baskets", text("x" * 4097 + ",b\n"), "4096 bytes"),
    ("info in.csv --columns 1,2,257", text("1," * 300 + "1\n"), "first 256 fields"),
    ("info in.csv", text("a,b,1\na,c,4e38\n"), "line 2"),
    ("info in.csv", text("a,b,1\na,c," + "1" * 128 + "\n"), "line 2"),
    ("info in.gz", endless(b""), "longer than 262144 bytes"),
    ("info in.gz", endless(SOUND_LINES), "256 MB"),
    ("info in.gz --layout baskets", endless(SOUND_LINES + b'"', b"\n"), "256 MB"),
    ("info in.csv", hollow(SOUND_LINES, 300 << 20), "256 MB"),
    ("info in.mtx", text(f"{SYMMETRIC}{2**24} {2**24} 1\n{2**24} 1 1\n"), "16777215"),
    ("info in.h5", stored_with("ratings", "obs/_index", 2**31), "obs/_index"),
    ("info in.h5", stored_with("transactions", "X/indptr", 2**31), "too many rows"),
    ("text vocab in.gz --field text", endless(b'{"text": "'), "256 MB"),
    ("text cooccur corpus.txt --vocab in.txt", text("x" * 4096), "4095 bytes"),
    ("info in.vec", text("1 65537\n"), "65536"),
    ("info in.vec", text("x" * 4097 + " 1 2\n"), "too long"),
    ("info in.vec.gz", endless(b"a 1 2\n"), "no end"),
    ("text analogy vectors.h5 --questions in.txt", text("x" * 4091 + " a b c\n"), "too long"),
    (f"signal recover in.gz {RECOVER}", endless(b"", b"1"), "256 MB"),
    (f"signal recover in.npy {RECOVER}", hollow(b"\x93NUMPY\2\0" + struct.pack("<I", 2**32 - 1), 1 << 33), "header"),
    ("signal recover y.npy --dictionary in.npy --sparsity 1", zeros(4, 2**28 + 1), "268435456 columns"),
    ("signal recover in.npy --dictionary in.npy --sparsity 1", zeros(2**22 + 1), "4194304 rows"),
    (f"signal sample in.npy {SAMPLE}", zeros(65537, 65537), "65536 channels"),
    (f"signal sample in.sigmf-meta {SAMPLE}", sigmf(65537), "65536"),
    (f"signal sample in.sigmf-meta {SAMPLE}", hollow(b"{", 1 << 32), "64 MB"),
    ("signal sample in.sigmf-meta --frame 4097 --rate 2 -o out.h5", sigmf(65536), "268435456 samples"),
]
OPTIONS = [
    ("factor train ratings.csv --factors 513", "512"),
    ("factor tune ratings.csv --factors 2,513", "512"),
    ("text cooccur corpus.txt --window 10001", "10000"),
    ("text embed corpus.txt --dimensions 4097", "4096"),
    ("signal sample recording.npy --frame 4194305 --rate 2 -o out.h5", "--frame"),
    ("signal sample - --frame 4 --rate 2 --channels 65537", "65536"),
    ("signal recover - --frame 4097 --rate 4097 --channels 65536 --sparsity 1", "268435456"),
    ("signal phase --atoms 1:100001", "100000"),
    ("signal phase --atoms 1000:2000 --measurements 1:100 --sparsity 1", "100000"),
]


@pytest.fixture
def lode(lode):
    stored.copy_all()
    return Driver("--device", "cpu", "--threads", "1")


@pytest.mark.parametrize("command, write, phrase", FILES)
def test_files(lode, command, write, phrase):
    path = next(word for word in command.split() if word.startswith("in."))
    write(path)
    try:
        lode.refuses(command.split(), phrase, preexec_fn=within_caps)
    finally:
        Path(path).unlink()


@pytest.mark.parametrize("command, phrase", OPTIONS)
def test_options(lode, command, phrase):
    lode.refuses(command.split(), phrase, preexec_fn=within_caps)


def test_an_endless_word_is_left_out(lode):
    Path("long.gz").write_bytes(gzip.compress(b"a ") + gzip.compress(b"x" * (1 << 20)) * 64)
    run = lode("text", "vocab", "long.gz", "--memory", "4M", preexec_fn=within_caps)
    assert run.rows == [["a", "1"]] and run.result["too_long"] == 1
