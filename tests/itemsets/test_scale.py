"""Ranks, limits on memory, and output without end."""

import os
import pty
import resource
import select
import signal
import subprocess
from pathlib import Path

import pytest
from support.baskets import dense, sparse, write_baskets
from support.driver import LODE

# Repeated until the bitmaps or the lists outgrow the smallest --memory.
SHAPES = {"dense": (lambda: dense(8, rows=997, items=20), 400, "0.2"), "sparse": (lambda: sparse(8), 9, "0.002")}
JOBS = {
    "all": ["mine"],
    "counted": ["mine", "--count-only"],
    "closed": ["mine", "--closed"],
    "maximal": ["mine", "--maximal"],
    "top": ["mine", "--top", 500],
    "rules": ["rules", "--min-confidence", 0.8, "--max-consequent", 2],
}


def compare(lode, device, shape, job, memory, exchange, **how):
    make, repeats, support = SHAPES[shape]
    text = Path(write_baskets("data.txt", make())).read_text()
    Path("data.txt").write_text(text * repeats)
    words = ["itemsets", JOBS[job][0], "data.txt", "--min-support", support, *JOBS[job][1:]]
    expected = lode(*words, "--device", "cpu")
    run = device(*words, *memory, "--threads", 1, **how)
    assert run.out == expected.out
    assert run.result == expected.result
    assert run.result.get("itemsets", run.result.get("rules")) >= 100
    assert f"exchange {exchange}" in run.err
    return run


MODES = [([], "transactions"), (["--memory", "1M"], "counts")]


@pytest.mark.parametrize(("memory", "exchange"), MODES)
@pytest.mark.parametrize(
    ("shape", "job", "ranks"),
    [
        ("dense", "all", 5),
        ("dense", "counted", 2),
        ("dense", "maximal", 2),
        ("dense", "rules", 2),
        ("sparse", "closed", 5),
        ("sparse", "top", 2),
        ("sparse", "rules", 2),
    ],
)
def test_ranks_give_the_same_bytes(lode, device, shape, job, ranks, memory, exchange):
    compare(lode, device, shape, job, memory, exchange, ranks=ranks)


@pytest.mark.parametrize(("shape", "ranks", "mode"), [("dense", 2, 0), ("dense", 2, 1), ("sparse", 5, 1)])
def test_nccl_gives_the_same_bytes(lode, gpu, shape, ranks, mode):
    job = "top" if shape == "sparse" else "all"
    assert compare(lode, gpu, shape, job, *MODES[mode], ranks=ranks, nccl=True).report["collectives"] == "nccl"


def test_more_ranks_than_transactions(device):
    Path("data.txt").write_text("a b\na\n")
    run = device("itemsets", "mine", "data.txt", "--min-count", 1, ranks=5)
    assert run.rows == [["2", "1", "a"], ["1", "0.5", "b"], ["1", "0.5", "a,b"]]


def test_memory_does_not_grow_with_the_output(lode):
    def peak(items):
        write_baskets("data.txt", [{str(i) for i in range(items)}])
        words = ["itemsets", "mine", "data.txt", "--min-count", 1, "--memory", "4M", "--device", "cpu"]
        # The sanitizer would otherwise keep what has been freed.
        run = lode(*words, "-o", "/dev/null", "--threads", 2, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
        assert run.result["itemsets"] == 2**items - 1
        return run.report["peak_host_bytes"]

    assert peak(22) < peak(14) + (4 << 20)


ENDLESS = ["itemsets", "mine", "data.txt", "--min-count", "1"]


@pytest.mark.parametrize("name", ["out.tsv", "out.h5"])
def test_a_full_disk_ends_the_search_and_keeps_the_old_file(device, name):
    write_baskets("data.txt", [{str(i) for i in range(60)}])
    Path(name).write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, 1 << 22))

    # HDF5 keeps the memory of a file that it could not close.
    env = {"ASAN_OPTIONS": "detect_leaks=0"} if name.endswith(".h5") else {}
    device.refuses([*ENDLESS, "-o", name], f"cannot write {name}", code=1, preexec_fn=limit, env=env)
    assert Path(name).read_text() == "old"
    assert len(list(Path().iterdir())) == 2


def test_a_full_disk_stops_every_rank(lode):
    write_baskets("data.txt", [{str(i) for i in range(60)}])
    lode.refuses([*ENDLESS, "-o", "/dev/full"], "No space left", code=1, ranks=2)


def test_a_closed_pipe_ends_the_search_quietly(lode):
    write_baskets("data.txt", [{str(i) for i in range(60)}])
    with subprocess.Popen([LODE, *ENDLESS, "--quiet"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert [process.stdout.readline() for _ in range(3)][1:] == [b"1\t1\t0\n", b"1\t1\t1\n"]
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE
        assert process.stderr.read() == b""


def test_an_endless_search_shows_progress_on_a_terminal(lode):
    write_baskets("data.txt", [{str(i) for i in range(60)}])
    reader, terminal = pty.openpty()
    with subprocess.Popen([LODE, *ENDLESS, "-o", "/dev/null"], stderr=terminal) as process:
        shown = b""
        while b"found" not in shown and select.select([reader], [], [], 60)[0]:
            shown += os.read(reader, 1000)
        process.kill()
    os.close(reader)
    os.close(terminal)
    assert b"mining [" in shown and b"found" in shown


def test_a_long_search_moves_to_the_gpu_midway(lode, gpu):
    lode("generate", "survey", 300_000, "-o", "data.txt")
    words = ["itemsets", "mine", "data.txt", "--min-support", "23%", "--max-size", 9]
    run = lode(*words, "--threads", 1, "-o", "auto.tsv")
    gpu(*words, "-o", "cuda.tsv")
    assert run.report["device"] == "cuda"
    assert Path("auto.tsv").read_bytes() == Path("cuda.tsv").read_bytes()
