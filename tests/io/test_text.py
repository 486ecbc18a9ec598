"""Delimited text: every way of writing the same ratings gives the same ratings, and bad text is refused."""

import csv
import gzip
import io
import random
from pathlib import Path

import numpy
import pytest

ROWS = [(str(u), str(100 + u * i % 17), (u + i) % 9 / 2 + 0.5) for u in range(1, 17) for i in range(1, 6)]


def lines(template, rows=ROWS):
    return "".join(template.format(*row) for row in rows)


def read(lode, content, *options, **how):
    Path("in put").write_bytes(content.encode() if isinstance(content, str) else content)
    return sorted(
        (user, item, float(value)) for user, item, value, *_ in lode("export", "in put", *options, **how).rows
    )


SPELLINGS = {
    "tabs": lines("{}\t{}\t{}\n"),
    "commas": lines("{},{},{}\n"),
    "semicolons": lines("{};{};{}\n"),
    "spaces": lines("{}   {} {}\n"),
    "double colons": lines("{}::{}::{}::978300760\n"),
    "header": "userId,movieId,rating\n" + lines("{},{},{}\n"),
    "unknown header": "wer,was,Note\n" + lines("{},{},{}\n"),
    "header in another order": "Timestamp,RATING,Item ID,user_id\n" + lines("5,{2},{1},{0}\n"),
    "further columns": lines("{},{},{},a;b;c,x y z\n"),
    "further column without a name": "user,item,rating\n" + lines("{},{},{},978300760\n"),
    "quotes": '"user","item","rating"\n' + lines('"{}","{}","{}"\n'),
    "quoted newlines": lines('{},{},{},"good,\n1,2,3\n""so"" good"\n'),
    "stray quotes": lines('{}\t{}\t{}\ta 5" disk\t"Great" film\n'),
    "padding": lines("  {} , {} ,\t{}  \n"),
    "crlf and mark": "\ufeff" + lines("{},{},{}\r\n"),
    "no final newline": lines("{},{},{}\n")[:-1],
    "blank lines": "\n\n" + lines("{},{},{}\n\n,,\n"),
    "title": "Ratings of our shop\nExported 2024-01-31\n\nuser,item,rating\n" + lines("{},{},{}\n"),
    "title over spaces": "User item ratings\nuser item rating\n" + lines("{} {} {}\n"),
    "title without header": "Ratings,,\n" + lines("{},{},{}\n"),
    "comments": "# 1 2 3\n% made by hand\n" + lines("{} {} {}\n"),
    "decimal commas": "user;item;rating\n" + lines("{};{};{}\n").replace(".", ","),
    "exponents": lines("{},{},{:+e}\n"),
    "pandas index": ",a,b,c\n" + lines("7,{},{},{}\n"),
    "R row numbers": '"user","item","rating"\n' + lines('"{}",{},{},{}\n', [(n + 1, *r) for n, r in enumerate(ROWS)]),
    "Netflix blocks": "".join(
        f"{item}:\n" + lines("{0},{2},2005-09-06\n", [row for row in ROWS if row[1] == item])
        for item in sorted({row[1] for row in ROWS})
    ),
    "Matrix Market": f"%%MatrixMarket matrix coordinate real general\n% c\n16 200 {len(ROWS)}\n" + lines("{} {} {}\n"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(lode, name):
    # Many threads cut even a small file into many blocks.
    assert read(lode, SPELLINGS[name], "--threads", 13) == sorted(ROWS)
    assert read(lode, gzip.compress(SPELLINGS[name].encode())) == sorted(ROWS)


@pytest.mark.parametrize("separator", [",", "\t", " ", ";", "::"])
def test_names_of_any_kind_in_plain_lines(lode, separator):
    kinds = ["7", "007", "0", "16777215", "16777216", "99999999", "18446744073709551623", "7a", "a7", "7.5", "-7"]
    kinds += ["é", 'a"b', "a:b", "x" * 300]
    rows = [(user, item, (u + i) % 5 + 0.5) for u, user in enumerate(kinds) for i, item in enumerate(kinds)]
    text = lines(separator.join(["{}"] * 3) + "\n", [("user", "item", "rating"), *rows])
    assert read(lode, text, "--threads", 1) == sorted(rows)


@pytest.mark.parametrize("name", ["header", "quoted newlines", "Netflix blocks", "Matrix Market"])
def test_spellings_across_ranks(lode, name):
    assert read(lode, SPELLINGS[name], ranks=5) == sorted(ROWS)


@pytest.mark.parametrize(
    "text, count",
    [
        ("ann,tea\nbob,jam\ncustomer,book\neve,pie\n", 4),
        ("ann,tea\nbob,1984\neve,pie\n", 3),
        ("ann,1984\nbob,2001\n", 2),
        ("wer,was\nann,1984\nbob,2001\n", 2),
        ("user,song\nann,tea\n", 1),
    ],
)
def test_pairs_without_values_lose_no_line(lode, text, count):
    assert len(read(lode, text, "--implicit")) == count


def test_options_override_the_layout(lode):
    assert read(lode, lines("{2}|{0}|x|{1}\n"), "--columns", "2,4,1") == sorted(ROWS)
    assert read(lode, "a!b!c\n" + lines("{2}!{1}!{0}\n"), "--separator", "!", "--columns", "C,b,a") == sorted(ROWS)


@pytest.mark.parametrize("encoding", ["UTF-16", "latin1"])
def test_encodings(lode, encoding):
    content = "user,item,rating\nJosé,crème,4\n".encode(encoding)
    assert read(lode, content, "--encoding", encoding) == [("José", "crème", 4)]
    lode.refuses(["info", "in put"], "in put, line", "--encoding")


def test_identifiers_are_text(lode):
    names = ["7", "007", "7.0", "-7", "0", "16777215", "16777216", str(10**18), "#12", "é", "名前", "NaN"]
    rows = [(name, name, float(i)) for i, name in enumerate(names)]
    assert read(lode, lines("{},{},{}\n", rows)) == sorted(rows)


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_python_csv(lode, seed):
    chance = random.Random(seed)
    name = lambda: "n" + "".join(chance.choices('ab1 ,;"\n\t\\é', k=chance.randrange(4))) + "z"  # noqa: E731
    rows = [(name(), name(), chance.randrange(-80, 80) / 8, name()) for _ in range(400)]
    text = io.StringIO()
    csv.writer(text, delimiter=",;\t"[seed % 3]).writerows([("user", "item", "rating", "note"), *rows])
    Path("in").write_bytes(text.getvalue().encode())
    last = {(user, item): value for user, item, value, _ in rows}
    run = lode("export", "in", "-o", "out.csv", "--threads", 1 + 3 * seed, ranks=3 if seed == 0 else 0)
    with open("out.csv", newline="") as file:
        assert {(user, item): float(value) for user, item, value in list(csv.reader(file))[1:]} == last
    assert run.result["duplicates"] == len(rows) - len(last)


@pytest.mark.parametrize("separator", [",", "\t", " ", "::"])
def test_usual_and_unusual_lines_mix(lode, separator):
    """Lines of small numbers take a shorter way than the others."""
    chance = random.Random(separator)
    items = ["0", "7", "007", "99999999", "123456789", "x1"]
    values = ["3", "3.", "0.1", "4.25", "1234.567", "1234.5678", "-2", "1e-2"]
    times = ["0", "978300760", "123456789012345", "1234567890123456", "5.5", "-3"]
    rows = [(str(user), *map(chance.choice, (items, values, times))) for user in range(2000)]
    text = "".join(separator.join(row) + chance.choice(["\n", "\r\n", separator + "note\n"]) for row in rows)
    Path("in").write_text(separator.join(["user", "item", "rating", "time", "note"]) + "\n" + text)
    exact = lambda rows: sorted((u, i, numpy.float32(v), float(t)) for u, i, v, t in rows)  # noqa: E731
    assert exact(lode("export", "in").rows) == exact(rows)


def test_a_long_stream_keeps_its_order_across_ranks(lode):
    # More than one round of pieces for two ranks. Every pair comes back, so only the order tells what is last.
    count, pairs = 300_000, 1000
    text = "".join(f"{n % pairs},i{n % pairs},{n},padding-padding-padding\n" for n in range(count))
    expected = sorted((str(n % pairs), f"i{n % pairs}", n) for n in range(count - pairs, count))
    assert read(lode, gzip.compress(text.encode(), 1), ranks=2) == expected
    assert lode("info", "-", stdin=text.encode()).result["duplicates"] == count - pairs
    Path("bad.gz").write_bytes(gzip.compress(text.encode() + b"1,2,x\n", 1))
    lode.refuses(["info", "bad.gz"], f"line {count + 1}:", ranks=2)


GOOD = lines("{},{},{}\n")


@pytest.mark.parametrize(
    "content, line, cause",
    [
        (GOOD + "1,2,abc\n" + GOOD, 81, '"abc" is not a number'),
        (GOOD + "1,2,nan\n", 81, "not a finite number"),
        (GOOD + "1,2,-inf", 81, "not a finite number"),
        (GOOD + "1,2,1e999\n", 81, "not a finite number"),
        (GOOD + "1,2,1e39\n", 81, "too large"),
        (GOOD + "1,2,0x10\n", 81, "not a number"),
        (GOOD + "1,2,3stars\n", 81, "not a number"),
        (GOOD + "\n1,2\n", 82, "short"),
        (GOOD + "1,,3\n", 81, "empty"),
        (GOOD + '1,"2,3\n' + GOOD, 81, "quote"),
        (GOOD + "x" * 5000 + ",2,3\n", 81, "longer than 4096"),
        (GOOD + "a,b,3\n" + "x" * 5000 + ",2,3\na,c,3\na,d,oops\n", 82, "longer than 4096"),
        ("1,2,nan\n" + GOOD, 1, "not a finite number"),
        ("1,2\n" + GOOD, 1, "short"),
        ("１,１,５\n" + GOOD, 1, "not a number"),
        ("ann,tea,3stars\n" + GOOD, 1, "not a number"),
        ("u1,i1,oops\nu2,i1,3\nu2,i2,4\n", 1, "not a number"),
        ("ann,tea\nbob,tea,3\nbob,jam,4\n", 1, "short"),
        ("user,item,rating\nann,tea,lots\nbob,jam,4\n", 2, "not a number"),
        ("user,item,rating\n1,2,4\n1,3,3,5\n", 3, "decimal comma"),
        ("1\t2\t1,234\n", 1, "ambiguous"),
        ("1 2\n3 4\n", 1, "short"),
        ("1,2,3\r4,5,1\r", 1, "carriage return"),
        ("", 1, "empty"),
        ("user,item,rating\n", 1, "empty"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 1\n", 3, "outside"),
    ],
    ids=range(26),
)
def test_bad_text_is_refused(lode, content, line, cause):
    Path("bad.csv").write_bytes(content.encode())
    lode.refuses(["factor", "train", "bad.csv", "--threads", 4], f"bad.csv, line {line}:", cause)


def test_damaged_gzip_is_refused(lode):
    whole = gzip.compress(lines("{},{},{}\n", [(n, n * n % 1009, 3) for n in range(9000)]).encode())
    Path("cut.gz").write_bytes(whole[: len(whole) // 2])
    Path("tail.gz").write_bytes(whole[:-4])
    Path("flipped.gz").write_bytes(whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:])
    lode.refuses(["info", "cut.gz"], "cut.gz, line ", "cut off")
    lode.refuses(["info", "tail.gz"], "tail.gz, line 9001", "cut off")
    lode.refuses(["info", "flipped.gz"], "flipped.gz, line ", "damaged")


def test_tables_are_exact_and_spreadsheets_safe(lode):
    Path("in.csv").write_text('user,item,rating\n=1+1,"a\tb\nc\\",-0.1\n@x,"q"",",1e-20\n')
    assert lode("export", "in.csv").rows == [["@x", 'q",', "1e-20"], ["=1+1", "a\\tb\\nc\\\\", "-0.1"]]
    lode("export", "in.csv", "-o", "out.csv")
    with open("out.csv", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'@x", 'q",', "1e-20"], ["'=1+1", "a\tb\nc\\", "-0.1"]]
