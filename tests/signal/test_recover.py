"""`signal recover` with a dictionary."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support.signals import assert_same_codes, gaussian, mp, omp, plant, read_sparse, real_data

RECOVER = ["signal", "recover", "y.npy", "--dictionary", "atoms.npy"]


def recover(lode, *options, **how):
    result = lode(*RECOVER, *options, "-o", "codes.npy", **how).result
    return np.load("codes.npy"), result


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize(
    "name, stop", [("noiseless", ["--sparsity", 8]), ("noisy", ["--residual", 0.2]), ("patches", ["--sparsity", 10])]
)
def test_matches_scikit_learn(device, name, stop, ranks):
    inputs = [real_data(f"{name}_measurements.npy"), "--dictionary", real_data(f"{name}_dictionary.npy")]
    device("signal", "recover", *inputs, *stop, "-o", "codes.npy", ranks=ranks)
    found, expected = np.load("codes.npy"), np.load(real_data(f"{name}_expected.npy"))
    assert np.array_equal(found != 0, expected != 0)
    assert abs(found - expected).max() <= 1e-4


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_answers_in_the_input_type_and_the_users_scale(device, dtype):
    random = np.random.default_rng(1)
    scales = 10 ** random.uniform(-6, 6, 90)
    dictionary = (gaussian(random, (37, 90), dtype) * scales).astype(dtype)
    signals = (gaussian(random, (150, 37), dtype) * 10.0 ** random.integers(-6, 7, (150, 1))).astype(dtype)
    np.save("atoms.npy", np.asfortranarray(dictionary))
    np.save("y.npy", np.asfortranarray(signals))
    codes, result = recover(device, "--sparsity", 6)
    assert codes.dtype == dtype and codes.flags.c_contiguous
    for code, signal in zip(codes, signals):
        assert_same_codes(code * scales, omp(dictionary / scales, signal, 6))
    assert (result["signals"], result["mean_atoms"]) == (150, 6)
    assert result["max_residual"] == pytest.approx(np.linalg.norm(signals - codes @ dictionary.T, axis=1).max(), 1e-4)
    assert result["signals_per_second"] > 0


@pytest.mark.parametrize("solver", ["omp", "mp"])
@pytest.mark.parametrize("signals", [3, 150])
@pytest.mark.parametrize("measurements", [60, 140])
def test_zeros_repeats_and_a_generous_sparsity(device, solver, signals, measurements):
    y, dictionary, expected = plant(measurements, signals=signals)
    y[1] = expected[1] = 0
    np.save("y.npy", y)
    np.save("atoms.npy", np.hstack([0 * dictionary[:, :1], dictionary, dictionary]))
    codes, result = recover(device, "--solver", solver, "--sparsity", 15)
    assert abs(codes[:, 1:151] - expected).max() < 1e-4
    assert not codes[:, 0].any() and not codes[:, 151:].any() and not codes[1].any()
    assert result["mean_atoms"] <= (4.1 if solver == "omp" else 15) and result["not_converged"] == 0


@pytest.mark.parametrize("rank", [0, 3])
def test_stops_when_the_atoms_span_no_more(device, rank):
    random = np.random.default_rng(2)
    dictionary = (random.standard_normal((20, rank)) @ random.standard_normal((rank, 50))).astype("f4")
    np.save("atoms.npy", dictionary)
    np.save("y.npy", gaussian(random, (140, 20), "f4"))
    codes, result = recover(device, "--sparsity", 10)
    assert result["mean_atoms"] == rank and abs(codes).max() < 100


def test_stops_at_whichever_comes_first(device):
    y, dictionary, _ = plant(sparsity=9)
    codes, _ = recover(device, "--sparsity", 7, "--residual", 14)
    assert len(set(np.count_nonzero(codes, axis=1))) > 2
    assert_same_codes(codes, np.array([omp(dictionary, signal, 7, 14) for signal in y]))
    assert recover(device, "--residual", 1e6)[1]["mean_atoms"] == 0


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_mp_picks_again_and_counts_the_unconverged(device, dtype):
    y, dictionary, expected = plant(dtype=dtype)
    codes, result = recover(device, "--solver", "mp", "--max-iterations", 9, "--residual", 1e-4)
    assert_same_codes(codes, np.array([mp(dictionary, signal, 9) for signal in y]))
    assert result["not_converged"] == 20 and result["mean_atoms"] < 9
    codes, result = recover(device, "--solver", "mp", "--residual", 1e-3, "--sparsity", 1000)
    assert result["not_converged"] == 0 and result["max_residual"] <= 1e-3 and abs(codes - expected).max() < 1e-3
    assert np.count_nonzero(recover(device, "--solver", "mp", "--sparsity", 3)[0], axis=1).max() == 3


def test_double_precision_solves_an_ill_conditioned_dictionary(device):
    dictionary = np.vander(np.linspace(0, 1, 40), 9)
    expected = np.random.default_rng(3).standard_normal((5, 9))
    np.save("atoms.npy", dictionary * 1e-200)
    np.save("y.npy", expected @ dictionary.T * 1e-190)
    assert abs(recover(device, "--sparsity", 9, "--precision", "double")[0] / 1e10 - expected).max() < 1e-7
    assert np.isfinite(recover(device, "--sparsity", 9)[0]).all()


def test_long_rows_and_deep_supports(device):
    _, _, expected = plant(measurements=12_500, atoms=40, sparsity=30, signals=2)
    assert_same_codes(recover(device, "--sparsity", 30)[0], expected)


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_gives_the_reference_answer(device, seed):
    random = np.random.default_rng(seed)
    measurements, atoms, signals = (int(size) for size in 2 ** random.uniform([1, 0, 0], [8.5, 11.5, 9]))
    sparsity, dtype = random.integers(1, min(measurements - 1, atoms, 12) + 1), ["f8", "c16"][seed % 2]
    y, dictionary = gaussian(random, (signals, measurements), dtype), gaussian(random, (measurements, atoms), dtype)
    np.save("y.npy", y)
    np.save("atoms.npy", dictionary)
    codes, _ = recover(device, "--sparsity", sparsity, "--precision", "double")
    for signal in (0, signals // 2, signals - 1):
        assert_same_codes(codes[signal], omp(dictionary, y[signal], sparsity), 1e-10)


def test_real_and_complex_inputs_mix(lode):
    y, _, expected = plant()
    np.save("y.npy", y * 1j)
    assert_same_codes(recover(lode, "--sparsity", 4)[0], expected * 1j)
    y, dictionary, _ = plant()
    np.save("atoms.npy", dictionary * 1j)
    assert_same_codes(recover(lode, "--sparsity", 4)[0], expected * -1j)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("ranks", [0, 3])
def test_sparse_output_in_many_batches(device, dtype, ranks):
    y, dictionary, expected = plant(signals=1501, dtype=dtype)
    np.save("planted.npy", expected * 1.1)
    options = ["--sparsity", 4, "--memory", "1M", "--reference", "planted.npy", "-o", "codes.h5"]
    result = device(*RECOVER, *options, ranks=ranks).result
    codes = read_sparse("codes.h5")
    exact = ((codes != 0) == (expected != 0)).all(axis=1)
    assert codes.dtype == dtype and exact.mean() > 0.99 and abs(codes - expected)[exact].max() < 1e-4
    assert result["exact_supports"] == pytest.approx(exact.mean())
    ratio = np.linalg.norm(expected * 1.1) / np.linalg.norm(expected * 1.1 - codes)
    assert result["snr_db"] == pytest.approx(20 * np.log10(ratio), abs=1e-3)
    with h5py.File("codes.h5") as file:
        assert (file["obs/atoms"][:] == 4).all()
        assert abs(file["obs/residual"][:] - np.linalg.norm(y - codes @ dictionary.T, axis=1)).max() < 1e-4


def test_anndata_opens_the_codes(lode):
    anndata = pytest.importorskip("anndata")
    _, _, expected = plant()
    lode(*RECOVER, "--sparsity", 4, "-o", "codes.h5")
    opened = anndata.read_h5ad("codes.h5")
    assert_same_codes(opened.X.toarray(), expected)
    assert opened.obs_names[19] == "19" and opened.obs["converged"].all() and opened.uns["sparsity"] == 4


def test_a_table_without_an_output(lode):
    _, _, expected = plant()
    rows = np.array(lode(*RECOVER, "--sparsity", 4).rows, float)
    assert np.array_equal(rows[:, :2], np.argwhere(expected))
    assert abs(rows[:, 2] - expected[expected != 0]).max() < 1e-4


@pytest.mark.parametrize("solver, dtype", [("omp", "f4"), ("omp", "c8"), ("mp", "f4")])
def test_ranks_share_a_large_dictionary(device, solver, dtype):
    plant(measurements=100, atoms=3001, signals=130, dtype=dtype)
    options = ["--solver", solver, "--sparsity", 4, "--max-iterations", 12]
    alone, _ = recover(device, *options)
    codes, result = recover(device, *options, "--memory", "1M", ranks=3)
    assert result["split"] == "atoms"
    assert_same_codes(codes, alone, 1e-5)


@pytest.mark.parametrize("memory, split", [("1M", "atoms"), ("1G", "signals")])
def test_through_nccl(gpu, memory, split):
    plant(measurements=100, atoms=3001)
    alone, _ = recover(gpu, "--sparsity", 4)
    codes, result = recover(gpu, "--sparsity", 4, "--memory", memory, ranks=3, nccl=True)
    assert result["split"] == split
    assert_same_codes(codes, alone, 1e-5)


def test_more_ranks_than_signals(lode):
    y, _, expected = plant(signals=1)
    np.save("y.npy", y[0])
    assert_same_codes(recover(lode, "--sparsity", 4, ranks=3)[0], expected)


def test_refusals(lode):
    y, dictionary, _ = plant()
    lode.refuses(RECOVER, "--sparsity", "--residual")
    lode.refuses([*RECOVER, "--sparsity", 61], "61", "measurements, 60")
    lode.refuses([*RECOVER, "--sparsity", 4, "-o", "codes.wav"], ".npy")
    lode.refuses([*RECOVER, "--sparsity", 4, "--basis", "dct"], "--dictionary")
    lode.refuses([*RECOVER, "--sparsity", 4, "--reference", "y.npy"], "20 × 60", "20 × 150")
    lode.refuses(["signal", "recover", "y.npy", "--sparsity", 4], "--dictionary")
    lode.refuses(["signal", "recover", "-", *RECOVER[3:], "--sparsity", 4], "has to be a file", ranks=2)
    np.save("atoms.npy", dictionary[:, :3])
    lode.refuses([*RECOVER, "--sparsity", 4], "atoms, 3")
    np.save("atoms.npy", dictionary.T)
    lode.refuses([*RECOVER, "--sparsity", 4], "y.npy has 60", "atoms.npy is 150 × 60")
    dictionary[5, 7] = np.inf
    np.save("atoms.npy", dictionary)
    lode.refuses([*RECOVER, "--sparsity", 4], "atoms.npy", "[5, 7] is infinite")


@pytest.mark.parametrize("ranks, output", [(0, "codes.h5"), (3, "codes.npy")])
def test_a_late_nan_leaves_the_old_output(lode, ranks, output):
    y, _, _ = plant(signals=2000)
    y[1998, 3] = np.nan
    np.save("y.npy", y)
    Path(output).write_text("old")
    lode.refuses([*RECOVER, "--sparsity", 4, "--memory", "1M", "-o", output], "y.npy", "[1998, 3] is NaN", ranks=ranks)
    assert [path.read_text() for path in Path().glob("codes*")] == ["old"]
