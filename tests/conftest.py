"""Fixtures for the tests that drive lode's command line."""

import os
import subprocess
from pathlib import Path

import pytest
from support.driver import LODE, Driver
from support.ratings import planted, write_ratings


@pytest.fixture
def lode(tmp_path, monkeypatch):
    """Runs lode in an empty folder, on the default device."""
    monkeypatch.chdir(tmp_path)
    return Driver()


@pytest.fixture(scope="session")
def devices():
    """What `lode doctor` lists."""
    listing = subprocess.run([LODE, "doctor", "--device", "cpu"], capture_output=True, text=True, check=True)
    return dict(line.split("\t") for line in listing.stdout.splitlines())


@pytest.fixture(scope="session")
def has_gpu(devices):
    assert "cuda:0" in devices or not os.environ.get("LODE_REQUIRE_GPU"), devices
    return "cuda:0" in devices


@pytest.fixture
def gpu(lode, has_gpu):
    """Runs lode on CUDA."""
    if not has_gpu:
        pytest.skip("no GPU")
    return Driver("--device", "cuda")


@pytest.fixture(params=["cpu", "cuda"])
def device(request, lode):
    """Runs lode on each device in turn."""
    return request.getfixturevalue("gpu") if request.param == "cuda" else Driver("--device", "cpu")


@pytest.fixture
def opencl(lode, devices):
    """Runs lode on the best OpenCL device."""
    if "opencl:0" not in devices:
        assert not os.environ.get("LODE_REQUIRE_OPENCL"), devices
        pytest.skip("no OpenCL device")
    return Driver("--device", "opencl")


@pytest.fixture(params=["cpu", "gpu", "opencl"], ids=["cpu", "cuda", "opencl"])
def every_device(request, lode):
    """Like `device`, for work that OpenCL covers too."""
    return Driver("--device", "cpu") if request.param == "cpu" else request.getfixturevalue(request.param)


@pytest.fixture
def modest(opencl):
    """Variables under which there is no CUDA, and OpenCL's devices are as tests/support/modest_gpu.c says."""
    return {
        "LD_PRELOAD": str(Path(LODE).resolve().with_name("modest_gpu.so")),
        "CUDA_VISIBLE_DEVICES": "",
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
    }


@pytest.fixture(scope="session")
def data():
    """The folder of real ratings."""
    if not os.environ.get("LODE_DATA"):
        pytest.skip("LODE_DATA is not set, so the tests on real data are skipped")
    return Path(os.environ["LODE_DATA"]) / "factor"


@pytest.fixture
def ratings(lode):
    """Writes train.tsv and test.tsv from one planted model, and returns their triples."""
    triples = planted()
    train, test = [t for i, t in enumerate(triples) if i % 8], triples[::8]
    write_ratings("train.tsv", train)
    write_ratings("test.tsv", test)
    return train, test
