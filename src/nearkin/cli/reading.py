"""Reading a table for a command. What the reader guessed or left out is told at once, before anything can fail."""

from collections.abc import Collection
from pathlib import Path

from nearkin.cli.terminal import tell
from nearkin.columns import ReadOptions, Table
from nearkin.tables import read_table


def read(path: Path, options: ReadOptions, expected: Collection[str], labels: Collection[str] = ()) -> Table:
    table = read_table(path, options, expected, labels)
    for note in table.notes:
        tell("Note", note)
    return table
