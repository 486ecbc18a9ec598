"""`signal sample`, and the recovery of what it writes."""

import json
import select
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import wavfile
from support.driver import LODE
from support.signals import assert_same_codes, basis, integrator, omp, read_sparse, real_data, tones

SHAPE = ["--frame", 128, "--rate", 64]


def round_trip(lode, source, target, *options, shape=SHAPE, **how):
    lode("signal", "sample", source, *shape, "-o", "sampled.h5")
    return lode("signal", "recover", "sampled.h5", *options, "-o", target, "--reference", source, **how).result


@pytest.mark.parametrize("frame, rate", [(96, 24), (101, 37), (7, 7), (9, 1)])
def test_measurements_are_the_integrals(lode, frame, rate):
    samples = np.random.default_rng(0).standard_normal((3 * frame + 5, 2))
    np.save("in.npy", samples)
    lode("signal", "sample", "in.npy", "--frame", frame, "--rate", rate, "-o", "sampled.h5")
    frames = np.pad(samples, ((0, frame - 5), (0, 0))).reshape(4, frame, 2).transpose(0, 2, 1).reshape(8, frame)
    with h5py.File("sampled.h5") as file:
        assert set(file["chips"][:]) == {-1, 1}
        assert abs(file["measurements"][:] - frames @ integrator(file["chips"][:], rate).T).max() < 1e-12


@pytest.mark.parametrize("name", ["fourier", "dct"])
@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("frame, memory", [(128, "1G"), (601, "1M")])
def test_sparse_frames_come_back(device, name, dtype, frame, memory):
    samples, codes = tones(name, frame, 9, 3, dtype)
    np.save("in.npy", samples)
    options = ["--sparsity", 8, "--basis", name, "--memory", memory]
    result = round_trip(device, "in.npy", "out.npy", *options, shape=["--frame", frame, "--rate", frame // 2 - 1])
    restored = np.load("out.npy")
    assert restored.dtype == dtype and restored.shape == samples.shape
    assert abs(restored - samples).max() < 1e-5 and result["snr_db"] > 100
    assert memory == "1G" or result["operator"] == "fft"
    device("signal", "recover", "sampled.h5", *options, "-o", "codes.h5")
    assert abs(read_sparse("codes.h5") - codes).max() < 1e-4


@pytest.mark.parametrize("memory", ["1G", "1M"])
def test_audio_gets_the_atoms_that_omp_chooses(device, memory):
    shape = ["--frame", 1024, "--rate", 256]
    round_trip(device, real_data("xylophone.wav"), "codes.h5", "--sparsity", 16, "--memory", memory, shape=shape)
    with h5py.File("sampled.h5") as file:
        dictionary = integrator(file["chips"][:], 256) @ basis("fourier", 1024, False)
        assert_same_codes(
            read_sparse("codes.h5")[:8], np.array([omp(dictionary, y, 16) for y in file["measurements"][:8]])
        )


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("sparsity, lowest, highest", [(16, 11.7, 12.7), (64, 13.4, 15.1)])
def test_xylophone(device, sparsity, lowest, highest, ranks):
    path = real_data("xylophone.wav")
    shape = ["--frame", 1024, "--rate", 256]
    # The range is that of three other chip sequences, so ours may pass its top, but must overlap it and not fall below.
    options = ["out.wav", "--sparsity", sparsity]
    results = [round_trip(device, path, *options, shape=[*shape, "--seed", seed], ranks=ranks) for seed in (1, 2, 3)]
    assert lowest <= min(result["snr_db"] for result in results) <= highest
    (rate, original), (same_rate, restored) = wavfile.read(path), wavfile.read("out.wav")
    assert (rate, original.shape, original.dtype) == (same_rate, restored.shape, restored.dtype)
    ratio = np.linalg.norm(original.astype(float)) / np.linalg.norm(original.astype(float) - restored)
    assert 20 * np.log10(ratio) == pytest.approx(results[-1]["snr_db"], abs=0.01)


@pytest.mark.parametrize("shape", [(1,), (130,), (200, 1), (2, 300)])
def test_any_length_and_shape(lode, shape):
    samples = np.random.default_rng(1).standard_normal(shape)
    np.save("in.npy", samples)
    round_trip(lode, "in.npy", "out.npy", "--sparsity", 16, shape=["--frame", 16, "--rate", 16])
    assert np.load("out.npy").shape == shape and abs(np.load("out.npy") - samples).max() < 1e-5


def test_stereo_through_wav_and_flac(lode):
    samples = (tones("fourier", 128, 5, 2, "f4")[0] * 20000).astype("i2")
    wavfile.write("in.wav", 22050, samples)
    assert round_trip(lode, "in.wav", "middle.flac", "--sparsity", 3)["snr_db"] > 60
    assert Path("middle.flac").read_bytes().startswith(b"fLaC")
    round_trip(lode, "middle.flac", "out.wav", "--sparsity", 3)
    rate, restored = wavfile.read("out.wav")
    assert rate == 22050 and restored.shape == samples.shape and abs(restored - samples).max() <= 3


@pytest.mark.parametrize(
    "datatype, dtype, scale, zero", [("cf32_le", "<f4", 1, 0), ("ci16_be", ">i2", 2**15, 0), ("cu8", "u1", 128, 128)]
)
def test_complex_sigmf(lode, datatype, dtype, scale, zero):
    samples = np.ascontiguousarray(tones("fourier", 128, 4, 2, "c8")[0])
    (samples.view("f4") * scale + zero).astype(dtype).tofile("in.sigmf-data")
    about = {"core:datatype": datatype, "core:num_channels": 2, "core:sample_rate": 2.4e6}
    Path("in.sigmf-meta").write_text(json.dumps({"global": about, "captures": [{"core:frequency": 1e8}]}))
    round_trip(lode, "in.sigmf-data", "out.sigmf-meta", "--sparsity", 3)
    written = json.loads(Path("out.sigmf-meta").read_text())
    assert written["global"].items() >= {**about, "core:datatype": "cf32_le"}.items()
    assert written["captures"][0]["core:frequency"] == 1e8
    assert abs(np.fromfile("out.sigmf-data", "c8").reshape(-1, 2) - samples).max() < 0.02
    recover = ["signal", "recover", "sampled.h5", "--sparsity", 3, "-o"]
    lode.refuses([*recover, "out.wav"], "complex")
    lode.refuses([*recover, "in.sigmf-meta", "--reference", "in.sigmf-data"], "also an input")


def test_the_sigmf_logo(lode):
    result = round_trip(lode, real_data("sigmf_logo.sigmf-meta"), "out.npy", "--sparsity", 16)
    original = np.fromfile(real_data("sigmf_logo.sigmf-data"), "<i2").reshape(-1, 2) / 2**15
    ratio = np.linalg.norm(original) / np.linalg.norm(original - np.load("out.npy"))
    assert result["snr_db"] == pytest.approx(20 * np.log10(ratio), abs=0.01) and result["snr_db"] > 6


@pytest.mark.parametrize("dtype, channels, extra", [("f4", 1, []), ("c8", 2, ["--complex", "--channels", 2])])
def test_a_stream_answers_each_frame_before_the_next(device, dtype, channels, extra):
    samples, _ = tones("fourier", 128, 6, channels, dtype)
    common = [str(word) for word in ["-", "-o", "-", *SHAPE, "--seed", 5, *extra, *device.options]]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([LODE, "signal", "sample", *common], stdin=pipe, stdout=pipe, bufsize=0) as sample,
        subprocess.Popen(
            [LODE, "signal", "recover", *common, "--sparsity", "3", "--report", "report.json"],
            stdin=sample.stdout,
            stdout=pipe,
        ) as recover,
        sample.stdin,
    ):
        for frame in np.split(samples, 6):
            sample.stdin.write(frame.tobytes()[:101])
            sample.stdin.write(frame.tobytes()[101:])
            assert select.select([recover.stdout], [], [], 60)[0]
            assert abs(np.frombuffer(recover.stdout.read(frame.nbytes), dtype) - frame.ravel()).max() < 1e-5
    assert (sample.returncode, recover.returncode) == (0, 0)
    result = json.loads(Path("report.json").read_text())["result"]
    assert result["signals"] == 6 * channels and 0 < result["median_delay_seconds"] <= result["worst_delay_seconds"]


@pytest.mark.filterwarnings("ignore:Chunk .* not understood")
@pytest.mark.parametrize("output", ["out.npy", "out.wav"])
def test_a_stream_ends_in_a_file(lode, output):
    samples = tones("fourier", 128, 150, 1, "f4")[0].ravel()
    lode("signal", "sample", "-", *SHAPE, "-o", "sampled.f32", stdin=samples.tobytes())
    lode("signal", "recover", "sampled.f32", *SHAPE, "--sparsity", 8, "--sample-rate", 8000, "-o", output)
    assert abs((np.load(output) if output == "out.npy" else wavfile.read(output)[1]) - samples).max() < 1e-5


def test_refusals(lode):
    np.save("in.npy", np.ones(300, "f4"))
    np.save("short.npy", np.ones(299, "f4"))
    Path("junk.wav").write_text("not audio at all")
    sample, out = ["signal", "sample"], ["-o", "sampled.h5"]
    lode.refuses([*sample, "in.npy", "--frame", 8, "--rate", 9, *out], "--rate 9")
    lode.refuses([*sample, "in.npy", *out], "--frame")
    lode.refuses([*sample, "in.npy", *SHAPE], "-o")
    lode.refuses([*sample, "junk.wav", *SHAPE, *out], "junk.wav")
    lode.refuses([*sample, "-", *SHAPE, *out], "no samples")
    lode.refuses([*sample, "-", *SHAPE, *out], "number 1,", "NaN", stdin=np.array([0, np.nan], "f4").tobytes())
    assert not list(Path().glob("sampled*"))
    lode(*sample, "in.npy", *SHAPE, *out)
    recover = ["signal", "recover", "sampled.h5", "--sparsity", 3]
    lode.refuses([*recover, "-o", "out.wav"], "--sample-rate")
    lode.refuses([*recover, "-o", "out.mp3"], ".flac")
    lode.refuses([*recover, "--frame", 64], "--frame 128")
    lode.refuses([*recover, "--reference", "short.npy"], "299", "300")
    lode.refuses(["signal", "recover", "-", *SHAPE, "--sparsity", 3], "ends 100 bytes", stdin=bytes(100))
    with h5py.File("sampled.h5", "r+") as file:
        file["uns/samples"][()] = 9000
    lode.refuses(recover, "does not describe")
