"""Choosing the test rows."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.request import Request
from nearkin.analysis.roles import Roles
from nearkin.analysis.summary import Task
from nearkin.wording import counted, quote

_TEST_SHARE = 0.25
_ENOUGH_TEST_ROWS = 50_000  # an accuracy is then known to within half a point

Positions = NDArray[np.intp]


def split(data: Dataset, roles: Roles, request: Request, task: Task) -> tuple[Dataset, Dataset, str]:
    """The training part, the test part, and a phrase for how the test rows were picked."""
    share = request.test_size
    if share is None:
        share = _TEST_SHARE if request.plain else min(_TEST_SHARE, _ENOUGH_TEST_ROWS / len(data))
    if len(data) - math.ceil(share * len(data)) < 2:
        raise ValueError(f"{data.table.source} has {counted(len(data), 'usable row')}: too few to train and to test.")

    groups = group_codes(data, roles)
    if "time" in roles.special:
        train, test, how = _by_time(data, roles, share, groups)
    elif groups is not None:
        if not groups.any():
            raise ValueError(f"--group {quote(roles.special['group'])} has one value, and a split needs two or more.")
        tested = min(math.ceil(share * (groups.max() + 1)), int(groups.max()))
        train, test = next(
            GroupShuffleSplit(1, test_size=tested, random_state=request.seed).split(groups, groups=groups)
        )
        how = f"whole groups of {quote(roles.special['group'])}, picked at random with seed {request.seed}"
    elif request.plain or task == "regression":
        train, test = train_test_split(np.arange(len(data)), test_size=share, random_state=request.seed)
        how = f"picked at random with seed {request.seed}"
    else:
        train, test = _by_class(data.y, share, request.seed)
        how = f"picked at random from each class with seed {request.seed}"
    return data.take(train), data.take(test), how


def group_codes(data: Dataset, roles: Roles) -> NDArray[np.int64] | None:
    """Each row's group, numbered from 0. A row without one is a group of its own."""
    if roles.special.get("group") not in data.columns:
        return None
    codes = data.values(roles.special["group"]).rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = codes < 0
    codes[alone] = codes.max() + 1 + np.arange(alone.sum())
    return codes


def _by_class(y: NDArray[Any], share: float, seed: int) -> tuple[Positions, Positions]:
    """Each class gives its share of the test rows, and keeps at least one row for training."""
    random = np.random.default_rng(seed)
    codes = pl.Series(y).rank("dense").to_numpy().astype(np.intp) - 1
    order = random.permutation(len(y))
    order = order[np.argsort(codes[order], kind="stable")]
    sizes = np.bincount(codes)
    ranks = np.arange(len(y)) - (np.cumsum(sizes) - sizes)[codes[order]]
    # Rows take their turn for the test part evenly through each class, and the last of a class never does.
    turns = np.where(ranks == sizes[codes[order]] - 1, np.inf, (ranks + 0.5) / sizes[codes[order]])
    count = min(math.ceil(share * len(y) - 1e-9), int(np.isfinite(turns).sum()))
    if not count:
        raise ValueError("Every class has one row, so none can be both learned and tested.")
    queue = order[np.lexsort((random.random(len(y)), turns))]
    return np.sort(queue[count:]), np.sort(queue[:count])


def _by_time(
    data: Dataset, roles: Roles, share: float, groups: NDArray[np.int64] | None
) -> tuple[Positions, Positions, str]:
    """The latest rows are tested. Rows of one moment stay on one side."""
    name = roles.special["time"]
    times = data.values(name)
    if times.dtype == pl.String:
        raise ValueError(f"--time needs dates or numbers, but {quote(name)} holds text.")
    moments, counts = np.unique(times.drop_nulls().to_physical().to_numpy(), return_counts=True)
    if len(moments) < 2:
        raise ValueError(f"--time {quote(name)} needs at least two different values.")
    later = 1 - np.cumsum(counts)[:-1] / counts.sum()
    is_late = times.to_physical() >= moments[1 + np.argmin(np.abs(later - share))]
    train, test = (np.flatnonzero(side.fill_null(False).to_numpy()) for side in (~is_late, is_late))
    how = f"the latest by {quote(name)}"
    if times.null_count():
        how += f"; {counted(times.null_count(), 'row')} without a time took no part"
    if groups is not None:
        apart = train[~np.isin(groups[train], groups[test])]
        if len(apart) < 2:
            raise ValueError("Nearly every group reaches into the latest rows. Use either --group or --time.")
        if len(apart) < len(train):
            how += f"; {counted(len(train) - len(apart), 'earlier row')} of the same groups took no part"
        train = apart
    return train, test, how
