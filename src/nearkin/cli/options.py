"""The options that several commands share, and the checks that need no data."""

import errno
import math
import os
import signal
import sys
from collections.abc import Callable, Iterable
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from nearkin.cli.rewording import as_options, in_command_terms

if TYPE_CHECKING:
    from nearkin.columns import ReadOptions


def _usable_device(device: str) -> str:
    if device != "cpu":
        from nearkin.search.gpu import find_device

        try:
            find_device(device)
        except (ImportError, RuntimeError, ValueError) as error:
            raise BadParameter(as_options(str(error))) from None
    return device


def _positive(power: float | None) -> float | None:
    if power is not None and not power > 0:
        raise BadParameter(f"{power:g} is not above 0.")
    return power


def _file_or_pipe(path: Path | None) -> Path | None:
    if str(path) == "-" and os.isatty(0):
        raise BadParameter("'-' reads a pipe, but standard input is the terminal.")
    return path


def _writable_format(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() in (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".feather", ".zip"):
        raise BadParameter(f"{path.suffix} files cannot be written. Use .csv, .tsv, .parquet or .xlsx.")
    return None if str(path) == "-" else path


Data = Annotated[
    Path,
    Argument(metavar="DATA", callback=_file_or_pipe, help="A CSV, TSV, xlsx or Parquet file; text may be gzipped."),
]
Queries = Annotated[
    Path | None,
    Argument(metavar="[QUERIES]", callback=_file_or_pipe, help="The rows to look up. Default: each row of DATA."),
]
TestFile = Annotated[
    Path | None, Option(metavar="FILE", callback=_file_or_pipe, help="Test on this file, and train on all of DATA.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file written by 'nearkin fit --model'.")]
Version = Annotated[bool, Option("--version", help="Show the version and exit.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="FILE", callback=_writable_format, help="Write a .csv, .tsv, .parquet or .xlsx file."
    ),
]
Predictions = Annotated[
    Path | None,
    Option(
        metavar="FILE", callback=_writable_format, help="Write each row's prediction by a model that did not see it."
    ),
]
Raw = Annotated[bool, Option("--raw", help="Put no apostrophe before CSV cells that a spreadsheet would run.")]

Features = Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")]
Ignore = Annotated[list[str] | None, Option(metavar="A,B", help="Leave out these columns.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that names rows. It is not a feature.")]
FeatureWeight = Annotated[
    list[str] | None, Option(metavar="COL=W", help="Multiply a column's part in the distance by W. May be repeated.")
]
MetricOption = Annotated[
    str | None, Option(metavar="NAME", help="The distance, such as euclidean, manhattan or cosine.")
]
Power = Annotated[
    float | None,
    Option("--p", metavar="P", callback=_positive, help="The power of minkowski. Alone, it picks that metric."),
]
Algorithm = Annotated[
    Literal["auto", "brute", "kd_tree", "ball_tree"], Option(help="How to search. It changes no result.")
]
Device = Annotated[str, Option(metavar="NAME", callback=_usable_device, help="Where to search: cpu, cuda or cuda:N.")]


def _read_options(
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")] = None,
    header: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The line of the column names; 0 if there are none.")
    ] = None,
    separator: Annotated[str | None, Option(metavar="CHAR", help="What separates cells, such as ';' or tab.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1250.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, where the file leaves it open.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="Whether the day or the month comes first in 01/02/2024.")
    ] = None,
    keep_case: Annotated[bool, Option("--keep-case", help="Keep labels such as 'yes' and 'Yes' apart.")] = False,
) -> "ReadOptions":
    from nearkin.columns import ReadOptions

    mark = {"point": ".", "comma": ",", None: None}[decimal]
    return ReadOptions(sheet, encoding, separator, header, mark, dates, keep_case)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading files. It gets them as its first argument, ``reading``."""
    added = signature(_read_options).parameters
    parameters = [*signature(command).parameters.values(), *added.values()][1:]

    def run(**options: Any) -> None:
        reading = _read_options(**{name: options.pop(name) for name in added})
        if sys.platform != "win32":
            # polars, imported by now, makes a wait on a pipe go on after Ctrl-C.
            signal.siginterrupt(signal.SIGINT, True)
        with in_command_terms():
            command(reading, **options)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    vars(run)["__signature__"] = Signature(parameters)  # what Typer builds the options from
    return run


def feature_weights(pairs: Iterable[str] | None) -> dict[str, float]:
    weights = {}
    for pair in pairs or ():
        name, _, text = pair.rpartition("=")
        try:
            weights[name] = float(text)
        except ValueError:
            weights[name] = math.nan
        if not name or not 0 <= weights[name] < math.inf:
            raise BadParameter(f"{pair!r} is not a column, '=' and a number from 0 up.", param_hint="--feature-weight")
    return weights


def check_paths(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, a missing input and an output that cannot be written or would replace another file."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for path, _ in taken:
        _status(path)
    for path in filter(None, outputs):
        for other, what in taken:
            if _is_same(path, other):
                raise ValueError(
                    f"{path} is also {what} of this command, and would be overwritten. Choose another name."
                )
        folder = Path(os.path.realpath(path)).parent
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, "This is a folder, and a file's name is needed", str(path))
        if not path.exists() and not folder.is_dir():
            raise FileNotFoundError(errno.ENOENT, "There is no such folder", str(path.parent))
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise PermissionError(errno.EACCES, "There is no permission to write here", str(path))
        taken.append((path, "another output"))


def _status(path: Path) -> os.stat_result:
    """``-`` is standard input, which the shell may have opened on a file."""
    return os.fstat(0) if str(path) == "-" else path.stat()


def _is_same(output: Path, other: Path) -> bool:
    if output.exists() and (other.exists() or str(other) == "-"):
        return output.is_file() and os.path.samestat(output.stat(), _status(other))
    return os.path.realpath(output) == os.path.realpath(other)
