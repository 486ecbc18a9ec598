"""Ratings that are several times --memory give what they give in memory."""

import gzip
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.ratings import Model, planted, read_pairs, write_ratings
from support.resuming import in_legs, with_files_up_to

TIGHT = ("--memory", "1M")
COUNTS = ("rows", "columns", "ratings", "duplicates", "test_ratings")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A folder with over 4 MB of shuffled ratings, with times and repeated pairs, and with ratings to test on."""
    folder, random = tmp_path_factory.mktemp("large"), np.random.default_rng(5)
    triples = planted(users=2500, items=400, density=0.25)
    train = [t for i, t in enumerate(triples) if i % 8] + [(u, i, 6 - v) for u, i, v in triples[1::800]]
    times = 1_000_000_000 + random.integers(10**6, size=len(train))
    write_ratings(folder / "train.tsv", [(*train[i], times[i]) for i in random.permutation(len(train))])
    write_ratings(folder / "test.tsv", [*triples[::8], ("nobody", "1", 3), ("u1", "nothing", 4)])
    assert (folder / "train.tsv").stat().st_size > 4 << 20
    return folder


def compare(lode, *arguments, ranks=0, tolerance=1e-4):
    """Trains with and without a limit, into tight.h5 and whole.h5."""
    command = ("factor", "train", *arguments, "--factors", 4)
    whole = lode(*command, "-o", "whole.h5").result
    run = lode(*command, *TIGHT, "-o", "tight.h5", ranks=ranks)
    assert "in blocks" in run.err
    assert [run.result.get(key) for key in COUNTS] == [whole.get(key) for key in COUNTS]
    for key in {"lambda", "train_rmse", "test_rmse", "test_ndcg"} & set(whole):
        assert run.result[key] == pytest.approx(whole[key], abs=tolerance)
    with h5py.File("tight.h5") as tight, h5py.File("whole.h5") as expected:
        assert list(tight["layers"]) == list(expected["layers"])
        for name in ["X", *(f"layers/{layer}" for layer in expected["layers"])]:
            assert all(np.array_equal(tight[name][part], expected[name][part]) for part in ("indptr", "indices"))


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("solver", ["als", "ccd++", "ccd", "sgd", "dsgd", "als --implicit"])
def test_every_solver(device, large, solver, ranks):
    stochastic = "sgd" in solver
    options = ("--test", large / "test.tsv", "--iterations", 20 if stochastic else 3, "--solver", *solver.split())
    compare(device, large / "train.tsv", *options, ranks=ranks, tolerance=0.01 if stochastic else 5e-4)


@pytest.mark.parametrize("split, ranks", [("random", 0), ("user", 2), ("time", 3)])
def test_every_split(lode, large, split, ranks):
    compare(lode, large / "train.tsv", "--holdout", 0.2, "--split", split, "--top", 5, "--iterations", 1, ranks=ranks)


def test_listed_pairs_and_an_earlier_model(lode, large):
    Path("pairs.tsv").write_text("".join((large / "train.tsv").read_text().splitlines(True)[::5]))
    lode.train(large / "test.tsv", "--factors", 4, "--holdout", 0.1, "-o", "earlier.h5")
    options = ("--test-pairs", "pairs.tsv", "--init", "earlier.h5", "--iterations", 1)
    compare(lode, large / "train.tsv", *options, ranks=2)


def as_blocks(rows):
    by_item = {}
    for user, item, value, _ in rows:
        by_item.setdefault(item, []).append(f"{user[1:]},{value},2005-01-01\n")
    return "".join(f"{item}:\n" + "".join(lines) for item, lines in by_item.items())


def as_symmetric(rows):
    lines = [f"{int(user[1:]) + 401} {item} {value}\n" for user, item, value, _ in rows]
    return f"%%MatrixMarket matrix coordinate real symmetric\n3000 3000 {len(lines)}\n" + "".join(lines)


FORMS = {
    "sorted.tsv": lambda rows: "".join("\t".join(row) + "\n" for row in sorted(rows, key=lambda row: row[0])),
    "quoted.csv": lambda rows: "".join(f'"{u}\n\n,","{i}\n",{v}\n' for u, i, v, _ in rows),
    "packed.tsv.gz": lambda rows: "".join("\t".join(row) + "\n" for row in rows),
    "blocks.txt": as_blocks,
    "symmetric.mtx": as_symmetric,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_layout_imports_alike(lode, large, name):
    text = FORMS[name]([line.split("\t") for line in (large / "train.tsv").read_text().splitlines()]).encode()
    Path(name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    lode("import", name, "-o", "whole.h5")
    lode("import", name, "-o", "tight.h5", *TIGHT, ranks=3)
    lode("import", "tight.h5", "-o", "again.h5", *TIGHT, ranks=2)
    with h5py.File("whole.h5") as whole:
        names = []
        whole.visititems(lambda name, node: names.append(name) if isinstance(node, h5py.Dataset) else None)
        assert "layers/repeats/data" in names
        for path in ("tight.h5", "again.h5"):
            with h5py.File(path) as file:
                assert all(np.array_equal(file[name][()], whole[name][()]) for name in names)


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize("last, options", [("", ()), ("50000 0 5\n", ()), ("50000 1 0\n", ("--implicit",))])
def test_a_sorted_file_with_at_most_one_line_to_drop(lode, last, options, ranks):
    # Short rows take more windows, so one rank is through with its own long before the other.
    long = [f"{user} {item} {1 + (user + item) % 5}\n" for user in range(200) for item in range(200)]
    short = [f"{user} {user % 200} {1 + user % 3}\n" for user in range(10_001, 50_001)]
    Path("in.txt").write_text("".join(long + short) + last)
    compare(lode, "in.txt", "--iterations", 2, *options, ranks=ranks)


@pytest.mark.parametrize("options, ranks", [((), 0), ((), 3), (TIGHT, 0), (TIGHT, 3)])
@pytest.mark.parametrize("timed", [None, 0, 59_999])
def test_one_time_and_one_repeat_among_many_lines_are_kept(lode, timed, options, ranks):
    lines = [f"{1 + at // 20} {at % 20} 3{' 1234567890' * (at == timed)}\n" for at in range(60_000)]
    Path("in.txt").write_text("1500 7 5\n" + "".join(lines))
    lode("import", "in.txt", "-o", "out.h5", "--columns", "1,2,3,4", *options, ranks=ranks)
    with h5py.File("out.h5") as file:
        assert read_pairs(file["layers/repeats"]) == {(1499, 7): 5}
        assert ("time" in file["layers"]) == (timed is not None)
        if timed is not None:
            expected = np.where(np.arange(60_000) == timed, 1234567890, np.nan)
            assert np.array_equal(file["layers/time/data"], expected, equal_nan=True)


@pytest.mark.parametrize("options", [(), TIGHT])
def test_blocks_without_dates_have_no_times(lode, options):
    Path("in.txt").write_text("".join(f"{item}:\n1,3\n2,4\n" for item in range(1, 20_000)))
    assert lode("import", "in.txt", "-o", "out.h5", *options).result["ratings"] == 39_998
    with h5py.File("out.h5") as file:
        assert not list(file["layers"])


def test_the_memory_that_slurm_grants_is_the_default_limit(lode, large):
    train = ("factor", "train", large / "train.tsv", "--factors", 2, "--iterations", 1, "--device", "cpu")
    whole = lode(*train, env={"SLURM_MEM_PER_NODE": "20"})
    assert 10 << 20 < 64 * whole.result["ratings"] < 20 << 20 and "in blocks" not in whole.err
    assert "in blocks" in lode(*train, env={"SLURM_MEM_PER_NODE": "10"}).err


def test_the_last_of_a_repeated_pair_counts(lode, large):
    lode("import", large / "train.tsv", "-o", "tight.h5", *TIGHT, ranks=2)
    rows = (line.split("\t") for line in (large / "train.tsv").read_text().splitlines())
    with h5py.File("tight.h5") as file:
        users, items = file["obs/_index"].asstr()[:], file["var/_index"].asstr()[:]
        stored = {(users[u], items[i]): value for (u, i), value in read_pairs(file["X"]).items()}
    assert stored == {(user, item): float(value) for user, item, value, _ in rows}


def test_tuning_and_evaluating(device, large):
    tune = ("factor", "tune", large / "train.tsv", "--folds", 2, "--factors", "2,3", "--solver", "ccd++")
    whole, tight = (np.array(device(*tune, "--iterations", 2, *limit).rows, float) for limit in ((), TIGHT))
    assert np.allclose(whole[:, :4], tight[:, :4], atol=1e-4)
    device.train(large / "train.tsv", "--factors", 3, "--iterations", 2, "-o", "model.h5")
    evaluate = ("factor", "evaluate", "model.h5", large / "test.tsv", "--top", 5)
    assert device(*evaluate, *TIGHT).result == pytest.approx(device(*evaluate).result, rel=1e-5)


def test_a_run_resumes_under_another_limit(lode, large):
    train = ("factor", "train", large / "train.tsv", "--factors", 4, "--iterations", 3)
    lode(*train, "-o", "whole.h5")
    in_legs([(lode, 0, *TIGHT), (lode, 0)], *train, "-o", "model.h5")
    assert np.allclose(Model("model.h5").scores(), Model("whole.h5").scores(), atol=1e-3)


def test_what_cannot_fit_says_how_much_it_needs(lode, large):
    Path("one.tsv").write_text("".join(f"{user}\t1\t3\n" for user in range(300000)))
    lode.refuses(("factor", "train", "one.tsv", *TIGHT), "300000 ratings", "--memory 19M")
    lode("factor", "train", "one.tsv", "--memory", "19M", "--iterations", 1, "--factors", 1)
    wide = ("factor", "train", "one.tsv", "--factors", 500, "--device", "cpu")
    lode.refuses(wide, "need 0.634 GB", "has 0.105 GB", code=1, env={"SLURM_MEM_PER_NODE": "100"})


def test_the_scratch_folder(lode, large):
    train = ("factor", "train", large / "train.tsv", *TIGHT, "--iterations", 1)
    lode.refuses((*train, "--scratch", "missing"), "missing", "--scratch")
    lode.refuses((*train, "--scratch", "."), "scratch files in .", code=1, **with_files_up_to(1 << 20))
    assert os.listdir() == []
