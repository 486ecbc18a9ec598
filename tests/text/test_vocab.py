"""Tokens and vocabularies."""

import csv
import unicodedata
from pathlib import Path

import pytest
from text.reference import documents, listed_words, random_text, vocabulary, write


@pytest.mark.parametrize(("tokens", "keep_case"), [("words", False), ("words", True), ("spaces", False)])
def test_matches_the_reference_across_batches(device, tokens, keep_case):
    text = random_text(1, tokens=30000, words=8000)
    lines = documents(text, tokens, keep_case)
    run = device(
        "text", "vocab", write("c.txt", text), "--tokens", tokens, "--memory", "1M", *["--keep-case"] * keep_case
    )
    assert listed_words(run) == vocabulary(lines)
    assert (run.result["tokens"], run.result["words"]) == (sum(map(len, lines)), len(vocabulary(lines)))


def test_folds_and_composes(device):
    run = device("text", "vocab", write("c.txt", "Straße STRASSE cafe\u0301 CAFÉ, 人人x2 don't"))
    assert listed_words(run) == [("café", 2), ("strasse", 2), ("人", 2), ("don", 1), ("t", 1), ("x2", 1)]


@pytest.mark.parametrize("keep_case", [False, True])
def test_folds_every_letter_and_every_pair_that_composes(lode, keep_case):
    letters = [chr(code) for code in range(0x80, 0x10000) if unicodedata.category(chr(code))[0] in "LMN"]
    text = " ".join(f"ж{letter} ж{unicodedata.normalize('NFD', letter)}" for letter in letters)
    run = lode("text", "vocab", write("c.txt", text), *["--keep-case"] * keep_case)
    assert listed_words(run) == vocabulary(documents(text, "words", keep_case))


@pytest.mark.parametrize("ranks", [0, 3])
def test_limits_apply_to_merged_counts(lode, ranks):
    text = random_text(2)
    write("c.txt", text)
    for least, most in [(4, 10**6), (2, 37)]:
        run = lode("text", "vocab", "c.txt", "--min-count", least, "--max-words", most, ranks=ranks)
        assert listed_words(run) == vocabulary(documents(text), least, most)


@pytest.mark.parametrize(("tokens", "ranks"), [("words", 0), ("spaces", 3)])
def test_long_runs_are_not_words(device, tokens, ranks):
    text = " ".join(["a" * 1000, "b" * 1001, "я" * 500, "я" * 501, "c" * 200000, "end"] * 3)
    run = device("text", "vocab", write("c.txt", text), "--tokens", tokens, "--memory", "1M", ranks=ranks)
    assert listed_words(run) == [("a" * 1000, 3), ("end", 3), ("я" * 500, 3)]
    assert (run.result["tokens"], run.result["too_long"]) == (9, 9)


def test_stop_words_are_folded_and_go_before_stemming(device):
    write("stop.txt", "\ufeffTHE\r\n\r\nrunning\nisn't")
    write("c.txt", "The runner isn't running; the runs RUN. Connected connections")
    run = device("text", "vocab", "c.txt", "--stop-words", "stop.txt", "--stem", "english")
    assert listed_words(run) == [("connect", 2), ("run", 2), ("runner", 1)]
    assert run.result["tokens"] == 10


def test_stems_as_snowball_does(lode):
    stemmer = pytest.importorskip("snowballstemmer").stemmer("russian")
    text = "Каждый человек имеет право на жизнь, и каждого человека права защищены законами. " * 3
    run = lode("text", "vocab", write("c.txt", text), "--stem", "russian", ranks=2)
    assert listed_words(run) == vocabulary([stemmer.stemWords(line) for line in documents(text)])


def test_formats(lode):
    write("c.txt", "=1+1 b\\ b\\ é\n")
    for name in ["v.txt", "v.tsv", "v.csv"]:
        lode("text", "vocab", "c.txt", "--tokens", "spaces", "-o", name)
    assert Path("v.txt").read_text() == "b\\ 2\n=1+1 1\né 1\n"
    assert Path("v.tsv").read_text() == "word\tcount\nb\\\\\t2\n=1+1\t1\né\t1\n"
    assert list(csv.reader(Path("v.csv").read_text().splitlines()))[2] == ["'=1+1", "1"]


@pytest.mark.parametrize("ranks", [0, 2])
def test_anndata_opens_a_vocabulary(lode, ranks):
    anndata = pytest.importorskip("anndata")
    lode("text", "vocab", write("c.txt", "b é b"), "-o", "v.h5", ranks=ranks)
    stored = anndata.read_h5ad("v.h5")
    assert stored.obs["count"].to_dict() == {"b": 2, "é": 1}
    assert stored.uns["tokens"] == "words"


def test_refusals(lode):
    write("c.txt", "a b")
    write("latin.txt", b"a\n\xe9")
    for options, phrase in [
        (["--stem", "klingon"], "english"),
        (["--stop-words", "none.txt"], "none.txt"),
        (["--stop-words", "latin.txt"], "latin.txt, line 2"),
        (["--min-count", "0"], "--min-count"),
        (["-o", "v.bin"], ".txt"),
        (["-o", "v.npy"], "v.npy"),
    ]:
        lode.refuses(["text", "vocab", "c.txt", *options], phrase)
