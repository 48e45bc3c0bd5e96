"""CSV and TSV: from bytes to a grid of text."""

import csv
import re
from collections import Counter

import chardet
import polars as pl

from nearkin.columns.table import ReadOptions, TableError
from nearkin.tables.grid import Grid
from nearkin.tables.limits import check_shape
from nearkin.wording import quote

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_BATCH_CELLS = 2_000_000
_JOINT = "\0"  # stands between unquoted cells; the text has been cleared of it


def read_delimited(content: bytes, source: str, options: ReadOptions) -> Grid:
    text, encoding = _decode(content, source, options.encoding)
    lines = pl.Series(text.replace("\r\n", "\n").replace("\r", "\n").replace(_JOINT, "").split("\n"))
    has_quotes = '"' in text
    del text
    separator = _given_separator(options.separator) if options.separator else _find_separator(lines, source)
    if has_quotes or separator == " ":
        records, joint = _unquote(lines, separator, source), _JOINT
    else:
        records, joint = lines.to_frame("text").with_row_index("line", 1), separator
    records = records.filter(pl.col("text").str.contains(rf"[^\s\x1a\x{{{ord(joint):x}}}]"))
    if records.is_empty():
        raise TableError(f"{source} is empty.")

    widths = records["text"].str.count_matches(joint, literal=True) + 1
    # A row that is far too long is refused later, by its line. It must not set the width of all the others.
    width = int(max(widths.head(50).to_numpy().max(), widths.mode().to_numpy().max()))
    check_shape(source, records.height, width)
    parts = records.iter_slices(_BATCH_CELLS // width)  # splitting takes several times the memory of its result
    cells = pl.concat(part["text"].str.split_exact(joint, width - 1).struct.unnest() for part in parts)
    reading = f"{encoding}, separated by {_SEPARATORS.get(separator, quote(separator))}"
    return Grid(cells, records["line"], widths, reading, decimal="." if separator in ", " else None)


def _decode(content: bytes, source: str, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        encoding = chardet.detect(content, max_bytes=max(1, len(content)), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise TableError(f"{source} is not CSV, TSV, xlsx or Parquet. If it is text, give its --encoding.")
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise TableError(f"--encoding {encoding} is not known. Examples: utf-8, cp1250, shift_jis.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TableError(f"Line {line} of {source} is not {encoding} text. Give the file's --encoding.") from None
    return text, "ASCII" if text.isascii() and len(text) == len(content) else encoding.upper().replace("-SIG", "")


def _given_separator(given: str) -> str:
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n':
        raise TableError(f"--separator takes one character, or tab or space; got {quote(given)}.")
    return separator


def _find_separator(lines: pl.Series, source: str) -> str:
    head = [line for line in lines.head(200) if line.strip()]
    if head and (declared := re.fullmatch(r'"?sep=([^"])"?[,;\t ]*', head[0])):
        return declared[1]
    if head and re.match(r'\s*(\[\s*)?\{\s*"|\s*<(!doctype|html|\?xml)', "".join(head[:3]), re.IGNORECASE):
        raise TableError(f"{source} holds JSON, HTML or XML. Save the table as CSV, TSV, xlsx or Parquet.")
    # Quoted text says nothing about the separator, and a title may hold any sign: most rows must have it.
    bare = [re.sub(r'"[^"]*"', "text", line[:2000]) for line in head]
    usual = [sign for sign in ",;\t|" if 2 * sum(sign in line for line in bare) > len(bare)]
    if len(usual) > 1:
        return _most_consistent(bare, usual)
    if usual:
        return usual[0]
    rarer = [sign for sign in ",;\t|" if any(sign in line for line in bare)]
    counts = {len(re.sub(r'"[^"]*"', "text", line).split()) for line in head if not line.startswith("#")}
    if len(counts) == 1 and counts != {1}:
        return " "
    return max(rarer, key=lambda sign: sum(sign in line for line in bare), default=",")


def _most_consistent(lines: list[str], candidates: list[str]) -> str:
    """The sign that the most lines have equally often. A tie, as with decimal commas, goes to the cells' types."""
    agreeing = {sign: max(Counter(line.count(sign) for line in lines).values()) for sign in candidates}
    candidates = [sign for sign in candidates if agreeing[sign] == max(agreeing.values())]
    if len(candidates) == 1:
        return candidates[0]
    # Commas between digits are decimal marks, if another sign can separate the cells.
    lines = [re.sub(r"(?<=\d),(?=\d)", ".", line) for line in lines[:60]]
    from clevercsv import Detector  # slow to import, and most files have one candidate

    dialect = Detector().detect("\n".join(lines), delimiters=candidates)
    return dialect.delimiter if dialect is not None and dialect.delimiter else candidates[0]


def _unquote(lines: pl.Series, separator: str, source: str) -> pl.DataFrame:
    """Each record's first line, and its cells joined by ``_JOINT``.

    polars cannot do this: it pads short rows, knows no line numbers, and refuses a quote inside a cell (5" nail).
    """
    if separator == " ":
        lines = lines.str.replace_all("\t", " ", literal=True).str.strip_chars()
    spaced = separator == " " or bool(lines.str.contains(rf'\x{{{ord(separator):x}}} +"[^",;]').any())
    ended = (lines + "\n").to_list()
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=spaced)
    texts, starts, start = [], [], 1
    try:
        for cells in reader:
            if reader.line_num > start:
                # An unclosed quote swallows rows. Only the strict reader tells it from a line break in a cell.
                next(csv.reader(ended[start - 1 : reader.line_num], reader.dialect, strict=True))
            texts.append(_JOINT.join(cells))
            starts.append(start)
            start = reader.line_num + 1
    except csv.Error:
        raise TableError(
            f"Line {start} of {source} opens a quote that is not closed, or has a cell of more than "
            f"{csv.field_size_limit():,} characters."
        ) from None
    return pl.DataFrame({"line": starts, "text": texts}, schema={"line": pl.UInt32, "text": pl.String})
