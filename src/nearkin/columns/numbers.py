"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 kg, 45%, (7) and 7-."""

import polars as pl

from nearkin.columns.codes import may_be_codes

_CURRENCY = r"(?:[A-Z]{1,2})?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?"
_MULTIPLE = rf"^(?:{_CURRENCY})?(?i:k|m|mn|mio|bn)(?:{_CURRENCY})?$"
_PARTS = (
    rf"^(?<open>\()?\s*(?<sign>[-+])?\s*(?<before>{_CURRENCY})?\s*(?<late_open>\()?(?<late_sign>[-+])?"
    r"(?<digits>[0-9][0-9.,' ]*[0-9]|[.,][0-9]+|[0-9])[.]?(?<exponent>[eE][-+]?[0-9]+)?"
    r"\s*(?<after>[\pL\p{Sc}%‰°][\pL\p{Sc}°/²³2-3]{0,9})?\s*(?<end_sign>-)?(?<close>\))?$"
)
#: A plain number that is another one if its point groups thousands.
_TWO_WAYS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_BATCH_CELLS = 4_000_000
_SAMPLE = 2000


def parse_numbers(cells: pl.Series) -> pl.DataFrame:
    """Read trimmed cells in both conventions.

    The columns are ``point`` and ``comma``, the value if that is the decimal mark (null if it cannot be), and
    ``unit``, the currency, percent sign or word beside the number.
    """
    # Most columns have one mark and nothing else, and a cast is many times faster than the pattern.
    for mark, own, other in ((".", "point", "comma"), (",", "comma", "point")):
        pointed = cells if mark == "." else cells.str.replace_many({",": ".", ".": ","})
        values = pointed.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            unmarked = pl.when(~pointed.str.contains(".", literal=True)).then(values)
            grouped = unmarked.when(pointed.str.contains(_TWO_WAYS)).then((values * 1000).round())
            return pl.select(values.alias(own), grouped.alias(other), unit=pl.lit(None, pl.String))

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
    plain = cells.cast(pl.Float64, strict=False)
    infinite = pl.when(plain.is_infinite()).then(plain)
    return parts.select(point=pl.coalesce(infinite, value(".", ",")), comma=value(",", "."), unit=unit)


def plain_numbers(cells: pl.DataFrame) -> dict[str, pl.Series]:
    """The text columns that hold only finite numbers with one reading. That is most, so they are done many at once."""
    found: dict[str, pl.Series] = {}
    columns = [column for column in cells if column.dtype == pl.String]
    step = max(1, min(200, _BATCH_CELLS // max(1, cells.height)))
    for start in range(0, len(columns), step):
        batch = {str(place): column for place, column in enumerate(columns[start : start + step])}
        text = pl.DataFrame(batch).select(pl.all().str.strip_chars())
        values = text.select(pl.all().cast(pl.Float64, strict=False))
        finite, filled = values.select(pl.all().is_finite().sum()), text.select((pl.all() != "").sum())
        keys = [key for key, a, b in zip(text.columns, finite.row(0), filled.row(0), strict=True) if 0 < a == b]
        sample = text[:, keys].gather_every(cells.height // _SAMPLE + 1)
        pointed = pl.all().str.contains(".", literal=True)
        proofs = sample.select((pointed & ~pl.all().str.contains(_TWO_WAYS)).any())
        unproven = [proof.name for proof in proofs if not proof[0]]
        doubts = (*text[:, unproven].select(pointed.any()), *sample.select(may_be_codes(pl.all())))
        doubtful = {doubt.name for doubt in doubts if doubt[0]}
        found |= {batch[key].name: values[key] for key in keys if key not in doubtful}
    return found


def decimal_marks(numbers: pl.DataFrame) -> set[str]:
    """The decimal marks that some cell proves, by making sense with that mark alone."""
    point, comma = numbers["point"].is_not_null(), numbers["comma"].is_not_null()
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def is_symbol(unit: str) -> bool:
    """Whether a number means the same with and without this unit, as 5 does with $ and does not with k."""
    return unit == "%" or bool(pl.Series([unit]).str.contains(f"^(?:{_CURRENCY})$")[0])


def is_multiple(unit: str) -> bool:
    """Whether the unit counts thousands or more, as k, $m and M€ do. A lone m is metres."""
    return unit != "m" and bool(pl.Series([unit]).str.contains(_MULTIPLE)[0])


def unit_keys(units: pl.Series) -> pl.Series:
    """Units without their letter case and plural, so that "1 year" stands among "2 Years"."""
    return units.str.to_lowercase().str.replace(r"(\pL\pL)s$", "${1}")
