"""jobs/scaling runs a series, checks its answers, and works out the table."""

import csv
import json
import os
import shlex
import subprocess
import xml.dom.minidom
from pathlib import Path

import pytest
from support.driver import LOCAL_MPI, LODE, ROOT
from support.ratings import planted, write_ratings

SCALING = str(ROOT / "jobs" / "scaling")
TRAIN = ("factor", "train", "train.tsv", "--test", "test.tsv", "--iterations", "3")


def scaling(*arguments):
    environment = os.environ | LOCAL_MPI | {"LODE": LODE, "XDG_CONFIG_HOME": "."}
    return subprocess.run([SCALING, *arguments], env=environment, capture_output=True, text=True, timeout=120)


def table(folder="scaling"):
    with open(Path(folder) / "scaling.tsv") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def change_report(name, seconds=None, **result):
    path = Path("scaling/runs") / name
    report = json.loads(path.read_text())
    report["result"] |= result
    if seconds:
        report["seconds"] = seconds + report["phases"]["start"]["seconds"]
    path.write_text(json.dumps(report))


def test_ranks(lode, ratings):
    done = scaling("--ranks", "2,1,4", "--repeats", "3", "--", "lode", *TRAIN)
    assert done.returncode == 0, done.stderr
    rows = table()
    assert [(row["ranks"], row["threads"], row["agrees"]) for row in rows] == [(n, "1", "yes") for n in "124"]
    assert 0 == int(rows[0]["bytes_sent"]) < int(rows[1]["bytes_sent"]) and float(rows[2]["train_seconds"]) > 0
    for name in ("speedup", "efficiency", "phases"):
        assert xml.dom.minidom.parse(f"scaling/{name}.svg").getElementsByTagName("path")

    # Amdahl's law with a fifth that is serial, and one slow and one fast run beside each median.
    for ranks in (1, 2, 4):
        for repeat, noise in enumerate((3, 1, 0.5)):
            change_report(f"{ranks}-{repeat + 1}.json", seconds=noise * (2 + 8 / ranks))
    assert scaling("--collect").returncode == 0
    figures = [[float(row[key]) for key in ("seconds", "speedup", "efficiency", "karp_flatt")] for row in table()[1:]]
    assert figures == [pytest.approx(row, rel=1e-3) for row in ([6, 5 / 3, 5 / 6, 0.2], [4, 2.5, 0.625, 0.2])]


@pytest.mark.parametrize("change", [{"ratings": 3000}, {"test_rmse": 2.5}, {"resumed": True}])
def test_answers_that_differ_fail_the_study(lode, ratings, change):
    assert scaling("--threads", "1,2", "--", *TRAIN).returncode == 0
    assert [row["threads"] for row in table()] == ["1", "2"]
    change_report("2-1.json", **change)
    done = scaling("--collect")
    assert done.returncode == 1 and "do not agree" in done.stderr
    assert [row["agrees"][:2] for row in table()] == ["ye", "no"]


def test_mistakes_and_failed_runs(lode):
    for arguments, code, phrase in [
        (("--ranks", "1,two", "--", *TRAIN), 2, "1,2,4"),
        (("--ranks", "1,2", "--weak", "--", *TRAIN), 2, "{n}"),
        (("--threads", "1", "--partition=x", "--", *TRAIN), 2, "--nodes"),
        (("--threads", "1", "--", *TRAIN), 1, "train.tsv"),
    ]:
        done = scaling(*arguments)
        assert done.returncode == code and phrase in done.stderr


def test_weak_scaling_on_slurm(slurm):
    for nodes in (1, 2, 4):
        write_ratings(f"my {nodes}.tsv", planted(users=100 * nodes))
    words = [
        SCALING,
        "--nodes",
        "1,2,4",
        "--weak",
        "--out",
        "a study",
        "--time=5",
        "--",
        "factor",
        "train",
        "my {n}.tsv",
    ]
    script = f'{shlex.join(words)} && while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done'
    code, log = slurm("bash", "-c", script, LODE=LODE)
    assert code == 0, log
    rows = table("a study")
    assert [(row["nodes"], row["ranks"], row["agrees"]) for row in rows] == [(n, n, "yes") for n in "124"]
    assert float(rows[2]["efficiency"]) == pytest.approx(float(rows[0]["seconds"]) / float(rows[2]["seconds"]), 0.01)
    assert json.loads(Path("a study/runs/4-1.json").read_text())["result"]["rows"] == 400
