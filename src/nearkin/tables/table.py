"""A table as its file holds it, and how its columns are found by name."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import polars as pl

MAX_BYTES = 2 << 30
MAX_CELLS = 250_000_000
MAX_COLUMNS = 25_000


class TableError(ValueError):
    """A file that cannot be read, or that can be read in two ways."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about a file. None leaves the choice to the reader."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None  # the header's line; 0 for none
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    keep_case: bool = False


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows of a file that are not blank, before anything is known about titles and headers."""

    cells: pl.DataFrame  # text; null where empty
    lines: pl.Series  # where each row starts in the file
    widths: pl.Series  # how many cells each row had, which may be more than ``cells`` has columns
    reading: str
    line_word: str = "line"
    decimal: str | None = "."  # the decimal mark that this kind of file implies


@dataclass(frozen=True, eq=False)
class Table:
    """The data rows of a file, with their cells as typed."""

    source: str
    cells: pl.DataFrame  # text, except for the columns that Parquet or a workbook stores as numbers or dates
    lines: pl.Series
    reading: str
    options: ReadOptions = field(default_factory=ReadOptions)
    has_header: bool = True
    line_word: str = "line"
    decimal: str | None = "."
    notes: Sequence[str] = ()
    positions: Sequence[int] = ()  # of the columns in the grid, from 0

    def __len__(self) -> int:
        return self.cells.height

    def place(self, row: int) -> str:
        """Where a row, counted from 0, stands in the file."""
        return f"{self.line_word} {self.lines[int(row)]}"

    def find(self, name: str) -> str:
        """The column that the user means by a name or by a number."""
        names = self.cells.columns
        if name in names:
            return name
        if match := match_names([name], names).get(name):
            return match
        if name.strip().isdecimal() and 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        if not self.has_header:
            raise TableError(
                f"{self.source} has no column {quote(name)}, and no header row was found. Give a column's number, "
                f"from 1 to {len(names)}, or the header's {self.line_word} with --header."
            )
        raise TableError(f"{self.source} has no column {quote(name)}. {suggest(name, names)}")


def name_key(name: str) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _letters(name: str) -> str:
    return re.sub(r"[.\-]", "", name_key(name))


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Pair wanted names with a file's, the closest spellings first. A name with two equal claims stays unpaired."""
    pairs: dict[str, str] = {}
    wanted, free = list(wanted), set(names)
    keys: tuple[Callable[[str], str], ...] = (str, name_key, _letters)
    for key in keys:
        offered, asked = _by_key(free, key), _by_key((name for name in wanted if name not in pairs), key)
        for shared in offered.keys() & asked.keys():
            if len(offered[shared]) == len(asked[shared]) == 1:
                pairs[asked[shared][0]] = offered[shared][0]
                free.remove(offered[shared][0])
    return pairs


def _by_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with " (2)", " (3)" and so on after the repeats."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name} ({taken[name]})"
        taken[unique] = 1
    return list(taken)


def suggest(name: str, names: Sequence[str]) -> str:
    by_key = {name_key(other): other for other in names}
    if close := get_close_matches(name_key(name), by_key, 1):
        return f"Did you mean {quote(by_key[close[0]])}?"
    return f"It has {listing([quote(other) for other in names], 12)}."


def quote(text: object) -> str:
    """A user's text for a message: in quotes, and cut if it is long."""
    text = str(text)
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def listing(items: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 classes"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise TableError(f"{source} has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells.")


def check_size(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"{source} is larger than the limit of {MAX_BYTES / 2**30:g} GiB unpacked.")
