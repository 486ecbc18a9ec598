"""The counts that GloVe's programs and Python's unicodedata give on real text."""

from pathlib import Path

import numpy as np
import pytest
from text.reference import listed_words, stored_arrays
from text.vectors import dictionary_corpus


def check_counts(device, corpus, options, totals, pair):
    result = device("text", "cooccur", corpus, "--tokens", "spaces", *options.split(), "-o", "c.h5").result
    assert [result[key] for key in ("tokens", "words", "pairs")] == totals[:3]
    words, starts, columns, weights = stored_arrays("c.h5")
    assert [result["sum"], weights.sum()] == pytest.approx([totals[3]] * 2, rel=1e-9)
    row, column = (list(words).index(word) for word in pair[:2])
    (at,) = np.flatnonzero(columns[starts[row] : starts[row + 1]] == column)
    assert weights[starts[row] + at] == pytest.approx(pair[2], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "totals", "pair"),
    [
        ("lee-news.txt.gz", "--window 2", [59890, 10781, 151527, 178470], ("the", "of", 602)),
        # From GloVe's cooccur with -memory 0.01. With its default, all of these pairs fit its dense table, and
        # its merge then reads the first record twice: (the, the) is 2,045.9159, and the sum 264,980.104.
        ("lee-news.txt.gz", "--min-count 5", [59890, 1762, 277824, 263957.146], ("the", "the", 1022.9579)),
        (
            "lee-news.txt.gz",
            "--min-count 2 --window 5 --context left --weight flat",
            [59890, 4844, 152297, 265265],
            ("the", "the", 815),
        ),
        ("udhr.txt", "--window 5", [16288, 6468, 103728, 66495.4333], ("the", "of", 48.4833)),
    ],
)
def test_matches_glove(device, data, name, options, totals, pair):
    check_counts(device, data.parent / "text" / name, options, totals, pair)


def test_matches_glove_on_the_dictionary(device):
    Path("c.txt").write_bytes(dictionary_corpus())
    check_counts(device, "c.txt", "--min-count 5", [5417136, 46618, 13455148, 25237196.78], ("the", "of", 94372.1222))


@pytest.mark.parametrize(
    ("name", "tokens", "words", "counts"),
    [
        ("lee-news.txt.gz", 61260, 7194, {"the": 4135}),
        ("udhr.txt", 18925, 6173, {"的": 149, "de": 135, "и": 116, "quyền": 67, "τησ": 47}),
    ],
)
def test_matches_unicodedata(device, data, name, tokens, words, counts):
    run = device("text", "vocab", data.parent / "text" / name)
    assert (run.result["tokens"], run.result["words"]) == (tokens, words)
    assert counts.items() <= dict(listed_words(run)).items()
