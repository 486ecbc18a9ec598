"""Training through the command line, against NumPy in double precision."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.ratings import Model, planted, write_ratings

SOLVERS = ["als", "ccd++", "ccd", "sgd", "dsgd"]
FORMS = {"biased": ["--lambda", 0.05], "papers": ["--lambda", 2, "--no-bias", "--penalty", "plain"]}


def penalties(form, present):
    """Lambda for each row of `present`."""
    return 0.05 * present.sum(1) if form == "biased" else np.full(len(present), 2.0)


def as_columns(model, form):
    """Both sides with the biases as factors, and which columns each side may change."""
    free = list(range(2, 2 + model.x.shape[1]))
    x = np.column_stack([model.user_bias, np.ones(len(model.x)), model.x])
    y = np.column_stack([np.ones(len(model.y)), model.item_bias, model.y])
    return (x, y), ([0, *free], [1, *free]) if form == "biased" else (free, free)


def reference_iteration(solver, form, model, triples, inner):
    values, present = model.dense(triples)
    sides, free = as_columns(model, form)
    views = [(values - model.notes["mean"], present), ((values - model.notes["mean"]).T, present.T)]

    def fit(side, columns):
        own, other, (target, mask) = sides[side], sides[1 - side], views[side]
        rest = target - own @ other.T + own[:, columns] @ other[:, columns].T
        for row, penalty in enumerate(penalties(form, mask)):
            y = other[:, columns][mask[row] > 0]
            own[row, columns] = np.linalg.solve(
                y.T @ y + penalty * np.eye(len(columns)), y.T @ rest[row, mask[row] > 0]
            )

    steps = {
        "als": [(side, free[side]) for side in (0, 1)],
        "ccd": [(side, [k]) for side in (0, 1) for k in free[side]],
        "ccd++": [
            (side, [k]) for k in range(sides[0].shape[1]) for _ in range(inner) for side in (0, 1) if k in free[side]
        ],
    }
    for step in steps[solver]:
        fit(*step)
    return model.notes["mean"] + sides[0] @ sides[1].T


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precision, tolerance", [("single", 1e-4), ("double", 1e-9)])
@pytest.mark.parametrize("solver, inner", [("ccd", 1), ("ccd++", 1), ("ccd++", 3)])
def test_coordinate_descent_follows_the_reference(device, ratings, solver, inner, form, precision, tolerance):
    options = ["train.tsv", *FORMS[form], "--factors", 11, "--solver", solver, "--precision", precision]
    options += ["--inner-iterations", inner] if inner > 1 else []
    device.train(*options, "--iterations", 2, "-o", "before.h5")
    device.train(*options, "--iterations", 3, "-o", "after.h5")
    expected = reference_iteration(solver, form, Model("before.h5"), ratings[0], inner)
    assert abs(Model("after.h5").scores() - expected).max() < tolerance


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_reaches_a_minimum_of_the_stated_objective(device, ratings, solver, form, precision):
    stochastic = "sgd" in solver
    options = ["--factors", 3, "--solver", solver, "--precision", precision, "--iterations", 400 if stochastic else 150]
    result = device.train("train.tsv", "--test", "test.tsv", *FORMS[form], *options, "-o", "model.h5")
    model = Model("model.h5")
    assert model.dtype == (np.float32 if precision == "single" else np.float64)
    assert result["objective"] == pytest.approx(model.objective(ratings[0], FORMS[form][1], form == "biased"), rel=1e-5)
    for key, triples in zip(("train_rmse", "test_rmse"), ratings):
        errors = model.predict(triples) - [value for *_, value in triples]
        assert result[key] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
    assert (result["test_mae"], result["test_nmae"]) == pytest.approx(
        (abs(errors).mean(), abs(errors).mean() / 4), rel=1e-5
    )
    # At a minimum, exact solves change nothing.
    moved = reference_iteration("als", form, model, ratings[0], 1) - model.scores()
    assert np.sqrt(np.mean(moved**2)) < (0.03 if stochastic else 0.002)
    history = [entry["objective"] for entry in result["history"]]
    assert stochastic or all(after <= before * (1 + 2e-6) for before, after in zip(history, history[1:]))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_defaults_suit_any_scale(device, ratings, solver, scale):
    for name, triples in zip(("a.tsv", "b.tsv"), ratings):
        write_ratings(name, [(user, item, value * scale) for user, item, value in triples])
    plain = device.train("train.tsv", "--test", "test.tsv", "--solver", solver)
    scaled = device.train("a.tsv", "--test", "b.tsv", "--solver", solver, "-o", "model.h5")
    assert scaled["test_rmse"] / scale == pytest.approx(plain["test_rmse"], abs=0.01)
    assert Model("model.h5").is_finite()


FEW = planted(12, 9)
DEGENERATE = {
    "one rating": ([("a", "b", 4)], []),
    "one zero": ([("a", "b", 0)], ["--no-bias"]),
    "constant": ([(user, item, 3.3) for user, item, _ in FEW], ["--lambda", 0]),
    "more factors than ratings": (FEW, ["--factors", 512, "--lambda", 0]),
    "the papers' model without a penalty": (FEW, ["--lambda", 0, "--no-bias", "--penalty", "plain"]),
    "huge": ([(user, item, value * 1e6) for user, item, value in FEW], ["--lambda", 0.05]),
    "tiny": ([(user, item, value * 1e-6) for user, item, value in FEW], ["--lambda", 0.05]),
    "extreme": ([(user, item, (value - 3) * 1e38) for user, item, value in FEW], []),
    "one outlier": ([*planted(), ("u1", "new", 1e6)], []),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", DEGENERATE)
def test_no_nan_is_stored(device, solver, name):
    triples, options = DEGENERATE[name]
    result = device.train(write_ratings("in.tsv", triples), "--solver", solver, *options, "-o", "model.h5")
    assert Model("model.h5").is_finite()
    assert result["train_rmse"] <= np.std([value for *_, value in triples]) * 1.001 + 1e-7


def test_a_diverging_run_writes_no_model(device, ratings):
    train = ["factor", "train", "train.tsv", "--solver", "sgd", "-o", "model.h5", "--learning-rate"]
    device.refuses([*train, 5], "diverged", "--learning-rate", code=1)
    assert not Path("model.h5").exists()
    assert device(*train, 0.05).result["train_rmse"] < 0.6


def test_order_and_threads_change_nothing(lode, ratings):
    shuffled = random.Random(1).sample(ratings[0], len(ratings[0]))
    write_ratings("shuffled.tsv", [(user, item, 1) for user, item, _ in shuffled[:50]] + shuffled)
    lode.train("train.tsv", "--holdout", 0.2, "--threads", 1, "-o", "a.h5")
    assert lode.train("shuffled.tsv", "--holdout", 0.2, "--threads", 5, "-o", "b.h5")["duplicates"] == 50
    assert abs(Model("a.h5").scores() - Model("b.h5").scores()).max() < 1e-5
    lode.train("train.tsv", "--holdout", 0.2, "--seed", 2, "-o", "c.h5")
    assert Model("a.h5").withheld != Model("c.h5").withheld


@pytest.mark.parametrize("confidence", ["log", "linear"])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_implicit_feedback(device, ratings, confidence, precision):
    plays = [(user, item, round(value**3)) for user, item, value in ratings[0]]
    write_ratings("plays.tsv", [*plays, *[row[:2] for row in plays[::5]]])
    totals = [(user, item, value + (n % 5 == 0)) for n, (user, item, value) in enumerate(plays)]
    options = ["--implicit", "--alpha", 0.5, "--confidence", confidence, "--lambda", 3, "--precision", precision]
    result = device.train("plays.tsv", *options, "--factors", 6, "--iterations", 400, "-o", "model.h5")
    model = Model("model.h5")
    values, present = model.dense(totals)
    weights = 1 + 0.5 * (np.log1p(values) if confidence == "log" else values)
    objective = (weights * (present - model.scores()) ** 2).sum() + 3 * ((model.x**2).sum() + (model.y**2).sum())
    assert result["objective"] == pytest.approx(objective, rel=1e-5)
    history = [entry["objective"] for entry in result["history"]]
    assert all(after <= before * (1 + 2e-6) for before, after in zip(history, history[1:]))
    for weight, liked, y in zip(weights.T, present.T, model.y):
        exact = np.linalg.solve(model.x.T * weight @ model.x + 3 * np.eye(6), model.x.T @ (weight * liked))
        assert abs(exact - y).max() < 5e-3


def test_a_count_of_zero_is_no_play(lode, ratings):
    taken = {row[:2] for row in ratings[0]}
    write_ratings(
        "zeros.tsv", ratings[0] + [(user, item, 0) for user, item, _ in ratings[1] if (user, item) not in taken]
    )
    assert lode.train("zeros.tsv", "--implicit")["objective"] == pytest.approx(
        lode.train("train.tsv", "--implicit")["objective"]
    )
    lode.refuses(["factor", "train", "-", "--implicit"], "line 2", "negative", stdin=b"1,2,3\n1,3,-1\n")


@pytest.mark.parametrize("ranks", [0, 3])
def test_splits(lode, ratings, ranks):
    rows = [(*row, 1_700_000_000 + n * 7919 % len(ratings[0]) * 3600) for n, row in enumerate(ratings[0])]
    write_ratings("timed.tsv", rows)

    def held_out(*options):
        result = lode.train("timed.tsv", "--iterations", 1, "-o", "model.h5", *options, ranks=ranks)
        model = Model("model.h5")
        assert model.trained | model.withheld == {row[:2] for row in rows}
        assert (result["ratings"], result["test_ratings"]) == (len(model.trained), len(model.withheld))
        return model.withheld

    share = round(len(rows) / 4)
    assert len(held_out("--holdout", 0.25)) == share
    latest = sorted(rows, key=lambda row: row[3])[-share:]
    assert held_out("--holdout", 0.25, "--split", "time") == {row[:2] for row in latest}
    taken = Counter(user for user, _ in held_out("--holdout", 0.25, "--split", "user"))
    assert all(abs(taken[user] - count / 4) < 1 for user, count in Counter(row[0] for row in rows).items())
    write_ratings("pairs.tsv", [row[:2] for row in rows[::9]] + [("nobody", "1")])
    assert held_out("--test-pairs", "pairs.tsv") == {row[:2] for row in rows[::9]}


def test_dates_in_any_spelling(lode):
    times = ["1706659100", "2024-01-31", "2024/01/31 0:30", "2024-01-31T03:00:00+02:00", "2024-01-31 01:30:00.25Z"]
    times += ["31.01.2024 02:00", "1 Feb 2024", "2024-02-01 1:00 PM"]
    write_ratings("timed.tsv", [(n // 2 % 2, n % 2 + n // 4 * 2, 3, time) for n, time in enumerate(times)])
    found = [
        float(row[3]) - 1706659200 for row in sorted(lode("export", "timed.tsv").rows, key=lambda row: float(row[3]))
    ]
    assert found == [-100, 0, 1800, 3600, 5400.25, 7200, 86400, 86400 + 13 * 3600]
    split = ["factor", "train", "-", "--holdout", 0.5, "--split", "time"]
    lode.refuses(split, "line 2", "ambiguous", stdin=b"1,1,3,2024-01-31\n1,2,3,01/02/2024\n")
    lode.refuses(split, "line 1", "time", stdin=b"1,1,3\n1,2,3\n")


def test_patience_keeps_the_best_model(device, ratings):
    overfit = [
        "train.tsv",
        "--test",
        "test.tsv",
        "--solver",
        "sgd",
        "--lambda",
        0,
        "--factors",
        50,
        "--iterations",
        500,
    ]
    result = device.train(*overfit, "--patience", 3, "-o", "model.h5")
    errors = [entry["test_rmse"] for entry in result["history"]]
    assert len(errors) == result["best_iteration"] + 3 < 500
    assert result["test_rmse"] == min(errors) < errors[-1]
    assert device("factor", "evaluate", "model.h5", "test.tsv").result["rmse"] == pytest.approx(min(errors), rel=1e-5)


@pytest.mark.parametrize("solver", ["als", "ccd++", "ccd"])
def test_init_continues_where_training_stopped(device, ratings, solver):
    options = ["--factors", 6, "--lambda", 0.07, "--solver", solver]
    device.train("train.tsv", *options, "--iterations", 2, "-o", "half.h5")
    continued = device.train("train.tsv", "--init", "half.h5", "--solver", solver, "--iterations", 2)
    assert continued["objective"] == pytest.approx(
        device.train("train.tsv", *options, "--iterations", 4)["objective"], rel=1e-4
    )
    device.refuses(["factor", "train", "train.tsv", "--init", "half.h5", "--factors", 7], "has 6")


@pytest.mark.parametrize("solver, ranks", [*[(solver, 0) for solver in SOLVERS], ("als", 3)])
def test_init_adds_new_names_and_loses_none(device, ratings, solver, ranks):
    old = [row for row in ratings[0] if int(row[0][1:]) < 90 and int(row[1]) < 70]
    new = [row for row in ratings[0] if int(row[0][1:]) >= 30]
    device.train(write_ratings("old.tsv", old), "-o", "old.h5")
    device.train(write_ratings("new.tsv", new), "--init", "old.h5", "--solver", solver, "-o", "new.h5", ranks=ranks)
    before, after = Model("old.h5"), Model("new.h5")
    assert after.trained == {row[:2] for row in old + new}
    assert after.x[after.user_number["u3"]] == pytest.approx(before.x[before.user_number["u3"]], rel=1e-5)
    fresh = [row for row in ratings[1] if int(row[0][1:]) >= 90 or (int(row[1]) >= 70 and int(row[0][1:]) >= 30)]
    truth = np.array([value for *_, value in fresh])
    assert np.sqrt(np.mean((after.predict(fresh) - truth) ** 2)) < 0.7 * truth.std()


@pytest.mark.parametrize("solver", ["als", "ccd++", "sgd"])
def test_tune(device, ratings, solver):
    run = device(
        "factor", "tune", "train.tsv", "--folds", 4, "--factors", "1,4", "--lambda", "0.05,3", "--solver", solver
    )
    assert [row[:2] for row in run.rows] == [["1", "0.05"], ["1", "3"], ["4", "0.05"], ["4", "3"]]
    assert [row[-1] for row in run.rows] == ["0", "0", "1", "0"]
    assert (run.result["best_factors"], run.result["best_lambda"]) == (4, 0.05)
    assert all(0 < float(row[3]) < 0.1 for row in run.rows)
    # The last fold is what --holdout cuts, so that run lies within the folds' spread.
    last = device.train("train.tsv", "--holdout", 0.25, "--factors", 4, "--lambda", 0.05, "--solver", solver)
    assert abs(last["test_rmse"] - float(run.rows[2][2])) < 1.5 * float(run.rows[2][3]) + 0.005


@pytest.mark.parametrize("factors", [10, 100])
@pytest.mark.parametrize("spread", [lambda value: value * 1e6, lambda value: value * 1e-6, lambda value: 10**value])
def test_half_precision_matches_the_cpu_on_badly_scaled_data(gpu, lode, factors, spread):
    write_ratings("in.tsv", [(user, item, spread(value)) for user, item, value in planted(400, 300)])
    options = ["in.tsv", "--holdout", 0.1, "--factors", factors]
    coarse, exact = gpu.train(*options), lode.train(*options, "--device", "cpu")
    assert coarse["objective"] == pytest.approx(exact["objective"], rel=2e-4)
    assert coarse["test_rmse"] == pytest.approx(exact["test_rmse"], rel=1e-3)


def test_half_precision_sgd_matches_the_cpu_on_badly_scaled_data(gpu, lode):
    # Enough ratings for the working copy in half precision.
    text = lode("generate", "train", 25_000).out.replace("\n", "e6\n")
    Path("in.txt").write_text(text)
    options = ["in.txt", "--holdout", 0.02, "--solver", "sgd"]
    assert gpu.train(*options)["test_rmse"] == pytest.approx(
        lode.train(*options, "--device", "cpu")["test_rmse"], abs=5e3
    )
