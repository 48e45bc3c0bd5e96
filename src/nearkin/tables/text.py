"""From bytes to lines of text, a block at a time, so that a file past a limit is refused before it fills memory."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Self

import chardet
import numpy as np

from nearkin.columns.table import TableError
from nearkin.tables import limits
from nearkin.tables.content import blocks

LEGACY_ENCODING = "cp1252"
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", LEGACY_ENCODING]
_COUNTED_SIGNS = b"\n\r,;\t|"  # the two line ends, then the separators
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Text:
    """A text file that has been measured, and whose encoding is known."""

    content: IO[bytes]
    source: str
    encoding: str
    words: int  # runs of anything but spaces, which are the cells if spaces separate
    is_ascii: bool
    has_backslash: bool

    @classmethod
    def of(cls, content: IO[bytes], source: str, encoding: str | None) -> Self:
        """Go through the bytes once, keeping none, and refuse a file that has too many of them or of cells."""
        sample, has_backslash, signs, words = b"", False, np.zeros(len(_COUNTED_SIGNS), np.int64), 0
        for block in blocks(content, source):
            # Only bytes outside ASCII tell encodings apart, and the first of them may come late.
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
            codes = np.frombuffer(block, np.uint8)
            signs += [np.count_nonzero(codes == sign) for sign in _COUNTED_SIGNS]
            limits.check_cells(source, signs[:2].max() + signs[2:].max(), "empty ones and blank lines")
            in_word = codes > ord(" ")
            words += int(np.count_nonzero(in_word[:-1] > in_word[1:]))
            has_backslash = has_backslash or b"\\" in block
        if encoding is None:
            encoding = chardet.detect(sample, max_bytes=max(1, len(sample)), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise TableError(f"{source} is not CSV, TSV, xlsx or Parquet. If it is text, give its --encoding.")
        try:
            b"a".decode(encoding, "replace")
        except (LookupError, UnicodeError):
            raise TableError(f"--encoding {encoding} is not known. Examples: utf-8, cp1250, shift_jis.") from None
        is_ascii = sample.isascii() and sample.decode(encoding, "replace") == sample.decode()  # UTF-16 is not
        return cls(content, source, encoding, words, is_ascii, has_backslash)

    @property
    def encoding_name(self) -> str:
        return "ASCII" if self.is_ascii else self.encoding.upper().replace("-SIG", "")

    @property
    def is_legacy(self) -> bool:
        """Whether other encodings would fit the bytes as well, and give other letters."""
        return not self.is_ascii and codecs.lookup(self.encoding).name == LEGACY_ENCODING

    def blocks(self) -> Iterator[str]:
        """Runs of whole lines, joined by line feeds, without NULs or the byte-order marks of joined files."""
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), translate=True)
        rest, before = "", 0
        try:
            for block in blocks(self.content, self.source):
                lines, end, rest = (rest + decoder.decode(block)).rpartition("\n")
                if len(rest) > limits.MAX_LINE_CHARACTERS:
                    raise TableError(
                        f"Line {self._line_at(before)} of {self.source} is longer than the limit of "
                        f"{limits.MAX_LINE_CHARACTERS:,} characters."
                    )
                if end:
                    yield _cleaned(lines)
                before += len(block)
            yield _cleaned(rest + decoder.decode(b"", final=True))
        except UnicodeError as error:
            line = self._line_at(before + getattr(error, "start", 0))
            raise TableError(
                f"Line {line} of {self.source} is not {self.encoding} text. Give the file's --encoding."
            ) from None

    def _line_at(self, offset: int) -> int:
        line = 1
        for block in blocks(self.content, self.source):
            line += block.count(b"\n", 0, offset)
            if (offset := offset - len(block)) <= 0:
                break
        return line


def _cleaned(lines: str) -> str:
    return lines.replace("\0", "").lstrip(_BYTE_ORDER_MARK).replace("\n" + _BYTE_ORDER_MARK, "\n")
