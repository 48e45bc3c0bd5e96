"""What a type checker tells a user about a script."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import nearkin
from nearkin import options
from nearkin.auto import SCORINGS
from nearkin.auto.scoring import _ALIASES
from nearkin.auto.votes import KERNELS
from nearkin.neighbors.weights import SHAPES
from nearkin.search import catalog

SCRIPT = """\
import numpy as np
import nearkin
from nearkin.neighbors import KDTree, KNeighborsClassifier

X, y = np.zeros((9, 2)), np.arange(9)
model = KNeighborsClassifier(3, weights="distance", metric="cosine").set_params(n_jobs=1).fit(X, y)
automatic = nearkin.AutoKNNRegressor(scoring="mae").fit(X, y)
score: float = model.score(X, y) + automatic.score(X, y) + automatic.oof_score_ + automatic.n_neighbors_
model.classes_, automatic.feature_weights_, nearkin.plot.elbow
nearkin.load("file", nearkin.Index).query(X)
model.kneighbors(X, return_distance=False).ravel()
nearkin.Indx(X)  # wrong
model.predcit(X)  # wrong
automatic.predict_intervals(X)  # wrong
KDTree(X).qeury(X)  # wrong
KNeighborsClassifier(weights="distanse")  # wrong
KNeighborsClassifier(n_neighbours=3)  # wrong
nearkin.Index(X, metric="cosin")  # wrong
nearkin.Index(X, algorithm="kdtree")  # wrong
nearkin.AutoKNNClassifier(scoring="acuracy")  # wrong
nearkin.load("file").predcit(X)  # wrong
model.kneighbors(X).shape  # wrong
nearkin.Index(X).rows.shap  # wrong
automatic.explain(X).haed()  # wrong
"""


@pytest.mark.long
def test_mypy_finds_each_mistake_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nfollow_imports = silent\nmypy_path = {Path(nearkin.__file__).parents[1]}\n"
        "[mypy-dask.*,distributed.*,torch.*,triton.*]\nfollow_imports = skip\n"  # they take a minute to read
    )
    output = subprocess.run(
        [sys.executable, "-m", "mypy", "script.py"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    planted = {number for number, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"^script.py:(\d+): error", output, re.M))) == planted, output


def test_the_types_name_the_options_that_are_taken():
    assert set(get_args(options.MetricName)) == set(catalog.names(lambda kind: True, with_aliases=True))
    assert set(get_args(options.WeightsName)) == set(SHAPES)
    assert {name for part in get_args(options.KernelName) for name in get_args(part)} == set(KERNELS)
    assert set(get_args(options.Scoring)) == {*_ALIASES, *SCORINGS["classification"], *SCORINGS["regression"]}


def test_load_checks_the_kind_that_it_is_given(tmp_path):
    nearkin.save(nearkin.Index(np.eye(3)), tmp_path / "model")
    assert len(nearkin.load(tmp_path / "model", nearkin.Index)) == 3
    with pytest.raises(TypeError, match="Index, not KNeighborsRegressor"):
        nearkin.load(tmp_path / "model", nearkin.KNeighborsRegressor)
