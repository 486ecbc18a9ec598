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
def has_gpu():
    listing = subprocess.run([LODE, "doctor", "--device", "cpu"], capture_output=True, text=True, check=True)
    found = "cuda:0\t" in listing.stdout
    assert found or not os.environ.get("LODE_REQUIRE_GPU"), listing.stdout
    return found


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
