"""`export` and `info` on stored measurements and coefficients."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support.signals import gaussian, plant


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_samples(lode, dtype):
    np.save("recording.npy", gaussian(np.random.default_rng(0), (100,), dtype))
    lode("signal", "sample", "recording.npy", "--frame", 32, "--rate", 8, "-o", "sampled.h5")
    with h5py.File("sampled.h5") as file:
        expected = file["measurements"][:]
    lode("export", "sampled.h5", "-o", "m.npy")
    assert np.load("m.npy").dtype == expected.dtype and (np.load("m.npy") == expected).all()
    table = np.array(lode("export", "sampled.h5").rows, float)
    assert (table[:, :2] == list(np.ndindex(4, 8))).all()
    assert ((table[:, 2] + (1j * table[:, 3] if dtype == "c16" else 0)).astype(dtype) == expected.ravel()).all()
    sizes = {"kind": "samples", "signals": 4, "measurements": 8, "frame": 32}
    assert lode("info", "sampled.h5").result.items() >= sizes.items()


@pytest.mark.parametrize(("dtype", "name"), [("f4", "codes.npy"), ("c16", "codes.tsv")])
def test_codes(lode, dtype, name):
    plant(dtype=dtype)
    for output in ("codes.h5", name):
        lode("signal", "recover", "y.npy", "--dictionary", "atoms.npy", "--sparsity", 4, "-o", output)
    lode("export", "codes.h5", "-o", f"exported-{name}")
    assert Path(f"exported-{name}").read_bytes() == Path(name).read_bytes()
