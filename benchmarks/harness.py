"""Timing and printing, shared by all benchmarks."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def best_time(call: Callable[[], Any], *, repeats: int = 3, budget: float = 2.0) -> tuple[float, Any]:
    """The shortest wall time of up to ``repeats`` calls, and the last result. Stops after ``budget`` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print_row(*names)
    print("|" + "---|" * len(names), flush=True)


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def data_folder() -> Path | None:
    """The folder of real tables that NEARKIN_DATA names, if any."""
    return Path(folder) if (folder := os.environ.get("NEARKIN_DATA")) else None
