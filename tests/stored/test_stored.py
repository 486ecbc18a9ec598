"""Opens each file that an earlier lode wrote, reads all of it, and checks its values."""

import itertools
import re
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import stored
from support.driver import ROOT
from support.signals import integrator

LINES = [line.split() for line in stored.CORPUS.splitlines()]
LATEST = {(user, item): (rating, time) for user, item, rating, time in stored.RATINGS}


@pytest.fixture(autouse=True)
def files(lode):
    stored.copy_all()


def read(path, *names):
    with h5py.File(path) as file:
        return [list(file[name].asstr()) if name.endswith("_index") else file[name][()] for name in names]


def test_every_kind_has_a_file(lode):
    headers = "".join(path.read_text("utf-8") for folder in ("io", "src") for path in (ROOT / folder).rglob("*.h"))
    assert set(re.findall(r'#define \w+_KIND "(\w+)"', headers)) == set(stored.MADE_BY)
    for kind in stored.MADE_BY:
        told = lode("info", f"{kind}.h5").result
        assert (told["kind"], told["format"]) == (kind, 1)


def test_ratings(lode):
    rows = lode("export", "ratings.h5").rows
    assert {(user, item): (float(rating), int(time)) for user, item, rating, time in rows} == LATEST
    counts = {(row[0], row[1]): float(row[2]) for row in lode("export", "ratings.h5", "--implicit").rows}
    assert counts == {pair: sum(rating[2] for rating in stored.RATINGS if rating[:2] == pair) for pair in LATEST}


def test_model(lode):
    users, items, left, right = read("model.h5", "obs/_index", "var/_index", "obsm/factors", "varm/factors")
    user_biases, item_biases = read("model.h5", "obs/bias", "var/bias")
    rows = lode("export", "model.h5").rows
    assert [row[1] for row in rows] == users + items
    expected = np.block([[user_biases[:, None], left], [item_biases[:, None], right]])
    assert np.array_equal(np.array([row[2:] for row in rows], "f4"), expected)
    mean = np.mean([rating for pair, (rating, _) in LATEST.items() if pair != ("7", "tea")])
    scores = np.clip(mean + user_biases[:, None] + item_biases + left @ right.T, 1, 5)
    predicted = {(row[0], row[1]): float(row[2]) for row in lode("factor", "predict", "model.h5", "ratings.csv").rows}
    assert predicted == pytest.approx({(u, i): scores[users.index(u), items.index(i)] for u, i in LATEST}, abs=1e-5)
    unseen = set(itertools.product(users, items)) - set(LATEST)
    assert {(row[0], row[2]) for row in lode("factor", "recommend", "model.h5").rows} == unseen


def test_transactions(lode):
    expected = [[str(number), item] for number, basket in enumerate(stored.BASKETS, 1) for item in basket]
    assert sorted(lode("export", "transactions.h5").rows) == expected


def test_itemsets(lode):
    subsets = (itertools.combinations(basket, size) for basket in stored.BASKETS for size in range(1, 5))
    counts = Counter(itertools.chain.from_iterable(subsets))
    found = {
        tuple(sorted(row[2].split(","))): (int(row[0]), float(row[1])) for row in lode("export", "itemsets.h5").rows
    }
    assert found == {items: (count, count / 5) for items, count in counts.items() if count >= 2}


def test_vocabulary(lode):
    counts = sorted(Counter(stored.CORPUS.split()).items(), key=lambda entry: (-entry[1], entry[0]))
    assert lode("export", "vocabulary.h5").rows == [[word, str(count)] for word, count in counts]


def test_cooccurrence(lode):
    weights = Counter()
    for line, distance in itertools.product(LINES, (1, 2)):
        for pair in zip(line, line[distance:]):
            weights[pair] += 1 / distance
            weights[pair[::-1]] += 1 / distance
    assert {(word, other): float(weight) for word, other, weight in lode("export", "cooccurrence.h5").rows} == weights


def test_vectors(lode):
    words, vectors, counts = read("vectors.h5", "obs/_index", "obsm/vectors", "obs/count")
    rows = lode("export", "vectors.h5").rows
    assert [row[0] for row in rows] == words and set(words) == set(stored.CORPUS.split())
    assert np.array_equal(np.array([row[1:] for row in rows], "f4"), vectors)
    # The same text again doubles every vector, if the settings and the index vectors are still the same.
    lode("text", "embed", "corpus.txt", "--min-count", 1, "--init", "vectors.h5", "-o", "twice.h5")
    twice = read("twice.h5", "obsm/vectors", "obs/count")
    assert twice[0] == pytest.approx(2 * vectors, abs=1e-5) and list(twice[1]) == list(2 * counts)


def test_samples(lode):
    lode("export", "samples.h5", "-o", "measured.npy")
    expected = stored.RECORDING.reshape(2, 16) @ integrator(*read("samples.h5", "chips"), 8).T
    assert np.load("measured.npy") == pytest.approx(expected)
    lode("signal", "recover", "samples.h5", "--sparsity", 1, "-o", "restored.npy")
    assert np.load("restored.npy") == pytest.approx(stored.RECORDING, abs=1e-5)


def test_codes(lode):
    lode("export", "codes.h5", "-o", "codes.npy")
    assert np.array_equal(np.load("codes.npy"), stored.CODES)


def test_checkpoint(lode):
    whole = lode(*stored.TRAIN.split()).result
    resumed = lode(*stored.TRAIN.split(), "--checkpoint", "checkpoint.h5").result
    assert resumed["resumed"] and len(resumed["history"]) == 3
    assert resumed["train_rmse"] == pytest.approx(whole["train_rmse"], abs=1e-3)


@pytest.mark.parametrize("kind", stored.MADE_BY)
def test_formats(lode, kind):
    command = ["info" if kind == "checkpoint" else "export", "changed.h5"]
    for number, phrase in [
        (2, "use a newer lode"),
        (2**40, "use a newer lode"),
        ("2", "lode_format"),
        (0, "lode_format"),
    ]:
        shutil.copy(f"{kind}.h5", "changed.h5")
        with h5py.File("changed.h5", "r+") as file:
            file.attrs["lode_format"] = number
        lode.refuses(command, "changed.h5", phrase)
    with h5py.File("changed.h5", "r+") as file:
        del file.attrs["lode_format"]
    assert lode(*command).out == lode(command[0], f"{kind}.h5").out.replace("format\t1\n", "")


def test_a_changed_checkpoint_is_never_resumed(lode):
    whole = Path("checkpoint.h5").read_bytes()
    for place in range(3, len(whole) - 8, len(whole) // 5):
        Path("state.h5").write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        run = lode(*stored.TRAIN.split(), "--checkpoint", "state.h5")
        assert "is damaged" in run.err and not run.result["resumed"]
    for foreign in whole[:-1], Path("model.h5").read_bytes():
        Path("state.h5").write_bytes(foreign)
        lode.refuses([*stored.TRAIN.split(), "--checkpoint", "state.h5"], "not a checkpoint")
        assert Path("state.h5").read_bytes() == foreign
