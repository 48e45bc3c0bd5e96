"""``device=`` on the public interfaces: each searches on the device, and answers as it does on the CPU."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin import Index
from nearkin.cli import main

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.integers(6, size=(60, 3)) / 10, RANDOM.integers(6, size=(5, 3)) / 10
Y = (X.sum(axis=1) + RANDOM.normal(0, 0.1, len(X)) > 0.75) * 1


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean"])
def test_index_takes_and_gives_tensors(torch, device, device_name, metric):
    index = Index(torch.tensor(X, device=device), metric, device=device_name)
    found = index.query(torch.tensor(Q, device=device), 3)
    assert [part.device for part in found] == [device, device]
    assert_array_equal([part.cpu().numpy() for part in found], Index(X, metric).query(Q, 3))


def test_index_grows_and_pickles(device_name):
    index = pickle.loads(pickle.dumps(Index(X[:40], device=device_name).add(X[40:])))
    assert index.device == device_name
    assert_array_equal(index.query(Q, 3), Index(X).query(Q, 3))


def test_a_bad_added_row_is_named_and_changes_nothing(device_name):
    index = Index(X, device=device_name)
    with pytest.raises(ValueError, match="Input rows contains NaN at row 1, column 2"):
        index.add([[0, 0, 0], [0, 0, np.nan]])
    assert_array_equal(index.rows, X)


def test_arrays_are_uploaded_on_several_threads_in_inference_mode(torch, device_name, monkeypatch):
    monkeypatch.setattr("nearkin.search.gpu.memory._STAGING_BYTES", 1)
    rows = np.tile(X, (10, 1))
    with torch.inference_mode():
        index = Index(rows, n_jobs=4, device=device_name)
    assert_array_equal(index.query(Q, 3), Index(rows).query(Q, 3))


def test_an_uploading_thread_turns_to_its_device_before_it_takes_a_stream(torch, device, monkeypatch):
    from nearkin.search.gpu import memory

    steps, stream = [], torch.cuda.stream
    monkeypatch.setattr(memory, "current_device", lambda chosen: steps.append(chosen) or torch.inference_mode())
    monkeypatch.setattr(torch.cuda, "stream", lambda chosen: steps.append("stream") or stream(chosen))
    assert_array_equal(memory.upload(X, device, 1).cpu(), X)
    assert steps == [device, "stream"]


def test_cosine_ignores_any_length(device_name):
    rows = np.array([[1.0, 0], [0, 1], [1, 1], [0, 0]]) * [[1e-315], [1], [1.5e308], [1]]
    index = Index(rows, "cosine", device=device_name)
    assert_array_equal(index.query(rows, 4), Index(rows, "cosine").query(rows, 4))
    assert_array_equal(index.rows, rows)


def test_radius_queries_are_refused(device_name):
    with pytest.raises(ValueError, match="radius query does not work on the GPU"):
        Index(X, device=device_name).query_radius(Q, 1)


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor", "AutoKNNClassifier"])
def test_models_predict_alike_and_load_where_asked(device_name, rungs, tmp_path, name):
    expected = getattr(nearkin, name)().fit(X, Y).predict(Q)
    model = getattr(nearkin, name)(device=device_name, n_jobs=1).fit(X, Y)  # the interpreter is not thread-safe
    nearkin.save(model, path := tmp_path / "model.nearkin")
    for copy, uses_device in [
        (model, True),
        (pickle.loads(pickle.dumps(model)), True),
        (nearkin.load(path), False),
        (nearkin.load(path, device=device_name), True),
    ]:
        rungs.clear()
        assert_allclose(copy.predict(Q), expected)
        assert bool(rungs) == uses_device


def test_tuning(device_name, rungs):
    cpu, gpu = (
        nearkin.NeighborsSearchCV(nearkin.KNeighborsClassifier(), {"n_neighbors": [1, 4]}, cv=2, device=name).fit(X, Y)
        for name in ("cpu", device_name)
    )
    assert rungs
    assert_array_equal(gpu.cv_results_["mean_test_score"], cpu.cv_results_["mean_test_score"])


def test_the_command(device, device_name, rungs, tmp_path, capsys):
    table, model = tmp_path / "table.csv", tmp_path / "model.nearkin"
    np.savetxt(table, np.column_stack([X, Y]), "%g", ",", header="a,b,c,y", comments="")
    quick = ["--plain", "--k", 3] if device.type == "cpu" else []
    assert command("fit", table, "--target", "y", "--model", model, "--device", device_name, *quick) == 0
    capsys.readouterr()
    outputs = []
    for name in ("cpu", device_name):
        rungs.clear()
        assert command("predict", model, table, "--device", name) == 0
        assert bool(rungs) == (name != "cpu")
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]


def test_the_command_says_what_is_missing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("nearkin.search.gpu.find_spec", lambda _: None)
    np.savetxt(table := tmp_path / "table.csv", np.column_stack([X, Y]), "%g", ",", header="a,b,c,y", comments="")
    assert command("fit", table, "--target", "y", "--device", "cuda") != 0
    assert "needs the gpu extra" in capsys.readouterr().err
