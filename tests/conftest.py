import os
import signal
from pathlib import Path

import pytest

#: These compile again for other targets, start clusters, browsers or processes of their own, or run the manual.
LONG = (
    "cli/test_jobs.py",
    "compiling",
    "distributed",
    "kernels/test_instructions.py",
    "kernels/test_jit.py",
    "report",
    "search/test_limits.py",
    "search/test_strain.py",
    "test_docs.py",
)


def pytest_collection_modifyitems(items):
    """Mark the tests that ``make test`` leaves to ``make test-long``."""
    paths = [Path(__file__).parent / name for name in LONG]
    for item in items:
        if "data" in item.fixturenames or any(item.path.is_relative_to(path) for path in paths):
            item.add_marker(pytest.mark.long)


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
