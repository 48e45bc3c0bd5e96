"""Text cells as labels: which ones mean "missing", and which are spellings of one label."""

from collections.abc import Sequence

import polars as pl

from nearkin.columns.text import as_text
from nearkin.columns.typed import Merge

TRUTH_VALUES = {"false": "0", "true": "1"}
#: Labels that ``pandas.read_csv`` turns into gaps.
LOST_IN_PANDAS = ("NA", "None")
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


def read_labels(cells: pl.Series, keep_case: bool) -> tuple[pl.Series, list[Merge]]:
    """Each cell as the most frequent spelling of its label, or null; and the merges."""
    spellings = _spellings(cells, keep_case)
    spellings = spellings.filter(~pl.col("tidy").is_in(_gaps(spellings["tidy"])))
    spellings = (
        spellings.with_columns(uses=pl.col("count").sum().over("tidy"))
        .sort("uses", "tidy", "count", "typed", descending=[True, False, True, False])
        .with_columns(label=pl.col("tidy").first().over("key"))
    )
    merged = spellings.filter(pl.len().over("key") > 1, pl.col("typed") != pl.col("label"))
    return _relabel(cells, spellings), _merges(merged)


def match_labels(cells: pl.Series, known: Sequence[str], keep_case: bool) -> tuple[pl.Series, list[Merge]]:
    """Like ``read_labels``, in the spellings of the labels that a model knows. Other labels stay as they are."""
    labels = pl.Series(known, dtype=pl.String)
    if cells.is_in(labels.implode()).all():
        return cells, []
    spellings = _spellings(cells, keep_case).with_columns(label=pl.lit(None, pl.String))
    learned = _spellings(labels, keep_case)
    for way in ("typed", "tidy", "key", "value"):
        claims = learned.filter(pl.col(way).is_unique()).drop_nulls(way)
        match = pl.col(way).replace_strict(claims[way], claims["typed"], default=None, return_dtype=pl.String)
        spellings = spellings.with_columns(label=pl.coalesce("label", match))
    gaps = _gaps(pl.concat([spellings["tidy"], learned["tidy"]]).unique())
    spellings = spellings.filter(pl.col("label").is_not_null() | ~pl.col("tidy").is_in(gaps))
    spellings = spellings.with_columns(label=pl.coalesce("label", "tidy")).sort("label", "typed")
    merged = spellings.filter(pl.col("tidy") != pl.col("label"), pl.col("typed") != pl.col("label"))
    return _relabel(cells, spellings), _merges(merged)


def label_for_gaps(labels: pl.Series) -> str | None:
    """The label that pandas would turn into a gap, if the real gaps are under a tenth as many.

    A model that does not tell the two apart predicts the same for a file and for pandas' reading of it.
    """
    counts = {label: (labels == label).sum() for label in LOST_IN_PANDAS}
    label = max(counts, key=counts.__getitem__)
    return label if 10 * labels.null_count() < counts[label] else None


def without_gaps(cells: pl.Series) -> pl.Series:
    """Trimmed text, with null for the marks that mean "missing" among numbers and dates."""
    text = as_text(cells).str.strip_chars()
    odd = text.filter(text.cast(pl.Float64, strict=False).fill_nan(None).is_null()).unique()
    gaps = odd.filter(odd.str.to_lowercase().is_in([*NUMBER_GAPS, "[]"]))
    return text.set(text.is_in(gaps.to_list()), None) if len(gaps) else text


def _spellings(cells: pl.Series, keep_case: bool) -> pl.DataFrame:
    """The distinct cells, and three ever looser forms of each."""
    tidy = pl.col("typed").str.normalize("NFC").str.replace_all(r"[\u200b\ufeff]", "")
    tidy = tidy.str.replace_all(r"\s+", " ").str.strip_chars()
    folded = pl.col("tidy").str.normalize("NFKC").str.to_lowercase().str.replace(r"(\pL)\.$", "${1}")
    key = pl.col("tidy") if keep_case else pl.when(folded.str.len_chars() > 1).then(folded).otherwise("tidy")
    counts = cells.drop_nulls().rename("typed").value_counts()
    return counts.with_columns(tidy=tidy).with_columns(key=key, value=_value(pl.col("tidy")))


def _value(label: pl.Expr) -> pl.Expr:
    """What is left of a label once a spreadsheet or a library has typed it: 7 of 007 and of 7.0, and 1 of TRUE."""
    digits = label.str.extract(r"^0*(\d+?)(?:\.0+)?$")  # as text, since a float64 would round a long code
    number = label.str.to_lowercase().replace(TRUTH_VALUES).cast(pl.Float64, strict=False)
    number_digits = number.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    moment = label.str.extract(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?)$").str.replace("T", " ")
    return pl.coalesce(digits, number_digits, moment.str.strip_suffix(" 00:00:00"))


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


def _merges(merged: pl.DataFrame) -> list[Merge]:
    groups = merged.group_by("label").agg(pl.col("typed").sort()).sort("label")
    return [Merge(label, others) for label, others in groups.rows()]
