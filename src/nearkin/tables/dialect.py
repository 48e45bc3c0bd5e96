"""How a text file separates and escapes its cells. CleverCSV scores the candidates on the head of the file."""

import re
from dataclasses import dataclass
from itertools import islice

from nearkin.columns.table import TableError
from nearkin.tables.text import Text
from nearkin.wording import quote

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
#: Added to a score in proportion. These signs seldom stand inside cells, where decimal commas do on every line.
_HEAD_START = {";": 0.5, "\t": 0.5}
_HEAD_BLOCKS, _HEAD_LINES, _HEAD_CHARACTERS, _LINE_CHARACTERS = 16, 200, 200_000, 20_000
_ESCAPED_LINES = 5
_DECLARATION = re.compile(r'"?sep=([^"])"?[,;\t ]*')
_MARKUP = re.compile(r'\s*(\[\s*)?\{\s*"|\s*<(!doctype|html|\?xml)', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    backslash: bool  # whether a backslash escapes quotes and separators, as Spark writes them

    def __str__(self) -> str:
        escapes = ", with backslash escapes" if self.backslash else ""
        return f"separated by {_SEPARATORS.get(self.separator, quote(self.separator))}{escapes}"


def find_dialect(text: Text, given: str | None) -> Dialect:
    head = _head(text)
    if given:
        separators = [_given_separator(given)]
    elif head and (declared := _DECLARATION.fullmatch(head[0])):
        separators = [declared[1]]
    elif _MARKUP.match("".join(head[:3])):
        raise TableError(f"{text.source} holds JSON, HTML or XML. Save the table as CSV, TSV, xlsx or Parquet.")
    else:
        separators = _possible_separators(head)
    sample = "\n".join(head + _escaped_lines(text))
    candidates = [Dialect(sign, False) for sign in separators]
    candidates += [Dialect(sign, True) for sign in separators if '\\"' in sample or f"\\{sign}" in sample]
    return _most_consistent(sample, candidates) if len(candidates) > 1 else candidates[0]


def _most_consistent(sample: str, candidates: list[Dialect]) -> Dialect:
    """The dialect that gives the most regular rows, and the most cells of a known type."""
    from clevercsv.consistency import ConsistencyDetector  # slow to import, and most files have one candidate
    from clevercsv.dialect import SimpleDialect

    forms = {dialect: SimpleDialect(dialect.separator, '"', "\\" * dialect.backslash) for dialect in candidates}
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, list(forms.values()))
    # "say \"hi\"" gives the same rows both ways, but text after a closing quote is no standard CSV.
    needs_escapes = bool(re.search(r'\\"[^",;\t|\n]', sample))

    def rank(dialect: Dialect) -> tuple[float, bool]:
        score = (scores[forms[dialect]].Q or 0) * (1 + _HEAD_START.get(dialect.separator, 0))
        return score, dialect.backslash == needs_escapes

    return max(candidates, key=rank)


def _possible_separators(head: list[str]) -> list[str]:
    """The signs that are worth scoring. Without any, the file has one column."""
    lines_with = {sign: {i for i, line in enumerate(head) if sign in line} for sign in _SEPARATORS if sign != " "}
    # A sign that is on only some of another's lines stands inside cells, as in a column of tags.
    signs = [sign for sign, own in lines_with.items() if own and not any(own < other for other in lines_with.values())]
    if all(" " in line or line.startswith(("#", '"')) for line in head):
        signs.append(" ")
    return signs or [","]


def _given_separator(given: str) -> str:
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n':
        raise TableError(f"--separator takes one character, or tab or space; got {quote(given)}.")
    return separator


def _head(text: Text) -> list[str]:
    """The first lines that are not blank, with each run of spaces as one."""
    lines = (match[0] for block in islice(text.blocks(), _HEAD_BLOCKS) for match in re.finditer(r".+", block))
    head, size = [], 0
    for line in islice(filter(str.strip, lines), _HEAD_LINES):
        head.append(re.sub(" +", " ", line[:_LINE_CHARACTERS]).strip(" "))
        if (size := size + len(head[-1])) > _HEAD_CHARACTERS:
            break
    return head


def _escaped_lines(text: Text) -> list[str]:
    """The first lines with a backslash before a quote. A file may need its first escape far below the head."""
    for block in text.blocks() if text.has_backslash else ():
        if '\\"' in block:
            # A line with an odd count of quotes both ways is part of a longer record, and shows nothing alone.
            lines = (line for line in block.split("\n") if '\\"' in line and len(line) < _LINE_CHARACTERS)
            whole = (line for line in lines if line.count('"') % 2 == 0 or line.count('\\"') % 2 == 1)
            return list(islice(whole, _ESCAPED_LINES))
    return []
