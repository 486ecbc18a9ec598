"""`signal phase`."""

import csv
import math
from xml.etree import ElementTree

import pytest
from support.signals import real_data

PHASE = ["signal", "phase"]
COLUMNS = ["atoms", "measurements", "sparsity", "trials", "successes", "rate", "mean_iterations", "seconds"]


def points(run):
    assert run.out.split("\n")[0].split("\t") == COLUMNS
    return [dict(zip(COLUMNS, map(float, row))) for row in run.rows]


@pytest.mark.parametrize(
    "matrix, options",
    [
        ("gaussian", ["--atoms", 256, "--measurements", "25:150:25", "--sparsity", "4:36:8", "--trials", 150]),
        ("demodulator", ["--atoms", 1000, "--measurements", 200, "--sparsity", "30:70:10", "--trials", 100]),
    ],
)
def test_rates_are_scikit_learns(device, matrix, options):
    with real_data(f"phase_{matrix}.csv").open() as file:
        known = {(int(row["measurements"]), int(row["sparsity"])): row for row in csv.DictReader(file)}
    for point in points(device(*PHASE, "--matrix", matrix, *options)):
        theirs = known[point["measurements"], point["sparsity"]]
        trials = int(theirs["trials"])
        pooled = (point["successes"] + int(theirs["successes"]) + 1) / (point["trials"] + trials + 2)
        error = math.sqrt(pooled * (1 - pooled) * (1 / point["trials"] + 1 / trials))
        assert abs(point["rate"] - float(theirs["rate"])) <= 3.5 * error, point


@pytest.mark.parametrize("matrix", ["gaussian", "demodulator"])
def test_trials_do_not_depend_on_ranks_batches_or_device(lode, device, matrix):
    options = [
        *PHASE,
        "--atoms",
        100,
        "--measurements",
        "6,30,41",
        "--sparsity",
        8,
        "--trials",
        200,
        "--matrix",
        matrix,
    ]
    alone = [point["successes"] for point in points(lode(*options, "--device", "cpu"))]
    assert alone[0] == 0 < alone[1] < alone[2]
    shared = [point["successes"] for point in points(device(*options, "--memory", "1M", ranks=3))]
    assert shared == pytest.approx(alone, abs=1)
    assert alone != [point["successes"] for point in points(lode(*options, "--device", "cpu", "--seed", 2))]


def test_mp_takes_more_steps_and_noise_costs_successes(device):
    options = [*PHASE, "--atoms", 100, "--measurements", 60, "--sparsity", 5, "--trials", 100]
    (by_omp,), (by_mp,) = points(device(*options)), points(device(*options, "--solver", "mp"))
    assert by_omp["mean_iterations"] == 5 and by_mp["mean_iterations"] > 15
    assert min(by_omp["rate"], by_mp["rate"]) >= 0.95
    faint, loud = (points(device(*options, "--noise", db))[0]["rate"] for db in (60, 5))
    assert faint >= 0.95 and loud < 0.3


def test_the_plot_shows_the_table(lode):
    run = lode(*PHASE, "--atoms", 64, "--measurements", "8:32:8", "--sparsity", "2,5", "--trials", 50, "-o", "p.svg")
    curves = ElementTree.parse("p.svg").findall(".//{*}polyline")
    heights = [float(pair.split(",")[1]) for curve in curves for pair in curve.get("points").split()]
    assert len(curves) == 2
    assert heights == pytest.approx([390 - 340 * point["rate"] for point in points(run)], abs=0.1)


@pytest.mark.parametrize(
    "options, phrase",
    [
        (["--measurements", "9:3"], "--measurements"),
        (["--measurements", "1:9:0"], "--measurements"),
        (["--sparsity", "4,"], "--sparsity"),
        (["--atoms", 10], "above --atoms"),
        (["--atoms", 100, "--matrix", "demodulator"], "125 measurements"),
        (["-o", "plot.png"], ".svg"),
    ],
)
def test_refusals(lode, options, phrase):
    lode.refuses([*PHASE, *options], phrase)
