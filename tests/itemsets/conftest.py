import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real transactions."""
    if not os.environ.get("LODE_DATA"):
        pytest.skip("LODE_DATA is not set, so the tests on real data are skipped")
    return Path(os.environ["LODE_DATA"]) / "itemsets"
