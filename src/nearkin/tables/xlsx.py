"""What a sheet's XML shows and calamine does not: its size before it is loaded, and formulas that have no result."""

import io
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import numpy as np

from nearkin.columns.table import TableError
from nearkin.tables import limits
from nearkin.tables.content import BLOCK_BYTES
from nearkin.wording import quote

_INDEX_BYTES = 32 << 20  # the most that is read of a list of sheets or parts
_TAG = rb"(?:\w+:)?"  # some writers give every tag a prefix
# These start at a tag's letter and look back for its bracket or prefix, which is quicker than trying every tag.
_CELL = rb'c\s(?<=[<:]..)(?:[^>]*?\s)??r="([A-Z]+)(\d+)"([^>]*)(?<!/)>'
_FILLED_CELL = re.compile(_CELL.replace(rb"([^>]*)", rb"[^>]*") + rb"\s*<(?!/)")
_FORMULA_START = re.compile(rb"f[\s/>](?<=[<:]..)")
_FORMULA_CELL = re.compile(
    _CELL + rb"\s*<" + _TAG + rb"f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<" + _TAG + rb"v\b[^>]*(?<!/)>([^<]*))?"
)
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<' + _TAG + rb"v>(\d{1,9})")
_SHARED_END = re.compile(rb"</" + _TAG + rb"si>|<" + _TAG + rb"si\s*/>")

Place = tuple[int, int]  # row and column, from 0


class Package:
    """The parts of an xlsx file. For other kinds of workbook it has none, and finds nothing."""

    def __init__(self, content: bytes, source: str) -> None:
        self.source = source
        self._parts: dict[str, str] = {}
        self._awaits_calculation = False
        if not content.startswith(b"PK"):
            return
        self._archive = ZipFile(io.BytesIO(content))
        limits.check_size(source, sum(part.file_size for part in self._archive.infolist()))
        self._names = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}
        book, links = self._index("xl/workbook.xml"), self._index("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        for sheet in book.iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            self._parts[sheet.get("name", "")] = posixpath.normpath(targets.get(link, "/"))[1:].replace("xl/xl/", "xl/")
        self._awaits_calculation = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))

    def check_limits(self, sheet: str) -> None:
        """Refuse a sheet that would take far more memory than its cells need."""
        filled, top, lowest, rightmost = 0, 0, (0, 0), (0, 0)
        for block in self._blocks(self._parts.get(sheet, ""), b"c>"):
            if cells := _FILLED_CELL.findall(block):
                top = top if filled else _place(*cells[0])[0]
                filled += len(cells)
                lowest = max(lowest, _place(*cells[-1]))
                rightmost = max(rightmost, *(_place(*cell)[::-1] for cell in dict(cells).items()))
        rows, columns = lowest[0] - top + 1, rightmost[0] + 1
        if rows * columns > max(limits.MAX_SPARSE_CELLS, limits.MAX_CELLS_PER_FILLED * filled):
            strays = " and ".join(dict.fromkeys([cell_name(lowest), cell_name(rightmost[::-1])]))
            raise TableError(
                f"Sheet {quote(sheet)} of {self.source} has {filled:,} filled cells, but reaches as far as {strays}, "
                f"and the limit is {limits.MAX_SPARSE_CELLS:,} cells for a sheet so empty. Delete what is stray there."
            )
        # Each cell gets its own copy of a text that the file stores once.
        if filled * self._text_sizes.max() > limits.MAX_BYTES:
            size = 0
            for block in self._blocks(self._parts[sheet], b"c>"):
                size += self._text_sizes.take(
                    np.array(_SHARED_CELL.findall(block), "S9").astype(int), mode="clip"
                ).sum()
                limits.check_size(self.source, size)

    def uncalculated(self, sheet: str) -> list[Place]:
        """The cells whose formula has no result, or only the 0 that a script stores in its place."""
        missing: list[Place] = []
        zeros: list[Place] = []
        calculated: set[int] = set()
        for block in self._blocks(self._parts.get(sheet, ""), b"c>"):
            for letters, digits, details, value in _FORMULA_CELL.findall(block) if _FORMULA_START.search(block) else ():
                place = _place(letters, digits)
                if not value and b't="str"' not in details:
                    missing.append(place)
                elif value in (b"", b"0") and self._awaits_calculation:
                    zeros.append(place)
                else:
                    calculated.add(place[1])
        return sorted(missing + [place for place in zeros if place[1] not in calculated])

    @cached_property
    def _text_sizes(self) -> np.ndarray:
        """The bytes of each shared text, and a last 0."""
        blocks = self._blocks("xl/sharedstrings.xml", b"si>") if self._parts else ()
        sizes = [np.fromiter(map(len, _SHARED_END.split(block)[:-1]), np.int64) for block in blocks]
        return np.concatenate([*sizes, [0]])

    def _index(self, name: str) -> Element:
        if name not in self._names:
            return Element("")
        with self._archive.open(self._names[name]) as part:
            return fromstring(part.read(_INDEX_BYTES))

    def _blocks(self, name: str, end: bytes) -> Iterator[bytes]:
        """A part's XML in blocks, each cut after the last element that ends so."""
        if not self._parts or name.lower() not in self._names:
            return
        with self._archive.open(self._names[name.lower()]) as part:
            rest = b""
            while block := part.read(BLOCK_BYTES):
                cut = block.rfind(end) + len(end) if end in block else len(block)
                yield rest + block[:cut]
                rest = block[cut:]
            yield rest


def cell_name(place: Place) -> str:
    """Such as CQ1048576."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    return str(xl_rowcol_to_cell(*place))


def _place(letters: bytes, digits: bytes) -> Place:
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(digits) - 1, column - 1
