import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real tables. Tests that use it skip where there is none."""
    if not os.environ.get("NEARKIN_DATA"):
        pytest.skip("NEARKIN_DATA is not set")
    return Path(os.environ["NEARKIN_DATA"])


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A shell's background job starts with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
