import json
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

import nearkin
from nearkin.storage import ModelFileError, container, load_with_notes, models
from tests.storage.samples import (
    BUILDERS,
    LABELS,
    NAMED,
    NEW_ROWS,
    QUERIES,
    VERSION_1,
    X,
    answers,
    command_model,
    load,
    save,
    saved_files,
)


@cache
def fitted(name):
    return BUILDERS[name]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nearkin"


def rewrite(path, old, new):
    """Edit a file's JSON, and give it a right checksum."""
    arrays = container.read_arrays(str(path))
    assert old in arrays["contents"].tobytes()
    arrays["contents"] = np.frombuffer(arrays["contents"].tobytes().replace(old, new), np.uint8)
    with open(path, "wb") as file:
        container.write_arrays(file, arrays)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_loaded_model_is_the_saved_one(name, path):
    save(model := fitted(name), path)
    loaded = load(name, path)
    assert type(loaded) is type(model)
    assert answers(name, loaded) == answers(name, model)
    assert answers(name, pickle.loads(pickle.dumps(loaded))) == answers(name, model)
    assert {key for key in dir(model) if key[0] != "_" and hasattr(model, key) != hasattr(loaded, key)} == set()
    save(loaded, path)
    assert answers(name, load(name, path)) == answers(name, model)


def close(actual, expected):
    """Equal, but for the last digits, which a transform's logarithm or matrix product may change between machines."""
    if isinstance(expected, dict):
        return all(close(actual[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(close, actual, expected))
    return actual == (pytest.approx(expected, rel=1e-5, abs=1e-6) if isinstance(expected, float) else expected)


def with_true_probabilities(recorded, model):
    """Version 1 multiplied the probabilities by the class weights, which now move the decision alone."""
    chances, lines = recorded["predict_proba"] / model.class_weights_, recorded["explain"]
    totals = chances.sum(axis=1)
    weights = model.class_weights_[model.classes_.searchsorted(lines["target"])]
    shares = lines["share"] / weights / totals[lines["row"]]
    smoothing = 1 - np.bincount(lines["row"], shares)[lines["row"]]
    lines = lines | {"share": shares.tolist(), "smoothing": smoothing.tolist()}
    return recorded | {"predict_proba": (chances / totals[:, None]).tolist(), "explain": lines}


@pytest.mark.parametrize("saved", saved_files(), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_file_gives_its_recorded_answers_and_can_be_saved_again(saved, path):
    recorded, model = json.loads(saved.with_suffix(".json").read_text()), load(saved.stem, saved)
    assert recorded
    if saved == VERSION_1 / "auto_classifier.nearkin":
        recorded = with_true_probabilities(recorded, model)
    assert close(answers(saved.stem, model), recorded)
    save(model, path)
    assert answers(saved.stem, load(saved.stem, path)) == answers(saved.stem, model)


def test_every_class_that_can_be_saved_has_a_saved_file():
    everything = b"".join(file.read_bytes() for file in saved_files())
    assert [name for name in models._HOMES if f'"model":["{name}"'.encode() not in everything] == []


@pytest.mark.parametrize("name", ["command", "command_plain"])
def test_the_commands_model_of_version_1_reads_a_frame_as_the_command_did(name):
    printed = json.loads((VERSION_1 / f"{name}.json").read_text())["predict"]
    model = nearkin.load(VERSION_1 / f"{name}.nearkin")
    untidy = NEW_ROWS[1:].with_columns(pl.format(" {} ", pl.col("town").str.to_uppercase()), pl.format("${}", "size"))
    assert close(model.predict(untidy).tolist(), printed["prediction"])


@pytest.mark.parametrize("options", [{}, {"plain": True}])
def test_the_command_stores_its_training_rows_once(options, path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(500, 21)), [*map(str, range(20)), "target"])
    command_model(frame, k=3, **options).save(path)
    by_row = [array for array in container.read_arrays(str(path)).values() if len(array) == 500]
    # Beside the cells: the rows' numbers in the file and in the fit, and the two columns that calibrate the ranges.
    assert sum(array.size for array in by_row) == 500 * (21 + 2 + 2)


@pytest.mark.long
@pytest.mark.bounds
def test_made_up_contents_are_refused_or_harmless():
    """Run with NUMBA_BOUNDSCHECK=1, this also shows that no kernel reads or writes outside its arrays."""
    pytest.importorskip("resource")
    command = [sys.executable, "-m", "tests.storage.fuzz", "--cases", "25"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    outcomes = json.loads(result.stdout)
    assert min(outcomes["refused"], outcomes["answered"]) > 50


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", "f4", "f8"])
def test_an_index_keeps_its_type_and_can_grow(dtype, path):
    rows = np.asfortranarray((X * 9).clip(0).astype(dtype))
    nearkin.save(index := nearkin.Index(rows), path)
    loaded = nearkin.load(path)
    np.testing.assert_array_equal(loaded.rows, index.rows, strict=True)
    np.testing.assert_array_equal(loaded.add(QUERIES).query(X, 3), index.add(QUERIES).query(X, 3))


def test_missing_values_and_a_graphs_stored_zeros_survive(path):
    graph = sparse.csr_array(([0.0, 2, 0, 1], [0, 1, 1, 0], [0, 2, 4]))
    for rows, metric in (np.where(X > 1.5, np.nan, X), "nan_euclidean"), (graph, "precomputed"):
        nearkin.save(index := nearkin.Index(rows, metric), path)
        np.testing.assert_array_equal(nearkin.load(path).query(rows, 2), index.query(rows, 2))


@pytest.mark.parametrize("labels", [LABELS.astype(object), LABELS == "a", (X[:, 0] * 2).round(), X[:, 0].astype("i1")])
def test_labels_keep_their_type(labels, path):
    nearkin.save(model := nearkin.KNeighborsClassifier().fit(X, labels), path)
    np.testing.assert_array_equal(nearkin.load(path).predict(QUERIES), model.predict(QUERIES), strict=True)


def test_a_loaded_estimator_goes_on_learning(path):
    nearkin.save(model := nearkin.KNeighborsClassifier(3).fit(X[:12], LABELS[:12]), path)
    loaded = nearkin.load(path)
    assert clone(loaded).get_params() == model.get_params()
    probabilities = [each.partial_fit(X[12:], LABELS[12:]).predict_proba(QUERIES) for each in (model, loaded)]
    np.testing.assert_array_equal(*probabilities)


def test_a_pipeline_keeps_its_output_but_not_its_cache_folder(path, tmp_path):
    steps = StandardScaler(), nearkin.KNeighborsClassifier(feature_weights={"a": 2})
    model = make_pipeline(*steps, memory=str(tmp_path)).set_output(transform="polars").fit(NAMED, LABELS)
    nearkin.save(model, path)
    assert nearkin.load(path)[0].transform(NAMED).equals(model[0].transform(NAMED))
    assert os.fsencode(tmp_path.name) not in path.read_bytes()


@pytest.mark.parametrize(
    "scaler", [StandardScaler(with_mean=False, with_std=False), RobustScaler(with_centering=False)]
)
def test_a_scaler_that_learns_less(scaler, path):
    nearkin.save(scaler.fit(X), path)
    np.testing.assert_array_equal(nearkin.load(path).transform(QUERIES), scaler.transform(QUERIES))


def test_notes_come_back(path):
    nearkin.save(fitted("index"), path)
    assert load_with_notes(path)[1] is None
    nearkin.save(fitted("index"), path, notes={"target": "price", "rows": (1, 2)})
    assert load_with_notes(path)[1] == {"target": "price", "rows": (1, 2)}


@pytest.mark.parametrize("name", ["auto_classifier", "auto_regressor", "plain_regressor", "command_plain"])
def test_values_of_columns_that_were_set_aside_stay_out(name, path):
    save(fitted(name), path)
    assert not any("secret".encode(encoding) in path.read_bytes() for encoding in ("ascii", "utf-32-le"))


class Subclass(nearkin.KNeighborsClassifier):
    pass


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: nearkin.Index(X, lambda a, b: 0.0), TypeError, r"Index.*metric.*callable"),
        (lambda: nearkin.KNeighborsClassifier(weights=np.exp).fit(X, LABELS), TypeError, r"weights.*callable"),
        (lambda: make_pipeline(PCA(), nearkin.KNeighborsClassifier()).fit(X, LABELS), TypeError, "PCA"),
        (lambda: clone(fitted("search")).set_params(cv=KFold()).fit(X, X[:, 0]), TypeError, "best_estimator_"),
        (lambda: Subclass().fit(X, LABELS), TypeError, "Subclass"),
        (lambda: "model.nearkin", TypeError, "str"),
        (nearkin.KNeighborsRegressor, NotFittedError, "fit"),
    ],
)
def test_a_refused_save_leaves_the_old_file(build, error, message, path):
    path.write_bytes(b"old")
    with pytest.raises(error, match=message):
        nearkin.save(build(), path)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("pipeline", b'["scale",{"array":"0"}]', b'["scale","x"]', "a scaler's scale"),
        ("pipeline", b'["scale",{"array":"0"}]', b'["scale",null]', "a scaler's scale"),
        ("index", b'"notes":null', b'"notes":{"masked":[[1,2,3],[true,false]]}', "damaged"),
        ("index", b'"Index"', b'"subprocess.Popen"', "unknown kind of model"),
        ("index", b'"kd_tree"', b'"octree"', "algorithm"),
        ("index", b'"rows"', b'"bows"', "'rows' is missing"),
        ("index", b'"notes":null', b'"notes":' + b"[" * 100_000, "damaged"),
    ],
    ids=["text scale", "no scale", "mask", "class", "setting", "key", "depth"],
)
def test_impossible_contents_are_named(name, old, new, message, path):
    nearkin.save(fitted(name), path)
    rewrite(path, old, new)
    with pytest.raises(ModelFileError, match=message):
        nearkin.load(path)


@pytest.mark.parametrize("name", ["classifier", "search", "auto_regressor"])
def test_a_file_holds_no_device(name, path):
    nearkin.save(clone_of := pickle.loads(pickle.dumps(fitted(name))).set_params(device="cuda:1"), path)
    assert b"cuda" not in path.read_bytes()
    assert (clone_of.device, nearkin.load(path).device) == ("cuda:1", "cpu")


def test_a_file_cannot_choose_the_device(path):
    nearkin.save(fitted("index"), path)
    rewrite(path, b'["algorithm"', b'["device","cuda"],["algorithm"')
    assert nearkin.load(path).device == "cpu"


@pytest.mark.parametrize(
    "name", ["index", "classifier", "kd_tree", "radius_classifier", "pipeline", "search", "auto_classifier"]
)
def test_a_wrong_device_is_an_error_and_not_blamed_on_the_file(name, path):
    nearkin.save(fitted(name), path)
    with pytest.raises(ValueError, match="device") as caught:
        nearkin.load(path, device="abacus")
    assert not isinstance(caught.value, ModelFileError)


def test_an_index_is_saved_and_loaded_without_scikit_learn(path):
    code = "import sys, nearkin as n; n.save(n.Index([[1]]), sys.argv[1]); n.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert "sklearn" not in modules.split()
