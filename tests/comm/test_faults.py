"""Whatever befalls one rank, all end soon, and one line names the rank, its host and the cause."""

import functools
import os
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from support.driver import LODE, ranks_of
from support.ratings import write_ratings
from support.resuming import ALWAYS, CHECKPOINT, wait_until

ENDLESS = ("factor", "train", "train.tsv", "--iterations", 1000000, "--threads", 1, "-o", "model.h5")
HOST = socket.gethostname()


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def is_asleep(process):
    return all("(stopped)" in path.read_text() for path in Path(f"/proc/{process}/task").glob("*/status"))


def complaints_after(launcher, strike):
    """Strikes a run that is under way. Its launcher is asleep meanwhile, so the ranks have to end by themselves."""
    assert launcher.stderr.readline().startswith("device: ")
    ranks = ranks_of(launcher)
    launcher.send_signal(signal.SIGSTOP)
    try:
        strike(ranks)
        deadline = time.monotonic() + 30
        while any(map(is_running, ranks)) and time.monotonic() < deadline:
            time.sleep(0.01)
        survivors = [rank for rank in ranks if is_running(rank)]
    finally:
        launcher.send_signal(signal.SIGCONT)
        lines = launcher.communicate(timeout=60)[1].splitlines()
    assert not survivors and launcher.returncode != 0
    return [line for line in lines if line.startswith("lode: ")]


@pytest.mark.parametrize(
    "ranks, victim, number, cause",
    [(4, 2, signal.SIGKILL, "killed"), (2, 0, signal.SIGKILL, "killed"), (3, 1, signal.SIGTERM, "SIGTERM")],
)
def test_a_rank_dies(lode, ratings, ranks, victim, number, cause):
    (line,) = complaints_after(lode.start(*ENDLESS, ranks=ranks), lambda ranks: os.kill(ranks[victim], number))
    assert f"rank {victim} on {HOST}" in line and cause in line
    assert sorted(os.listdir()) == ["test.tsv", "train.tsv"]


@pytest.mark.parametrize("pause", [0.1, 0.3, 0.5])
def test_a_rank_dies_while_the_others_are_inside_nccl(gpu, ratings, pause):
    """On a shared GPU a collective takes far longer than all else, so the ranks are nearly always in one."""

    def strike(ranks):
        time.sleep(pause)
        os.kill(ranks[1], signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(ranks[1], signal.SIGKILL)

    (line,) = complaints_after(gpu.start(*ENDLESS, "--solver", "ccd++", ranks=3, nccl=True), strike)
    assert f"rank 1 on {HOST}" in line


def test_a_checkpoint_survives_a_rank_killed_while_saving(lode, ratings):
    train = (*ENDLESS, "--iterations", 300)
    launcher = lode.start(*train, *ALWAYS, ranks=3)
    wait_until(Path("state.h5.previous").exists, launcher)
    assert len(complaints_after(launcher, lambda ranks: os.kill(ranks[2], signal.SIGKILL))) == 1
    result = lode(*train, *CHECKPOINT).result
    assert result["resumed"] and result["objective"] == pytest.approx(lode(*train).result["objective"], rel=1e-4)


def test_a_bad_line_names_its_rank(lode, ratings):
    write_ratings("train.tsv", [*ratings[0], ("u1", "1", "five")])
    lode.refuses(ENDLESS, f"train.tsv, line {len(ratings[0]) + 1}", "five", f"rank 2 on {HOST}", ranks=3)


def test_a_rank_runs_out_of_memory(lode):
    write_ratings("train.tsv", [(user, user % 7, 3) for user in range(200000)])
    os.mkfifo("test.tsv")
    launcher = lode.start(*ENDLESS, "--factors", 500, "--test", "test.tsv", "--device", "cpu", ranks=3)
    with open("test.tsv", "w") as pipe:
        victim = ranks_of(launcher)[1]
        used = int(Path(f"/proc/{victim}/statm").read_text().split()[0]) * resource.getpagesize()
        resource.prlimit(victim, resource.RLIMIT_AS, (used + (350 << 20),) * 2)
        pipe.write("1\t1\t3\n")
    (line,) = (line for line in launcher.communicate(timeout=30)[1].splitlines() if line.startswith("lode: "))
    assert launcher.returncode == 1 and f"rank 1 on {HOST}: out of host memory" in line


def test_a_rank_that_has_failed_does_not_wait_for_one_that_is_stuck(lode, ratings):
    """Every rank reads a folder's `meta` for itself. Rank 0's is a pipe that stays silent, and rank 1's is empty."""
    for rank in range(2):
        Path(f"{rank}/folder").mkdir(parents=True)
    os.mkfifo("0/folder/meta")
    Path("1/folder/meta").touch()
    command, environment = lode.launch(("factor", "train", "folder"), ranks=2)
    command[command.index(LODE) : 0] = ["sh", "-c", 'cd $OMPI_COMM_WORLD_RANK && exec "$@"', "sh"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=30, check=False)
    (line,) = (line for line in done.stderr.splitlines() if line.startswith("lode: "))
    assert done.returncode == 2 and "folder/meta, line 2" in line and f"rank 1 on {HOST}" in line


@pytest.mark.parametrize("sleepers", [(), (1, 4)])
def test_a_signal_to_all_ranks_is_told_once(lode, ratings, sleepers):
    """Sleepers wake to find both their own signal and rank 0's farewell, and have to pass that on."""

    def strike(ranks):
        for rank in sleepers:
            os.kill(ranks[rank], signal.SIGSTOP)
            wait_until(functools.partial(is_asleep, ranks[rank]), launcher)
        for rank in reversed(ranks):
            os.kill(rank, signal.SIGTERM)
        wait_until(lambda: not is_running(ranks[0]), launcher)
        for rank in sleepers:
            os.kill(ranks[rank], signal.SIGCONT)

    launcher = lode.start(*ENDLESS, ranks=5)
    assert complaints_after(launcher, strike) == [f"lode: rank 0 on {HOST}: ended by SIGTERM"]
