"""The CUDA kernels under NVIDIA's compute-sanitizer."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.driver import LODE, ROOT
from support.signals import plant

pytestmark = [
    pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="no compute-sanitizer"),
    pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"]),
]

PROGRAMS = ["test_search", *sorted(path.stem for path in ROOT.glob("tests/*/test_*_kernels.c"))]
# For the kernels that those leave out, and for pursuits of a size that racecheck can bear. With the number of ranks.
COMMANDS = {
    "bitmaps": (0, "itemsets mine survey.txt --min-support 60% --closed --count-only"),
    "lists": (0, "itemsets rules baskets.txt --min-count 8 --count-only"),
    "drawing": (0, "signal phase --atoms 70 --measurements 33 --sparsity 3 --trials 9"),
    "packing": (2, "factor train train.txt --factors 5 --iterations 1"),
    "quads": (0, "signal recover many.npy --dictionary few.npy --sparsity 3 -o codes.npy"),
    "quads by MP": (0, "signal recover many.npy --dictionary few.npy --solver mp --sparsity 3 -o codes.npy"),
    "crews": (0, "signal recover y.npy --dictionary atoms.npy --sparsity 3 -o codes.npy"),
    "screen": (0, "signal recover many.npy --dictionary atoms.npy --sparsity 3 -o codes.npy"),
    "waves": (0, "signal recover sampled.h5 --sparsity 2 -o tone.npy"),
    "transform": (0, "signal recover sampled.h5 --sparsity 2 --memory 1M -o tone.npy"),
    "shared atoms": (2, "signal recover y.npy --dictionary atoms.npy --sparsity 4 --memory 1M -o codes.npy"),
}


def check(tool, command, environment):
    sanitizer = ["compute-sanitizer", "--tool", tool, "--target-processes", "all", "--error-exitcode", "9"]
    without_opencl = {"OCL_ICD_VENDORS": str(Path.cwd()), "OCL_ICD_FILENAMES": ""}
    environment = {name: value for name, value in environment.items() if name != "LODE_REQUIRE_OPENCL"}
    done = subprocess.run([*sanitizer, *command], env=environment | without_opencl, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[:4000] + done.stderr[-1000:]
    assert "SUMMARY: 0 " in done.stdout, done.stdout[:4000]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_kernel_tests(gpu, tool, program):
    if (tool, program) == ("racecheck", "test_pursuit_kernels"):
        pytest.skip("this takes too long, so the commands below stand in for it")
    check(tool, [Path(LODE).with_name(program)], {**os.environ, "LODE_REQUIRE_GPU": "1"})


@pytest.mark.parametrize("name", COMMANDS)
def test_the_other_kernels(lode, gpu, tool, name):
    for workload, size in (("survey", 700), ("baskets", 3000)):
        lode("generate", workload, size, "-o", f"{workload}.txt")
    # Each rank needs few of the other's factors.
    Path("train.txt").write_text("".join(f"{n // 2} {n if n % 20 else 399 - n} {1 + n % 5}\n" for n in range(400)))
    signals, atoms, _ = plant(atoms=5000, signals=200)
    np.save("many.npy", signals)
    np.save("y.npy", signals[:3])
    np.save("few.npy", atoms[:, :100])
    np.save("tone.npy", np.cos(np.arange(4096) * np.pi / 8).astype("f4"))
    lode("signal", "sample", "tone.npy", "--frame", 1024, "--rate", 256, "--sample-rate", 8000, "-o", "sampled.h5")
    ranks, command = COMMANDS[name]
    check(tool, *gpu.launch(command.split(), ranks))
