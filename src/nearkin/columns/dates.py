"""Dates as people write them. A time with an offset becomes UTC, and the machine's own zone plays no part."""

import re

import polars as pl

_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha)(?![a-z]))|[a-z]Date(?![a-z])")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: str(number) for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": "9"}
_TIME = (
    r"(?:(?:t|,?\s+)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|gmt)?(?:(?<offset_sign>[-+])(?<offset_hours>[0-9]{2}):?(?<offset_minutes>[0-9]{2})?)?)?"
)
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<joint>[-/.\s]\s?)"
    r"(?:(?<middle>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s]\s?))?"
    rf"(?<last>[0-9]{{1,4}}){_TIME}$"
)


def parse_dates(cells: pl.Series) -> pl.DataFrame:
    """Read trimmed cells in both orders: the columns ``dmy`` and ``mdy`` are null where that order makes no date."""
    parts = cells.str.normalize("NFKC").str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    first, middle, last = pl.col("first"), pl.col("middle"), pl.col("last")
    dotted = pl.col("joint").str.starts_with(".")
    clock = _clock()

    def named(part: pl.Expr) -> pl.Expr:
        return part.replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.String)

    def year(part: pl.Expr) -> pl.Expr:
        century = pl.when(part < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
        return pl.when(part.str.len_chars() == 2).then(century + part).when(part.str.len_chars() == 4).then(part)

    def date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        return pl.concat_str(year, month, day, separator="-").str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)

    year_first, no_day = first.str.len_chars() == 4, middle.is_null()
    month_before_year = pl.coalesce(named(first), pl.when(pl.col("joint") == "/").then(first))
    certain = pl.coalesce(
        pl.when(year_first).then(date(first, pl.coalesce(named(middle), middle), last)),
        pl.when(year_first & no_day & (pl.col("joint") == "-") & (last.str.len_chars() == 2)).then(
            date(first, last, pl.lit("1"))
        ),
        date(year(last), named(middle), first),
        date(year(last), named(first), middle),
        pl.when(no_day & (last.str.len_chars() == 4)).then(date(last, month_before_year, pl.lit("1"))),
    )
    numeric = ~year_first & (pl.col("joint") != " ")
    day_first = pl.when(numeric).then(date(year(last), middle, first))
    # With points, the day comes first everywhere.
    month_first = pl.when(dotted).then(day_first).when(numeric).then(date(year(last), first, middle))
    return parts.select(dmy=pl.coalesce(certain, day_first) + clock, mdy=pl.coalesce(certain, month_first) + clock)


def _clock() -> pl.Expr:
    """The time of day, less its offset from UTC; null for an impossible one."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    hour, half = number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
    offset = sign * (60 * number("offset_hours") + number("offset_minutes"))
    seconds = 3600 * hour + 60 * (number("minute") - offset) + number("second")
    return pl.when(number("hour") <= 24).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))


def dates_from_numbers(values: pl.Series) -> pl.Series:
    """Numbers where dates are expected: a spreadsheet's count of days (1927 to 2173), or digits such as 20240131."""
    days = pl.when(values.is_between(10_000, 100_000)).then(values)
    serial = ((days - 25_569) * 86_400).round().cast(pl.Int64) * 1_000_000  # day 25,569 is 1 January 1970
    digits = values.cast(pl.String).str.extract(r"^([12][0-9]{7})\.0$")
    compact = digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    return pl.select(pl.coalesce(serial.cast(pl.Datetime("us")), compact)).to_series()


def are_date_numbers(name: str, values: pl.Series) -> bool:
    """Whether a column that is named as a date holds dates that have lost their format."""
    return bool(_DATE_NAME.search(name)) and 0 < values.count() == dates_from_numbers(values).count()


def date_text(values: pl.Series) -> pl.Series:
    """Dates with their time of day, its fraction and its offset, where they have them."""
    offset = "%:z" if getattr(values.dtype, "time_zone", None) else ""
    return values.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}").str.strip_suffix(" 00:00:00")
