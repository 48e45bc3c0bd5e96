"""Numbers that are not written as amounts: times of day, durations, intervals, degrees, and vectors of numbers.

Each ``read_`` function takes trimmed text, and gives null for a cell that is not in its notation.
"""

import re

import polars as pl

from nearkin.columns.dates import captured_number
from nearkin.columns.typed import ColumnType, TypedColumn

SECONDS_A_DAY = 86_400
LONGITUDE_NAME = re.compile(r"longitud|(?<![a-z])(lon|long|lng)(?![a-z])", re.IGNORECASE)
_LATITUDE_NAME = re.compile(r"latitud|(?<![a-z])lat(?![a-z])", re.IGNORECASE)

_DECIMAL = r"[0-9]+(?:[.,][0-9]+)?"
_CLOCK = (
    r"^(?:(?<days>-?[0-9]+) days?,? \+?|(?<sign>-))?(?<first>[0-9]{1,5})"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?)(?::(?<third>[0-5][0-9](?:[.,][0-9]+)?))?)?\s*(?<half>[ap])?\.?(?:m\.?)?$"
)
#: Such as "1h 30m", "2 days 5 min" and ISO 8601's "P1DT2H".
_SPAN = (
    rf"^(?<sign>-)?(?<iso>p)?(?:(?<days>{_DECIMAL})\s*d(?:ays?)?,?\s*)?t?"
    rf"(?:(?<hours>{_DECIMAL})\s*h(?:rs?|ours?)?,?\s*)?(?:(?<minutes>{_DECIMAL})\s*m(?:ins?|inutes?)?,?\s*)?"
    rf"(?:(?<seconds>{_DECIMAL})\s*s(?:ecs?|econds?)?)?$"
)
_DEGREES = (
    rf"^(?<before>[NSEW])?\s*(?<degrees>{_DECIMAL})\s*(?:(?<sign>[°º])\s*(?:(?<minutes>{_DECIMAL})\s*['′’]\s*)?"
    rf"(?:(?<seconds>{_DECIMAL})\s*(?:[\"″”]|'')\s*)?)?(?<after>[NSEW])?$"
)
_INTERVAL = r"^(?<open>[\[(])\s*(?<left>[^\s,]+)\s*,\s*(?<right>[^\s,]+)\s*(?<close>[\])])$"


def read_times(name: str, text: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Times of day and durations, in seconds."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    clocks, spans = (text.str.extract_groups(pattern).struct.unnest() for pattern in (_CLOCK, _SPAN))
    first, half, is_short = captured_number("first"), pl.col("half"), pl.col("third").is_null()
    # 59:30 beside 1:02:03 is in minutes and seconds, and so is 3:45.2. Otherwise two parts are hours and minutes.
    shows_minutes = (is_short & pl.col("second").str.contains("[.,]")).any() | (
        (~is_short).any() & (is_short & (first > 24)).any()
    )
    in_minutes = learned.convention == "m:s" if learned else bool(clocks.select(shows_minutes).item())
    hours = pl.when(half.is_null()).then(first).when(first <= 12).then(first % 12 + 12 * (half == "p"))
    seconds = 3600 * hours + 60 * captured_number("second") + captured_number("third")
    seconds = pl.when(is_short & in_minutes).then(60 * first + captured_number("second")).otherwise(seconds)
    sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
    is_clock = pl.col("second").is_not_null() | (half.is_not_null() & text.str.contains(r"m\.?$"))
    on_clock = clocks.select(
        pl.when(is_clock).then(sign * seconds + SECONDS_A_DAY * captured_number("days"))
    ).to_series()

    sizes = {"days": SECONDS_A_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
    units = pl.sum_horizontal(pl.col(*sizes).is_not_null())
    # A column with one unit in each cell, such as "5 m" and "3 s", is left to be amounts or codes.
    is_span = (units > 0) & ((units > 1).any() | pl.col("iso").is_not_null() | (learned is not None))
    total = pl.sum_horizontal(size * captured_number(unit) for unit, size in sizes.items())
    in_units = spans.select(pl.when(is_span).then(sign * total)).to_series()

    values = on_clock.fill_null(in_units)
    is_daytime = not (in_minutes or in_units.count() or clocks["days"].count())
    is_daytime = is_daytime and bool(values.is_between(0, SECONDS_A_DAY).all())
    convention = "m:s" if in_minutes else None
    return TypedColumn(values, ColumnType("number", convention, notation="time of day" if is_daytime else "duration"))


def read_degrees(name: str, text: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Latitudes or longitudes with a compass letter. South and west are negative."""
    parts = text.str.to_uppercase().str.extract_groups(_DEGREES).struct.unnest()
    letter = pl.coalesce("before", "after")
    size = captured_number("degrees") + captured_number("minutes") / 60 + captured_number("seconds") / 3600
    signed = pl.when(letter.is_in(["S", "W"])).then(-size).when(letter.is_not_null()).then(size)
    values = parts.select(pl.when(size <= 360).then(signed)).to_series()
    letters = set(parts.select(letter).to_series().drop_nulls())
    # 7.5W alone may be watts, and 31N with 32S are zones of a map.
    is_evident = (
        bool(LONGITUDE_NAME.search(name) or _LATITUDE_NAME.search(name))
        or parts["sign"].count() > 0
        or (len(letters) == 2 and parts["degrees"].str.contains("[.,]").any())
    )
    if (learned and learned.notation) or (letters and is_evident and (letters <= {"N", "S"} or letters <= {"E", "W"})):
        values = values.fill_null(text.str.strip_suffix("°").cast(pl.Float64, strict=False))
    else:
        values = values.clear(len(values))
    return TypedColumn(values, ColumnType("number", notation="degrees"))


def read_intervals(name: str, text: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Intervals as pandas and R write them, such as "(0, 30]". With two like brackets, a pair may be a point."""
    parts = text.str.extract_groups(_INTERVAL).struct.unnest()
    values = midpoints(*(parts[side].cast(pl.Float64, strict=False) for side in ("left", "right")))
    if not learned and not ((parts["open"] == "[") != (parts["close"] == "]")).any():
        values = values.clear(len(values))
    return TypedColumn(values, ColumnType("number", notation="interval"))


def midpoints(left: pl.Series, right: pl.Series) -> pl.Series:
    """The middle of each interval, or its one finite end."""
    left, right = left.zip_with(left.is_finite(), right), right.zip_with(right.is_finite(), left)
    middles = left / 2 + right / 2
    return pl.select(pl.when(middles.is_finite()).then(middles)).to_series()


def read_vectors(name: str, text: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Lists of numbers as Python and NumPy print them: "[0.1, 0.2]" and "[0.1 0.2]"."""
    parts = text.str.extract(r"^\[([^\[\]]*)\]$").str.extract_all(r"[^\s,]+")
    numbers = parts.list.eval(pl.element().replace({"None": "nan", "null": "nan"}).cast(pl.Float64, strict=False))
    is_whole = numbers.list.len() == numbers.list.drop_nulls().list.len()
    return as_vectors(pl.select(pl.when(is_whole).then(numbers)).to_series(), learned)


def as_vectors(lists: pl.Series, learned: ColumnType | None) -> TypedColumn:
    """Lists or arrays of numbers as vectors of the learned length, or of the commonest. Any other list is null."""
    lists = lists.cast(pl.List(pl.Float64))
    lengths = lists.list.len()
    length = learned.length if learned else int(lengths.filter(lengths > 0).mode().to_numpy().max(initial=1))
    values = pl.select(pl.when(lengths == length).then(lists)).to_series().list.to_array(length)
    return TypedColumn(values, ColumnType("vector", length=length))
