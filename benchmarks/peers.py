"""The other exact engines, each as ``build(X) -> query(Q, k) -> indices``, on as many threads as nearkin uses."""

import logging
import os
import platform
from contextlib import suppress

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from pykdtree.kdtree import KDTree as PyKDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info

from nearkin.search.threads import thread_count

# FAISS brings an old OpenBLAS, which takes a new processor for a very old one. NumPy's and SciPy's are loaded already.
if __cpu_features__.get("AVX2"):
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if __cpu_features__.get("AVX512BW") else "Haswell"
import faiss

os.environ.pop("OPENBLAS_CORETYPE", None)

THREADS = thread_count(None)
_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
_FAISS = {
    "euclidean": faiss.METRIC_L2,
    "manhattan": faiss.METRIC_L1,
    "chebyshev": faiss.METRIC_Linf,
    "cosine": faiss.METRIC_INNER_PRODUCT,
    "inner_product": faiss.METRIC_INNER_PRODUCT,
}

IntelNeighbors = None
with suppress(ImportError):  # x86 only
    from sklearnex.neighbors import NearestNeighbors as IntelNeighbors

    logging.getLogger("sklearnex").setLevel(logging.ERROR)


def describe_machine():
    """The threads, and the kernels that each copy of BLAS runs."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = [f"{os.path.basename(os.path.dirname(pool['filepath']))}: {pool.get('architecture')}" for pool in pools]
    return f"{platform.machine()}, {THREADS} threads. BLAS kernels: {', '.join(kernels)}."


def _faiss(metric):
    def convert(X):
        if metric == "hamming":
            return np.packbits(X.astype(np.uint8, copy=False), axis=1)
        X = np.array(X, np.float32, order="C", copy=True if metric == "cosine" else None)
        if metric == "cosine":
            faiss.normalize_L2(X)
        return X

    def build(X):
        X = convert(X)
        index = (
            faiss.IndexBinaryFlat(8 * X.shape[1])
            if metric == "hamming"
            else faiss.IndexFlat(X.shape[1], _FAISS[metric])
        )
        index.add(X)
        return lambda Q, k: index.search(convert(Q), k)[1]

    return build


def _estimator(estimator, **options):
    def build(X):
        model = estimator(n_jobs=THREADS, **options).fit(X)
        return lambda Q, k: model.kneighbors(Q, k)[1]

    return build


def _scipy(p):
    def build(X):
        tree = cKDTree(X)
        return lambda Q, k: tree.query(Q, k, p=p, workers=THREADS if len(Q) > 50 else 1)[1].reshape(len(Q), k)

    return build


def _pykdtree(X):
    tree = PyKDTree(X)
    return lambda Q, k: tree.query(Q, k)[1].reshape(len(Q), k)


def peers(metric="euclidean", p=2, *, width, binary=False, algorithm="auto"):
    """The peers that serve a metric, by name, the likeliest to win first."""
    scans, trees = {}, {}
    if metric in _FAISS or (metric == "hamming" and binary):
        scans["FAISS"] = _faiss(metric)
    if metric == "euclidean" and width <= 64:
        trees["pykdtree"] = _pykdtree
    if metric in (*_POWERS, "minkowski") and width <= 64:
        trees["SciPy"] = _scipy(_POWERS.get(metric, p))
    found = trees | scans if width <= 8 else scans | trees
    options = {"metric": metric, "algorithm": algorithm, **({"p": p} if metric == "minkowski" else {})}
    if IntelNeighbors and metric in (*_POWERS, "cosine", "minkowski"):
        found["intelex"] = _estimator(IntelNeighbors, **options)
    if metric != "inner_product":
        found["scikit-learn"] = _estimator(NearestNeighbors, **options)
    return found
