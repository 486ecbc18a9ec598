"""What all commands share, and the small commands."""

import hashlib
import os
import resource
import stat
import subprocess
from pathlib import Path

import pytest
from support.driver import LODE


def commands():
    overview = subprocess.run([LODE, "--help"], capture_output=True, text=True, check=True).stdout
    return [line[2:20].strip() for line in overview.split("\n\n")[1].splitlines()]


def test_every_help_ends_with_an_example(lode):
    assert {"factor train", "factor tune", "import", "info", "generate", "doctor"} <= set(commands())
    for command in commands():
        assert f"lode {command}" in lode(*command.split(), "--help").out.splitlines()[-1]


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["factor", "fly"], "not a command"),
        (["factor", "train"], "usage"),
        (["factor", "train", "train.tsv", "--wings"], "--wings"),
        (["factor", "train", "absent.tsv"], "absent.tsv: No such file"),
        (["factor", "train", "train.tsv", "--factors", "0"], "from 1 to 512"),
        (["factor", "train", "train.tsv", "--factors", "513"], "from 1 to 512"),
        (["factor", "train", "train.tsv", "--factors", "2.5"], "whole number"),
        (["factor", "train", "train.tsv", "--lambda", "-1"], "--lambda"),
        (["factor", "train", "train.tsv", "--lambda", "nan"], "--lambda"),
        (["factor", "train", "train.tsv", "--holdout", "1"], "nothing to train on"),
        (["factor", "train", "train.tsv", "--holdout", "0.1", "--test", "test.tsv"], "only one of"),
        (["factor", "train", "train.tsv", "--solver", "magic"], "als, ccd++"),
        (["factor", "train", "train.tsv", "--implicit", "--solver", "sgd"], "only with --solver als"),
        (["factor", "train", "train.tsv", "--alpha", "2"], "need --implicit"),
        (["factor", "train", "train.tsv", "--patience", "2"], "needs held-out"),
        (["factor", "train", "train.tsv", "--device", "cpu", "--collectives", "nccl"], "needs a CUDA device"),
        (["factor", "train", "train.tsv", "-o", "absent/model.h5"], "cannot write absent/model.h5"),
        (["factor", "train", "train.tsv", "-o", "model.csv"], "writes HDF5"),
        (["factor", "train", "train.tsv", "--report", "train.tsv"], "also an input"),
        (["factor", "train", "train.tsv", "--test", "test.tsv", "-o", "test.tsv"], "also an input"),
        (["factor", "train", "train.tsv", "-o", "a.h5", "--report", "./a.h5"], "both the output and the report"),
        (["factor", "evaluate", "train.tsv", "test.tsv"], "not an HDF5 file"),
        (["import", "train.tsv"], "name one with -o"),
        (["generate", "poems", "5"], "train, test"),
    ],
)
def test_bad_usage_is_refused(lode, ratings, arguments, phrase):
    lode.refuses(arguments, phrase)
    assert sorted(os.listdir()) == ["test.tsv", "train.tsv"]


def test_a_missing_device_is_an_error_by_name_alone(lode, ratings):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    lode.refuses(["factor", "train", "train.tsv", "--device", "cuda"], "no CUDA device", env=hidden)
    assert lode("doctor", env=hidden).report["device"] == "cpu"


def test_report(lode, ratings):
    run = lode("factor", "train", "train.tsv", "--factors", 5, "--threads", 3)
    report = run.report
    assert [report[key] for key in ("command", "device", "ranks", "threads")] == ["factor train", "cpu", 1, 3]
    assert report["options"]["factors"] == 5
    assert report["peak_host_bytes"] > 1e6
    assert set(report["phases"]["load"]) == {"seconds", "imbalance", "bytes_sent"}
    assert 0 < sum(phase["seconds"] for phase in report["phases"].values()) <= report["seconds"]
    assert "device: cpu" in run.err
    assert lode("factor", "train", "train.tsv", "--quiet").err == ""


@pytest.mark.parametrize(
    "command", [["factor", "train", "train.tsv", "-o", "old.h5"], ["export", "train.tsv", "-o", "old.tsv"]]
)
def test_a_failed_write_leaves_the_old_file(lode, ratings, command):
    Path(command[-1]).write_text("precious")
    small_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    # HDF5 keeps what it could not close.
    how = {"preexec_fn": small_files, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    lode.refuses(command, f"cannot write {command[-1]}", "File too large", code=1, **how)
    assert Path(command[-1]).read_text() == "precious"
    assert len(os.listdir()) == 3


def test_an_output_keeps_its_link_and_permissions(lode, ratings):
    Path("real.tsv").touch(mode=0o600)
    Path("link.tsv").symlink_to("real.tsv")
    lode("export", "train.tsv", "-o", "link.tsv")
    assert Path("link.tsv").is_symlink()
    assert Path("real.tsv").read_text().startswith("user\titem")
    assert stat.S_IMODE(Path("real.tsv").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "arguments, digest",
    [
        ("train 300", "8d8af04d23fc1842"),
        ("test 2100 7", "d756b29fbcbd3834"),
        ("baskets 40000", "c0693684a915677d"),
        ("survey 3000 2", "7a353f9efcc0d144"),
        ("corpus 5000", "d2bae8ccdafe6df0"),
    ],
)
def test_workloads_never_change(lode, arguments, digest):
    assert hashlib.sha256(lode("generate", *arguments.split()).out.encode()).hexdigest().startswith(digest)


@pytest.mark.parametrize("ranks", [0, 3])
def test_doctor(device, ranks):
    found = dict(device("doctor", ranks=ranks).rows)
    assert (found["ranks"], found["launcher"]) == (("3", "mpirun") if ranks else ("1", "none"))
    assert found["all_reduce"] == "ok"
    assert found["hdf5"][0].isdigit()
