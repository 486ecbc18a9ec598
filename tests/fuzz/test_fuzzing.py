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
