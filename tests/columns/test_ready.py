import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin.auto.schema import Schema

TRAINING = pd.DataFrame(
    {
        "size": np.arange(40) % 7 * 1.5,
        "town": ["Rome", "Oslo", "7", "None"] * 10,
        "member": [True, False] * 20,
        "unit": 1,
    }
)
SCHEMA = Schema.read(TRAINING)[0]
SIZES = [
    2.5,
    3,
    -0.0,
    np.float32(0.1),
    1e-200,
    1e300,
    np.inf,
    np.nan,
    None,
    pd.NA,
    True,
    "2.5",
    10**30,
    datetime.timedelta(1),
]
TOWNS = ["Rome", " rome", "Bern", 7, "7", None, "None", np.nan]


def outcome(read, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return read(rows).tobytes("F"), [str(warning.message) for warning in caught]
        except ValueError as error:
            return str(error)


@pytest.mark.parametrize("size", SIZES, ids=repr)
def test_the_short_way_gives_what_reading_gives(size):
    for town, member in [(town, False) for town in TOWNS] + [("Oslo", member) for member in (None, 1, "true")]:
        cells = {"member": [member], "other": ["x"], "town": [town], "size": [size]}
        forms = [pd.DataFrame(cells), np.array([[size, town, member, 1]], dtype=object)]
        forms += [] if size is pd.NA else [pl.DataFrame(cells)]
        for rows in forms:
            assert outcome(lambda rows: SCHEMA.cells(rows).table, rows) == outcome(SCHEMA.match, rows), (town, member)


def test_which_rows_take_the_short_way():
    ready = SCHEMA._ready_rows
    for rows in (TRAINING[:9], pl.from_pandas(TRAINING[:1]), TRAINING[:2].to_numpy()):
        np.testing.assert_array_equal(ready.matrix(rows), SCHEMA.match(rows))
    assert [ready.matrix(rows) for rows in (TRAINING, TRAINING[:1][["size"]], TRAINING[:0])] == [None] * 3
