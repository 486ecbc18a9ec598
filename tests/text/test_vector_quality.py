"""Each method's scores on the dictionary, against those that other programs' vectors get from gensim."""

from pathlib import Path

import pytest
from support.driver import LODE
from text.reference import write
from text.vectors import dictionary_corpus, keyed_vectors

# Analogies, WordSim-353 and SimLex-999.
EXPECTED = {
    "--method random-indexing --dimensions 1000 --nonzeros 10": (0.032, 0.17, 0.02),
    "--method random-indexing --dimensions 1000 --nonzeros 10 --weighting ppmi": (0.064, 0.52, 0.35),
    "--method svd --dimensions 100": (0.222, 0.63, 0.35),
    "--method glove --dimensions 100 --x-max 10 --iterations 25": (0.066, 0.39, 0.25),
}
WORD2VEC = (0.163, 0.55, 0.34)
SLACK = (0.015, 0.03, 0.03)
RATED = ("wordsim353.tsv", "simlex999.txt")


@pytest.fixture(scope="session")
def dictionary(tmp_path_factory, data):
    if b"__asan_init" in Path(LODE).read_bytes():
        pytest.skip("the dictionary takes too long under the sanitizers")
    path = tmp_path_factory.mktemp("dictionary") / "corpus.txt"
    path.write_bytes(dictionary_corpus())
    return path


def scores(lode, folder, vectors):
    analogies = lode("text", "analogy", vectors, "--questions", folder / "questions-words.txt.gz").result
    assert (analogies["questions"], analogies["answered"]) == (19544, 8322)
    return [
        analogies["accuracy"],
        *(lode("text", "similarity", vectors, folder / name).result["spearman"] for name in RATED),
    ]


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("options", EXPECTED, ids=["indexing", "indexing-ppmi", "svd", "glove"])
def test_quality(device, data, dictionary, options, ranks):
    assert device("text", "embed", dictionary, *options.split(), "-o", "v.h5", ranks=ranks).result["words"] == 46618
    found = scores(device, data.parent / "text", "v.h5")
    assert all(ours >= theirs - slack for ours, theirs, slack in zip(found, EXPECTED[options], SLACK)), found


@pytest.mark.parametrize("method", ["svd --context left", "glove --iterations 1", "random-indexing"])
def test_counts_stay_within_the_memory_limit(lode, dictionary, method):
    options = ("--method", *method.split(), "--dimensions", 6, "--device", "cpu", "--threads", 2, "-o", "v.h5")
    idle = lode("text", "embed", write("c.txt", "a b\n" * 5), *options).report["peak_host_bytes"]
    run = lode("text", "embed", dictionary, *options, "--memory", "20M", "--scratch", ".")
    assert run.result["pairs"] * 12 > 4 * 20 * 2**20
    # The words, as docs/text.md states them, and the vectors.
    fixed = 220_000 * 100 + 46618 * (150 + 3 * 32 * 4)
    assert run.report["peak_host_bytes"] < idle + 20 * 2**20 + fixed


def test_the_default_beats_word2vec_and_gensim_agrees(lode, data, dictionary):
    folder = data.parent / "text"
    lode("text", "embed", dictionary, "-o", "v.bin")
    found = scores(lode, folder, "v.bin")
    assert sum(ours >= theirs for ours, theirs in zip(found, WORD2VEC)) >= 2, found
    theirs = keyed_vectors().load_word2vec_format("v.bin", binary=True)
    accuracy, _ = theirs.evaluate_word_analogies(str(folder / "questions-words.txt.gz"))
    spearmans = [theirs.evaluate_word_pairs(str(folder / name))[1][0] for name in RATED]
    assert found == pytest.approx([accuracy, *spearmans], abs=2e-4)
