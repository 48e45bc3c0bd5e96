"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 kg, 45%, (7) and 7-."""

import polars as pl

_CURRENCY = r"(?:[A-Z]{1,2})?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?"
_PARTS = (
    rf"^(?<open>\()?\s*(?<sign>[-+])?\s*(?<before>{_CURRENCY})?\s*(?<late_open>\()?(?<late_sign>[-+])?"
    r"(?<digits>[0-9][0-9.,' ]*[0-9]|[.,][0-9]+|[0-9])[.]?(?<exponent>[eE][-+]?[0-9]+)?"
    r"\s*(?<after>[\pL\p{Sc}%‰°][\pL\p{Sc}°/²³2-3]{0,9})?\s*(?<end_sign>-)?(?<close>\))?$"
)
#: Digits that are a name, not an amount: a leading zero, or more of them than a float64 keeps.
CODE = r"^(0[0-9]+|[0-9]{17,})$"
#: A plain number that is another one if its point groups thousands.
_TWO_WAYS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


def parse_numbers(cells: pl.Series) -> pl.DataFrame:
    """Read trimmed cells in both conventions.

    The columns are ``point`` and ``comma``, the value if that is the decimal mark (null if it cannot be), and
    ``unit``, the currency, percent sign or word beside the number.
    """
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count():
        comma = (
            pl.when(~cells.str.contains(".", literal=True))
            .then(plain)
            .when(cells.str.contains(_TWO_WAYS))
            .then((plain * 1000).round())
        )
        return pl.select(point=plain, comma=comma, unit=pl.lit(None, pl.String))

    text = cells.str.normalize("NFKC").str.replace_many({"−": "-", "–": "-", "’": "'"})
    part = pl.col
    bracketed = part("open").is_not_null() | part("late_open").is_not_null()
    negative = bracketed | (pl.coalesce("sign", "late_sign", "end_sign") == "-").fill_null(False)
    signs = pl.sum_horizontal(part("open", "late_open", "sign", "late_sign", "end_sign").is_not_null())
    sound = (signs <= 1) & (bracketed == part("close").is_not_null())

    def value(mark: str, group: str) -> pl.Expr:
        whole = "|".join(rf"[1-9][0-9]{{0,2}}([{sign}][0-9]{{3}})+" for sign in (group, " ", "'"))
        lakhs = r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if group == "," else ""
        fits = part("digits").str.contains(rf"^({whole}{lakhs}|[0-9]*)([{mark}][0-9]+)?$")
        digits = part("digits").str.replace_all(f"[{group}' ]", "").str.replace(",", ".", literal=True)
        number = (digits + part("exponent").fill_null("")).cast(pl.Float64, strict=False)
        return pl.when(fits & sound).then(pl.when(negative).then(-number).otherwise(number))

    unit = pl.when(part("after").is_not_null() | part("before").is_not_null()).then(
        pl.concat_str("before", "after", ignore_nulls=True)
    )
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    infinite = pl.when(plain.is_infinite()).then(plain)
    return parts.select(point=pl.coalesce(infinite, value(".", ",")), comma=value(",", "."), unit=unit)


def plain_numbers(cells: pl.DataFrame) -> dict[str, pl.Series]:
    """The text columns that hold nothing but finite numbers with one reading. It is most columns, done in one pass."""
    values = cells.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))
    text = pl.all().str.strip_chars()
    is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False) & ~text.str.contains(CODE)
    pointed = text.str.contains(".", literal=True)
    is_certain = (pointed & ~text.str.contains(_TWO_WAYS)).head(500).any() | ~pointed.any()
    likely = cells[:, [i for i, column in enumerate(values) if column.count()]]
    plain = likely.select((is_number | (text == "")).all() & is_certain)
    return {flag.name: values[flag.name] for flag in plain if flag[0]}


def decimal_marks(numbers: pl.DataFrame) -> set[str]:
    """The decimal marks that some cell proves, by making sense with that mark alone."""
    point, comma = numbers["point"].is_not_null(), numbers["comma"].is_not_null()
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def is_symbol(unit: str) -> bool:
    """Whether a number means the same with and without this unit, as 5 does with $ and does not with k."""
    return unit == "%" or bool(pl.Series([unit]).str.contains(f"^(?:{_CURRENCY})$")[0])


def number_text(values: pl.Series) -> pl.Series:
    """The shortest text for each number: 3 and not 3.0."""
    return (values + 0.0).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
