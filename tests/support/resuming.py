"""Interrupts a command that has a checkpoint, in the ways that a cluster does."""

import itertools
import random
import resource
import signal
import time
from pathlib import Path

STOPPED = 75
CHECKPOINT = ("--checkpoint", "state.h5")
SHORTEST = (*CHECKPOINT, "--time-limit", "0s")
ALWAYS = (*CHECKPOINT, "--checkpoint-every", "0s")


def leftovers():
    return sorted(path.name for path in Path().iterdir() if "state.h5" in path.name or ".part-" in path.name)


def in_legs(legs, *arguments, stops=1000):
    """Stops the command after every step, `stops` times at most, and then lets it end.

    The legs take turns: each is a driver, its ranks and any more options. Returns the last run and the stops.
    """
    for count, (lode, ranks, *more) in enumerate(itertools.cycle(legs)):
        run = lode.attempt(*arguments, *more, *(SHORTEST if count < stops else CHECKPOINT), ranks=ranks)
        assert run.code in (0, STOPPED), run.err
        assert run.result["resumed"] == (count > 0)
        if run.code == 0:
            assert leftovers() == []
            return run, count
        assert len(run.complaints) == 1, run.err
    raise AssertionError("no legs")


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def killed_often(lode, arguments, output, check, kills=100, seed=1):
    """Sends SIGKILL at seeded moments to a command that saves after every step, and so mostly writes.

    `check` judges the output whenever there is one. Returns how many of the finished runs had resumed.
    """
    moments, output, state = random.Random(seed), Path(output), Path(CHECKPOINT[1])
    started = time.monotonic()
    lode(*arguments, *ALWAYS)
    whole = time.monotonic() - started
    resumed = 0
    # On a busy machine all the moments may miss the saves. Then further kills wait for one.
    for _ in range(100 * kills):
        resumes = state.exists()
        if kills <= 0 and resumed and not resumes:
            break
        output.unlink(missing_ok=True)
        process = lode.start(*arguments, *ALWAYS)
        if kills > 0:
            time.sleep(moments.uniform(0, 0.7 * whole))
        while kills <= 0 and process.poll() is None and not state.exists():
            time.sleep(0.0002)
        if kills > 0 or not resumes:
            process.kill()
        _, complaint = process.communicate(timeout=300)
        assert process.returncode in (0, -signal.SIGKILL), complaint
        kills -= process.returncode != 0
        assert output.exists() or process.returncode != 0
        if output.exists():
            check(output)
            resumed += resumes
    assert kills <= 0
    return resumed


def with_files_up_to(size):
    """Options for Driver.attempt under which a write past `size` bytes fails, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}
