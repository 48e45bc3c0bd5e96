"""Choosing the test rows."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from nearkin.analysis.dataset import Dataset
from nearkin.analysis.request import Request
from nearkin.analysis.summary import Task
from nearkin.columns.entities import entity_numbers
from nearkin.wording import counted, quote

_TEST_SHARE = 0.25
_ENOUGH_TEST_ROWS = 50_000  # an accuracy is then known to within half a point

Positions = NDArray[np.intp]


class Split(NamedTuple):
    train: Dataset
    test: Dataset
    how: str  # a phrase for how the test rows were picked


def split(data: Dataset, request: Request, task: Task, group: str | None, time: str | None) -> Split:
    """Hold out the latest rows by ``time``, whole groups of ``group``, both, or else random rows."""
    share, seed = request.test_size, request.seed
    if share is None:
        share = _TEST_SHARE if request.plain else min(_TEST_SHARE, _ENOUGH_TEST_ROWS / len(data))
    if len(data) - math.ceil(share * len(data)) < 2:
        raise ValueError(f"{data.table.source} has {counted(len(data), 'usable row')}: too few to train and to test.")

    if time is not None:
        train, test, how = _by_time(data, time, share)
        if group is not None:
            train, test, how = _apart(data, group, train, test, how, share, seed)
    elif group is not None:
        train, test = _by_group(entity_numbers(data.values(group)), group, share, seed)
        how = f"all rows of some values of {quote(group)}, picked at random with seed {seed}"
    elif request.plain or task == "regression":
        train, test = train_test_split(np.arange(len(data)), test_size=share, random_state=seed)
        how = f"picked at random with seed {seed}"
    else:
        train, test = _by_class(data.y, share, seed)
        how = f"picked at random from each class with seed {seed}"
    return Split(data.take(train), data.take(test), how)


def group_codes(data: Dataset, group: str | None) -> NDArray[np.int64] | None:
    """Each row's group, numbered from 0, if the table has that column."""
    return entity_numbers(data.values(group)) if group and group in data.whole.columns else None


def _by_group(groups: NDArray[np.int64], name: str, share: float, seed: int) -> tuple[Positions, Positions]:
    count = len(np.unique(groups))
    if count < 2:
        raise ValueError(f"--group {quote(name)} has one value, and a split needs two or more.")
    splitter = GroupShuffleSplit(1, test_size=min(math.ceil(share * count), count - 1), random_state=seed)
    return next(splitter.split(groups, groups=groups))


def _by_class(y: NDArray[Any], share: float, seed: int) -> tuple[Positions, Positions]:
    """Each class gives its share of the test rows. The only row of a class is trained on."""
    codes = pl.Series(y).rank("dense").to_numpy()
    sizes = np.bincount(codes)
    rows, n_classes = np.flatnonzero(sizes[codes] > 1), int(np.sum(sizes > 1))
    if not n_classes:
        raise ValueError("Every class has one row, so none can be both learned and tested.")
    count = min(math.ceil(share * len(y) - 1e-9), len(rows) - n_classes)
    strata = codes[rows] if count >= n_classes else None
    test = np.sort(train_test_split(rows, test_size=count, stratify=strata, random_state=seed)[1])
    return np.delete(np.arange(len(y)), test), test


def _by_time(data: Dataset, name: str, share: float) -> tuple[Positions, Positions, str]:
    """The latest rows are tested. Rows of one moment stay on one side."""
    times = data.values(name)
    if data.whole.columns[name].type.kind not in ("date", "number"):
        raise ValueError(f"--time needs dates or numbers, but {quote(name)} holds neither.")
    moments, counts = np.unique(times.drop_nulls().to_physical().to_numpy(), return_counts=True)
    if len(moments) < 2:
        raise ValueError(f"--time {quote(name)} needs at least two different values.")
    later = 1 - np.cumsum(counts)[:-1] / counts.sum()
    is_late = times.to_physical() >= moments[1 + np.argmin(np.abs(later - share))]
    train, test = (np.flatnonzero(side.fill_null(False).to_numpy()) for side in (~is_late, is_late))
    how = f"the latest by {quote(name)}"
    if times.null_count():
        how += f"; {counted(times.null_count(), 'row')} without a time took no part"
    return train, test, how


def _apart(
    data: Dataset, name: str, early: Positions, late: Positions, how: str, share: float, seed: int
) -> tuple[Positions, Positions, str]:
    """A split by time in which no group is on both sides."""
    groups = entity_numbers(data.values(name))
    # Where most groups go on into the latest rows, only some of them can be tested, or none would be left to train on.
    if 2 * np.isin(groups[early], groups[late]).sum() > len(early):
        late = late[_by_group(groups[late], name, share, seed)[1]]
        how += f", for some values of {quote(name)} picked at random with seed {seed}"
    train = early[~np.isin(groups[early], groups[late])]
    if len(train) < 2:
        raise ValueError("Nearly every group reaches into the latest rows. Use either --group or --time.")
    if len(train) < len(early):
        how += f"; {counted(len(early) - len(train), 'earlier row')} of the same groups took no part"
    return train, late, how
