"""Dates as people write them, and the clock that a column's dates follow. The machine's own zone plays no part."""

import re
from datetime import timedelta

import polars as pl

from nearkin.wording import quote

_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha)(?![a-z]))|[a-z]Date(?![a-z])")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: str(number) for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": "9"}
_TIME = (
    r"(?:(?:t|,?\s+)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?<utc>z|utc|gmt)?"
    r"(?:(?<offset_sign>[-+])(?<offset_hours>[0-9]{2}):?(?<offset_minutes>[0-9]{2})?)?)?"
)
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<joint>[-/.\s]\s?)"
    r"(?:(?<middle>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,\s]\s?))?"
    rf"(?<last>[0-9]{{1,4}}){_TIME}$"
)
#: A period is read as its first day. These patterns rewrite the periods that ``_PARTS`` does not take.
_PERIODS = {
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}$": "${1}",  # a week, as pandas writes it
    r"^([0-9]{4})[- ]?m([0-9]{2})$": "${1}-${2}",
    r"^([0-9]{4})[-/ ]([a-z]{3,9})$": "${2} ${1}",
    r"^([a-z]{3,9})-([0-9]{2})$": "1-${1}-${2}",  # Jan-24, as a spreadsheet shows a month
    r"^q([1-4])[-/ ]?([0-9]{4})$": "${2}q${1}",
} | {rf"^([0-9]{{4}})[-/ ]?q{quarter}$": f"${{1}}-{3 * quarter - 2:02}" for quarter in range(1, 5)}
_OFFSET = re.compile(r"([-+])([0-9]{2}):([0-9]{2})")


def parse_dates(cells: pl.Series) -> pl.DataFrame:
    """Read trimmed cells in both orders.

    The columns ``dmy`` and ``mdy`` have the clock as it is written, and are null where that order makes no date.
    ``offset`` is the minutes by which that clock is ahead of UTC, if the cell says so.
    """
    text = cells.str.normalize("NFKC").str.to_lowercase()
    for pattern, first_day in _PERIODS.items():
        text = text.str.replace(pattern, first_day)
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    first, middle, last = pl.col("first"), pl.col("middle"), pl.col("last")
    dotted = pl.col("joint").str.starts_with(".")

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
    dmy, mdy = (pl.coalesce(certain, day) + _clock() for day in (day_first, month_first))
    return parts.select(dmy=dmy, mdy=mdy, offset=_offset())


def captured_number(part: str) -> pl.Expr:
    """A number that a pattern has captured, with either decimal mark, or 0 if it is absent."""
    return pl.col(part).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)


def _clock() -> pl.Expr:
    """The time of day; null for an impossible one."""
    written, half = captured_number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(written).otherwise(written % 12 + 12 * (half == "pm"))
    seconds = 3600 * hour + 60 * captured_number("minute") + captured_number("second")
    return pl.when(written <= 24).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))


def _offset() -> pl.Expr:
    sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
    minutes = sign * (60 * captured_number("offset_hours") + captured_number("offset_minutes"))
    return pl.when(pl.coalesce("utc", "offset_sign").is_not_null()).then(minutes.cast(pl.Int64))


def commonest_zone(offsets: pl.Series) -> str | None:
    """The zone for dates that are written with offsets, such as "+05:30"."""
    if not offsets.count():
        return None
    minutes = int(offsets.drop_nulls().mode().to_numpy().min())
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def on_local_clock(moments: pl.Series, zone: str | None) -> pl.Series:
    """What the clock in a zone shows at these moments. If they or the column have no zone, their own clock stays."""
    if getattr(moments.dtype, "time_zone", None):
        if zone and (offset := _OFFSET.fullmatch(zone)):
            ahead = timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + offset[3]))
            moments = moments.dt.convert_time_zone("UTC") + ahead
        elif zone:
            moments = _in_named_zone(moments, zone)
        moments = moments.dt.replace_time_zone(None)
    return moments.cast(pl.Datetime("us"), strict=False)


def _in_named_zone(moments: pl.Series, zone: str) -> pl.Series:
    try:
        return moments.dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise ValueError(f"The model's time zone {quote(zone)} is unknown here. Upgrade polars.") from None


def shifted_to(zone: str | None, clocks: pl.Series, offsets: pl.Series) -> pl.Series:
    """Written dates on the clock of a zone. One without an offset is taken to be in that zone already."""
    if zone is None or not offsets.count():
        return clocks
    moments = (clocks - (offsets * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
    return on_local_clock(moments, zone).fill_null(clocks)


def dates_from_numbers(values: pl.Series, *, years: bool = False) -> pl.Series:
    """Numbers where dates are expected: a spreadsheet's count of days (1927 to 2173), or digits such as 20240131.

    With ``years``, 2024 is the first day of that year.
    """
    days = pl.when(values.is_between(10_000, 100_000)).then(values)
    serial = ((days - 25_569) * 86_400).round().cast(pl.Int64) * 1_000_000  # day 25,569 is 1 January 1970
    text = values.cast(pl.String)
    text = text.str.replace(r"^([12][0-9]{3})\.0$", "${1}0101.0") if years else text
    compact = text.str.extract(r"^([12][0-9]{7})\.0$").str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    return pl.select(pl.coalesce(serial.cast(pl.Datetime("us")), compact)).to_series()


def are_date_numbers(name: str, values: pl.Series) -> bool:
    """Whether a column that is named as a date holds dates that have lost their format."""
    return bool(_DATE_NAME.search(name)) and 0 < values.count() == dates_from_numbers(values).count()
