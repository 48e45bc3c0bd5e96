import datetime
import json

import numpy as np
import pytest
from scipy import sparse

from nearkin.storage.values import Decoder, Encoder

VALUES = [
    None,
    True,
    2**70,
    0.1 + 0.2,
    -0.0,
    float("nan"),
    -float("inf"),
    "é\x00\ud800 ",
    b"\x00\xff",
    datetime.date(2024, 2, 29),
    datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.UTC),
    [1, (2, [3, ()])],
    {"array": "0", 1: 2, (1, "a"): None, None: {}},
    np.float32(0.1),
    np.float64("nan"),
    np.uint64(2**64 - 1),
    np.bool_(True),
    np.datetime64("2024-02-29T01:02:03.000000004"),
    np.datetime64("NaT", "D"),
    np.timedelta64(3, "h"),
    np.array(2.5),
    np.zeros((0, 3)),
    np.arange(6, dtype=np.float16).reshape(2, 3),
    np.asfortranarray(np.arange(6).reshape(2, 3)),
    np.arange(10, dtype=np.int8)[::-3],
    np.array([True, False]),
    np.array([["a", "Ünï 😀"], ["", " b "]], "U9").T,
    np.array([], "U1"),
    np.array([b"a", b"bc"]),
    np.array(["2024-01-01", "NaT"], "M8[ms]"),
    np.array([["a", None], [1, 2.5]], object),
    np.empty((0, 2), object),
    np.fromiter([(1, 2), (3, 4)], object),
    np.ma.MaskedArray([1, 0, 3], [False, True, False]),
    np.ma.MaskedArray(np.array(["a", 0], object), [False, True]),
]


def round_trip(value):
    encoder = Encoder()
    text = json.dumps(encoder.encode(value, "value"), allow_nan=False)
    return Decoder(encoder.arrays, "cpu").decode(json.loads(text))


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_a_value_comes_back_with_its_type(value):
    result = round_trip(value)
    assert type(result) is type(value)
    assert repr(result) == repr(value)


def test_a_sparse_matrix_stays_sparse():
    matrix = sparse.random_array((5, 10**6), density=1e-6, rng=0, format="coo")
    assert (round_trip(matrix) != matrix).nnz == 0


def test_pandas_values_become_what_they_stand_for():
    pd = pytest.importorskip("pandas")
    assert round_trip(pd.Series({"a": 1.0, "b": 2.0})) == {"a": 1.0, "b": 2.0}
    assert round_trip(pd.Series([1.0, 2.0])).tolist() == [1.0, 2.0]
    assert round_trip(pd.DataFrame({"a": [1, 2], "b": [3, 4]})).tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    "value", [len, {1, 2}, 1j, np.ones(2, complex), np.zeros(1, "i4,i4"), np.random.RandomState(0)]
)
def test_what_cannot_be_stored_is_refused_by_its_place(value):
    with pytest.raises(TypeError, match=r"Cannot save model\.settings\.metric"):
        Encoder().encode({"settings": {"metric": value}}, "model")


@pytest.mark.parametrize(
    ("columns", "starts"),
    [([0, 3], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 9, 2]), ([], [0, 9, 0]), ([0, 1], [1, 1, 2])],
)
def test_a_sparse_matrix_that_points_outside_itself_is_refused(columns, starts):
    arrays = {"0": np.ones(len(columns)), "1": np.array(columns, int), "2": np.array(starts)}
    with pytest.raises(ValueError, match="sparse matrix"):
        Decoder(arrays, "cpu").decode({"sparse": [[2, 3], {"array": "0"}, {"array": "1"}, {"array": "2"}]})


@pytest.mark.parametrize(
    "node",
    [
        [{"array": "0"}, {"array": "0"}],
        {"objects": [[10**12, 0], []]},
        {"scalar": ["U999999999", "a"]},
        {"scalar": ["object", 1]},
        {"times": ["object", {"array": "0"}]},
        {"text": {"array": "0"}},
        {"model": ["os.system", {}]},
        {"pickle": "80"},
    ],
    ids=str,
)
def test_made_up_values_are_refused(node):
    with pytest.raises(ValueError):
        Decoder({"0": np.full((1, 1), 2**31, np.uint32)}, "cpu").decode(node)
