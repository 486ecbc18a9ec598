"""A search that is stopped or killed ends with the bytes that it would have written anyway."""

import signal
import time
from pathlib import Path

import h5py
import pytest
from support.baskets import dense, sparse, write_baskets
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

CPU = Driver("--device", "cpu")
TIGHT = ("--memory", "1M")
SHAPES = {"dense": (lambda: dense(8, items=15), 10), "sparse": (lambda: sparse(8), 2)}
JOBS = {
    "all": ("mine", "out.tsv"),
    "closed": ("mine --closed", "out.csv"),
    "maximal": ("mine --maximal", "out.tsv"),
    "counted": ("mine --count-only", "out.tsv"),
    "top": ("mine --top 3000", "out.tsv"),
    "stored": ("mine", "out.h5"),
    "stored top": ("mine --closed --top 3000", "out.h5"),
    "rules": ("rules --min-confidence 0.9", "out.tsv"),
    "counted rules": ("rules --min-confidence 0.9 --count-only", "out.tsv"),
    "sorted rules": ("rules --min-confidence 0.8 --max-size 6 --max-consequent 3 --sort lift", "out.csv"),
}


def content(path):
    if Path(path).suffix != ".h5":
        return Path(path).read_bytes()
    found = {}

    def note(name, node):
        if isinstance(node, h5py.Dataset):
            found[name] = node[...].tolist()

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def prepared(shape, job, repeats=1):
    """The command, its output's name, and what an uninterrupted run writes there and reports."""
    make, least = SHAPES[shape]
    write_baskets("data.txt", make() * repeats)
    words, name = JOBS[job]
    command = ("itemsets", *words.split(), "data.txt", "--min-count", least * repeats, "-o", name)
    result = CPU(*command).result
    expected = content(name)
    Path(name).unlink()
    return command, name, expected, result


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_step_can_be_the_last_of_a_run(device, shape, job):
    command, name, expected, result = prepared(shape, job)
    legs = [(device, 0, *TIGHT, "--threads", 1), (CPU, 0, "--threads", 3), (CPU, 0, *TIGHT)]
    run, stops = in_legs(legs, *command)
    assert stops > 0 and content(name) == expected
    assert run.result == {**result, "resumed": True}


@pytest.mark.parametrize(
    ("shape", "job", "repeats"), [("dense", "counted", 400), ("sparse", "sorted rules", 1), ("sparse", "stored top", 9)]
)
def test_other_ranks_carry_on(device, shape, job, repeats):
    command, name, expected, result = prepared(shape, job, repeats)
    legs = [(device, 3, "--threads", 1), (CPU, 2, *TIGHT, "--threads", 1), (device, 2, "--threads", 1)]
    run, stops = in_legs(legs, *command, stops=2)
    assert stops == 2 and content(name) == expected
    assert run.result == {**result, "resumed": True}


def test_the_smallest_search_stops_once(lode):
    Path("data.txt").write_text("a b\na\nb\n")
    _, stops = in_legs([(lode, 0)], "itemsets", "mine", "data.txt", "--min-count", 1, "-o", "out.tsv")
    assert stops == 1 and len(Path("out.tsv").read_text().splitlines()) == 4


def test_a_signal_stops_an_endless_subtree(device):
    # Every item is missed by one transaction, so none is taken along.
    write_baskets("data.txt", [{str(i) for i in range(60) if i != row} for row in range(61)])
    command = ("itemsets", "mine", "data.txt", "--min-count", 1, "--min-size", 30, "--count-only", *ALWAYS)
    process = device.start(*command)
    wait_until(Path("state.h5").exists, process)
    time.sleep(0.5)
    process.send_signal(signal.SIGUSR1)
    assert "stopped by SIGUSR1" in process.communicate(timeout=60)[1]
    assert process.returncode == STOPPED


def test_a_table_needs_a_file_and_other_options_are_refused(lode):
    command, *_ = prepared("dense", "all")
    lode.refuses([*command[:-2], *CHECKPOINT], "-o")
    assert leftovers() == []
    assert lode.attempt(*command, *SHORTEST).code == STOPPED
    lode.refuses([*command, "--closed", *CHECKPOINT], "closed")


@pytest.mark.parametrize(("job", "kills"), [("all", 100), ("sorted rules", 25), ("stored", 25)])
def test_kills_never_give_a_wrong_output(lode, job, kills):
    command, name, expected, _ = prepared("dense", job)

    def check(path):
        assert content(path) == expected

    assert killed_often(CPU, (*command, *TIGHT, "--threads", 1), name, check, kills) > 0


JOURNALS = [
    ("all", "out.tsv.part-resume"),
    ("stored", "state.h5.lode-parts/itemsets"),
    ("sorted rules", "state.h5.lode-parts/sorted"),
    ("sorted rules", "state.h5.lode-parts/consequents"),
]
HARMS = {
    "lost": Path.unlink,
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "changed": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\xff"),
    "longer": lambda path: path.write_bytes(path.read_bytes() + b"\xff" * 99),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(("job", "journal"), JOURNALS)
def test_a_damaged_journal_is_not_trusted(lode, job, journal, harm):
    command, name, expected, _ = prepared("dense", job)
    journal = Path(journal)
    while not journal.exists() or journal.stat().st_size < 100:
        assert CPU.attempt(*command, *TIGHT, *SHORTEST).code == STOPPED
    HARMS[harm](journal)
    run = CPU(*command, *CHECKPOINT)
    assert ("is damaged" in run.err) == (harm != "longer")
    assert content(name) == expected and leftovers() == []


@pytest.mark.parametrize("job", ["all", "stored", "sorted rules"])
def test_a_full_disk_keeps_the_checkpoint(lode, job):
    command, name, expected, _ = prepared("dense", job)
    assert CPU.attempt(*command, *TIGHT, *SHORTEST).code == STOPPED
    CPU.refuses([*command, *ALWAYS], "cannot write", code=1, **with_files_up_to(300_000))
    assert not Path(name).exists()
    assert CPU(*command, *CHECKPOINT).result["resumed"]
    assert content(name) == expected and leftovers() == []
