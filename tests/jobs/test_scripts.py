"""The scripts in jobs/, with real Slurm where there is a sandbox for it."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.driver import LODE, ROOT
from support.ratings import Model

SCRIPT = ROOT / "jobs" / "run.sbatch"


@pytest.mark.parametrize(
    "resources, found_by, ranks, threads",
    [
        (["--nodes=4", "--cpus-per-task=2"], "LODE", 4, 2),
        (["--nodes=2", "--gpus-per-node=2"], "build", 4, 1),
        (["--nodes=3", "--gres=gpu:1", "--cpus-per-gpu=2"], "PATH", 3, 2),
    ],
)
def test_sbatch_starts_a_rank_per_gpu_or_node(lode, slurm, ratings, resources, found_by, ranks, threads):
    lode("import", "train.tsv", "-o", "my ratings.h5")
    if found_by == "build":
        Path("build").symlink_to(Path(LODE).parent)
    variables = {"LODE": {"LODE": LODE}, "build": {}, "PATH": {"PATH": f"{Path(LODE).parent}:{os.environ['PATH']}"}}
    train = ["factor", "train", "my ratings.h5", "--test", "test.tsv", "-o", "model.h5", "--report", "run.json"]
    code, log = slurm("sbatch", "--wait", *resources, SCRIPT, *train, **variables[found_by])
    assert code == 0, log
    report = json.loads(Path("run.json").read_text())
    assert (report["ranks"], report["threads"]) == (ranks, threads)
    alone = lode.train("train.tsv", "--test", "test.tsv")
    assert report["result"]["test_rmse"] == pytest.approx(alone["test_rmse"], abs=1e-3)
    assert len(Model("model.h5").trained) == len(ratings[0])


def test_sbatch_fails_with_its_command(slurm):
    Path("bad.tsv").write_text("1\t2\t3\n" * 50 + "1\t2\n")
    code, log = slurm("sbatch", "--wait", "--nodes=2", SCRIPT, "factor", "train", "bad.tsv", LODE=LODE)
    assert code != 0
    assert log.count("bad.tsv, line 51") == 1


def test_separate_one_rank_jobs_are_refused(slurm):
    code, log = slurm("srun", "--mpi=none", "--ntasks=2", LODE, "doctor")
    assert code == 2
    assert log.count("--mpi=pmix") == 1


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root, to give it up")
def test_setup_without_root_names_the_packages(tmp_path):
    script = 'dpkg-query() { echo "installed gcc"; }; sudo() { false; }; eval "$(cat)"'
    command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "bash", "-c", script, "/jobs/setup"]
    source = (ROOT / "jobs" / "setup").read_text().replace("${BASH_SOURCE[0]}", "/tmp/setup")
    done = subprocess.run(command, input=source, capture_output=True, text=True, cwd="/")
    assert done.returncode == 1
    assert "apt-get install g++ make cmake" in done.stderr


def bench_corners(tmp_path, program, rows):
    variables = {"LODE": program, "BENCH_WORK": tmp_path, "BENCH_OUT": tmp_path, "BENCH_RUNS": 1, "BENCH_SIZES": 0.002}
    command = [ROOT / "jobs" / "bench", "--corners", "|".join(rows)]
    done = subprocess.run(command, env=os.environ | {key: str(value) for key, value in variables.items()})
    with open(tmp_path / "corners.tsv") as table:
        found = [row for row in csv.DictReader(table, delimiter="\t") if row["device"] == "cpu"]
    return done.returncode, sorted((row["corner"], row["correct"]) for row in found)


def test_bench_checks_each_answer_and_keeps_one_row_for_it(tmp_path):
    rows = ["cooccur-russian", "omp-small", "read-csv", "sparse-everywhere"]
    assert bench_corners(tmp_path, LODE, rows) == (0, [(row, "yes") for row in rows])
    (ratings,) = tmp_path.glob("*-csv.txt")
    ratings.write_text(ratings.read_text() + "ann,tea,3,0\n")
    expected = [(row, "no" if row == "read-csv" else "yes") for row in rows]
    assert bench_corners(tmp_path, LODE, ["read-csv"]) == (1, expected)
