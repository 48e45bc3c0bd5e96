"""``patch_sklearn`` changes who searches, and no result."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose
from sklearn import cluster, feature_selection, impute, manifold, semi_supervised
from sklearn.datasets import make_blobs

import nearkin
from nearkin import Index, neighbors

X, y = make_blobs(150, 4, cluster_std=4, random_state=0)
JOBS = {
    "DBSCAN": lambda: cluster.DBSCAN(4).fit_predict(X),
    "OPTICS": lambda: cluster.OPTICS().fit(X).core_distances_,
    "HDBSCAN": lambda: ([cluster.HDBSCAN(metric=name, copy=True).fit_predict(X) for name in ("l2", "cosine")]),
    "spectral": lambda: cluster.SpectralClustering(3, affinity="nearest_neighbors", random_state=0).fit_predict(X),
    "spreading": lambda: semi_supervised.LabelSpreading("knn").fit(X, np.where(np.arange(150) % 5, -1, y)).predict(X),
    "Isomap": lambda: manifold.Isomap(n_neighbors=20).fit(X).dist_matrix_,
    "TSNE": lambda: manifold.TSNE(max_iter=250, random_state=0).fit_transform(X).shape,
    "information": lambda: feature_selection.mutual_info_regression(X, X[:, 0] + y, random_state=0),
    "imputer": lambda: impute.KNNImputer().fit_transform(np.where(np.eye(150, 4), np.nan, X)),
}


@pytest.fixture
def patch():
    yield nearkin.patch_sklearn
    nearkin.unpatch_sklearn()


@pytest.mark.parametrize("job", JOBS)
def test_scikit_learn_searches_with_ours_and_gets_the_same(job, patch, monkeypatch):
    built, build = [], Index.__init__
    monkeypatch.setattr(Index, "__init__", lambda *given, **named: built.append(build(*given, **named)))
    expected = JOBS[job]()
    assert not built
    patch(), patch()
    assert_allclose(JOBS[job](), expected)
    assert built
    nearkin.unpatch_sklearn(), built.clear(), JOBS[job]()
    assert not built


def test_ours_still_reach_the_originals(patch):
    original = sklearn.neighbors.KNeighborsClassifier
    patch()
    assert type(neighbors.KNeighborsClassifier().fit(X, y).to_sklearn()) is original
    assert neighbors.KDTree(X).kernel_density(X[:1], 1.0) > 0


def test_importing_patches_nothing_and_later_libraries_follow():
    program = """
import nearkin, nearkin.patching, sklearn.neighbors
original = sklearn.neighbors.NearestNeighbors
assert original.__module__.startswith("sklearn")
nearkin.patch_sklearn()
from imblearn.under_sampling._prototype_selection import _tomek_links
from nearkin.neighbors import NearestNeighbors
assert _tomek_links.NearestNeighbors is NearestNeighbors
nearkin.unpatch_sklearn()
assert _tomek_links.NearestNeighbors is original is not NearestNeighbors is nearkin.neighbors.NearestNeighbors
"""
    subprocess.run([sys.executable, "-c", program], check=True)
