"""Recovery and its curves end as they would have without an interruption, and within a memory limit."""

import io
import os
import re
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.driver import Driver
from support.resuming import (
    ALWAYS,
    CHECKPOINT,
    SHORTEST,
    STOPPED,
    in_legs,
    killed_often,
    leftovers,
    wait_until,
    with_files_up_to,
)
from support.signals import assert_same_codes, plant, read_sparse, tones

CPU = Driver("--device", "cpu")
RECOVER = ("signal", "recover", "y.npy", "--dictionary", "atoms.npy", "--sparsity", 4, "--threads", 1)
SMALL = ("--memory", "1M")
FIGURES = ("signals", "mean_atoms", "mean_iterations", "not_converged", "snr_db", "exact_supports")


def read_codes(path):
    if str(path).endswith(".h5"):
        with h5py.File(path) as file:
            assert list(file["obs/_index"].asstr()) == [str(i) for i in range(len(file["obs/atoms"]))]
        return read_sparse(path)
    if str(path).endswith(".npy"):
        return np.load(path)
    rows = np.loadtxt(path, skiprows=1)
    codes = np.zeros((int(rows[-1, 0]) + 1, 150))
    np.add.at(codes, tuple(rows[:, :2].astype(int).T), rows[:, 2])
    assert (np.diff(rows[:, 0]) >= 0).all()
    return codes


@pytest.mark.parametrize("suffix", [".h5", ".npy", ".tsv"])
def test_other_ranks_devices_and_memory_carry_on(device, suffix):
    np.save("planted.npy", plant(signals=2500)[2] * 1.1)
    command = (*RECOVER, "--reference", "planted.npy")
    whole = CPU(*command, "-o", "whole" + suffix).result
    legs = [(device, 0, *SMALL), (device, 3, *SMALL), (CPU, 0, "--memory", "2M"), (device, 0, *SMALL)]
    resumed, stops = in_legs(legs, *command, "-o", "codes" + suffix, stops=4)
    assert stops == 4
    assert_same_codes(read_codes("codes" + suffix), read_codes("whole" + suffix))
    assert [resumed.result[key] for key in FIGURES] == pytest.approx([whole[key] for key in FIGURES], rel=1e-5)


def test_ranks_that_share_the_atoms_resume(lode):
    plant(measurements=100, atoms=3001, signals=200, dtype="c8")
    CPU(*RECOVER, "-o", "whole.h5")
    resumed, stops = in_legs([(lode, 2), (lode, 0)], *RECOVER, *SMALL, "-o", "codes.h5", stops=2)
    assert stops == 2 and resumed.result["split"] == "atoms"
    assert_same_codes(read_codes("codes.h5"), read_codes("whole.h5"))


@pytest.mark.parametrize(
    "output, reference",
    [
        ("r.wav", "o.flac"),
        ("r.flac", "o.npy"),
        ("r.npy", "o.wav"),
        ("r.f32", "o.sigmf-meta"),
        ("r.sigmf-meta", "o.f32"),
        ("r.sigmf-data", "o.flac"),
        (None, "o.npy"),
    ],
)
def test_recordings(lode, output, reference):
    np.save("tones.npy", tones("fourier", 256, 800, 2, "f4")[0][:-9] / 8)
    CPU("signal", "sample", "tones.npy", "--frame", 256, "--rate", 64, "--sample-rate", 8000, "-o", "s.h5")
    recover = ("signal", "recover", "s.h5", *SMALL, "--device", "cpu", "--threads", 1)
    lode(*recover, "--sparsity", 3, "-o", reference)
    command = (*recover, "--sparsity", 2, "--reference", reference)
    whole = lode(*command, *(["-o", "whole-" + output] if output else [])).result
    legs = [(lode, 0), (lode, 2 if output in ("r.wav", "r.npy") else 0), (lode, 0)]
    resumed, stops = in_legs(legs, *command, *(["-o", output] if output else []), stops=3)
    assert stops == 3 and resumed.result["snr_db"] == pytest.approx(whole["snr_db"])
    written = list(Path().glob("r.*"))
    assert len(written) == (0 if not output else 2 if "sigmf" in output else 1)
    for path in written:
        assert path.read_bytes() == Path(f"whole-{path}").read_bytes()


@pytest.mark.parametrize("suffix, kills", [(".h5", 100), (".npy", 15)])
def test_kills_never_give_wrong_codes(lode, suffix, kills):
    plant(signals=1000)
    command, output = (*RECOVER, *SMALL, "--device", "cpu"), "codes" + suffix
    lode(*command, "-o", "whole" + suffix)
    expected = read_codes("whole" + suffix)
    assert killed_often(
        lode, (*command, "-o", output), output, lambda path: assert_same_codes(read_codes(path), expected), kills
    )


@pytest.mark.parametrize("suffix", [".h5", ".tsv"])
def test_a_full_disk_loses_nothing(lode, suffix):
    plant(signals=6000)
    CPU(*RECOVER, "-o", "whole" + suffix)
    output = Path("codes" + suffix)
    output.write_text("old")
    for size in [1 << 10, 250 << 10]:
        lode.refuses([*RECOVER, *SMALL, "-o", output, *ALWAYS], "cannot write", code=1, **with_files_up_to(size))
        assert output.read_text() == "old"
    assert lode(*RECOVER, "-o", output, *CHECKPOINT).result["resumed"]
    assert_same_codes(read_codes(output), read_codes("whole" + suffix))
    assert leftovers() == []


def test_refusals(lode):
    _, dictionary, _ = plant(signals=600)
    lode.refuses([*RECOVER, *CHECKPOINT], "name one with -o")
    lode.refuses(["signal", "recover", "-", *RECOVER[3:], "-o", "c.h5", *CHECKPOINT], "read again")
    lode.refuses(["signal", "recover", "-", "--frame", 8, "--rate", 4, "--sparsity", 1, *CHECKPOINT], "raw stream")
    assert lode.attempt(*RECOVER, *SMALL, "-o", "c.h5", *SHORTEST).code == STOPPED
    np.save("atoms.npy", -dictionary)
    lode.refuses([*RECOVER, "-o", "c.h5", *CHECKPOINT], "atoms.npy differs")


PHASE = ("signal", "phase", "--atoms", 64, "--measurements", "16,24", "--sparsity", "4,6", "--threads", 1)


def counts(text):
    return [line.split("\t")[:-1] for line in text.splitlines()]


def test_curves_resume_within_and_between_points(device):
    command = (*PHASE, "--trials", 150, "--precision", "double")
    resumed, stops = in_legs([(device, 0), (CPU, 0), (device, 0), (device, 2)], *command, *SMALL, stops=8)
    assert stops == 8 and counts(resumed.out) == counts(CPU(*command).out)


def test_kills_never_give_wrong_curves(lode):
    command = (*PHASE, "--trials", 200, *SMALL, "--device", "cpu")
    expected = counts(lode(*command).out)

    def check(path):
        assert counts(path.read_text()) == expected

    assert killed_often(lode, (*command, "-o", "curves.tsv"), "curves.tsv", check)


def test_a_signal_stops_an_endless_point(lode):
    process = lode.start(*PHASE, "--trials", 2**31 - 1, "--device", "cpu", *CHECKPOINT)
    wait_until(Path("state.h5.lode-parts").exists, process)
    process.send_signal(signal.SIGTERM)
    assert "stopped by SIGTERM" in process.communicate(timeout=60)[1]
    assert Path("state.h5").exists()


def test_a_job_that_cannot_fit_says_what_it_needs(lode):
    np.save("long.npy", np.ones(1 << 16, "f4"))
    lode("signal", "sample", "long.npy", "--frame", 1 << 16, "--rate", 64, "-o", "s.h5")
    for command in [
        ("signal", "recover", "s.h5", "--sparsity", 1),
        ("signal", "phase", "--atoms", "8,4000,16", "--measurements", 200, "--sparsity", 2, "--trials", 1),
    ]:
        needed = int(re.search(r"needs --memory (\d+)M", lode.refuses([*command, *SMALL]).err)[1])
        lode.refuses([*command, "--memory", f"{needed - 1}M"], f"{needed}M")
        lode(*command, "--memory", f"{needed}M")


def test_curves_outlast_a_full_disk(lode):
    command = (*PHASE, "--trials", 200, *SMALL, "--device", "cpu")
    assert lode.attempt(*command, *SHORTEST).code == STOPPED
    lode.refuses([*command, *ALWAYS], "cannot write", code=1, **with_files_up_to(1 << 10))
    resumed = lode(*command, *CHECKPOINT)
    assert resumed.result["resumed"] and counts(resumed.out) == counts(lode(*command).out)


def test_measurements_of_five_times_the_memory(device):
    y, _, planted = plant(measurements=200, signals=700)
    np.save("y.npy", np.tile(y, (10, 1)))
    device(*RECOVER, *SMALL, "-o", "codes.h5")
    assert_same_codes(read_codes("codes.h5"), np.tile(planted, (10, 1)))


def test_ranks_build_one_gram_matrix_and_fill_a_pipe_in_order(lode):
    _, _, planted = plant(measurements=200, atoms=301, signals=900)
    os.mkfifo("codes.npy")
    process = lode.start(*RECOVER, "--device", "cpu", "-o", "codes.npy", ranks=3)
    assert_same_codes(np.load(io.BytesIO(Path("codes.npy").read_bytes())), planted)
    process.communicate()
    assert process.returncode == 0
