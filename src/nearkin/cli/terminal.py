"""Standard output and standard error, where users' text must stay text."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress, ProgressColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

if TYPE_CHECKING:
    import polars as pl

# Control characters, and those that reorder the text around them.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_STYLES = {"Error": "bold red", "Warning": "bold yellow", "Note": "dim"}
_UNLIMITED = 10_000


def visible(text: str) -> str:
    """Text on one line, with the characters that would steer a terminal spelled out."""
    return re.sub(rf"{_CONTROLS}|[\n\t]", lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_cells(frame: "pl.DataFrame") -> "pl.DataFrame":
    from nearkin.columns.reader import as_text

    # Text may also stand inside a category, a list or a struct.
    texts = (as_text(cells) for cells in frame if not cells.dtype.is_numeric())
    shown = frame.with_columns(text.str.replace_all(_CONTROLS, "\ufffd") for text in texts)
    shown.columns = [visible(name) for name in frame.columns]
    return shown


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Lines are wrapped for a terminal, and never for a pipe or a file."""
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = _UNLIMITED
    return screen


def streams_meet() -> bool:
    """Whether standard output and standard error end up in one place, such as the terminal."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False


def remark(kind: str, message: str) -> Text:
    return Text.assemble((f"{kind}: ", _STYLES[kind]), visible(message))


def tell(kind: str, message: str) -> None:
    """Write an error, a warning or a note to standard error."""
    console(stderr=True).print(remark(kind, message))


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """Show the current step and the time so far, if standard error is a terminal. Gives the call that names a step."""
    with _progress(SpinnerColumn("line"), TextColumn("{task.description}", markup=False), TimeElapsedColumn()) as shown:
        task = shown.add_task("")
        yield lambda step: shown.update(task, description=visible(step))


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Like ``status``, for work of a known size. Gives the call that advances the bar."""
    with _progress(*Progress.get_default_columns()) as shown:
        task = shown.add_task(label, total=total)
        yield lambda done: shown.advance(task, done)


def _progress(*columns: str | ProgressColumn) -> Progress:
    screen = console(stderr=True)
    return Progress(*columns, console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal)
