"""Counting ends as it would have without an interruption."""

import gzip
import json
import os
import signal
from pathlib import Path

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
from text.reference import documents, pairs, random_text, stored_arrays, stored_pairs, vocabulary, write

CPU = Driver("--device", "cpu")
COUNT = ("text", "cooccur", "--window", 3, "--threads", 1)
SMALL = ("--memory", "1M")
TOTALS = ("tokens", "words", "too_long", "invalid_bytes", "pairs", "sum")


def assert_same(path, expected):
    if str(path).endswith(".h5"):
        assert all(map(np.array_equal, stored_arrays(path), stored_arrays(expected)))
    else:
        assert Path(path).read_bytes() == Path(expected).read_bytes()


def assert_resumes(legs, *arguments, suffix=".h5", least_stops=3, **how):
    whole = CPU(*COUNT, *arguments, "-o", "whole" + suffix).result
    resumed, stops = in_legs(legs, *COUNT, *arguments, "-o", "counts" + suffix, **how)
    assert stops >= least_stops
    assert_same("counts" + suffix, "whole" + suffix)
    assert [resumed.result[key] for key in TOTALS] == [whole[key] for key in TOTALS]


@pytest.fixture(scope="module")
def line():
    """Half a megabyte in which every window reaches over any cut."""
    return random_text(1, tokens=45000, words=150, line_chance=0)


@pytest.fixture
def corpus(lode, line):
    return write("c", line)


@pytest.mark.parametrize("suffix", [".h5", ".bin", ".tsv", ".csv"])
def test_every_step_can_be_the_last_of_a_run(device, line, suffix):
    line = line[: 150000 if suffix == ".h5" else 30000]
    assert_resumes([(device, 0, *SMALL)], write("c", line), suffix=suffix, least_stops=8 if suffix == ".h5" else 3)
    if suffix == ".h5":
        lines = documents(line)
        assert stored_pairs("counts.h5") == pairs(lines, [word for word, _ in vocabulary(lines)], window=3)


def stop_until(lode, arguments, name):
    """Until the file that shows a stage exists."""
    while not list(Path().glob(name)):
        assert lode.attempt(*arguments, *SHORTEST).code == STOPPED


@pytest.mark.parametrize("output, first_ranks", [("counts.h5", 3), ("counts.tsv", 0)])
def test_other_ranks_devices_and_memory_carry_on_in_every_stage(device, line, output, first_ranks):
    arguments = (*COUNT, write("c", line[:300000]), "-o", output)
    whole = CPU(*arguments[:-1], "whole" + output).result
    for stage, ranks in [("c", first_ranks), ("state.h5.lode-parts/pairs*", 2), ("*.part-resume", 3)]:
        stop_until(CPU, (*arguments, "--memory", "1100K", "--threads", 2), stage)
        assert device.attempt(*arguments, *SMALL, *SHORTEST, ranks=ranks).code == STOPPED
    resumed = device(*arguments, *CHECKPOINT, ranks=3 - first_ranks).result
    assert_same(output, "whole" + output)
    assert [resumed[key] for key in TOTALS] == [whole[key] for key in TOTALS]


def test_a_batch_that_is_half_written_out_goes_on_in_less_memory(device):
    arguments = (*COUNT, write("c", random_text(2, tokens=70000, words=400)), "-o", "counts.h5")
    CPU(*COUNT, "c", "-o", "whole.h5")
    stop_until(device, (*arguments, "--memory", "4M"), "*.part-resume")
    assert device(*arguments, *SMALL, *CHECKPOINT).result["runs"] > 0
    assert_same("counts.h5", "whole.h5")


def test_a_folder_of_all_kinds_with_every_way_to_shape_words(lode, line):
    write("c/a", "\ufeff" + line[:70000])
    write("c/b/empty", "")
    write("c/b/packed", gzip.compress(line[:150000].encode()))
    write("c/d", line[:9000].encode() + b" \xff " + b"x" * 2000 + b" running runs")
    for i in range(20):
        write(f"c/e/{i}", line[i * 3000 : i * 3100])
    write("stop", line[:30])
    options = ["--skip-invalid", "--stop-words", "stop", "--stem", "english", "--min-count", 40]
    assert_resumes([(lode, 0, *SMALL)] * 3 + [(lode, 3, *SMALL)], "c", *options, stops=9, least_stops=9)


@pytest.mark.parametrize("kind", ["json", "json.gz", "members.gz", "utf-16", "vocab"])
def test_other_inputs(lode, line, kind):
    records = "".join(json.dumps({"t": line[at : at + at % 90001]}) + "\n" for at in range(0, 300000, 20000))
    content, *options = {
        "json": (records, "--field", "t"),
        "json.gz": (gzip.compress(records.encode()), "--field", "t"),
        "members.gz": (gzip.compress(line.encode()) + gzip.compress(line.encode(), 0),),
        "utf-16": (line.encode("utf-16"), "--encoding", "utf-16"),
        "vocab": (line, "--vocab", write("v", "\n".join(sorted(set(documents(line)[0]))[::2]))),
    }[kind]
    legs = [(lode, 0, *SMALL)] * 5 + [(lode, 2, *SMALL)] + [(lode, 0, *SMALL)] * 6
    assert_resumes(legs, write("c", content), *options, stops=12, least_stops=10)


def bytes_read(lode, *arguments):
    process = lode.start(*arguments)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    count = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
    process.communicate()
    return process.returncode, count


def test_gzip_is_not_unpacked_from_its_start_again(lode):
    lode("generate", "corpus", 60000, "-o", "plain")
    packed = gzip.compress(Path("plain").read_bytes(), 1)
    arguments = (*COUNT, write("c", packed), "--device", "cpu", "--min-count", 200, "-o", "counts.h5")
    for _ in range(7):
        assert lode.attempt(*arguments, *SHORTEST).code == STOPPED
    # The input and the journals are read once, for their checksums.
    checked = len(packed) + sum(path.stat().st_size for path in Path("state.h5.lode-parts").iterdir())
    written = -checked
    code, count = bytes_read(lode, *arguments, *SMALL, *SHORTEST)
    written += len(packed) + sum(path.stat().st_size for path in Path("state.h5.lode-parts").iterdir())
    assert code == STOPPED and count - checked - written < 0.75 * len(packed)
    lode(*arguments, *CHECKPOINT)
    CPU(*COUNT, "plain", "--min-count", 200, "-o", "whole.h5")
    assert_same("counts.h5", "whole.h5")


def test_a_wrong_gzip_checksum_is_found_after_resuming(lode, line):
    packed = bytearray(gzip.compress(line.encode() * 4))
    packed[-8] ^= 1
    arguments = (*COUNT, write("c", bytes(packed)), "--device", "cpu", "-o", "counts.h5")
    for _ in range(5):
        assert lode.attempt(*arguments, "--memory", "8M", *SHORTEST).code == STOPPED
    lode.refuses([*arguments, *CHECKPOINT], "line 1: the gzip stream is damaged")


def test_a_signal_stops_a_fold_of_runs(lode, line):
    write("c", (" ".join(documents(line)[0][:5000]) + "\n") * 450)
    CPU(*COUNT, "c", "-o", "whole.h5")
    arguments = (*COUNT, "c", "--device", "cpu", "-o", "counts.h5", *CHECKPOINT)
    process = lode.start(*arguments, *SMALL)
    wait_until(Path("state.h5.lode-parts/pairs-0-0-1").exists, process)
    process.send_signal(signal.SIGUSR1)
    assert "stopped by SIGUSR1" in process.communicate()[1]
    assert lode(*arguments, ranks=2).result["resumed"]
    assert_same("counts.h5", "whole.h5")


@pytest.mark.parametrize("suffix, kills", [(".h5", 100), (".tsv", 15)])
def test_kills_never_give_wrong_counts(lode, line, suffix, kills):
    command = (*COUNT, write("c", line[:60000]), "--device", "cpu", *SMALL)
    lode(*command, "-o", "whole" + suffix)
    output = "counts" + suffix
    assert killed_often(lode, (*command, "-o", output), output, lambda path: assert_same(path, "whole" + suffix), kills)


@pytest.mark.parametrize("suffix", [".h5", ".bin"])
def test_a_full_disk_loses_nothing(lode, suffix):
    lode("generate", "corpus", 2000, "-o", "c")
    CPU(*COUNT, "c", "-o", "whole" + suffix)
    arguments = (*COUNT, "c", "--device", "cpu", "--memory", "2M", "-o", write("counts" + suffix, "old"))
    for size in [1 << 10, 100 << 10, 1 << 20, Path("whole" + suffix).stat().st_size - (300 << 10)]:
        lode.refuses([*arguments, *ALWAYS], "cannot write", code=1, **with_files_up_to(size))
        assert Path("counts" + suffix).read_text() == "old"
    assert lode(*arguments, *CHECKPOINT).result["resumed"]
    assert_same("counts" + suffix, "whole" + suffix)
    assert leftovers() == []


@pytest.mark.parametrize(
    "damaged", ["state.h5.lode-parts/tokens-0-0-0", "counts.tsv.part-resume", "counts.h5.part-resume"]
)
def test_damage_is_found(lode, line, damaged):
    output = "counts.h5" if "counts.h5" in damaged else "counts.tsv"
    arguments = (*COUNT, write("c", line[:30000]), *SMALL, "-o", output)
    stop_until(lode, arguments, "*.part-resume")
    Path("state.h5.previous").unlink(missing_ok=True)
    content = Path(damaged).read_bytes()
    # In HDF5 all but the numbers is restored.
    write(damaged, content[:100] + bytes(byte ^ 1 for byte in content[100:]))
    if output == "counts.h5":
        lode.refuses([*arguments, *CHECKPOINT], damaged, "is damaged")
        os.remove("state.h5")
    assert not lode(*arguments, *CHECKPOINT).result["resumed"]
    CPU(*COUNT, "c", "-o", "whole" + output)
    assert_same(output, "whole" + output)


def test_refusals(lode, corpus):
    lode.refuses([*COUNT, "-", "-o", "c.h5", *CHECKPOINT], "standard input", "read again")
    lode.refuses([*COUNT, corpus, *CHECKPOINT], "name one with -o")
    arguments = (*COUNT, "--stop-words", write("stop", "a"), "folder", "-o", "c.h5", *SMALL)
    write("folder/a", Path(corpus).read_bytes())
    assert lode.attempt(*arguments, *SHORTEST).code == STOPPED
    lode.refuses([*arguments, "--window", 4, *CHECKPOINT], "--window was 3")
    write("stop", "b")
    lode.refuses([*arguments, *CHECKPOINT], "stop differs")
    write("folder/b", "more")
    lode.refuses([*arguments, *CHECKPOINT], "it read 2 input files")
