"""Text cells as labels: which ones mean "missing", and which are spellings of one label."""

from collections.abc import Sequence

import polars as pl

from nearkin.wording import listing, quote

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
#: Among labels, only these mean "missing": "None", "unknown" and "Na" are often real answers.
_LABEL_GAPS = ("", "?", "N/A", "n/a", "N/a", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", "\\N", *_SPREADSHEET_ERRORS)
_WORDS = ["yes", "true", "ja", "oui", "male", "good", "bad", "pass", "high", "low", "up", "spam"]  # short, but no codes
_DASHES = ("-", "--", "---", "–", "—", ".", "..")
#: Among numbers and dates, in lower case.
NUMBER_GAPS = frozenset(
    {gap.lower() for gap in (*_LABEL_GAPS, *_DASHES)}
    | {"na", "n.a", "nat", "-nan", "none", "nil", "missing", "unknown", "(blank)", "(null)", "n.d.", "k.a."}
)


def read_labels(cells: pl.Series, keep_case: bool) -> tuple[pl.Series, list[str]]:
    """Each cell as the most frequent spelling of its label, or null; and a sentence for each merge."""
    spellings = _spellings(cells, keep_case)
    spellings = spellings.filter(~pl.col("tidy").is_in(_gaps(spellings["tidy"])))
    spellings = (
        spellings.with_columns(uses=pl.col("count").sum().over("tidy"))
        .sort("uses", "tidy", "count", "typed", descending=[True, False, True, False])
        .with_columns(label=pl.col("tidy").first().over("key"))
    )
    merged = spellings.filter(pl.len().over("key") > 1, pl.col("typed") != pl.col("label"))
    return _relabel(cells, spellings), _merges(merged)


def match_labels(cells: pl.Series, known: Sequence[str], keep_case: bool) -> tuple[pl.Series, list[str]]:
    """Like ``read_labels``, in the spellings of the labels that a model knows. Other labels stay as they are."""
    spellings = _spellings(cells, keep_case).with_columns(label=pl.lit(None, pl.String))
    learned = _spellings(pl.Series(known, dtype=pl.String), keep_case)
    for way in ("tidy", "key", "number"):
        claims = learned.filter(pl.col(way).is_unique()).drop_nulls(way)
        match = pl.col(way).replace_strict(claims[way], claims["typed"], default=None, return_dtype=pl.String)
        spellings = spellings.with_columns(label=pl.coalesce("label", match))
    gaps = _gaps(pl.concat([spellings["tidy"], learned["tidy"]]).unique())
    spellings = spellings.filter(pl.col("label").is_not_null() | ~pl.col("tidy").is_in(gaps))
    spellings = spellings.with_columns(label=pl.coalesce("label", "tidy")).sort("label", "typed")
    return _relabel(cells, spellings), _merges(spellings.filter(pl.col("tidy") != pl.col("label")))


def _spellings(cells: pl.Series, keep_case: bool) -> pl.DataFrame:
    """The distinct cells, and three ever looser forms of each."""
    tidy = pl.col("typed").str.normalize("NFC").str.replace_all(r"[\u200b\ufeff]", "")
    tidy = tidy.str.replace_all(r"\s+", " ").str.strip_chars()
    folded = pl.col("tidy").str.normalize("NFKC").str.to_lowercase().str.replace(r"(\pL)\.$", "${1}")
    key = pl.col("tidy") if keep_case else pl.when(folded.str.len_chars() > 1).then(folded).otherwise("tidy")
    # A spreadsheet turns the code 007 into 7, and pandas turns 7 into 7.0.
    number = pl.col("tidy").str.extract(r"^0*(\d+?)(?:\.0+)?$")
    counts = cells.drop_nulls().rename("typed").value_counts()
    return counts.with_columns(tidy=tidy).with_columns(key=key, number=number)


def _gaps(labels: pl.Series) -> list[str]:
    """The marks that mean "missing" among these labels."""
    gaps = list(_LABEL_GAPS)
    others = labels.filter(~labels.is_in([*gaps, *_DASHES, "NA", "na"]))
    are_words = len(others) <= 4 and others.str.to_lowercase().is_in(_WORDS).any()
    for mark, pattern in (("NA", "^[A-Z]{2,5}$"), ("na", "^[a-z]{2}$")):
        # Among short codes, NA is Namibia or North America.
        if are_words or 2 * others.str.contains(pattern).sum() <= len(others):
            gaps.append(mark)
    # Beside "+", or as one of only two labels, "-" is an answer.
    if len(others) > 1 and not others.str.contains(r"^\++$").any():
        gaps += _DASHES
    return gaps


def _relabel(cells: pl.Series, spellings: pl.DataFrame) -> pl.Series:
    return cells.replace_strict(spellings["typed"], spellings["label"], default=None, return_dtype=pl.String)


def _merges(merged: pl.DataFrame) -> list[str]:
    groups = merged.group_by("label").agg(pl.col("typed").sort()).sort("label")
    return [f"{listing([quote(typed) for typed in others])} as {quote(label)}" for label, others in groups.rows()]
