"""Transactions of at least four times --memory give the same bytes."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support.baskets import dense, sparse, write_baskets
from support.driver import Driver

CPU = Driver("--device", "cpu")
TIGHT = ("--memory", "1M")
SHAPES = {
    "dense": (lambda: dense(8, rows=997, items=20), 400, "0.25"),
    "sparse": (lambda: sparse(8, items=900), 70, "0.002"),
}
JOBS = {
    "all": "mine",
    "closed": "mine --closed",
    "maximal": "mine --maximal",
    "counted": "mine --count-only",
    "top": "mine --top 300",
    "rules": "rules --min-confidence 0.8 --max-consequent 2 --sort lift",
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """By shape, the file and its threshold."""
    files = {}
    for shape, (make, repeats, support) in SHAPES.items():
        path = write_baskets(tmp_path_factory.mktemp(shape) / "data.txt", make())
        path.write_text(path.read_text() * repeats)
        assert path.stat().st_size > 4 << 20
        files[shape] = (path, "--min-support", support)
    return files


def compare(device, words, memory=TIGHT, **how):
    expected, run = CPU("itemsets", *words), device("itemsets", *words, *memory, **how)
    assert run.out == expected.out and run.result == expected.result
    assert run.result.get("itemsets", run.result.get("rules")) >= 10
    return run


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("shape", SHAPES)
def test_one_rank_goes_through_slices(device, large, shape, job):
    assert "slices" in compare(device, [*JOBS[job].split(), *large[shape]]).err


def test_ranks_go_through_slices_of_their_own(device, large):
    run = compare(device, ["mine", "--closed", *large["sparse"], "--threads", 1], ranks=2)
    assert "slices" in run.err and "exchange counts" in run.err


def test_required_items_narrow_the_scratch_files(device, large):
    compare(device, ["mine", *large["sparse"], "--require", 0, "--require", 1])


@pytest.mark.parametrize("job", ["all", "maximal", "rules"])
@pytest.mark.parametrize(("shape", "memory"), [("dense", "8M"), ("sparse", "32M")])
def test_threads_do_without_views_that_they_cannot_afford(lode, large, shape, memory, job):
    assert "slices" not in compare(CPU, [*JOBS[job].split(), *large[shape]], ("--memory", memory, "--threads", 16)).err


def write_matrix(path, flags, encoding):
    with h5py.File(path, "w") as file:
        for frame, count in zip(("obs", "var"), flags.shape):
            file.create_group(frame).attrs["_index"] = "_index"
            file[frame]["_index"] = np.array([f"{frame}{i}" for i in range(count)], "S")
        if encoding == "array":
            file["X"] = flags.astype(np.float32)
            return
        lines, places = np.nonzero(flags if encoding == "csr_matrix" else flags.T)
        file.create_group("X").attrs["encoding-type"] = encoding
        file["X/indptr"] = np.concatenate([[0], np.cumsum(np.bincount(lines))])
        file["X/indices"], file["X/data"] = places, np.ones(len(places), np.float32)


FORMS = ["pairs", "shuffled", "binned", "stored", "array", "csr_matrix", "csc_matrix"]


@pytest.mark.parametrize(("form", "ranks"), [*((form, 0) for form in FORMS), ("shuffled", 2)])
def test_every_form_of_input_is_read_in_parts(lode, form, ranks):
    draw = np.random.default_rng(3)
    flags = draw.random((20_000, 60)) < np.linspace(0.7, 0.1, 60)
    pairs = np.argwhere(flags)
    words = ["data"]
    if form in ("pairs", "shuffled", "stored"):
        pairs = draw.permutation(pairs) if form == "shuffled" else pairs
        Path("data").write_text("".join(f"t{row},item{item}\n" for row, item in pairs.tolist()))
        words += ["--layout", "pairs"]
    elif form == "binned":
        np.savetxt("data", np.tile(draw.integers(1000, size=(1000, 12)), (100, 1)), "%d", ",")
        words += ["--layout", "table", "--no-header", "--bins", 2]
    else:
        write_matrix("data", flags, form)
    if form == "stored":
        lode("import", *words, *TIGHT, "-o", "data.h5")
        words = ["data.h5"]
    run = compare(CPU, ["mine", *words, "--min-support", 0.25], ranks=ranks)
    if form != "binned":
        assert int(run.rows[0][0]) == flags.sum(0).max() and run.result["transactions"] == len(flags)


def test_consequents_are_looked_up_on_disk(lode):
    many = {f"i{i}" for i in range(17)}
    write_baskets("data.txt", [many | {"rare"}] * 2 + [many - {f"i{i}" for i in range(n, 17, 5)} for n in range(17)])
    words = ["rules", "data.txt", "--min-count", 2, "--min-confidence", 0.5, "--max-size", 6, "--max-consequent", 5]
    compare(CPU, [*words, "--min-size", 6, "--require", "rare", "--require", "i3"])
    CPU.refuses(["itemsets", *words, *TIGHT, "--count-only"], "scratch files", code=1, env={"TMPDIR": "missing"})


def test_the_top_is_exact_among_counts_that_share_a_grade(lode):
    # Sixty items always occur together, and their subsets tie without end.
    write_baskets("data.txt", [{"a"}] * 200_000 + [{"b", "c"}] * 104 + [{str(i) for i in range(60)}] * 103)
    run = lode("itemsets", "mine", "data.txt", "--top", 5, "--min-size", 2)
    assert [row[2] for row in run.rows] == ["b,c", "0,1", "0,2", "1,2", "0,1,2"]
    assert [int(row[0]) for row in run.rows] == [104, 103, 103, 103, 103]


def test_scratch_is_preferred_to_tmpdir_and_checked_at_once(lode, large):
    words = ["itemsets", "mine", *large["sparse"], *TIGHT]
    lode.refuses([*words, "--scratch", "missing"], "missing", "--scratch")
    lode.refuses(words, "missing", "--scratch", code=1, env={"TMPDIR": "missing"})
    lode(*words, "--scratch", ".", env={"TMPDIR": "missing"})
    assert not list(Path().iterdir())


def test_a_job_that_cannot_fit_says_what_it_needs(lode):
    write_baskets("data.txt", [{"a"}] + [{str(i) for i in range(36_000)}] * 30)
    words = ["itemsets", "mine", "data.txt", "--min-count", 2, "--max-size", 1, "--count-only", "--memory"]
    needed = lode.refuses([*words, "1M"], "needs --memory").complaints[0].split("--memory ")[1].split()[0]
    assert lode(*words, needed).result["itemsets"] == 36_000
