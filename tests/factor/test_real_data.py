"""The values that float64 solvers reach on public data."""

import gzip
from pathlib import Path

import pytest
from support.ratings import Model

# Options; then the ranges of the objective and of the test RMSE over three seeds of exact ALS.
MOVIELENS = [
    (["--factors", 10, "--lambda", 0.1], (60_100, 60_210), (0.933, 0.938)),
    (["--factors", 10, "--lambda", 0.1, "--no-bias"], (115_220, 115_340), (0.928, 0.932)),
    (["--factors", 40, "--lambda", 0.13], (63_477, 63_477), (0.9255, 0.9255)),
]
OTHER_SOLVERS = ["ccd++", "ccd", "sgd", "dsgd"]


@pytest.fixture(params=["alone", "together"])
def ranks(request, every_device):
    return 0 if request.param == "alone" else 2 if "opencl" in every_device.options else 3


def covered(device, solvers):
    return [solver for solver in solvers if solver == "ccd++" or "opencl" not in device.options]


@pytest.fixture
def u1(data):
    return [data / "ml100k-u1.base.gz", "--test", data / "ml100k-u1.test.gz"]


@pytest.mark.parametrize("options, objective, rmse", MOVIELENS)
def test_als_matches_exact_solves(every_device, u1, ranks, options, objective, rmse):
    result = every_device.train(*u1, *options, "--iterations", 15, ranks=ranks)
    assert (result["rows"], result["columns"], result["ratings"]) == (943, 1650, 80_000)
    assert objective[0] * 0.995 <= result["objective"] <= objective[1] * 1.005
    assert rmse[0] - 0.005 <= result["test_rmse"] <= rmse[1] + 0.005


@pytest.mark.parametrize("solver", OTHER_SOLVERS)
@pytest.mark.parametrize("options, objective, rmse", MOVIELENS)
def test_other_solvers_come_close(every_device, u1, solver, ranks, options, objective, rmse):
    if not covered(every_device, [solver]):
        pytest.skip("OpenCL does not cover this solver")
    iterations = 60 if "sgd" in solver else 25
    result = every_device.train(*u1, *options, "--solver", solver, "--iterations", iterations, ranks=ranks)
    # The ranges are for 15 iterations; without biases the minimum itself lies 2.1% lower.
    assert objective[0] * 0.975 <= result["objective"] <= objective[1] * 1.02
    assert rmse[0] - 0.01 <= result["test_rmse"] <= rmse[1] + 0.01


@pytest.mark.parametrize("name", ["u1", "latest"])
def test_defaults_are_good_for_every_solver(every_device, data, u1, name):
    ratings = u1 if name == "u1" else [data / "ml-latest-small-ratings.csv.gz", "--holdout", 0.1]
    als = every_device.train(*ratings)["test_rmse"]
    assert als <= 0.932
    assert every_device.train(*ratings, "--solver", "ccd++", "--iterations", 12)["test_rmse"] <= als + 0.01
    for solver in covered(every_device, OTHER_SOLVERS[1:]):
        assert every_device.train(*ratings, "--solver", solver, "--iterations", 30)["test_rmse"] <= als + 0.02


def test_a_hundred_factors_with_a_holdout(every_device, data):
    path = data / "ml-latest-small-ratings.csv.gz"
    result = every_device.train(path, "--factors", 100, "--holdout", 0.1, "-o", "model.h5")
    assert (result["ratings"], result["test_ratings"]) == (90_004, 10_000)
    assert result["test_rmse"] < 0.88
    assert Model("model.h5").x.shape == (671, 100)


def test_text_identifiers_zeros_and_further_columns(lode, data):
    result = lode("info", data / "restaurant-rating_final.csv").result
    assert [result[key] for key in ("rows", "columns", "ratings", "lowest", "highest")] == [138, 130, 1161, 0, 2]


def test_lastfm_precision(every_device, data, ranks):
    lines = gzip.decompress((data / "lastfm2k-user_artists.dat.gz").read_bytes()).splitlines(keepends=True)[1:]
    Path("train").write_bytes(b"".join(line for i, line in enumerate(lines) if i % 5 != 4))
    Path("test").write_bytes(b"".join(lines[4::5]))
    plays = ["train", "--test", "test", "--implicit"]
    tuned = [*plays, "--factors", 32, "--alpha", 1, "--iterations", 10]
    assert every_device.train(*tuned, "--lambda", 20, ranks=ranks)["test_precision"] == pytest.approx(0.200, abs=0.005)
    linear = every_device.train(*tuned, "--lambda", 0.1, "--confidence", "linear", ranks=ranks)
    assert linear["test_precision"] == pytest.approx(0.093, abs=0.01)
    assert every_device.train(*plays, ranks=ranks)["test_precision"] >= 0.18
