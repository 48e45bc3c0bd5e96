"""What a command that writes a table has made."""

from dataclasses import dataclass

import polars as pl

from nearkin.columns import Finding


@dataclass(frozen=True, eq=False)
class Output:
    """A table of results, and what the user should know about it."""

    frame: pl.DataFrame
    warnings: list[Finding]
    notes: list[str]
    tally: pl.DataFrame | None = None  # a small table of text on what was done, for people to read
