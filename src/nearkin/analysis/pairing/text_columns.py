"""Which columns of labels are text, and the form in which text is compared."""

import math

import polars as pl

from nearkin.columns.codes import FEW_LEVELS
from nearkin.columns.usage import IDENTIFIER_NAME

#: A column with more different labels than this is text, however long the table.
_MOST_LABELS = 100
#: Shorter cells, such as the codes of states, are different things if they differ in one letter.
_SHORTEST_TEXT = 4
#: If more than this share of the queries have a label that DATA lacks, the column is taken to be freely spelt.
_MOST_UNKNOWN = 0.05
#: The characters of a cell that are compared.
_LONGEST = 256


def plain_text(cells: pl.Series) -> pl.Series:
    """Words in lower case, without accents and punctuation; null where nothing is left."""
    text = cells.str.head(2 * _LONGEST).str.normalize("NFKD").str.to_lowercase()
    text = text.str.replace_all(r"[\u0300-\u036f'’]", "").str.replace_all(r"[^\pL\pN\pM]+", " ")
    return text.str.strip_chars().str.head(_LONGEST).replace("", None)


def is_text(labels: pl.Series, asked: pl.Series | None = None) -> bool:
    """Whether labels are too many, or too freely spelt in the queries ``asked``, to be a fixed list of categories."""
    labels = labels.drop_nulls()
    distinct = labels.unique()
    if distinct.is_empty() or distinct.str.len_chars().to_numpy().mean() < _shortest(distinct):
        return False
    if len(distinct) > min(_MOST_LABELS, max(FEW_LEVELS, 2 * math.sqrt(len(labels))), len(labels) / 2):
        return True
    return asked is not None and (~asked.is_in(distinct.implode())).sum() > _MOST_UNKNOWN * asked.count()


def _shortest(distinct: pl.Series) -> int:
    """Chinese, Japanese and Korean write a whole name in two or three characters."""
    return 2 if distinct.str.contains(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]").any() else _SHORTEST_TEXT


def are_words(labels: pl.Series) -> bool:
    """Whether cells differ in their words, as names do, and not just in digits or random letters, as keys do."""
    distinct = labels.drop_nulls().unique()
    if 2 * distinct.str.contains("@", literal=True).sum() > len(distinct):
        words = distinct.str.replace_all(r"\d", "")  # many an e-mail address is a name and a number
    else:
        words = distinct.str.replace_all(r"[\pL\d]*\d[\pL\d]*", "")
        if IDENTIFIER_NAME.search(labels.name) or 2 * words.str.contains(r"\pL").sum() < len(words):
            return False
    return words.n_unique() > min(_MOST_LABELS, math.sqrt(len(distinct)))
