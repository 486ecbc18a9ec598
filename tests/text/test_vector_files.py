"""The formats of word vectors, and `export` and `info` on the text family's files."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from text.reference import random_text, write
from text.vectors import keyed_vectors, stored, word2vec_binary, word2vec_text

WORDS = ["the", "naïve", "007", "7", "a\\b", "=1+1", "人"]
VALUES = (np.random.default_rng(0).normal(size=(7, 5)) * 10.0 ** np.arange(-12, 13, 6)).astype("f4")
EMBED = ("text", "embed", "c.txt", "--tokens", "spaces", "--min-count", 1, "--method", "random-indexing")


@pytest.fixture
def embedded(lode):
    write("c.txt", random_text(3))
    lode(*EMBED, "--dimensions", 200, "-o", "v.h5")
    return stored("v.h5")


def assert_reads_as(lode, path, words, values, **how):
    run = lode("export", path, "-o", "read.h5", **how)
    assert stored("read.h5")[0] == words
    assert (stored("read.h5")[1] == values).all()
    return run


@pytest.mark.parametrize(("name", "how"), [("v.vec", {}), ("v.bin", {"binary": True}), ("v.txt", {"no_header": True})])
def test_gensim_and_lode_read_each_others_files(lode, embedded, name, how):
    words, values = embedded
    lode(*EMBED, "--dimensions", 200, "-o", name)
    theirs = keyed_vectors().load_word2vec_format(name, **how)
    assert theirs.index_to_key == words
    assert (theirs.vectors == values).all()
    theirs.save_word2vec_format("theirs", binary=name == "v.bin", write_header=name != "v.txt")
    lode("export", "theirs", "-o", "ours.bin")
    assert Path("ours.bin").read_bytes() == word2vec_binary(words, values)


@pytest.mark.parametrize("name", ["v.vec", "v.bin", "v.tsv", "v.npy"])
def test_ranks_write_what_export_does(lode, embedded, name):
    lode(*EMBED, "--dimensions", 200, "-o", name, "--device", "cpu", ranks=3 * (name != "v.npy"))
    lode("export", "v.h5", "-o", f"exported-{name}")
    assert Path(name).read_bytes() == Path(f"exported-{name}").read_bytes()
    if name == "v.npy":
        assert (np.load(name) == embedded[1]).all()
    else:
        lode("export", name, "-o", "again.bin")
        assert Path("again.bin").read_bytes() == word2vec_binary(*embedded)


def test_anndata_opens_the_vectors(lode, embedded):
    vectors = pytest.importorskip("anndata").read_h5ad("v.h5")
    assert list(vectors.obs_names) == embedded[0]
    assert (vectors.obsm["vectors"] == embedded[1]).all()
    assert (vectors.uns["method"], vectors.uns["nonzeros"]) == ("random-indexing", 10)
    assert vectors.obs["count"].is_monotonic_decreasing


def test_a_spreadsheet_gets_no_formula(lode):
    lode("export", write("v.vec", word2vec_text(WORDS, VALUES)), "-o", "v.csv")
    assert Path("v.csv").read_text().splitlines()[6].startswith("'=1+1,")


TEXT = word2vec_text(WORDS, VALUES)
BINARY = word2vec_binary(WORDS, VALUES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.vec", "\ufeff" + TEXT.replace("\n", " \r\n\r\n")),
        ("v.vec", word2vec_text(WORDS, VALUES, header=False).replace(" ", "\t").rstrip()),
        ("v.vec.gz", gzip.compress(TEXT.encode())),
        ("v.bin", TEXT),
        ("v.bin", word2vec_binary(WORDS, VALUES, end=b"")),
        ("v.bin.gz", gzip.compress(BINARY)),
        ("v.vec", BINARY),
    ],
    ids=range(7),
)
def test_files_from_elsewhere(lode, name, content):
    assert_reads_as(lode, write(name, content), WORDS, VALUES)


def test_words_may_have_spaces_or_repeat(lode):
    run = assert_reads_as(
        lode, write("v.vec", "a 1 2\n. . . 3 4\na 5 6\nlong 7 8\n"), ["a", ". . .", "long"], [[1, 2], [3, 4], [7, 8]]
    )
    assert "left out 1 vectors" in run.err
    lode.refuses(["export", "read.h5", "-o", "out.vec"], "word 2 has a space")


@pytest.mark.parametrize("form", [word2vec_binary, word2vec_text])
def test_a_file_of_several_blocks(lode, form):
    values = np.random.default_rng(0).normal(size=(4500 if form is word2vec_binary else 900, 1000)).astype("f4")
    words = [f"w{i}" for i in range(len(values))]
    assert Path(write("v.vec", form(words, values))).stat().st_size > 2**24
    assert_reads_as(lode, "v.vec", words, values)


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("v.vec", "", "no vectors"),
        ("v.vec", TEXT.replace("\n", "\r"), "bare carriage return"),
        ("v.vec", "0 5\n", "no vectors"),
        ("v.vec", "just\nwords\n", "line 1"),
        ("v.vec", "2 2\na 1 2\n\nb 1\n", "line 4: there are fewer numbers"),
        ("v.vec", "a 1 2\nb 1 2 3\n", "line 2: there are more numbers"),
        ("v.vec", "a 1 2\nb 1 nan\n", 'line 2: "nan" is not a finite number'),
        ("v.vec", "a 1 2\nb 1 1e39\n", "too large"),
        ("v.vec", b"a 1 2\n\xe9 1 2\n", "line 2: this is not UTF-8 text; name its encoding"),
        ("v.vec", TEXT.encode("utf-16"), "line 1: this is not UTF-8"),
        ("v.vec", "99999999999 2\na 1 2\n", "promises 99999999999 words, and it has 1"),
        ("v.vec", "1 99999999999\na 1 2\n", "1 to 65536 dimensions"),
        ("v.bin", BINARY[:-9], "word 7: the file is cut off"),
        ("v.bin", word2vec_binary(["a", "b"], [[1, 2], [np.inf, 0]]), "word 2: a number is not finite"),
    ],
    ids=range(14),
)
def test_bad_files_are_refused(lode, name, content, phrase):
    lode.refuses(["text", "neighbors", write(name, content), "a"], name, phrase)


def test_counts_are_not_taken_for_vectors(lode):
    lode("text", "cooccur", write("c.txt", "a b\n"), "-o", "counts.h5")
    lode.refuses(["text", "neighbors", "counts.h5", "a"], "cooccurrence", "lode text embed")
    lode.refuses(["export", "counts.h5", "-o", "v.vec"], "lode text embed")


@pytest.mark.parametrize(
    ("command", "name", "ranks"),
    [("vocab", "a.tsv", 0), ("vocab", "a.txt", 0), ("cooccur", "a.csv", 0), ("cooccur", "a.bin", 3)],
)
def test_export_gives_what_counting_writes(lode, command, name, ranks):
    write("c.txt", random_text(4))
    counted = lode("text", command, "c.txt", "-o", "stored.h5").result
    lode("text", command, "c.txt", "-o", name)
    lode("export", "stored.h5", "-o", f"exported-{name}", ranks=ranks)
    assert Path(f"exported-{name}").read_bytes() == Path(name).read_bytes()
    described = lode("info", "stored.h5").result
    assert (described["words"], described.get("pairs")) == (counted["words"], counted.get("pairs"))


def test_info_on_vectors(lode, embedded):
    sizes = {"kind": "vectors", "words": len(embedded[0]), "dimensions": 200}
    assert lode("info", "v.h5").result.items() >= (sizes | {"method": "random-indexing"}).items()
    lode("export", "v.h5", "-o", "v.bin")
    assert lode("info", "v.bin").result == sizes
