"""Keeps the fuzzing harness in working order, and keeps what it has found."""

import subprocess
from pathlib import Path

import pytest
from fuzz.targets import TARGETS, write_companions
from support.driver import LODE


@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_is_sound_input(tmp_path, name):
    write_companions(tmp_path)
    for seed in TARGETS[name].seeds:
        command = [Path(LODE).with_name("fuzz"), *TARGETS[name].arguments]
        done = subprocess.run(command, input=seed, cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == 0, (seed, done.stderr)


@pytest.mark.parametrize("time", ["2024-01-31T10:00:0.012e0553", "2024-01-31T10:00:00.5e3"])
def test_a_fraction_of_a_second_has_no_exponent(lode, time):
    lode.refuses(["factor", "train", "-", "--holdout", 0.5, "--split", "time"], time, stdin=f"a,b,1,{time}\n".encode())


def test_a_last_line_of_numbers_without_a_newline(lode):
    assert lode("itemsets", "mine", "-", "--top", 1, stdin=b"  12").rows == [["1", "1", "12"]]


def test_a_table_without_any_item(lode):
    told = lode("info", "-", "--layout", "table", "--bins", 2, stdin=b";|b2\n3;").result
    assert (told["transactions"], told["items"]) == (1, 0)
