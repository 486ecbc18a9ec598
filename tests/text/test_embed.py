"""`text embed`: each method against NumPy, on any ranks and memory, from any input, and interrupted."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.driver import Driver
from support.resuming import CHECKPOINT, SHORTEST, STOPPED, in_legs, killed_often, leftovers
from text.reference import write
from text.vectors import assert_same, count_matrix, ppmi, stored, topical_text, unit

EMBED = ("text", "embed")
INDEXING = ("--method", "random-indexing", "--dimensions", 64)
FLAT = ("--weight", "flat", "--min-count", 1)
SVD = ("--method", "svd", "--dimensions", 6)
GLOVE = ("--method", "glove", "--dimensions", 10, "--x-max", 10)
TEXT = topical_text()


@pytest.fixture
def corpus(lode):
    return write("c.txt", TEXT)


def topic_purity(path):
    """The share of the words whose nearest word has their topic."""
    words, values = stored(path)
    nearest = (unit(values) @ unit(values).T - 2 * np.eye(len(words))).argmax(axis=1)
    return np.mean([word[:2] == words[other][:2] for word, other in zip(words, nearest)])


@pytest.mark.parametrize(("context", "ranks"), [("symmetric", 0), ("left", 0), ("right", 3)])
def test_svd_is_numpys(device, corpus, context, ranks):
    options = ("--window", 3, "--context", context, "--iterations", 12)
    result = device(*EMBED, corpus, *SVD, *options, "-o", "v.h5", ranks=ranks).result
    words, counts = count_matrix(TEXT, window=3, context=context)
    left, singular, _ = np.linalg.svd(ppmi(counts))
    expected = left[:, :6] * np.sqrt(singular[:6])
    expected *= np.sign((expected**3).sum(axis=0))
    assert (result["words"], result["dimensions"], result["pairs"]) == (len(words), 6, np.count_nonzero(counts))
    assert [result["first_singular_value"], result["last_singular_value"]] == pytest.approx(singular[[0, 5]], 1e-4)
    assert stored("v.h5")[0] == words
    np.testing.assert_allclose(stored("v.h5")[1], expected, atol=1e-3)


def test_svd_is_the_default_and_fills_up_with_zeros(device, corpus):
    run = device(*EMBED, corpus, "--max-words", 30, "-o", "v.h5")
    assert run.report["options"].items() >= {"method": "svd", "min_count": 5, "dimensions": 100}.items()
    words, values = stored("v.h5")
    kept = "".join(" ".join(word for word in line.split() if word in words) + "\n" for line in TEXT.splitlines())
    left, singular, _ = np.linalg.svd(ppmi(count_matrix(kept)[1]))
    np.testing.assert_allclose(values @ values.T, left * singular @ left.T, atol=1e-3)
    assert values.shape == (30, 100) and np.abs(values[:, 30:]).max() < 1e-2


def test_ranks_get_only_the_rows_that_they_need(device):
    text = "".join(f"a{n} b{n}\n" * (5 + n) + f"b{n} c{n // 4}\n" * (n % 4 < 2) * 5 for n in range(24))
    run = device(*EMBED, write("c.txt", text), "--context", "left", "--dimensions", 54, "-o", "v.h5", ranks=4)
    left, singular, _ = np.linalg.svd(ppmi(count_matrix(text, context="left")[1]))
    _, values = stored("v.h5")
    np.testing.assert_allclose(values @ values.T, left * singular @ left.T, atol=1e-3)
    # In each of the 9 steps the ranks add up 64 × 64 doubles, and get as many floats from rank 0.
    rows = (run.report["phases"]["embed"]["bytes_sent"] / 9 - 64 * 64 * (4 * 8 + 3 * 4)) / (64 * 4)
    assert 0 < rows < 3 * len(values) / 2


def index_vectors(lode, words, *options):
    """A word that stands beside one other word alone gets that one's index vector."""
    write("probes.txt", "".join(f"{word} beside{word}\n" for word in words))
    lode(*EMBED, "probes.txt", *INDEXING, *FLAT, *options, "-o", "probes.h5")
    found = dict(zip(*stored("probes.h5")))
    return np.array([found[f"beside{word}"] for word in words])


@pytest.mark.parametrize(
    ("weighting", "context", "ranks"), [("counts", "symmetric", 0), ("ppmi", "symmetric", 0), ("ppmi", "left", 2)]
)
def test_random_indexing_sums_index_vectors(device, corpus, weighting, context, ranks):
    words, counts = count_matrix(TEXT, min_count=1, weight="flat", context=context)
    indices = index_vectors(device, words, "--nonzeros", 6)
    assert (np.sort(indices) == [-1] * 3 + [0] * 58 + [1] * 3).all()
    assert len(np.unique(indices, axis=0)) == len(words)
    options = ("--nonzeros", 6, "--weighting", weighting, "--context", context)
    device(*EMBED, corpus, *INDEXING, *FLAT, *options, "-o", "v.h5", ranks=ranks)
    expected = (counts if weighting == "counts" else ppmi(counts)) @ indices
    np.testing.assert_allclose(stored("v.h5")[1], expected, atol=0 if weighting == "counts" else 1e-4)


def test_index_vectors_follow_the_seed_and_never_change(lode):
    (first,) = index_vectors(lode, ["king"], "--nonzeros", 4)
    assert {int(k): int(first[k]) for k in np.flatnonzero(first)} == {15: -1, 36: 1, 37: 1, 57: -1}
    assert (index_vectors(lode, ["king"], "--nonzeros", 4, "--seed", 2) != first).any()


@pytest.mark.parametrize("ranks", [0, 3])
def test_two_halves_give_the_whole(device, ranks):
    halves = [TEXT + "only early\n", topical_text(topics=8, seed=1) + "lonely\n"]
    device(*EMBED, write("whole.txt", "".join(halves)), *INDEXING, *FLAT, "--nonzeros", 4, "-o", "whole.h5")
    device(*EMBED, write("a.txt", halves[0]), *INDEXING, *FLAT, "--nonzeros", 4, "-o", "a.h5")
    result = device(*EMBED, write("b.txt", halves[1]), "--init", "a.h5", *FLAT, "-o", "b.h5", ranks=ranks).result
    assert_same("b.h5", "whole.h5")
    assert result["words"] == len(stored("whole.h5")[0]) > len(stored("a.h5")[0])
    with h5py.File("b.h5") as both, h5py.File("whole.h5") as whole:
        assert (both["obs/count"][:] == whole["obs/count"][:]).all()


def test_text_is_added_to_word2vecs_format_too(lode, corpus):
    lode(*EMBED, corpus, *INDEXING, *FLAT, "-o", "a.bin")
    lode(*EMBED, corpus, *INDEXING, *FLAT, "-o", "a.h5")
    assert "does not say how it was made" in lode(*EMBED, corpus, "--init", "a.bin", *FLAT, "-o", "b.h5").err
    assert (stored("b.h5")[1] == 2 * stored("a.h5")[1]).all()


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--seed", 2), "made with --seed 1, and this run has --seed 2"),
        (("--window", 3), "--window 10"),
        (("--stem", "english"), "no --stem"),
        (("--dimensions", 65), "64 dimensions"),
        (("--weighting", "ppmi"), "--init"),
        (("--method", "svd"), "--init"),
    ],
)
def test_unlike_vectors_are_not_added(lode, corpus, options, phrase):
    lode(*EMBED, corpus, *INDEXING, "-o", "a.h5")
    lode.refuses([*EMBED, corpus, "--init", "a.h5", *options, "-o", "b.h5"], phrase)


def test_gloves_cost_starts_at_its_objective(device):
    """No row is in two pairs, so each pair is met with vectors and biases of about zero."""
    repeats = np.arange(1, 41)
    write("c.txt", "".join(f"a{n} b{n}\n" * n for n in repeats))
    result = device(*EMBED, "c.txt", *GLOVE, "--min-count", 1, "--iterations", 1, "-o", "v.h5").result
    expected = np.mean(0.5 * np.minimum(1, repeats / 10) ** 0.75 * np.log(repeats) ** 2)
    assert result["cost"] == pytest.approx(expected, rel=0.002)
    assert 0 < result["seconds_per_iteration"] < 60


@pytest.mark.parametrize("ranks", [0, 3])
def test_glove_finds_the_topics(device, corpus, ranks):
    early = device(*EMBED, corpus, *GLOVE, "--iterations", 2, "-o", "v.h5").result["cost"]
    late = device(*EMBED, corpus, *GLOVE, "-o", "v.h5", ranks=ranks).result["cost"]
    assert late < early / 3
    assert topic_purity("v.h5") > 0.95


def records(words, contexts, weights):
    return np.rec.fromarrays([words, contexts, weights], formats="<i4,<i4,<f8").tobytes()


@pytest.mark.parametrize("x_max", [1e-6, 100])
def test_glove_stays_finite_on_thirty_words_with_wild_counts(device, x_max):
    write("vocab.txt", "".join(f"w{i} 1\n" for i in range(30)))
    weights = 10 ** np.random.default_rng(0).uniform(-40, 38, 900)
    weights[::50] = 0
    write("counts.bin", records(np.arange(900) // 30 + 1, np.arange(900) % 30 + 1, weights))
    options = ("--method", "glove", "--iterations", 200, "--x-max", x_max, "--vocab", "vocab.txt")
    result = device(*EMBED, "counts.bin", *options, "-o", "v.h5").result
    assert result["cost"] < 10
    assert np.abs(stored("v.h5")[1]).max() < 100


@pytest.mark.parametrize("method", [SVD, INDEXING, GLOVE])
def test_more_ranks_than_words(device, method):
    write("c.txt", "a b\n" * 5)
    device(*EMBED, "c.txt", *method, "-o", "v.h5", ranks=3)
    words, values = stored("v.h5")
    assert words == ["a", "b"] and np.linalg.norm(values, axis=1).min() > 0


def test_stored_counts_give_the_corpuss_vectors(device, corpus):
    counting = ("--min-count", 5, "--window", 4, "--context", "left", "--stem", "english")
    device(*EMBED, corpus, *counting, *SVD, "-o", "direct.h5")
    device("text", "cooccur", corpus, *counting, "-o", "counts.h5")
    device(*EMBED, "counts.h5", *SVD, "--window", 4, "-o", "v.h5", ranks=2)
    assert_same("v.h5", "direct.h5", 1e-4)
    assert dict(device("info", "v.h5").rows) == dict(device("info", "direct.h5").rows)
    device.refuses([*EMBED, "counts.h5", "--window", 3], "counts.h5 was made with --window 4")
    device.refuses([*EMBED, "counts.h5", "--min-count", 9], "--min-count 5")

    device("export", "counts.h5", "-o", "vocab.txt")
    device("export", "counts.h5", "-o", "counts.bin")
    write("shuffled.bin", np.random.default_rng(0).permutation(np.fromfile("counts.bin", "<i4,<i4,<f8")).tobytes())
    device(*EMBED, "shuffled.bin", "--vocab", "vocab.txt", *SVD, "-o", "v.h5", ranks=2)
    assert_same("v.h5", "direct.h5", 1e-4)


@pytest.mark.parametrize(
    ("method", "ranks"), [(SVD, 0), ((*SVD, "--context", "left"), 2), (INDEXING, 2), ((*GLOVE, "--iterations", 3), 0)]
)
def test_counts_beyond_memory(device, method, ranks):
    write("c.txt", topical_text(lines=9000, words=1000))
    options = (*EMBED, "c.txt", *method, *FLAT)
    whole = device(*options, "-o", "whole.h5").result
    parts = device(*options, "--memory", "1M", "--scratch", ".", "-o", "v.h5", ranks=ranks).result
    assert parts["pairs"] * 12 > 4 * 2**20
    if "glove" in method:
        assert parts["cost"] == pytest.approx(whole["cost"], rel=0.03)
    else:
        assert_same("v.h5", "whole.h5", 1e-4 if "svd" in method else 0)


def test_vectors_that_cannot_fit_are_refused_before_the_pairs(lode):
    words = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // (3 * 4096 * 4) + 1000
    if words > 10**6:
        pytest.skip("this machine has too much memory to fill quickly")
    # Without pairs, a run that missed the lack of room would still not fill the machine.
    write("c.txt", "\n".join(map(str, range(words))))
    options = ("--min-count", 1, "--dimensions", 4096, "--device", "cpu")
    run = lode.refuses([*EMBED, "c.txt", *options], f"{words} words of 4096 dimensions need", "GB", code=1)
    assert "pairs" not in run.err


@pytest.mark.parametrize("method", [SVD, INDEXING, GLOVE])
def test_ranks_exchange_through_nccl(gpu, corpus, method):
    alone = gpu(*EMBED, corpus, *method, "-o", "alone.h5").result
    run = gpu(*EMBED, corpus, *method, "-o", "v.h5", ranks=2, nccl=True)
    assert run.report["collectives"] == "nccl"
    if method == GLOVE:
        assert run.result["cost"] == pytest.approx(alone["cost"], abs=0.01)
    else:
        assert_same("v.h5", "alone.h5", 1e-4)


@pytest.mark.parametrize("method", [(*SVD, "--context", "left"), (*INDEXING, *FLAT), GLOVE])
def test_resumes_on_other_ranks_and_devices(device, corpus, method):
    whole = device(*EMBED, corpus, *method, "-o", "whole.h5").result
    legs = [(device, 0), (Driver("--device", "cpu"), 3), (device, 0, "--memory", "1M"), (device, 2)]
    run, stops = in_legs(legs, *EMBED, corpus, *method, "-o", "v.h5", stops=3)
    assert stops == 3
    if method == GLOVE:
        assert run.result["cost"] == pytest.approx(whole["cost"], abs=0.01)
        assert topic_purity("v.h5") > 0.95
    else:
        assert_same("v.h5", "whole.h5", 1e-4 if "svd" in method else 0)


def test_glove_on_one_thread_resumes_exactly(lode, corpus):
    options = (*EMBED, corpus, *GLOVE, "--iterations", 4, "--threads", 1, "--device", "cpu")
    whole = lode(*options, "-o", "whole.h5").result
    run, stops = in_legs([(lode, 0)], *options, "-o", "v.h5")
    assert (stops, run.result["cost"]) == (3, whole["cost"])
    assert_same("v.h5", "whole.h5")


def test_the_counting_of_a_corpus_is_not_repeated(lode):
    options = (*EMBED, write("long", TEXT * (300000 // len(TEXT) + 1)), *SVD, "--device", "cpu", "--memory", "2M")
    lode(*options, "-o", "whole.h5")
    _, stops_in_one_batch = in_legs([(lode, 0)], *options[:-2], "-o", "v.h5")
    run, stops = in_legs([(lode, 0)] * 5 + [(lode, 2)], *options, "-o", "v.h5")
    assert stops > stops_in_one_batch + 4 and "words" not in run.report["phases"]
    assert_same("v.h5", "whole.h5", 1e-4)


def test_a_checkpoint_is_of_its_options_and_of_a_folders_files(lode):
    write("corpus/a.txt", TEXT)
    command = [*EMBED, "corpus", *SVD, "-o", "v.h5"]
    assert lode.attempt(*command, *SHORTEST).code == STOPPED
    lode.refuses([*command, "--window", 2, *CHECKPOINT], "--window was 10")
    write("corpus/a.txt", TEXT.replace("t1w1 ", "t1w2 "))
    lode.refuses([*command, *CHECKPOINT], "a.txt differs")


def test_kills_never_spoil_the_vectors(lode, corpus):
    command = [*EMBED, corpus, *SVD, "--device", "cpu", "--threads", 1]
    lode(*command, "-o", "whole.h5")
    killed_often(lode, [*command, "-o", "v.h5"], "v.h5", lambda path: assert_same(path, "whole.h5"), kills=25)
    assert not [name for name in leftovers() if name.startswith("v.h5")]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["c.txt", "--min-count", 10**6], "--min-count"),
        (["c.txt", "--nonzeros", 4], "--nonzeros does not go with --method svd"),
        (["c.txt", "--x-max", 4], "--x-max"),
        (["c.txt", "--weighting", "counts"], "--weighting"),
        (["c.txt", *GLOVE, "--iterations", 0], "--iterations"),
        (["c.txt", *INDEXING, "--iterations", 2], "--iterations"),
        (["c.txt", *INDEXING, "--nonzeros", 65], "64 dimensions"),
        (["c.txt", "-o", "v.json"], ".vec"),
        (["c.txt", "vocab.h5"], "the only input"),
        (["vocab.h5"], "neither a corpus nor counts"),
        (["counts.tsv"], "a table of counts"),
        (["counts.bin"], "--vocab"),
        (["counts.bin", "--vocab", "vocab.h5"], "counts.bin, record 2: 1, 999, 1"),
        (["cut.bin", "--vocab", "vocab.h5"], "cut off"),
    ],
)
def test_bad_usage_is_refused(lode, corpus, arguments, phrase):
    if "vocab.h5" in arguments:
        lode("text", "vocab", corpus, "-o", "vocab.h5")
    write("counts.tsv", "word\tcontext\tweight\na\tb\t1\n")
    write("counts.bin", records([1, 1], [2, 999], [1, 1]))
    write("cut.bin", Path("counts.bin").read_bytes()[:-1])
    lode.refuses([*EMBED, *arguments], phrase)


@pytest.mark.parametrize(
    ("name", "value", "phrase"),
    [("data", -1, "negative"), ("data", np.nan, "not a number"), ("indices", 999, "outside")],
)
def test_damaged_counts_are_refused(lode, corpus, name, value, phrase):
    lode("text", "cooccur", corpus, "-o", "counts.h5")
    shutil.copy("counts.h5", "damaged.h5")
    with h5py.File("damaged.h5", "r+") as file:
        file["X"][name][-1] = value
    lode.refuses([*EMBED, "damaged.h5", "-o", "v.h5"], "damaged.h5", phrase, ranks=2 * (name == "indices"))
