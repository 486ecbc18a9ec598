"""Co-occurrence counts: their values, their formats, and their independence of how they were counted."""

import os
import random
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.driver import LODE
from text.reference import documents, listed_pairs, pairs, random_text, stored_arrays, stored_pairs, vocabulary, write


def expect(text, min_count=1, **window):
    lines = documents(text, "spaces")
    return pairs(lines, [word for word, _ in vocabulary(lines, min_count)], **window)


def count(driver, *arguments, **how):
    return driver("text", "cooccur", "--tokens", "spaces", *arguments, **how)


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


@pytest.mark.parametrize(
    ("window", "context", "weight"),
    [
        (1, "symmetric", "harmonic"),
        (5, "left", "flat"),
        (7, "right", "harmonic"),
        (22, "symmetric", "harmonic"),
        (300, "left", "flat"),
    ],
)
def test_matches_the_reference(device, window, context, weight):
    text = random_text(window, line_chance=0.03)
    run = count(
        device, write("c", text), "--window", window, "--context", context, "--weight", weight, "--min-count", 2
    )
    expected = expect(text, 2, window=window, context=context, weight=weight)
    assert listed_pairs(run) == expected
    assert run.result["pairs"] == len(expected)
    assert run.result["sum"] == pytest.approx(sum(pair[2] for pair in expected), rel=1e-12)


def test_wide_windows_round_to_the_stated_unit(device):
    text = random_text(4, tokens=600, line_chance=0)
    run = count(device, write("c", text), "--window", 100)
    found, expected = listed_pairs(run), expect(text, window=100)
    assert [pair[:2] for pair in found] == [pair[:2] for pair in expected]
    assert run.result["units_per_count"] == 232792560
    np.testing.assert_allclose([pair[2] for pair in found], [pair[2] for pair in expected], rtol=50 / 232792560)


def test_dropped_words_take_no_room_even_across_ranks(device):
    rare = " ".join(f"r{i}" for i in range(30000))
    run = count(device, write("c", f"a b {rare} b a"), "--min-count", 2, "--window", 3, ranks=4)
    assert listed_pairs(run) == expect("a b b a", window=3)


@pytest.fixture(scope="module")
def one_line():
    text = random_text(5, tokens=200000, words=150, line_chance=0).replace("\\", " ").replace("-", " ")
    return text, expect(text, 20, window=4)


@pytest.mark.parametrize(("ranks", "memory"), [(0, "1G"), (0, "1M"), (1, "1M"), (2, "1M"), (5, "1G")])
def test_one_long_line_on_any_ranks_and_memory(device, one_line, ranks, memory):
    text, expected = one_line
    run = count(
        device, write("c", text), "--window", 4, "--min-count", 20, "--memory", memory, "-o", "c.h5", ranks=ranks
    )
    assert stored_pairs("c.h5") == expected
    assert (run.result["spilled_bytes"] > 0) == (memory == "1M")


def test_one_long_line_dealt_from_a_pipe(lode, one_line):
    text, expected = one_line
    run = count(lode, "-", "--window", 4, "--min-count", 20, "--memory", "1M", stdin=text.encode(), ranks=3)
    assert listed_pairs(run) == expected


def test_thousands_of_runs_with_few_open_files(device):
    rng = random.Random(6)
    block = "".join(rng.choice("abcdefghijklmnopqrstuvwxyz") + rng.choice("     \n") for _ in range(49999)) + "a\n"
    repeats = 1400
    os.mkdir("scratch")
    options = ["--window", 2, "--memory", "1M", "--scratch", "scratch", "--threads", 1]
    run = count(device, write("c", block * repeats), *options, **limit(resource.RLIMIT_NOFILE, 128))
    os.remove("c")
    assert run.result["runs"] > 2000
    assert listed_pairs(run) == [(a, b, weight * repeats) for a, b, weight in expect(block, window=2)]
    assert not os.listdir("scratch")


def test_a_large_vocabulary_is_counted_alike_everywhere(lode, device):
    lode("generate", "corpus", 20000, "-o", "c")
    count(lode, "c", "--device", "cpu", "--threads", 1, "-o", "whole.h5")
    count(device, "c", "--memory", "1M", "-o", "spilled.h5")
    count(device, "c", "--memory", "8M", "-o", "shared.h5", ranks=2)
    for other in ["spilled.h5", "shared.h5"]:
        for found, expected in zip(stored_arrays(other), stored_arrays("whole.h5")):
            np.testing.assert_array_equal(found, expected)


def test_a_killed_run_leaves_no_scratch(lode):
    os.mkdir("scratch")
    command = [LODE, "text", "cooccur", "-", "--device", "cpu", "--memory", "1M", "--scratch", "scratch", "-o", "c.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"a b c\n" * 500000)
        process.stdin.flush()
        opened = [os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir()]
        process.kill()
    assert any("scratch/lode-" in path for path in opened)
    assert os.listdir() == ["scratch"]
    assert not os.listdir("scratch")


@pytest.mark.parametrize(("options", "phrase"), [(["--memory", "1M"], "--scratch"), ([], "cannot write c.h5")])
def test_a_full_disk_keeps_the_old_output(lode, options, phrase):
    lode("generate", "corpus", 5000, "-o", "c")
    write("c.h5", "old")
    arguments = ["text", "cooccur", "c", "--min-count", 3, "--scratch", ".", "-o", "c.h5", *options]
    lode.refuses(arguments, phrase, code=1, **limit(resource.RLIMIT_FSIZE, 1 << 20))
    assert sorted(os.listdir()) == ["c", "c.h5"]
    assert Path("c.h5").read_text() == "old"


@pytest.mark.parametrize("ranks", [0, 3])
def test_glove_records(lode, ranks):
    text = random_text(7)
    lode("text", "vocab", write("c", text), "--tokens", "spaces", "--min-count", 2, "-o", "v.txt")
    count(lode, "c", "--vocab", "v.txt", "-o", "c.bin", ranks=ranks)
    words = [None] + [line.split(" ")[0] for line in Path("v.txt").read_text().split("\n")]
    records = np.fromfile("c.bin", dtype="i4,i4,f8")
    assert [(words[a], words[b], weight) for a, b, weight in records] == expect(text, 2)


@pytest.mark.parametrize("name", ["v.tsv", "v.h5"])
def test_reads_its_own_vocabularies(lode, name):
    text = random_text(8)
    lode("text", "vocab", write("c", text), "--tokens", "spaces", "--min-count", 2, "-o", name)
    assert listed_pairs(count(lode, "c", "--vocab", name)) == expect(text, 2)


@pytest.mark.parametrize("ranks", [0, 2])
def test_anndata_opens_counts_in_a_given_order(lode, ranks):
    anndata = pytest.importorskip("anndata")
    write("v", "\ufeffc\r\n\r\nunseen\r\na")
    lode("text", "cooccur", write("c", "A x a C\nc"), "--vocab", "v", "-o", "c.h5", ranks=ranks)
    stored = anndata.read_h5ad("c.h5")
    assert list(stored.obs_names) == list(stored.var_names) == ["c", "unseen", "a"]
    assert list(stored.obs["count"]) == [2, 0, 2]
    assert stored.X.dtype == np.float64
    assert stored.X.toarray().tolist() == [[0, 0, 1.5], [0, 0, 0], [1.5, 0, 2]]
    assert stored.uns["window"] == 10


@pytest.mark.parametrize(("text", "ranks"), [("", 0), (" \n", 2), ("a\nb", 0), ("a", 3)])
def test_no_pairs(device, text, ranks):
    run = count(device, write("c", text), "-o", "c.h5", ranks=ranks)
    assert (run.result["words"], run.result["pairs"], run.result["sum"]) == (len(text.split()), 0, 0)
    assert list(stored_arrays("c.h5")[1]) == [0] * (len(text.split()) + 1)


def test_refusals(lode):
    write("c", "a b")
    for options, phrase in [
        (["--window", 0], "--window"),
        (["--scratch", "none"], "scratch files in none"),
        (["--vocab", write("twice", "a 2\nb 1\na 1\n")], 'word 3, "a", is there twice'),
        (["--vocab", write("empty", "\n")], "no words"),
        (["--vocab", write("v.csv", "word,count\n")], ".tsv"),
        (["--vocab", "twice", "--min-count", 2], "--min-count"),
    ]:
        lode.refuses(["text", "cooccur", "c", *options], phrase)


@pytest.mark.parametrize("output", ["c.h5", "c.bin", "c.tsv"])
def test_a_full_disk_stops_every_rank(lode, output):
    lode("generate", "corpus", 10000, "-o", "c")
    run = lode.attempt("text", "cooccur", "c", "-o", output, ranks=3, **limit(resource.RLIMIT_FSIZE, 8 << 20))
    assert run.code == 1
    assert [f"cannot write {output}" in line for line in run.complaints] == [True]
    assert os.listdir() == ["c"]
