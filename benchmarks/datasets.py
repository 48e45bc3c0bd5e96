"""Seeded synthetic tables, and the real ones that are on this machine."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import data_folder

EMBEDDINGS = Path(".benchmarks/embeddings.npy")
_FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def _gaussian(rng, shape):
    return rng.standard_normal(shape, dtype=np.float32)


def _clustered(rng, shape):
    return _gaussian(rng, (50, shape[1]))[rng.integers(50, size=shape[0])] + 0.02 * _gaussian(rng, shape)


def _overlapping(rng, shape):
    spreads = np.linspace(1.5, 0.5, shape[1], dtype=np.float32)
    return 3 * _gaussian(rng, (40, shape[1]))[rng.integers(40, size=shape[0])] + _gaussian(rng, shape) * spreads


def _low_rank(rng, shape):
    return _gaussian(rng, (shape[0], 4)) @ _gaussian(rng, (4, shape[1])) + 0.001 * _gaussian(rng, shape)


KINDS = {
    "gaussian": _gaussian,
    "log-normal": lambda rng, shape: np.exp(_gaussian(rng, shape)),
    "heavy-tailed": lambda rng, shape: rng.standard_t(2, shape),
    "clustered": _clustered,
    "wide clusters": _overlapping,
    "decaying": lambda rng, shape: _gaussian(rng, shape) / np.arange(1, shape[1] + 1, dtype=np.float32),
    "low-rank": _low_rank,
    "few-valued": lambda rng, shape: rng.integers(4, size=shape, dtype=np.uint8),
    "binary": lambda rng, shape: rng.integers(2, size=shape, dtype=np.uint8),
    "sorted": _gaussian,
    "duplicated": lambda rng, shape: _gaussian(rng, (shape[0] // 20 + 1, shape[1]))[
        rng.integers(shape[0] // 20 + 1, size=shape[0])
    ],
}

REAL = ("fashion", "fashion-axes", "patches", "embeddings", "cities", "sift", "letter", "magic", "satimage", "spambase")


def synthetic(kind, n_rows, width, n_queries, dtype="float32", seed=0):
    """Rows and queries from one distribution."""
    both = KINDS[kind](np.random.default_rng(seed), (n_rows + n_queries, width)).astype(dtype, copy=False)
    rows = both[:n_rows]
    return rows[np.argsort(rows[:, 0])] if kind == "sorted" else rows, both[n_rows:]


@cache
def real(name):
    """A real table as float32 (cities in radians, as float64), or None if it is not here."""
    if name == "embeddings":
        return np.load(EMBEDDINGS) if EMBEDDINGS.exists() else None
    if name == "patches":  # every 6 × 6 square of a photograph
        from sklearn.datasets import load_sample_image

        squares = np.lib.stride_tricks.sliding_window_view(load_sample_image("china.jpg"), (6, 6, 3))
        return squares.reshape(-1, 108).astype(np.float32)
    if name == "fashion-axes":
        if (images := real("fashion")) is None:
            return None
        centred = images - images.mean(axis=0)
        return centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-51:-1]
    if name == "fashion":
        files = [_FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
        if not files[0].exists():
            return None
        images = [np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16) for file in files]
        return np.concatenate(images).reshape(-1, 784).astype(np.float32)
    if (folder := data_folder()) is None:
        return None
    import pandas as pd

    if name == "cities":
        return np.radians(pd.read_csv(folder / "large/cities1000.csv.gz")[["lat", "lon"]].to_numpy()).copy()
    if name == "sift":
        return np.loadtxt(folder / "large/sift5k.tsv", np.float32)[:, :128].copy()
    table = pd.read_csv(next(folder.glob(f"*/{name}.csv*")), header=None, skiprows=1).iloc[:, :-1]
    return np.ascontiguousarray(table.select_dtypes("number").dropna().to_numpy(np.float32))


def load(kind, n_rows, width, n_queries, dtype="float32", seed=0):
    """Rows and queries of a synthetic or real kind; None if it is not here.

    Queries repeat if a real table runs out. With ``n_queries=0`` they are the rows themselves.
    """
    if not n_queries:
        return (data := load(kind, n_rows, width, 1, dtype, seed)) and (data[0], data[0])
    if kind in KINDS:
        return synthetic(kind, n_rows, width, n_queries, dtype, seed)
    if (table := real(kind)) is None:
        return None
    order = np.random.default_rng(seed).permutation(len(table))
    rows, queries = np.sort(order[:n_rows]), order[n_rows:] if n_rows < len(table) else order
    return table[rows].astype(dtype), table[np.resize(queries, n_queries)].astype(dtype)
