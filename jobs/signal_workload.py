"""Writes a Gaussian dictionary, planted coefficients and their measurements, for jobs/bench.

signal_workload.py PREFIX MEASUREMENTS ATOMS SPARSITY SIGNALS
"""

import sys

import numpy as np

PIECE = 1 << 22

prefix = sys.argv[1]
measurements, atoms, sparsity, signals = map(int, sys.argv[2:])
random = np.random.default_rng(1)
dictionary = random.standard_normal((atoms, measurements), dtype=np.float32)
dictionary /= np.linalg.norm(dictionary, axis=1, keepdims=True)

# Sorted draws, each moved up by its place, are distinct.
support = np.sort(random.integers(atoms - sparsity + 1, size=(signals, sparsity)), axis=1) + np.arange(sparsity)
amplitudes = random.standard_normal((signals, sparsity), dtype=np.float32)
codes = np.lib.format.open_memmap(f"{prefix}-codes.npy", "w+", np.float32, (signals, atoms))
np.put_along_axis(codes, support, amplitudes, axis=1)
step = max(1, PIECE // (sparsity * measurements))
pieces = [amplitudes[at : at + step, None] @ dictionary[support[at : at + step]] for at in range(0, signals, step)]
np.save(f"{prefix}-dictionary.npy", dictionary.T)
np.save(f"{prefix}-measurements.npy", np.concatenate(pieces)[:, 0])
