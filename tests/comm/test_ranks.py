"""Several ranks give one rank's answer, and fail together."""

from pathlib import Path

import numpy as np
import pytest
from support.ratings import Model, planted, write_ratings

KINDS = {
    "als": [],
    "implicit": ["--implicit"],
    "ccd++": ["--solver", "ccd++", "--factors", 4, "--iterations", 4],
    "ccd": ["--solver", "ccd", "--iterations", 6],
    "sgd": ["--solver", "sgd"],
    "dsgd": ["--solver", "dsgd", "--precision", "double"],
}


def assert_agree(device, kind, **how):
    options = ["factor", "train", "train.tsv", "--holdout", 0.3, *KINDS[kind]]
    alone, together = device(*options, "-o", "alone.h5"), device(*options, "-o", "together.h5", **how)
    assert together.report["ranks"] == how["ranks"]
    one, many = Model("alone.h5"), Model("together.h5")
    assert (one.users, one.items, one.trained, one.withheld) == (many.users, many.items, many.trained, many.withheld)
    for key in ["train_rmse"] if kind == "implicit" else ["train_rmse", "test_rmse"]:
        assert together.result[key] == pytest.approx(alone.result[key], abs=0.01 if "sgd" in kind else 1e-3)
    assert "sgd" in kind or abs(one.scores() - many.scores()).max() < 0.02
    return together.report


@pytest.mark.parametrize("kind, ranks", [("als", 1), ("als", 2), ("als", 7), *[(kind, 3) for kind in KINDS]])
def test_ranks_agree(device, ratings, kind, ranks):
    report = assert_agree(device, kind, ranks=ranks)
    assert (report["phases"]["train"]["bytes_sent"] > 0) == (ranks > 1)


@pytest.mark.parametrize("kind, ranks", [("als", 2), *[(kind, 3) for kind in KINDS]])
def test_ranks_agree_through_nccl(gpu, ratings, kind, ranks):
    assert assert_agree(gpu, kind, ranks=ranks, nccl=True)["collectives"] == "nccl"


def test_nccl_passes_the_doctor(gpu):
    assert dict(gpu("doctor", ranks=4, nccl=True).rows)["all_reduce"] == "ok"


@pytest.mark.parametrize("kind", ["als", "implicit", "ccd++", "ccd", "sgd"])
def test_more_ranks_than_rows(device, kind):
    write_ratings("few.tsv", [("a", "x", 1), ("a", "y", 5), ("b", "x", 2)])
    options = ["few.tsv", "--test", "few.tsv", "--lambda", 0.1, *KINDS[kind]]
    together = device.train(*options, "-o", "model.h5", ranks=7)
    assert together["train_rmse"] == pytest.approx(
        device.train(*options)["train_rmse"], abs=0.01 if kind == "sgd" else 1e-3
    )
    assert Model("model.h5").trained == {("a", "x"), ("a", "y"), ("b", "x")}


def test_the_first_bad_line_ends_all_ranks_with_one_message(lode, ratings):
    lines = Path("train.tsv").read_text().splitlines(keepends=True)
    lines[1500] = lines[2500] = "u1\t2\tthree\n"
    Path("bad.tsv").write_text("".join(lines))
    lode.refuses(["factor", "train", "bad.tsv", "-o", "model.h5"], "bad.tsv, line 1501:", ranks=4)
    assert not list(Path().glob("model*"))


@pytest.mark.parametrize(
    "arguments, phrase, code",
    [
        (["--wings"], "--wings", 2),
        (["-o", "absent/model.h5"], "cannot write", 2),
        (["--solver", "dsgd", "--learning-rate", 5], "diverged", 1),
        (["--report", "/dev/full"], "rank 0 on ", 1),
    ],
)
def test_other_failures_end_all_ranks_too(lode, ratings, arguments, phrase, code):
    lode.refuses(["factor", "train", "train.tsv", *arguments], phrase, code=code, ranks=3)


@pytest.fixture
def communities(lode):
    """Ratings in which most users keep to their own community's items, so that a rank needs few of the others'."""
    rows = [
        (f"{group}{u:_<3}", f"{group}-{i:_<2}", v) for group in "abcdef" for u, i, v in planted(60, 40, seed=ord(group))
    ]
    rows += [(user, rows[-1 - 7 * n][1], 3) for n, (user, _, _) in enumerate(rows[::300])]
    write_ratings("train.tsv", [row for n, row in enumerate(rows) if n % 8])
    write_ratings("test.tsv", [*rows[::8], ("au11", "f-22", 4), ("fu11", "a-22", 1)])


@pytest.mark.parametrize("options", ["als --top 3 --patience 2", "als --implicit", "ccd++", "ccd --precision double"])
@pytest.mark.parametrize("nccl", [False, True])
def test_a_rank_is_sent_only_the_rows_that_it_needs(device, communities, options, nccl):
    if nccl and "cuda" not in device.options:
        pytest.skip("NCCL needs a GPU")
    train = ("factor", "train", "train.tsv", "--test", "test.tsv", "--factors", 16, "--iterations", 4)
    alone = device(*train, "--solver", *options.split(), "-o", "alone.h5")
    together = device(*train, "--solver", *options.split(), "-o", "together.h5", ranks=3, nccl=nccl)
    for key in {"objective", "test_rmse", "test_ndcg"} & set(alone.result):
        assert together.result[key] == pytest.approx(alone.result[key], rel=2e-3)
    assert np.allclose(Model("together.h5").scores(), Model("alone.h5").scores(), atol=0.02)
    all_rows = together.result["iterations"] * 2 * (alone.result["rows"] + alone.result["columns"]) * 16 * 4
    gram_matrices = 4 * 2 * 3 * 16 * 16 * 8 if "implicit" in options else 0
    assert (
        0
        < together.report["phases"]["train"]["bytes_sent"] - gram_matrices
        < all_rows * (1 if "double" in options else 0.5)
    )
