import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def slurm(lode):
    sandbox = os.environ.get("LODE_SLURM_SANDBOX")
    if not sandbox:
        pytest.skip("LODE_SLURM_SANDBOX is not set, so the tests on Slurm are skipped")

    def run(*command, **variables):
        environment = (
            {key: value for key, value in os.environ.items() if key != "LODE"} | {"XDG_CONFIG_HOME": "."} | variables
        )
        done = subprocess.run(["bash", sandbox, *map(str, command)], env=environment, capture_output=True, timeout=300)
        log = done.stderr.decode() + "".join(path.read_text() for path in Path().glob("slurm-*.out"))
        return done.returncode, log

    return run
