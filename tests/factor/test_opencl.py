"""OpenCL gives the CPU's answers, within a device's limits, and keeps its programs."""

import shutil
import signal

import numpy as np
import pytest
from support.driver import Driver
from support.ratings import Model, planted, write_ratings
from support.resuming import CHECKPOINT, STOPPED

CPU = Driver("--device", "cpu")
TRAIN = ("factor", "train", "train.tsv", "--test", "test.tsv", "--iterations", 4)
ON_OPENCL = (*TRAIN, "--device", "opencl")


def assert_trains_as_the_cpu(lode, *options, **how):
    run = lode(*TRAIN, *options, "-o", "found.h5", **how)
    expected = CPU(*TRAIN, *options, "-o", "expected.h5").result
    assert run.report["device"] == "opencl"
    for key in {"objective", "train_rmse", "test_rmse", "test_ndcg"} & set(expected):
        assert run.result[key] == pytest.approx(expected[key], rel=1e-3)
    # Rounding can give a row one step of conjugate gradients more.
    assert np.abs(Model("found.h5").scores() - Model("expected.h5").scores()).mean() < 1e-3
    return run


def assert_same_table(found, expected):
    assert [row[:-1] for row in found] == [row[:-1] for row in expected] != []
    assert [float(row[-1]) for row in found] == pytest.approx([float(row[-1]) for row in expected], abs=2e-5)


@pytest.mark.parametrize(
    "options, ranks",
    [("als", 0), ("als --implicit", 2), ("ccd++ --inner-iterations 2", 2), ("ccd++ --precision double", 0)],
)
def test_training(opencl, ratings, options, ranks):
    run = assert_trains_as_the_cpu(opencl, "--solver", *options.split(), ranks=ranks)
    assert run.report["collectives"] == "mpi"


@pytest.mark.parametrize("solver", ["als", "ccd++"])
def test_more_ranks_than_rows(opencl, solver):
    write_ratings("train.tsv", [("a", "x", 1), ("a", "y", 4), ("b", "x", 2)])
    shutil.copy("train.tsv", "test.tsv")
    assert_trains_as_the_cpu(opencl, "--solver", solver, ranks=3)


@pytest.mark.parametrize("solver", ["als", "ccd++"])
def test_ranks_that_need_few_of_each_others_factors(opencl, solver):
    halves = [(f"{half}{user}", f"{half}{item}", value) for half in "ab" for user, item, value in planted()]
    write_ratings("train.tsv", halves + [(f"au{i}", f"b{i}", 5) for i in range(1, 9)])
    shutil.copy("train.tsv", "test.tsv")
    assert_trains_as_the_cpu(opencl, "--solver", solver, ranks=2)


@pytest.mark.parametrize("options", [[], ["--implicit", "--precision", "double"]])
def test_a_model_evaluates_alike_wherever_it_was_trained(every_device, opencl, ratings, options):
    every_device(*TRAIN, *options, "-o", "model.h5")
    other = CPU if every_device.options == opencl.options else opencl
    evaluate = ("factor", "evaluate", "model.h5", "test.tsv", "--top", 5)
    assert other(*evaluate).result == pytest.approx(every_device(*evaluate).result, rel=1e-5)


@pytest.mark.parametrize("options", [[], ["--implicit", "--precision", "double"]])
def test_predictions_and_lists(opencl, ratings, options):
    CPU(*TRAIN, *options, "-o", "model.h5")
    write_ratings("new.tsv", [(f"new{user}", item, value) for user, item, value in ratings[0][:90]])
    for command in (
        ["predict", "model.h5", "test.tsv"],
        ["recommend", "model.h5", "--top", 3],
        ["recommend", "model.h5", "--top", 3, "--ratings", "new.tsv"],
        ["similar", "model.h5", "--top", 3],
    ):
        assert_same_table(opencl("factor", *command).rows, CPU("factor", *command).rows)


def test_cross_validation(opencl, ratings):
    tune = ("factor", "tune", "train.tsv", "--folds", 2, "--factors", "2,20", "--iterations", 3)
    assert opencl(*tune).result == pytest.approx(CPU(*tune).result, rel=1e-3)


@pytest.mark.parametrize("options", ["10", "64 --implicit", "100", "512", "20 --solver ccd++"])
def test_tight_limits_and_no_double_precision(opencl, modest, ratings, options):
    assert_trains_as_the_cpu(opencl, "--factors", *options.split(), env=modest)


@pytest.mark.parametrize("solver", ["als", "ccd++"])
def test_ratings_beyond_the_largest_buffer_go_in_blocks(opencl, modest, solver):
    triples = planted(users=900, items=1600, density=0.11)
    assert 4 * len(triples) > 512 << 10
    write_ratings("train.tsv", triples)
    write_ratings("test.tsv", triples[::50])
    assert "in blocks" in assert_trains_as_the_cpu(opencl, "--factors", 3, "--solver", solver, env=modest).err


def test_what_a_device_cannot_do_is_named(lode, modest, ratings):
    lode.refuses([*ON_OPENCL, "--precision", "double"], "no double precision", env=modest)
    lode.refuses([*ON_OPENCL, "--launch", "8,64"], "groups of 64", "allows 48", env=modest)
    write_ratings("train.tsv", [(user, 1, 3) for user in range(300)])
    lode.refuses([*ON_OPENCL, "--factors", 512], "0.6 MB is larger than the 0.5 MB", code=1, env=modest)


def test_a_failed_build_shows_the_log(opencl, modest, ratings, tmp_path):
    broken = {**modest, "MODEST_BUILD_OPTIONS": "-Dbarrier=no_such_thing", "XDG_CACHE_HOME": str(tmp_path)}
    run = opencl.refuses(TRAIN, "cannot build", "log", code=1, env=broken)
    assert "no_such_thing" in run.err
    assert list(tmp_path.glob("lode/*.program")) == []


def test_programs_are_compiled_once_for_all_ranks_and_runs(opencl, modest, ratings, tmp_path):
    def compilations(cache=tmp_path, **how):
        run = opencl("factor", "evaluate", "model.h5", "test.tsv", env={**modest, "XDG_CACHE_HOME": str(cache)}, **how)
        assert run.result["rmse"] == pytest.approx(expected, rel=1e-5)
        return run.err.count("compiling")

    expected = CPU(*TRAIN, "-o", "model.h5").result["test_rmse"]
    assert [compilations(ranks=3), compilations()] == [1, 0]
    (program,) = tmp_path.glob("lode/*.program")
    whole = program.read_bytes()
    for damaged in (b"", whole[:-100], whole[:500] + bytes(100) + whole[600:]):
        program.write_bytes(damaged)
        assert compilations() == 1
    assert compilations() == 0
    assert compilations(cache=tmp_path / "train.tsv") == 1


@pytest.mark.parametrize("options, code", [((), -signal.SIGUSR1), (CHECKPOINT, STOPPED)])
def test_the_drivers_compiler_takes_no_signal(opencl, ratings, options, code):
    process = opencl.start(*TRAIN, "--iterations", 10**6, *options)
    try:
        assert process.stderr.readline().startswith("device: opencl")
        process.send_signal(signal.SIGUSR1)
        assert process.wait(timeout=60) == code
    finally:
        process.kill()
        process.communicate()
