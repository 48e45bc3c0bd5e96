"""CSV and TSV: from text to a grid of cells."""

import csv
from dataclasses import replace
from typing import IO

import polars as pl

from nearkin.columns.table import ReadOptions, Table, TableError
from nearkin.tables import limits
from nearkin.tables.dialect import Dialect, find_dialect
from nearkin.tables.grid import HEAD_ROWS, Expected, Grid
from nearkin.tables.layout import find_table
from nearkin.tables.text import Text
from nearkin.wording import quote

_BATCH_CELLS = 2_000_000
_COMMON_CELLS = 10
_ASCII, _NOT_ASCII = set(map(chr, range(128))), r"[^\x00-\x7f]"
_JOINT = "\0"  # stands between unquoted cells; the text has been cleared of it


def read_delimited(content: IO[bytes], source: str, options: ReadOptions, expected: Expected) -> Table:
    text = Text.of(content, source, options.encoding)
    table = find_table(_grid(text, find_dialect(text, options.separator)), source, options, expected)
    if text.is_legacy and options.encoding is None:
        return replace(table, notes=[_encoding_note(table, text), *table.notes])
    return table


def _grid(text: Text, dialect: Dialect) -> Grid:
    source, separator = text.source, dialect.separator
    lines = _lines(text, separator)
    if dialect.backslash or separator == " " or lines.str.contains('"', literal=True).any():
        records, joint = _unquote(lines, dialect, source), _JOINT
    else:
        records, joint = lines.to_frame("text").with_row_index("line", 1), separator
    records = records.filter(_has_cells(pl.col("text"), joint))
    if records.is_empty():
        raise TableError(f"{source} is empty.")
    if separator == " ":
        records = _with_comment_marks_joined(records)

    widths = records["text"].str.count_matches(joint, literal=True) + 1
    # A row that is far too long is refused later, by its line. It must not set the width of all the others.
    width = int(max(widths.head(HEAD_ROWS).to_numpy().max(), widths.mode().to_numpy().max()))
    limits.check_shape(source, records.height, width)
    parts = records.iter_slices(_BATCH_CELLS // width)  # splitting takes several times the memory of its result
    cells = pl.concat(part["text"].str.split_exact(joint, width - 1).struct.unnest() for part in parts)
    return Grid(
        cells,
        records["line"],
        widths,
        f"{text.encoding_name}, {dialect}",
        decimal="." if separator in ", " else None,
        # With commas, a cell too many in every row is as likely to come from decimal commas. R quotes its header.
        allows_row_names=separator != "," or lines[records["line"][0] - 1].startswith('"'),
    )


def _lines(text: Text, separator: str) -> pl.Series:
    """All lines, blank ones too. Reading stops as soon as a limit is passed."""
    if separator == " ":
        limits.check_cells(text.source, text.words, "each word")
    parts: list[pl.Series] = []
    rows = blank_lines = blank_bytes = width = 0
    for block in text.blocks():
        lines = pl.Series("text", block.split("\n"))
        blank = lines.to_frame().filter(~_has_cells(pl.col("text"), separator)).to_series()
        rows, blank_lines = rows + len(lines) - len(blank), blank_lines + len(blank)
        blank_bytes += int(blank.str.len_bytes().sum())
        if blank_lines > limits.MAX_BLANK_LINES or blank_bytes > limits.MAX_BLANK_BYTES:
            raise TableError(
                f"{text.source} has more than the limit of {limits.MAX_BLANK_LINES:,} blank lines, or of "
                f"{limits.MAX_BLANK_BYTES >> 20} MiB of spaces and separators in them."
            )
        if not parts and separator != " ":
            # Short rows are padded to the widest of the first. Separators behind a quote may be text.
            width = 1 + max(line.partition('"')[0].count(separator) for line in lines.head(HEAD_ROWS))
        limits.check_cells(text.source, rows * width, "those that short rows lack")
        parts.append(lines)
    return pl.concat(parts, rechunk=True)


def _has_cells(line: pl.Expr, separator: str) -> pl.Expr:
    return line.str.contains(rf"[^\s\x1a{_in_pattern(separator)}]")


def _in_pattern(sign: str) -> str:
    return rf"\x{{{ord(sign):x}}}"


def _unquote(lines: pl.Series, dialect: Dialect, source: str) -> pl.DataFrame:
    """Each record's first line, and its cells joined by ``_JOINT``.

    polars cannot do this: it pads short rows, knows no line numbers, and refuses a quote inside a cell (5" nail).
    """
    separator, sign = dialect.separator, _in_pattern(dialect.separator)
    if separator == " ":
        lines = lines.str.replace_all("\t", " ", literal=True).str.strip_chars()
    if dialect.backslash:
        # The reader would drop a backslash that escapes nothing, as in C:\temp or \N, so those are doubled.
        lines = lines.str.replace_all(rf'(\\["\\{sign}])|(\\)', "${1}${2}${2}")
    spaced = separator == " " or bool(lines.str.contains(rf'{sign} +"[^",;]').any())
    ended = (lines + "\n").to_list()
    reader = csv.reader(
        ended, delimiter=separator, skipinitialspace=spaced, escapechar="\\" * dialect.backslash or None
    )
    texts, starts, start = [], [], 1
    try:
        for cells in reader:
            if reader.line_num > start:
                # An unclosed quote swallows rows. Only the strict reader tells it from a line break in a cell.
                next(csv.reader(ended[start - 1 : reader.line_num], reader.dialect, strict=True))
            if cells:
                texts.append(_JOINT.join(cells))
                starts.append(start)
            start = reader.line_num + 1
    except csv.Error:
        raise TableError(
            f"Line {start} of {source} opens a quote that is not closed, or has a cell of more than "
            f"{csv.field_size_limit():,} characters."
        ) from None
    return pl.DataFrame({"line": starts, "text": texts}, schema={"line": pl.UInt32, "text": pl.String})


def _with_comment_marks_joined(records: pl.DataFrame) -> pl.DataFrame:
    """Where spaces separate, the mark in "# mass u v" is no cell, unless the rows have a column for it."""
    text = pl.col("text")
    joints = text.str.count_matches(_JOINT, literal=True)
    is_marked = text.str.starts_with("#" + _JOINT)
    is_comment = is_marked & ((is_marked.sum() > 1) | (joints != joints.filter(~is_marked).mode().max()))
    return records.with_columns(text=pl.when(is_comment).then(text.str.replace(_JOINT, " ")).otherwise(text))


def _encoding_note(table: Table, text: Text) -> str:
    """Says which encoding was taken, with a cell that another would change.

    Of the commonest such cells, it shows the one with the most different letters, where a wrong guess is plainest.
    A rare cell may be a person's name, and notes reach the report.
    """
    example = ""
    affected = [cells.filter(cells.str.contains(_NOT_ASCII)).rename("cell") for cells in table.cells]
    if len(cells := pl.concat(affected)):
        common = cells.value_counts().sort("count", "cell", descending=True)["cell"].head(_COMMON_CELLS)
        shown = common.str.extract(rf"(.{{0,30}}{_NOT_ASCII}.{{0,40}})")
        example = f", which gives cells such as {quote(max(shown, key=lambda cell: len(set(cell) - _ASCII)))}"
    elif names := [name for name in table.cells.columns if not name.isascii()]:
        example = f", which gives the name {quote(names[0])}"
    return (
        f"{table.source} is not Unicode, and was read as {text.encoding_name} (Western European){example}. If letters "
        "are wrong, name the encoding, as in --encoding cp1250, cp1251 or shift_jis."
    )
