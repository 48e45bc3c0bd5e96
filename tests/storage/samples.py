"""A small fitted model of each kind that can be saved, on synthetic data, and what it answers.

``python -m tests.storage.samples`` adds to version2/ the files that it lacks. It never rewrites one: those files,
and those in version1/, stand for users' saved models. Their recorded answers are to these queries, so the tables
below must not change.
"""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import neighbors
from nearkin.analysis import applying, fitting, predicting
from nearkin.analysis.model import TableModel
from nearkin.analysis.request import Request
from nearkin.auto import plain
from nearkin.columns import Table
from nearkin.impute import KNNImputer

VERSION_1, VERSION_2 = (Path(__file__).parent / f"version{number}" for number in (1, 2))

_random = np.random.RandomState(0)  # unlike default_rng, its stream is the same in every NumPy
X, QUERIES = _random.normal(size=(24, 3)), _random.normal(size=(4, 3))
LABELS, NUMBERS = np.array(["a", "bé", "c"])[X.argmax(axis=1)], X @ [1.0, -2, 0.5]


def table(n_rows):
    size = _random.lognormal(size=n_rows)
    return pl.DataFrame(
        {
            "code": [f"secret-{row}" for row in range(n_rows)],
            "size": [None, *size[1:]],
            "noise": _random.normal(size=n_rows),
            "town": _random.choice(["north", "south", "east"], n_rows),
            "member": _random.rand(n_rows) < 0.5,
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in _random.randint(0, 99, n_rows)],
            "unit": ["secret-unit"] * n_rows,
        }
    )


TABLE, NEW_ROWS = table(80), table(4)
AMOUNTS = (TABLE["size"].fill_null(1).log() + (TABLE["town"] == "north")).to_numpy()
GRADES = np.where(AMOUNTS > 0.5, "high", "low")
NAMED, NAMED_QUERIES = (pl.DataFrame(rows, list("abc"), orient="row") for rows in (X, QUERIES))
SPARSE = sparse.csr_array(X.clip(0))


def _scalers():
    names = ["StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "Normalizer"]
    return [getattr(preprocessing, name)() for name in names]


def _as_file(frame):
    return Table("rows.csv", frame.cast(pl.String), pl.int_range(2, frame.height + 2, eager=True), "typed in")


def _with_notations(frame):
    """A time, a moment with an offset, a vector, numbers among words, and a category with many levels."""
    row = pl.int_range(frame.height)
    return frame.with_columns(
        at=pl.format("{}:30", row % 24),
        moment=pl.format("{} 08:00+05:30", "day"),
        vector=pl.format("[{}, {}]", pl.col("noise").round(2), row % 3),
        dose=pl.when(row % 4 == 1).then(pl.lit("refused")).otherwise(pl.format("{} mg", row)),
        street=pl.format("street {}", row % 35),
    )


def _with_long_columns(frame):
    """A text and a vector that are reduced."""
    return frame.with_columns(
        remarks=pl.format("lot {} lies in the {}", pl.int_range(frame.height), "town"),
        embedding=pl.format("[{}{}]", pl.col("noise").round(2), pl.lit(", 1" * 70)),
    )


def command_model(frame, **options):
    """The model of ``nearkin fit --model``."""
    return fitting.fit(_as_file(frame), Request(target="target", **options), keep_model=True).model


BUILDERS = {
    "index": lambda: nearkin.Index(X, "minkowski", "kd_tree", p=3, feature_weights=[1, 2, 0.5]),
    "index_estimated": lambda: nearkin.Index(X[:16].astype("f4"), "mahalanobis").add(X[16:].astype("f4")),
    "index_sparse": lambda: nearkin.Index(SPARSE, "cosine"),
    "index_changed": lambda: nearkin.Index(X).remove([0, 23]).update(5, X[:1]),
    "index_ids": lambda: nearkin.Index(X, "dtw", metric_params={"window": 1}, ids=[f"é{row}" for row in range(24)]),
    "index_gower": lambda: nearkin.Index(NAMED, "gower", metric_params={"categorical": ["b"]}),
    "imputer": lambda: KNNImputer(n_neighbors=2, add_indicator=True).fit(np.where(X > 1, np.nan, X)),
    "kd_tree": lambda: neighbors.KDTree(X, 5, p=3, sample_weight=np.arange(24.0)),
    "ball_tree": lambda: neighbors.BallTree(X, metric="seuclidean", V=[1, 2, 3]),
    "classifier": lambda: nearkin.KNeighborsClassifier(
        3, weights="distance", class_weight={"a": 2}, feature_weights={"b": 3}
    ).fit(NAMED, LABELS, sample_weight=np.arange(1, 25)),
    "classifier_outputs": lambda: nearkin.KNeighborsClassifier(4, vote_ties="nearest").fit(X, (X[:, :2] > 0) * 7),
    "regressor": lambda: nearkin.KNeighborsRegressor(weights="gaussian", metric="seuclidean").fit(X, NUMBERS),
    "radius_classifier": lambda: neighbors.RadiusNeighborsClassifier(1.0, outlier_label="most_frequent").fit(X, LABELS),
    "radius_regressor": lambda: neighbors.RadiusNeighborsRegressor(5.0, weights="distance").fit(SPARSE, X[:, :2]),
    "nearest_neighbors": lambda: neighbors.NearestNeighbors(metric="manhattan").fit(X),
    "transformer": lambda: neighbors.KNeighborsTransformer(n_neighbors=2).fit(X),
    "radius_transformer": lambda: neighbors.RadiusNeighborsTransformer(radius=1.5).fit(X),
    "outlier_factor": lambda: neighbors.LocalOutlierFactor(5, novelty=True, contamination=0.1).fit(X),
    "pipeline": lambda: make_pipeline(*_scalers(), "passthrough", nearkin.KNeighborsClassifier()).fit(NAMED, LABELS),
    "search": lambda: nearkin.NeighborsSearchCV(nearkin.KNeighborsRegressor(), {"n_neighbors": range(1, 4)}, cv=2).fit(
        X, NUMBERS
    ),
    "auto_classifier": lambda: nearkin.AutoKNNClassifier(scoring="balanced_accuracy").fit(TABLE, GRADES),
    "auto_regressor": lambda: nearkin.AutoKNNRegressor().fit(TABLE, AMOUNTS),
    "auto_weighted_regressor": lambda: nearkin.AutoKNNRegressor().fit(TABLE, AMOUNTS, sample_weight=range(80)),
    "plain_classifier": lambda: plain.PlainKNNClassifier().fit(TABLE[1:], GRADES[1:]),
    "plain_regressor": lambda: plain.PlainKNNRegressor(n_neighbors=3).fit(TABLE[1:], AMOUNTS[1:]),
    "metric_learner": lambda: nearkin.MetricLearner().fit(X, LABELS),
    "command": lambda: command_model(TABLE.with_columns(target=GRADES), id="code"),
    "command_plain": lambda: command_model(TABLE.with_columns(target=AMOUNTS)[1:], plain=True, ignore=["code"]),
    "command_text": lambda: command_model(
        _with_long_columns(TABLE).with_columns(target=GRADES), features=["size", "remarks", "embedding"]
    ),
    "command_notations": lambda: command_model(_with_notations(TABLE).with_columns(target=AMOUNTS)),
}
#: The kinds whose contents changed with version 2. The files of version 1 stand for the others.
_NEW_KINDS = ("auto", "plain", "metric", "command", "imputer", "index_changed", "index_ids", "index_gower")
NEW_IN_VERSION_2 = [name for name in BUILDERS if name.startswith(_NEW_KINDS)]


def saved_files():
    return sorted(path for folder in (VERSION_1, VERSION_2) for path in folder.glob("*.nearkin"))


def save(model, path):
    model.save(path) if isinstance(model, TableModel) else nearkin.save(model, path)


def load(name, path):
    return TableModel.load(path) if name.startswith("command") else nearkin.load(path)


def answers(name, model):
    """What each of the model's methods gives for the queries, as lists."""
    if isinstance(model, TableModel):
        new = _as_file(_with_long_columns(_with_notations(NEW_ROWS))[1:])
        voters = applying.explain(model, new, 1, 2)[0].neighbors
        return {
            "predict": _lists(predicting.predict(model, new, predicting.Wishes()).frame[:, new.cells.width :]),
            "explain": [[voter.name, voter.share, voter.values] for voter in voters],
        }
    special = {
        "auto": NEW_ROWS,
        "auto_weighted": NEW_ROWS,
        "plain": NEW_ROWS[1:],
        "classifier": NAMED_QUERIES,
        "pipeline": NAMED_QUERIES,
    }
    special["imputer"] = np.where(np.eye(*QUERIES.shape), np.nan, QUERIES)
    queries = special.get(name.removesuffix("_classifier").removesuffix("_regressor"), QUERIES)
    if hasattr(model, "query"):
        return {"query": _lists(model.query(queries, 3))}
    methods = [
        "predict",
        "predict_proba",
        "predict_interval",
        "decision_function",
        "transform",
        "kneighbors",
        "explain",
    ]
    return {method: _lists(getattr(model, method)(queries)) for method in methods if hasattr(model, method)}


def _lists(result):
    if isinstance(result, tuple | list):
        return [_lists(part) for part in result]
    if isinstance(result, pl.DataFrame):
        return {series.name: series.to_list() for series in result}
    return (result.toarray() if sparse.issparse(result) else result).tolist()


if __name__ == "__main__":
    VERSION_2.mkdir(exist_ok=True)
    for name in NEW_IN_VERSION_2:
        if not (path := VERSION_2 / f"{name}.nearkin").exists():
            save(model := BUILDERS[name](), path)
            path.with_suffix(".json").write_text(json.dumps(answers(name, model)) + "\n")
