"""Every reader of text, on files as people save them: the clean file's result, or a message that helps."""

import csv
import gzip
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.driver import Driver

FILE = "my filé.txt"
DRAW = random.Random(1)
USERS, WORDS = ["Zoë", "José", "ann", "bob"], ["café", "tea", "milk", "jam", "naïve"]
PAIRS = [(user, word) for user in USERS for word in DRAW.sample(WORDS, 3)]
VECTORS = [(word, *(round(DRAW.gauss(0, 1), 2) for _ in range(3))) for word in WORDS]
LINES = [DRAW.choices(WORDS, k=DRAW.randint(2, 6)) for _ in range(12)]
MINE = "itemsets mine {} --min-count 1"


@dataclass
class Reader:
    command: str
    rows: list
    header: tuple = ()  # A table has one.
    separator: str = ","
    encoding: str = "--encoding"
    is_ordered: bool = False  # Its header's names mean nothing.

    def text(self, separator=None, cell=str, name=str, order=1):
        rows = [[name(word) for word in self.header]] * bool(self.header) + self.rows
        return "".join((separator or self.separator).join(map(cell, row[::order])) + "\n" for row in rows)


READERS = {
    "ratings": Reader("export {}", [(*p, DRAW.randint(2, 10) / 2) for p in PAIRS], ("user_id", "item_id", "rating")),
    "pairs": Reader("factor predict model.h5 {}", PAIRS, ("user_id", "item_id")),
    "item list": Reader("factor recommend model.h5 --items {}", [(w, "x") for w in WORDS[:3]], ("item_id", "note")),
    "titles": Reader("factor similar model.h5 --names {}", [(w, f"Le {w}") for w in WORDS], ("item_id", "title")),
    "table": Reader(f"{MINE} --layout table", [(*p, DRAW.choice([1.5, 2.25])) for p in PAIRS], ("who", "what", "kg")),
    "orders": Reader(f"{MINE} --layout pairs", PAIRS, ("order_id", "product")),
    "flags": Reader(f"{MINE} --layout flags", [DRAW.choices([0.0, 1.0], k=3) for _ in range(9)], WORDS[:3]),
    "rated words": Reader(
        "text similarity vectors.txt {}",
        [(a, b, DRAW.randint(1, 99) / 10) for a in WORDS for b in WORDS if a < b],
        ("word_1", "word_2", "score"),
    ),
    "vocabulary": Reader(
        "text cooccur corpus.txt --vocab {}", [(w, 5) for w in WORDS[:3]], ("word", "count"), "\t", "--words-encoding"
    ),
    "vector table": Reader("text neighbors {} tea", VECTORS, ("word", *(f"dimension_{k}" for k in "123")), "\t"),
    "matrix": Reader(
        "signal recover {} --dictionary atoms.npy --sparsity 2",
        [row[1:] for row in VECTORS],
        ("a", "b", "c"),
        is_ordered=True,
    ),
    "Netflix": Reader("export {}", [("1:",), ("Zoë", 3, "2005-09-06"), ("2:",), ("ann", 4, "2005-09-07")]),
    "baskets": Reader(MINE, [["#12", "tea"], *LINES]),
    "corpus": Reader("text cooccur {} --tokens spaces", [["#12", "tea"], *LINES], separator=" "),
    "JSON Lines": Reader(
        "text vocab {} --field t", [[json.dumps({"t": " ".join(w)}, ensure_ascii=False)] for w in LINES]
    ),
    "stop words": Reader("text vocab corpus.txt --stop-words {}", [["café"], ["tea"]], encoding="--words-encoding"),
    "vectors": Reader("text similarity {} rated.txt", [(5, 3), *VECTORS], separator=" ", encoding="--words-encoding"),
    "questions": Reader("text analogy vectors.txt --questions {}", [(":", "one"), WORDS[:4], WORDS[1:]], separator=" "),
}

SAVINGS = {
    "Windows": lambda r: "\ufeff" + r.text().replace("\n", "\r\n").rstrip(),
    "blank lines": lambda r: "\n" + r.text().replace("\n", "\n\n"),
    "gzip": lambda r: gzip.compress(r.text().encode()),
}

TABLE_SAVINGS = {
    "title": lambda r: "Our shop\n\n" + r.text(),
    "title with a comma": lambda r: "Our shop, last March\n\n" + r.text(),
    "notes": lambda r: "".join(f"{k}{r.separator}{v}\n" for k, v in ["Aa", "Bb", "Cc", ("Rows", 12)]) + "\n" + r.text(),
    "comments": lambda r: '# made, today; "by me\n% 1 2 3\n' + r.text(),
    "empty rows": lambda r: r.text(";").replace("\n", "\n;;\n"),
    "padding": lambda r: r.text(cell=" {}  ".format),
    "quotes": lambda r: r.text(cell='"{}"'.format),
    "tabs": lambda r: r.text("\t"),
    "decimal commas": lambda r: r.text(";").replace(".", ","),
    "Excel's separator": lambda r: "sep=;\n" + r.text(";"),
    "another order": lambda r: r.text(order=1 if r.is_ordered else -1),
    # In these two, the names are the items.
    "another case": lambda r: r.text(
        name=lambda n: n if r.command.startswith(MINE) and r.header[0] != "order_id" else n.upper().replace("_", " ")
    ),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "r.csv").write_text(READERS["ratings"].text())
    Driver().train(folder / "r.csv", "--factors", 2, "-o", folder / "model.h5")
    return folder / "model.h5"


@pytest.fixture
def read(lode, model):
    """Runs a reader's command on some content, and returns what it prints or expects a refusal."""
    Path("model.h5").symlink_to(model)
    Path("corpus.txt").write_text(READERS["corpus"].text())
    Path("vectors.txt").write_text(READERS["vectors"].text())
    Path("rated.txt").write_text(READERS["rated words"].text())
    np.save("atoms.npy", np.eye(3))

    def run(name, content, *options, says=None, **how):
        Path(FILE).write_bytes(content.encode() if isinstance(content, str) else content)
        words = [*(word.format(FILE) for word in READERS[name].command.split()), *options]
        return lode.refuses(words, FILE, *says, **how) if says else lode(*words, **how).out

    return run


@pytest.mark.parametrize("name", READERS)
def test_savings(read, name):
    reader = READERS[name]
    clean = read(name, reader.text())
    assert clean.count("\n") > 2
    savings = SAVINGS | (TABLE_SAVINGS if reader.header else {})
    assert [saving for saving, save in savings.items() if read(name, save(reader)) != clean] == []
    for encoding in "UTF-16", "latin1":
        content = reader.text().encode(encoding)
        assert read(name, content, reader.encoding, encoding) == clean
        if content != reader.text().encode():
            read(name, content, says=[", line ", reader.encoding])
    worst = (
        "\ufeffOur shop\r\n\r\n" + TABLE_SAVINGS["decimal commas"](reader)
        if reader.header
        else SAVINGS["Windows"](reader)
    )
    assert read(name, worst, ranks=3) == clean


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("ranks", [0, 3])
def test_batches_and_ranks_cut_inside_quotes(lode, ranks, pack):
    rows = [(n % 997, n % 101, n % 9 / 2) for n in range(12_000)]
    note = '"' + '1;2;3\r\n""a"";\r\n' * 6 + '"'
    Path("clean").write_text("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in rows))
    saved = "Title\r\nNote;Rating;Item;User\r\n" + "".join(f"{note};{r};{i};{u}\r\n" for u, i, r in rows)
    Path("saved").write_bytes(pack(saved.replace(".", ",").encode()))
    for layout in [], ["--layout", "pairs", "--columns", "user,item"]:
        for name, how in ("clean", 0), ("saved", ranks):
            lode("import", name, *layout, "--memory", "1M", "-o", f"{name}.h5", ranks=how)
        assert lode("export", "saved.h5").out == lode("export", "clean.h5").out


RATED = "user,item,rating\n1,7,4\n2,7,3\n"
DATED = "user,item,rating,date\n1,7,4,{}\n2,7,3,{}\n"
ISO = DATED.format("2024-02-01", "2024-02-13")
TABLE = "colour,size\n" + "red,1\nblue,2\n" * 5
CODES = "".join(f"T{n // 2},{word}\n" for n, word in enumerate(WORDS * 2))

# The reader, a file, the clean file, and any options for the first.
SAME = {
    "line numbers": ("ratings", "id,user,item,note\n8,1,7,4\n9,2,7,3\n", RATED),
    "line numbers without a rating": ("ratings", "id,user,item\n8,1,7\n", "1,7,1\n", "--implicit"),
    "rows beside users": ("ratings", "row,user,item,count,rating\n8,1,7,5,4\n9,2,7,5,3\n", RATED),
    "users as id": ("ratings", "id,item,rating\n1,7,4\n2,7,3\n", RATED),
    "title of usual names": ("ratings", "User ratings\n1 7 4\n2 7 3\n", RATED),
    "title of two cells": ("ratings", "Ratings, March\n1,7,4\n2,7,3\n", RATED),
    "comment of usual names": ("ratings", "# movie ratings today\n1 7 4\n2 7 3\n", RATED),
    "names of several words": ("ratings", "avg_rating,ProductNo,customer no\n4,7,1\n3,7,2\n", RATED),
    "plurals": ("ratings", "items,users,ratings\n7,1,4\n7,2,3\n", RATED),
    "names that only mention": ("ratings", "account,movie_no,user_rating\n1,7,4\n2,7,3\n", RATED),
    "joined pairs": ("pairs", "user,item\nann,tea\nuser,item\nbob,jam\n", "ann,tea\nbob,jam\n"),
    "joined tables": ("table", (TABLE + "red,3\n" * 200) * 2, TABLE + "red,3\n" * 400 + TABLE.split("\n", 1)[1]),
    "header in a comment": ("ratings", "# rating item user\n4 7 1\n3 7 2\n", RATED),
    "loose --columns": ("ratings", "NOTE,Élève,Le film\n4,1,7\n3,2,7\n", RATED, "--columns", "élève, le_film,note"),
    "minus sign": ("ratings", "1,7,\u22124\n", "1,7,-4\n"),
    "late banner": ("ratings", "\n%%MatrixMarket matrix coordinate real general\n2 7 2\n1 7 4\n2 7 3\n", RATED),
    "day first": ("ratings", DATED.format("01/02/2024", "13/02/2024"), ISO),
    "month first": ("ratings", DATED.format("2/1/2024 0:00", "2/13/2024 12:00 AM"), ISO),
    "short years": ("ratings", DATED.format("2/1/24", "2/13/24"), ISO, "--date-order", "mdy"),
    "named months": ("ratings", DATED.format("1-Feb-24", "February 13 2024"), ISO),
    "header over codes": ("pairs", "wer,was\n" + CODES, CODES),
    "orders over codes": ("orders", "visit,thing\n" + CODES, CODES),
    "orders with a gap": ("orders", CODES.replace("T1,", "\nT77,egg\nT1,", 1), CODES + "T77,egg\n"),
    "orders under a comment": ("orders", "# product,order\ntea,1\njam,1\n", "1,tea\n1,jam\n"),
    "list with columns": ("item list", "tea;Le thé\njam;Confiture\n", "tea\njam\n"),
    "groups above a header": ("table", "Looks,\n" + TABLE, TABLE),
    "table under a comment": ("table", "# " + TABLE, TABLE),
    "header by --columns": ("table", "Survey, March\n" + TABLE, TABLE, "--columns", "colour,size"),
    "flags from NumPy": ("flags", "# a,b\n1.000e+00,0.000e+00\n1.000e+00,1.000e+00\n", "a,b\n1,0\n1,1\n"),
    "quotes in a vocabulary": ("vocabulary", 'word\tcount\n"\t9\ntea\t5\n"\\\\\t4\n', '"\ntea\n"\\\n'),
    "R's row numbers": ("matrix", '"a" "b" "c"\n"1" 1.5 2 3\n"2" 4 5 6\n', "1.5,2,3\n4,5,6\n"),
    "quoted newlines": ("matrix", ',"a\n1","b\n2","c\n3"\n"x,\ny",1.5,2,3\nz,4,5,6\n', "1.5,2,3\n4,5,6\n"),
    "title with a year": ("matrix", "2024 run\na,b,c\n1.5,2,3\n", "1.5,2,3\n"),
    "minus signs": ("matrix", "\u22121,\u22122,\u22123\n4,5,6\n", "-1,-2,-3\n4,5,6\n"),
}


@pytest.mark.parametrize("case", SAME)
def test_same_result(read, case):
    name, saved, clean, *options = SAME[case]
    assert read(name, saved, *options) == read(name, clean)


# The reader, a file, what the message has to say, and any options.
REFUSED = {
    "unclear dates": ("ratings", DATED.format("01/02/2024", "02/02/2024"), ["line 2", "--date-order"]),
    "mixed dates": ("ratings", DATED.format("13/02/2024", "02/14/2024"), ["line 3", "--date-order"]),
    "unknown names": ("ratings", "Note;Wer;Was\n4,5;1;7\n3;2;7\n", ["line 1", "--columns"]),
    "title or header": ("ratings", "Movie ratings today\n1 7 4\n", ["line 1", "--columns"]),
    "another column": ("ratings", "user,item,genre,note\n1,7,drama,4\n", ["line 2", "--columns"]),
    "Latin-1 header": ("ratings", "élève,b,c\n1,7,4\n".encode("latin1"), ["--encoding"], "--columns", "élève,b,c"),
    "workbook": ("ratings", b"PK\3\4\24\0", ["CSV"]),
    "last line of gzip": ("ratings", gzip.compress(b"1,7,4\n2,7,x", mtime=0), ["line 2:"]),
    "no titles": ("titles", "Le thé,tea\n", ['"title"']),
    "no header": ("table", "red,1\nblue,2\nred,2\n", ["line 1", "--no-header"]),
    "units": ("table", TABLE.replace("\n", "\nname,cm\n", 1), ["line 2", "--columns"]),
    "title or table": ("table", "Shop, March\n\nwho,what\nann,tea\nbob,jam\n", ["line 3", "--columns"]),
    "bars": ("baskets", "whole milk|tea\njam|tea\n", ["--separator"]),
    "one word": ("rated words", "tea,jam,1\ntea,,2\n", ["line 2", "the second word"]),
    "no words": ("rated words", "", ["two words"]),
    "lost dimension": ("vector table", "word\tdimension_2\ntea\t1\n", ["line 1", "dimension_1"]),
    "one column or two": ("matrix", "volts\n1,5\n2,25\n", ["line 2", "--separator"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_helps(read, case):
    name, content, phrases, *options = REFUSED[case]
    read(name, content, *options, says=phrases)


@pytest.mark.parametrize("field", [[], ["--field", "t"]])
@pytest.mark.parametrize(("source", "ranks"), [("plain", 0), ("plain", 3), ("gz", 3), ("-", 0), ("-", 3)])
def test_a_corpus_names_the_line(lode, source, ranks, field):
    good = b'{"t": "some words"}\n'
    content = b"\xef\xbb\xbf" + good * 2500 + b'{"t": "caf\xe9"}\n' + good * 9
    content = content.replace(b"words", b"words" * 25)
    Path("first").write_bytes(good * 7)
    Path("plain").write_bytes(content)
    Path("gz").write_bytes(gzip.compress(content))
    words = ["text", "vocab", "first", source, *field, "--memory", "1M"]
    lode.refuses(words, ", line 2501:", "--encoding", ranks=ranks, stdin=content if source == "-" else b"")


def test_sigmf_metadata(lode):
    np.arange(64, dtype="f4").tofile("a b.sigmf-data")
    text = '{"global": {\r\n"core:datatype": "rf32_le", "core:author": "Zoë",\r\n\r\n"core:sample_rate": 8000}}'
    words = ["signal", "sample", "a b.sigmf-meta", "--frame", 16, "--rate", 8, "-o", "out.h5"]
    Path(words[2]).write_bytes(text.encode("utf-8-sig"))
    lode(*words)
    assert lode("info", "out.h5").result["sample_rate"] == 8000
    for content, phrase in [
        (text.replace("8000", '"8000"').encode(), "core:sample_rate"),
        (text.replace("8000", "8000,5").encode(), "line 4"),
        (text.encode("utf-16"), "UTF-8"),
    ]:
        Path(words[2]).write_bytes(content)
        lode.refuses(words, phrase)


@pytest.mark.parametrize(
    "command",
    [
        "export r.csv",
        "export formulas.h5",
        "factor predict formulas.h5 r.csv",
        "factor recommend formulas.h5 --include-seen --names r.csv",
        "factor similar formulas.h5",
        "itemsets rules r.csv --layout baskets --min-count 1",
        "text vocab words --tokens spaces",
        "text cooccur words --tokens spaces",
        "export v.vec",
        "text neighbors v.vec =a",
        "text analogy v.vec --questions q",
    ],
)
def test_no_csv_has_a_formula(lode, command):
    Path("r.csv").write_text("=a,=a,1\n=a,@b,2\n@b,+c,3\n")
    Path("words").write_text("=a @b +c -d\n")
    Path("v.vec").write_text("=a 1 2\n@b 2 1\n+c 1 1\n")
    Path("q").write_text(": =a\n=a @b +c =a\n")
    if "formulas.h5" in command:
        lode.train("r.csv", "--factors", 2, "-o", "formulas.h5")
    lode(*command.split(), "-o", "out.csv")
    cells = [cell for row in csv.reader(Path("out.csv").read_text().splitlines()) for cell in row]
    assert any(cell[:2] in ("'=", "'@") for cell in cells)
    assert not any(cell.startswith(("=", "@", "+", "-d")) for cell in cells)
