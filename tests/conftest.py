import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real tables. Tests that use it skip where there is none."""
    if not os.environ.get("NEARKIN_DATA"):
        pytest.skip("NEARKIN_DATA is not set")
    return Path(os.environ["NEARKIN_DATA"])
