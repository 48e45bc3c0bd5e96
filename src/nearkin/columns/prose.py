"""Telling text that says something, such as a title or a remark, from names, addresses and other identifiers.

A model keeps the text that it uses. So where the cells could be either, and the header does not say, they count as
identifiers.
"""

import re
import zlib
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.columns.names import words_of
from nearkin.columns.text import as_text
from nearkin.columns.typed import ColumnType, TypedColumn, TypedTable

#: The reason for a column of prose that is not used.
FREE_TEXT = "free text"
#: A column that is set aside for one of these reasons may turn out to be prose.
JUDGED_REASONS = (FREE_TEXT, "identifier")

#: Scripts that put no spaces between words. Each of their characters is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[{_UNSPACED}]|[\pL\pM\pN--[{_UNSPACED}]]+|[\p{{So}}!?]"
_CHARACTERS_PER_WORD = 2
_GAPS = ["", "?", "-", "--", "n/a", "na", "nan", "none", "null", "<na>", "#n/a"]

_PROSE_HEADER = re.compile(
    "(abstract|body|caption|comment|complaint|content|desc|description|detail|feedback|headline|item|memo|message"
    "|narrative|note|product|question|reason|remark|review|subject|summary|text|title|tweet"
    "|bemerkung|beschreibung|bezeichnung|commentaire|comentario|descripci[oó]n|descrizione|kommentar|titel|titre"
    "|t[ií]tulo|texte|texto|описание|комментарий|заголовок|текст)s?"
)
_PERSON_HEADER = re.compile(
    r"\w*name|names|author|client|contact|customer|employee|manager|owner|passenger|patient|person|recipient|sender"
    "|student|user|apellidos?|cliente|kunde|naam|nom|nombre|nome|имя|фио|姓名|氏名|名前|이름|الاسم"
)
_ADDRESS_HEADER = re.compile(
    r"addr\w*|street|e?mail|phone|mobile|url|iban|adres\w*|anschrift|direcci[oó]n|indirizzo|stra(ss|ß)e|адрес|地址|住所"
)
#: A cell in which no word begins in lower case, but for the small words of names and streets.
_CAPITALISED = r"^(?:\W*(?:[^\p{Ll}\W]\w*|al|bin|d|d[aeiou]s?|de[lnr]|el|l[ae]|of|rue|s|v[ao]n|y|zu)\b)+\W*$"
_E_MAIL = r"[\w.+'%-]+@[\w-]+(?:\.[\w-]+)+"
_LONG_NUMBER = r"\+?\(?\d(?:[ ()./-]{0,2}\d){8,}"  # of a telephone, a card or an account
_CONTACT = f"{_E_MAIL}|{_LONG_NUMBER}|://"

_JUDGED_CELLS = 2000
_FEWEST_DISTINCT = 8
_FEWEST_WORDS = 3
#: On average, full names have fewer words than this, and postal addresses fewer than twice as many.
_NAME_WORDS = 5
#: A category's labels are read as prose if this share of the rows has a label that no other row has.
_UNIQUE_SHARE = 0.1


def with_prose(rows: TypedTable, keep: Collection[str], without: Collection[str] = ()) -> TypedTable:
    """The table with its columns of prose, but for those in ``without``, as used columns of the kind "text".

    Those in ``keep`` may hold names.
    """
    columns, reasons = dict(rows.columns), dict(rows.set_aside or {})
    for name, column in rows.columns.items():
        may_be_prose = column.type.kind == "category" and reasons.get(name) in (None, *JUDGED_REASONS)
        if may_be_prose and name not in without and _is_prose(name, column.values, is_kept=name in keep):
            columns[name] = TypedColumn(read_text(column.values), ColumnType("text"))
            reasons.pop(name, None)
    return replace(rows, columns=columns, set_aside=reasons)


def read_text(cells: pl.Series) -> pl.Series:
    """The cells with plain spaces, null for the marks that mean "missing", and no e-mail address or long number."""
    text = pl.first().str.replace_all(r"[\u200b\ufeff]", "").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    text = text.str.replace_all(_E_MAIL, "[e-mail]").str.replace_all(_LONG_NUMBER, "[number]")
    return as_text(cells).to_frame().select(pl.when(~text.str.to_lowercase().is_in(_GAPS)).then(text)).to_series()


def text_of(column: TypedColumn) -> pl.Series:
    """A column's text. The command types a table before any model says which of its labels are text."""
    return column.values if column.type.kind == "text" else read_text(column.values)


def tokens(text: pl.Series) -> pl.Series:
    """Each cell's words, numbers and symbols as a list, in one case."""
    return text.fill_null("").str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)


def fingerprints(text: pl.Series) -> NDArray[np.float64]:
    """A number for each cell, which it shares with the cells that have the same tokens; NaN for a gap."""
    numbers = [zlib.crc32(joined.encode()) for joined in tokens(text).list.join(" ")]
    return np.where(text.is_null().to_numpy(), np.nan, numbers)


def _is_prose(name: str, cells: pl.Series, *, is_kept: bool) -> bool:
    counts = cells.drop_nulls().rename("cell").value_counts()
    if len(counts) < _FEWEST_DISTINCT or (counts["count"] == 1).sum() < _UNIQUE_SHARE * cells.count():
        return False
    distinct = counts["cell"].sort().gather_every(1 + len(counts) // _JUDGED_CELLS)
    unspaced = distinct.str.count_matches(f"[{_UNSPACED}]").to_numpy() / _CHARACTERS_PER_WORD
    n_words = float(np.maximum(distinct.str.count_matches(r"\S+").to_numpy(), unspaced).mean())
    header = words_of(name)
    says_prose = any(map(_PROSE_HEADER.fullmatch, header))
    if n_words < (1.5 if says_prose else _FEWEST_WORDS):
        return False
    return is_kept or not _are_identifiers(header, says_prose, distinct, n_words, is_spaced=not unspaced.any())


def _are_identifiers(header: list[str], says_prose: bool, cells: pl.Series, n_words: float, *, is_spaced: bool) -> bool:
    def mostly(pattern: str) -> bool:
        return bool(cells.str.contains(pattern).to_numpy().mean() > 0.5)

    if n_words < 2 * _NAME_WORDS and mostly(_CONTACT):
        return True
    if says_prose:
        return False
    if any(map(_ADDRESS_HEADER.fullmatch, header)):
        return n_words < 3 * _NAME_WORDS  # an "email" with more is the message itself
    if any(map(_PERSON_HEADER.fullmatch, header)) and n_words < _NAME_WORDS:
        return True
    # Without spaces or case, only the length tells, and names in those scripts are shorter than _FEWEST_WORDS.
    most_words = 2 * _NAME_WORDS if mostly(r"\d") and mostly(r"\p{Ll}") else _NAME_WORDS
    return is_spaced and n_words < most_words and mostly(_CAPITALISED)
