"""Plain NumPy references for sparse recovery, and planted problems."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.fft
import scipy.sparse


def real_data(name):
    if not os.environ.get("LODE_DATA"):
        pytest.skip("LODE_DATA is not set, so the tests on real data are skipped")
    return Path(os.environ["LODE_DATA"]) / "signal" / name


def gaussian(random, shape, dtype):
    values = random.standard_normal(shape)
    return (values + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def sparse_rows(random, count, width, sparsity, dtype):
    """No coefficient is near zero."""
    rows = np.zeros((count, width), dtype)
    for row in rows:
        values = gaussian(random, sparsity, dtype)
        row[random.choice(width, sparsity, replace=False)] = values + values / abs(values) / 2
    return rows


def plant(measurements=60, atoms=150, sparsity=4, signals=20, dtype="f4", seed=0):
    """Writes y.npy and atoms.npy, and returns them with the coefficients."""
    random = np.random.default_rng(seed)
    dictionary = gaussian(random, (measurements, atoms), dtype)
    codes = sparse_rows(random, signals, atoms, sparsity, dtype)
    np.save("y.npy", codes @ dictionary.T)
    np.save("atoms.npy", dictionary)
    return codes @ dictionary.T, dictionary, codes


def omp(dictionary, signal, sparsity, residual=0):
    dictionary = dictionary.astype(np.result_type(dictionary, signal, float))
    lengths = np.linalg.norm(dictionary, axis=0)
    code, support, left = np.zeros(len(lengths), dictionary.dtype), [], signal
    while len(support) < sparsity and np.linalg.norm(left) > residual:
        support.append(np.argmax(abs(dictionary.conj().T @ left) / lengths))
        code[support] = np.linalg.lstsq(dictionary[:, support], signal, rcond=None)[0]
        left = signal - dictionary @ code
    return code


def mp(dictionary, signal, iterations):
    dictionary = dictionary.astype(np.result_type(dictionary, signal, float))
    lengths = np.linalg.norm(dictionary, axis=0)
    code = np.zeros(len(lengths), dictionary.dtype)
    for _ in range(iterations):
        products = dictionary.conj().T @ (signal - dictionary @ code) / lengths
        best = np.argmax(abs(products))
        code[best] += products[best] / lengths[best]
    return code


def assert_same_codes(found, expected, tolerance=1e-4):
    assert np.array_equal(found != 0, expected != 0)
    assert abs(found - expected).max() <= tolerance * abs(expected).max()


def read_sparse(path):
    with h5py.File(path) as file:
        x = file["X"]
        return scipy.sparse.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), x.attrs["shape"]).toarray()


def integrator(chips, rate):
    """The demodulator's matrix: each sample is cut into `rate` slices, and a measurement adds a frame's worth."""
    slices = np.repeat(np.arange(len(chips)), rate).reshape(rate, -1)
    return np.array([np.bincount(row, minlength=len(chips)) for row in slices]) * chips / rate


def basis(name, frame, is_complex):
    """Orthonormal, with a vector in each column."""
    if name == "dct":
        return scipy.fft.idct(np.eye(frame), axis=0, norm="ortho")
    time, atom = np.arange(frame)[:, None], np.arange(frame)
    if is_complex:
        return np.exp(2j * np.pi * time * atom / frame) / np.sqrt(frame)
    angles = 2 * np.pi * time * ((atom + 1) // 2) / frame
    waves = np.where((atom > 0) & (atom % 2 == 0), np.sin(angles), np.cos(angles))
    return waves / np.linalg.norm(waves, axis=0)


def tones(name, frame, frames, channels, dtype, sparsity=3):
    """Samples × channels, exactly sparse in each frame; and the coefficients, by frame and then channel."""
    codes = sparse_rows(np.random.default_rng(frame), frames * channels, frame, sparsity, dtype)
    waves = codes @ basis(name, frame, np.dtype(dtype).kind == "c").T
    return waves.reshape(frames, channels, frame).transpose(0, 2, 1).reshape(-1, channels).astype(dtype), codes
