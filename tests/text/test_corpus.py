"""The ways in which a corpus arrives all give the plain file's counts."""

import gzip
import json
import os

import pytest
from text.reference import documents, listed_pairs, listed_words, pairs, random_text, vocabulary, write

TEXT = random_text(3, tokens=20000, words=100).replace("\r", "")
LINES = TEXT.split("\n")
COUNT = ["text", "cooccur", "--tokens", "spaces", "--window", "3", "--min-count", "3", "--memory", "1M"]


def records(lines):
    return "".join(json.dumps({"id": i, "body": line}, ensure_ascii=i % 2 == 0) + "\n" for i, line in enumerate(lines))


@pytest.fixture(scope="module")
def expected():
    lines = documents(TEXT, "spaces")
    return pairs(lines, [word for word, _ in vocabulary(lines, 3)], 3)


FORMS = {
    "windows": (("\ufeff" + TEXT.replace("\n", "\r\n")).encode(), []),
    "bare returns": (TEXT.replace("\n", "\r").encode(), []),
    "gzip": (gzip.compress(("\ufeff" + TEXT).encode()), []),
    "utf-16": (TEXT.encode("utf-16"), ["--encoding", "UTF-16"]),
    "json": (("\ufeff" + records(LINES).replace("\n", "\r\n\n")).strip("\r\n").encode(), ["--field", "body"]),
    "gzip json": (gzip.compress(records(LINES).encode()), ["--field", "body"]),
}


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("form", FORMS)
def test_forms(lode, expected, form, ranks):
    content, options = FORMS[form]
    assert listed_pairs(lode(*COUNT, write("a corpus", content), *options, ranks=ranks)) == expected


@pytest.mark.parametrize("ranks", [0, 2])
def test_standard_input(device, expected, ranks):
    assert listed_pairs(device(*COUNT, "-", stdin=TEXT.encode(), ranks=ranks)) == expected


@pytest.mark.parametrize("ranks", [0, 5])
def test_folders_of_mixed_files(lode, expected, ranks):
    for i in range(20):
        text = "\n".join(LINES[i::40]).encode()
        write(f"corpus/{i % 3}/{i}", gzip.compress(text) if i % 2 else text)
    write("corpus/empty", "")
    write("corpus/.hidden/file", b"\xff")
    write("large.gz", gzip.compress("\n".join(line for i, line in enumerate(LINES) if i % 40 >= 20).encode()))
    assert listed_pairs(lode(*COUNT, "large.gz", "corpus", ranks=ranks)) == expected


def test_a_record_is_one_document(lode):
    write("c", '{"t": "a\\nb\\u0000c \\ud83d d \\ud801\\udc28"}\n{"t": null}\n{"t": "e\\\\u0000"}\n')
    run = lode("text", "cooccur", "c", "--field", "t", "--window", "1", "--context", "right")
    assert [pair[:2] for pair in listed_pairs(run)] == [("a", "b"), ("b", "c"), ("c", "d"), ("d", "𐐨"), ("e", "u0000")]


@pytest.mark.parametrize(("ranks", "pack"), [(0, bytes), (3, bytes), (3, gzip.compress)])
def test_invalid_text_is_located(device, ranks, pack):
    write("first", "fine\n" * 50)
    write("second", pack("\ufeff".encode() + b"word\n" * 20000 + b"caf\xe9 " + b"word " * 9000))
    arguments = ["text", "cooccur", "first", "second", "--memory", "1M", "-o", "out.h5"]
    device.refuses(arguments, "second, line 20001:", "--encoding", "--skip-invalid", ranks=ranks)
    assert sorted(os.listdir()) == ["first", "second"]


def test_skips_each_kind_of_invalid_sequence(device):
    faults = [b"\x80", b"\xc0\xaf", b"\xe0\x80\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff", b"\0", b"\xe2\x82"]
    run = device("text", "vocab", write("c", b"".join("é".encode() + fault for fault in faults)), "--skip-invalid")
    assert listed_words(run) == [("é", len(faults))]
    assert run.result["invalid_bytes"] == sum(map(len, faults))


def test_skips_what_an_encoding_lacks(lode):
    write("c", "ab".encode("utf-16-le") + b"\x00\xd8" + "cd".encode("utf-16-le"))
    lode.refuses(["text", "vocab", "c", "--encoding", "UTF-16LE"], "c, line 1", "--encoding")
    assert listed_words(lode("text", "vocab", "c", "--encoding", "UTF-16LE", "--skip-invalid")) == [
        ("ab", 1),
        ("cd", 1),
    ]


def test_refusals(lode):
    os.mkdir("empty")
    write("folder/v.tsv", "a")
    for arguments, phrase in [
        (["none"], "none: No such file"),
        (["empty"], "holds no files"),
        (["folder", "-o", "folder/v.tsv"], "also an input"),
        ([write("cut.gz", gzip.compress(TEXT.encode())[:-100])], "cut off"),
        ([write("wide", "plain".encode("utf-16-le"))], "wide, line 1: this is not UTF-8"),
        ([write("c.jsonl", '{"t": "a"}\n{"u": "b"}\n')], "--field"),
        (["c.jsonl", "--field", "t"], 'line 2: the record has no text in a field "t"'),
        ([write("two", '{"t": "a"} {"t": "b"}'), "--field", "t"], "line 1: the line is not one JSON object"),
        ([write("latin", b'{"t": "\xe9"}'), "--field", "t"], "line 1: this is not UTF-8"),
    ]:
        lode.refuses(["text", "vocab", *arguments], phrase)
