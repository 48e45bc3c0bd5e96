"""The column layer as an estimator calls it: on frames, by its parameters, and with Python's warnings."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nearkin.columns import Finding, TypedTable
from nearkin.columns.matching import unreadable
from nearkin.columns.names import suggest
from nearkin.columns.usage import choose_features
from nearkin.wording import listing, quote


def chosen_features(
    rows: TypedTable, keep: Collection[Any] | None, weights: Mapping[str, float], entity: str | None = None
) -> TypedTable:
    """``choose_features`` for an estimator's parameters, with the warnings that the command would give on reading."""
    _check_names(weights, rows.columns, "feature_weights")
    rows = choose_features(rows, kept_names(keep, rows), weights, entity)
    warn(unreadable(rows))
    for name, column in rows.columns.items():
        if (joined := [merge for merge in column.merges if merge.joins_labels]) and name not in (rows.set_aside or {}):
            merges = listing([str(merge) for merge in joined], 3)
            warn([Finding("merged", f"In {quote(name)}, read {merges}. A categorical type keeps spellings apart.")])
    return rows


def kept_names(keep: Collection[Any] | None, rows: TypedTable) -> set[str]:
    return _check_names(() if keep is None else keep, rows.columns, "keep")


def warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warnings.warn(finding.message, stacklevel=2)


def _check_names(names: Collection[Any], known: Collection[str], parameter: str) -> set[str]:
    """The column names that a parameter gives, as text."""
    given = [names] if isinstance(names, str) else [str(name) for name in names]
    for name in given:
        if name not in known:
            raise ValueError(f"{parameter} names {name!r}, which is not a column. {suggest(name, list(known))}")
    return set(given)
