"""Random cells and files: each is read right, or refused with a TableError. NEARKIN_FUZZ=N runs N times as many."""

import csv
import io
import math
import os
import random
from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl
import pytest

from nearkin.columns import ColumnReader, ColumnType, TableError
from nearkin.tables import write_csv

SEEDS = range(int(os.environ.get("NEARKIN_FUZZ", "1")) * 3)
PIECES = [
    *"0123456789" * 2,
    *".,-+/:%$€()'\" eET\t;|^*#\\\n",
    *("NA", "nan", "inf", "1e308", "1e-320", "9" * 30, "000", "2024", "31", "Jan", "pm", "Z", "kg", "Total", "00:00"),
    *(
        "٣",
        "１",
        "²",
        "½",
        "İ",
        "\u202e",
        "\u0301",
        "\x1b",
        "\x1a",
        "\x1f",
        "\x85",
        "\u00a0",
        "\ufeff",
        "😀",
        "\0",
        "\r",
    ),
]
LEARNED = [
    None,
    ColumnType("number"),
    ColumnType("number", ",", "%", 0.3),
    ColumnType("number", ".", "kg", 1e300),
    ColumnType("date", "dmy"),
    ColumnType("category", labels=["1", "NA", "jan"]),
    ColumnType("category"),
]
DTYPES = {"number": pl.Float64, "date": pl.Datetime("us"), "category": pl.String}


def junk(draw, most=5):
    return "".join(draw.choices(PIECES, k=draw.randint(0, most)))


def mutated(draw, text):
    at = draw.randint(0, len(text))
    return text[:at] + junk(draw, 2) + text[at + draw.randint(0, 2) :]


def check_typing(table, draw):
    reader = ColumnReader(table)
    for name in table.cells.columns[:3]:
        for learned in (None, draw.choice(LEARNED)):
            with suppress(TableError):
                column = reader.read(name, learned)
                assert (len(column.values), column.values.dtype) == (len(table), DTYPES[column.type.kind])
                assert learned is None or column.type.kind == learned.kind
                assert all(math.isfinite(value) for value in column.values.to_list() if isinstance(value, float))
    write_csv(table.cells, io.BytesIO())


@pytest.mark.parametrize("seed", SEEDS)
def test_any_cells_are_kept_and_typed(table_of, seed):
    draw = random.Random(seed)
    for _ in range(12):
        base = draw.choice(["", "1,234.5", "$12", "45%", "2024-01-31T10:00:00+01:00", "31/01/24", "3 kg", "007"])
        cells = [mutated(draw, base) if draw.random() < 0.5 else base for _ in range(draw.randint(1, 12))]
        content = io.StringIO()
        rows = [["x", "n", "m"], *([cell, 0, 0] for cell in cells), ["1", 1, 2]]
        csv.writer(content, quoting=csv.QUOTE_ALL).writerows(rows)
        table = table_of(content.getvalue(), header=1, separator=",", encoding="utf-8")
        kept = [cell.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "") for cell in cells]
        kept = [cell.replace("\n\ufeff", "\n") for cell in kept]  # where joined files have their byte-order marks
        assert table.cells["x"].to_list()[:-1] == kept
        check_typing(table, draw)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_text_is_a_table_or_a_table_error(table_of, seed):
    draw = random.Random(seed)
    for _ in range(12):
        content = draw.choice(["", "a,b\n1,2\n3,4\n", "Title\na;b;c\n1,5;x;2\n2,5;y;3\nTotal;;5\n", "1 2\n3 4\n"])
        for _ in range(draw.randint(1, 6)):
            content = mutated(draw, content)
        with suppress(TableError):
            check_typing(
                table_of(content, draw.choice([[], ["a"], ["²"]]), header=draw.choice([None, None, 0, 2])), draw
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_written_numbers_and_dates_come_back(column_of, seed):
    draw = random.Random(seed)
    for group, mark in (("", "."), (",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")):
        values = [0.5] + [round(draw.gauss(0, 10 ** draw.randint(0, 8)), 3) for _ in range(30)]
        form = draw.choice(["{sign}{}", "{sign}${}", "{sign}{} €", "{sign}{} kg", "{}{sign}"])
        digits = (f"{abs(value):_.3f}".rstrip("0").rstrip(".").translate({46: mark, 95: group}) for value in values)
        cells = [form.format(text, sign="-" * (value < 0)) for text, value in zip(digits, values, strict=True)]
        assert column_of(cells).values.to_list() == values
    for form in ("%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %H:%M"):
        dates = [datetime(1970, 1, 31) + timedelta(minutes=draw.randrange(4 * 10**7) * bool(i)) for i in range(30)]
        assert column_of([date.strftime(form) for date in dates]).values.to_list() == dates
