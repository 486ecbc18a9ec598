"""What the checkpoints of all commands have in common, shown on training."""

import os
import random
import signal
from pathlib import Path

import h5py
import pytest
from support.driver import ranks_of
from support.resuming import ALWAYS, CHECKPOINT, SHORTEST, STOPPED, leftovers, wait_until, with_files_up_to

TRAIN = ("factor", "train", "train.tsv", "--factors", 4, "--iterations", 6, "-o", "model.h5")
ENDLESS = (*TRAIN, "--iterations", 1000000, "--threads", 1)
STATE, PREVIOUS = Path("state.h5"), Path("state.h5.previous")


@pytest.fixture
def stopped(lode, ratings):
    """Two runs of one iteration each. Returns the objective that the whole job has to reach."""
    expected = lode(*TRAIN, "-o", "whole.h5").result["objective"]
    for _ in range(2):
        run = lode.refuses((*TRAIN, *SHORTEST), "time limit", "state.h5", code=STOPPED)
    assert run.result["stopped"] and len(run.result["history"]) == 2 and not Path("model.h5").exists()
    return pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_saves_and_stops(lode, ratings, number):
    process = lode.start(*ENDLESS, *CHECKPOINT)
    wait_until(Path("state.h5.lode-parts").exists, process)
    process.send_signal(number)
    assert f"stopped by {number.name}" in process.communicate(timeout=60)[1]
    assert process.returncode == STOPPED and leftovers() == ["state.h5"]
    with h5py.File(STATE) as file:
        assert file.attrs["lode_kind"] == "checkpoint"


def test_a_signal_to_one_rank_stops_all(lode, ratings):
    process = lode.start(*ENDLESS, *CHECKPOINT, ranks=3)
    wait_until(Path("state.h5.lode-parts").exists, process)
    os.kill(ranks_of(process)[2], signal.SIGUSR1)
    assert process.communicate(timeout=60)[1].count("stopped by SIGUSR1") == 1
    assert process.returncode == STOPPED and STATE.exists()


def test_without_a_checkpoint_a_signal_leaves_no_draft(lode):
    process = lode.start("generate", "train", 480189, "-o", "ratings.tsv")
    wait_until(lambda: any(path.stat().st_size for path in Path().iterdir() if path.exists()), process)
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == -signal.SIGTERM and os.listdir() == []


def test_saves_come_at_the_interval_and_the_limit_stops_a_long_run(lode, ratings):
    run = lode.attempt(*ENDLESS, *CHECKPOINT, "--checkpoint-every", "0.1s", "--time-limit", "1.5s")
    assert run.code == STOPPED and len(run.result["history"]) > 1 and PREVIOUS.exists()


@pytest.mark.parametrize(
    "change, phrase",
    [
        (("--factors", 5), "--factors was 4, and is 5 now"),
        (("--lambda", 0.5), "--lambda was not given, and is 0.5 now"),
        (("--no-bias",), "--no-bias was not given, and is given now"),
        (("--solver", "ccd"), '--solver was "als", and is "ccd" now'),
        (("--seed", 2), "--seed was 1"),
        (("--test", "test.tsv"), "--test was not given"),
    ],
)
def test_other_options_are_refused_and_lose_nothing(lode, stopped, change, phrase):
    lode.refuses((*TRAIN, *change, *CHECKPOINT), "state.h5", phrase)
    result = lode(*TRAIN, *CHECKPOINT, "--threads", 1, "--quiet").result
    assert result["resumed"] and result["objective"] == stopped and leftovers() == []


def test_input_is_known_by_its_contents(lode, stopped):
    lode.refuses(("factor", "tune", "train.tsv", *CHECKPOINT), "lode factor train")
    text = Path("train.tsv").read_text()
    Path("train.tsv").write_text(text.replace("3.5", "4.5", 1))
    lode.refuses((*TRAIN, *CHECKPOINT), "the input train.tsv differs", ranks=2)
    Path("moved.tsv").write_text(text)
    assert lode(*TRAIN[:2], "moved.tsv", *TRAIN[3:], *CHECKPOINT).result["resumed"]


@pytest.mark.parametrize("seed", range(6))
def test_damage_anywhere_brings_back_the_previous_checkpoint(lode, stopped, seed):
    content = bytearray(STATE.read_bytes())
    place = random.Random(seed).randrange(len(content))
    content[place] ^= 1
    STATE.write_bytes(content[:place] if seed % 3 == 0 else content)
    run = lode.attempt(*TRAIN, *SHORTEST)
    assert "damaged" in run.err and "previous" in run.err and len(run.result["history"]) == 2
    assert lode(*TRAIN, *CHECKPOINT).result["objective"] == stopped


def test_with_both_damaged_the_job_starts_again(lode, stopped):
    for path in (STATE, PREVIOUS):
        path.write_bytes(path.read_bytes().replace(b"item_factors", b"item_factory"))
    run = lode(*TRAIN, *CHECKPOINT)
    assert "starting again" in run.err and not run.result["resumed"] and run.result["objective"] == stopped


def test_removing_the_checkpoint_starts_again(lode, stopped):
    STATE.unlink()
    assert not lode(*TRAIN, "--factors", 5, *CHECKPOINT).result["resumed"] and leftovers() == []


def test_another_file_is_never_taken_for_a_checkpoint(lode, stopped):
    before = Path("whole.h5").read_bytes()
    lode.refuses((*TRAIN, "--checkpoint", "whole.h5"), "whole.h5 is not a checkpoint")
    lode.refuses((*TRAIN, "--checkpoint", "train.tsv"), "also an input")
    lode.refuses((*TRAIN, "--checkpoint", "model.h5"), "both the output and the checkpoint")
    assert Path("whole.h5").read_bytes() == before and not list(Path().glob("*.lode-parts"))


@pytest.mark.parametrize("lacking", [1, 17, 5000])
def test_a_full_disk_keeps_the_last_checkpoint(lode, stopped, lacking):
    before = STATE.read_bytes()
    lode.refuses((*TRAIN, *ALWAYS), "cannot write", "state.h5", code=1, **with_files_up_to(len(before) - lacking))
    assert STATE.read_bytes() == before and not Path("model.h5").exists()
    assert lode(*TRAIN, *CHECKPOINT).result["objective"] == stopped and leftovers() == []


def test_two_runs_cannot_share_a_checkpoint(lode, ratings):
    process = lode.start(*ENDLESS, *CHECKPOINT, "--checkpoint-every", "1s")
    wait_until(STATE.exists, process)
    try:
        lode.refuses((*ENDLESS, *CHECKPOINT), "in use by another run")
    finally:
        process.kill()
        process.communicate()


def test_bad_usage_is_refused_before_the_work(lode, ratings):
    lode.refuses((*TRAIN, "--time-limit", "1h"), "needs --checkpoint")
    lode.refuses((*TRAIN, *CHECKPOINT, "--time-limit", "90"), "unit")
    lode.refuses((*TRAIN, *CHECKPOINT, "--checkpoint-every", "soon"), "0.5s, 90s, 15m or 8h")
    lode.refuses(("factor", "train", "-", *CHECKPOINT), "standard input", "read again", stdin=b"a b 1\n")
    lode.refuses((*TRAIN, "--checkpoint", "missing/state.h5"), "cannot write missing/state.h5")
    assert leftovers() == []
