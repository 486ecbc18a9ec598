"""Training and tuning end as they would have without an interruption."""

import numpy as np
import pytest
from support.driver import Driver
from support.ratings import Model
from support.resuming import in_legs, killed_often

TRAIN = ("factor", "train", "train.tsv", "--test", "test.tsv", "--factors", 5)


def course(result, key="test_rmse"):
    return [entry[key] for entry in result["history"]]


@pytest.mark.parametrize("options", ["als", "ccd++", "ccd", "dsgd", "als --implicit", "als --precision double"])
def test_every_iteration_can_be_the_last_of_a_run(device, ratings, options):
    command = (*TRAIN, "--iterations", 4, "--threads", 2, "--solver", *options.split())
    whole = device(*command, "-o", "whole.h5").result
    resumed, stops = in_legs([(device, 0)], *command, "-o", "model.h5")
    assert stops == 3 and not whole["resumed"]
    assert course(resumed.result, "objective") == pytest.approx(course(whole, "objective"), rel=1e-4)
    assert np.allclose(Model("model.h5").scores(), Model("whole.h5").scores(), atol=2e-3)


@pytest.mark.parametrize("solver, tolerance", [("als", 1e-3), ("ccd++", 1e-3), ("sgd", 0.01)])
def test_other_ranks_and_devices_carry_on(device, ratings, solver, tolerance):
    command = (*TRAIN, "--iterations", 30, "--solver", solver)
    legs = [(device, 2), (Driver("--device", "cpu"), 0), (device, 3)]
    resumed, stops = in_legs(legs, *command, stops=2)
    assert stops == 2 and resumed.result["iterations"] == 30
    assert resumed.result["test_rmse"] == pytest.approx(device(*command).result["test_rmse"], abs=tolerance)


def test_patience_remembers_the_best_model(device, ratings):
    command = (*TRAIN, "--factors", 20, "--lambda", 0.005, "--patience", 3, "--iterations", 40)
    whole = device(*command, "-o", "whole.h5").result
    resumed, _ = in_legs([(device, 0)], *command, "-o", "model.h5")
    assert whole["best_iteration"] == resumed.result["best_iteration"] == resumed.result["iterations"] - 3
    assert np.allclose(Model("model.h5").scores(), Model("whole.h5").scores(), atol=2e-3)


def test_tuning_resumes_within_and_between_trials(device, ratings):
    command = ("factor", "tune", "train.tsv", "--folds", 2, "--factors", "2,4", "--iterations", 2)
    resumed, stops = in_legs([(device, 0)] * 3 + [(device, 2)], *command)
    assert stops == 2 * 2 * 2 - 1
    found, expected = (np.array(run.rows, float)[:, [0, 1, 2, 3, 5]] for run in (resumed, device(*command)))
    assert np.allclose(found, expected, atol=1e-3)


def test_a_hundred_kills_never_give_a_wrong_model(lode, ratings):
    command = (*TRAIN, "--iterations", 12, "--threads", 1)
    lode(*command, "-o", "whole.h5")
    expected = Model("whole.h5").scores()

    def check(path):
        assert np.array_equal(Model(path).scores(), expected)

    assert killed_often(lode, (*command, "-o", "model.h5"), "model.h5", check) > 0
