"""The same input means the same at every entrance. Those of Dask are in tests/distributed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin import Index, neighbors
from tests import oracle

X = np.random.default_rng(0).integers(0, 99, (40, 3)).astype(float)
NAMES = ["age", "height", "weight"]
FRAME = pd.DataFrame(X, columns=NAMES)
FRAMES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}

#: Each takes rows, queries and a metric, and gives the distances and row numbers of the two nearest.
ENTRANCES = {
    "index": lambda rows, queries, **metric: Index(rows, **metric).query(queries, 2),
    "add": lambda rows, queries, **metric: Index(FRAME[:1], **metric).add(rows[1:]).query(queries, 2),
    "tree": lambda rows, queries, **metric: neighbors.KDTree(rows, **metric).query(queries, 2),
    "estimator": lambda rows, queries, **metric: neighbors.NearestNeighbors(**metric).fit(rows).kneighbors(queries, 2),
    "partial_fit": lambda rows, queries, **metric: (
        neighbors.KNeighborsRegressor(**metric)
        .fit(rows[:1], [0])
        .partial_fit(rows[1:], np.zeros(39))
        .kneighbors(queries, 2)
    ),
}


def gappy(form):
    """X with its cell (7, 1) missing."""
    missing = np.zeros(X.shape, bool)
    missing[7, 1] = True
    cells = np.where(missing, pd.NA, X.astype(object))
    return {
        "masked": np.ma.masked_array(X, missing),
        "masked whole numbers": np.ma.masked_array(X.astype(np.int8), missing),
        "masked rows": list(np.ma.masked_array(X, missing)),
        "list with None": np.where(missing, None, X).tolist(),
        "list with NA": cells.tolist(),
        "nullable": FRAME.astype("Int64").mask(missing),
        "objects": pd.DataFrame(cells, columns=NAMES),
        "null": pl.from_pandas(FRAME.mask(missing)),
    }[form]


FORMS = [
    "masked",
    "masked whole numbers",
    "masked rows",
    "list with None",
    "list with NA",
    "nullable",
    "objects",
    "null",
]


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("entrance", ENTRANCES)
def test_a_missing_cell_is_named_or_with_the_right_metric_accepted(entrance, form):
    column = 'column 1, "height"' if hasattr(gappy(form), "columns") else "column 1"
    for rows, queries in ((gappy(form), FRAME), (FRAME, gappy(form))):
        with pytest.raises(ValueError, match=f"NaN at row [67], {column}.*nan_euclidean"):
            ENTRANCES[entrance](rows, queries)
    if entrance != "tree":
        with_nan = gappy("masked").filled(np.nan)
        expected = Index(with_nan, "nan_euclidean").query(with_nan, 2)
        assert_array_equal(ENTRANCES[entrance](gappy(form), gappy(form), metric="nan_euclidean"), expected)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("entrance", ENTRANCES)
def test_a_column_of_text_is_named(entrance, library):
    text = FRAMES[library](FRAME.assign(height="tall"))
    for rows, queries in ((text, FRAME), (FRAME, text)):
        with pytest.raises(ValueError, match=r'column 1, "height".*hamming'):
            ENTRANCES[entrance](rows, queries)


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("entrance", ENTRANCES)
def test_columns_match_by_name_or_get_scikit_learn_s_error(entrance, library):
    rows, shuffled = FRAMES[library](FRAME), FRAMES[library](FRAME[["weight", "age", "height"]])
    if entrance in ("estimator", "partial_fit"):
        with pytest.raises(ValueError, match="same order as they were in fit"):
            ENTRANCES[entrance](rows, shuffled)
    else:
        assert_array_equal(ENTRANCES[entrance](rows, shuffled), oracle.nearest(X, X, 2))
    with pytest.raises(ValueError, match="height"):
        ENTRANCES[entrance](rows, FRAMES[library](FRAME.rename(columns={"height": "size"})))


def test_an_index_takes_its_columns_from_a_wider_frame_and_unnamed_ones_by_position():
    expected = oracle.nearest(X, X, 2)
    assert_array_equal(Index(FRAME).query(FRAME.assign(note="x").iloc[:, ::-1], 2), expected)
    assert_array_equal(Index(FRAME).query(pd.DataFrame(X), 2), expected)
    assert_array_equal(Index(pd.DataFrame(X)).query(FRAME, 2), expected)
    assert_array_equal(Index(pd.DataFrame(X)).query(pd.DataFrame(X)[[2, 0, 1]], 2), expected)
    assert_array_equal(neighbors.BallTree(FRAME).query(FRAME.add_prefix("new_"), 2), expected)
    with pytest.raises(ValueError, match='more than one column "age"'):
        Index(FRAME).query(FRAME[[*NAMES, "age"]])


@pytest.mark.parametrize("kind", [Index, neighbors.KDTree, lambda rows: neighbors.NearestNeighbors().fit(rows).index_])
def test_names_survive_a_pickle_and_a_model_file(kind, tmp_path):
    nearkin.save(kind(FRAME), tmp_path / "model")
    for model in (pickle.loads(pickle.dumps(kind(FRAME))), nearkin.load(tmp_path / "model")):
        assert_array_equal(model.query(FRAME[NAMES[::-1]], 2), oracle.nearest(X, X, 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda masked: neighbors.KNeighborsRegressor().fit(X, masked),
        lambda masked: neighbors.KNeighborsClassifier().fit(X, masked),
        lambda masked: neighbors.KNeighborsRegressor().fit(X, X[:, 0], masked),
        lambda masked: Index(X).query_radius(X, masked),
        lambda masked: neighbors.KDTree(X).query_radius(X, masked),
    ],
)
def test_masked_targets_weights_and_radii_are_missing(call):
    with pytest.raises(ValueError, match=r"(?i)nan"):
        call(np.ma.masked_equal(np.arange(40), 3))


@pytest.mark.parametrize(
    ("own", "added", "kept"),
    [("f4", [[0.5, 1, 2]], "f4"), ("f4", [[0.1, 1, 2]], "f8"), ("u1", [[1, 2, 3]], "u1"), ("u1", [[1, -2, 3]], "f8")],
)
def test_added_rows_keep_the_type_where_they_fit_it(own, added, kept):
    rows = X.astype(own)
    model = neighbors.KNeighborsRegressor().fit(rows, X[:, 0]).partial_fit(added, [0])
    for index in (Index(rows).add(added), model.index_):
        assert index.rows.dtype == kept
        assert index.rows[-1:].tolist() == added
