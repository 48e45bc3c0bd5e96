"""What a file of version 1 holds, as version 2 would hold it.

In version 1, an estimator for raw tables knew only the kinds and labels of its columns. The command kept how to read
them, and a second copy of the training rows, in the file's notes. Version 2 has both in the estimator.
"""

from typing import Any

import numpy as np

_TABLE_MODELS = ("AutoKNNClassifier", "AutoKNNRegressor", "MetricLearner", "PlainKNNClassifier", "PlainKNNRegressor")
_COMMAND_KEYS = {"scoring", "header", "target", "types", "features", "targets", "rows", "id", "ids"}

State = dict[str, Any]


def upgraded_fields(name: str, fields: State, notes: Any) -> State:
    """The fields of a model of that class. ``notes`` are those of its file."""
    if name not in _TABLE_MODELS or "state" not in fields:
        return fields
    state, command = dict(fields["state"]), notes if _are_the_commands(notes) else None
    state["schema"] = _schema(state["schema"], command)
    if name.startswith("Auto"):
        state |= _automatic(state, command)
    elif name.startswith("Plain"):
        state |= _plain(state["model"])
    return fields | {"state": state}


def upgraded_notes(notes: Any) -> Any:
    if not _are_the_commands(notes):
        return notes
    kept = {key: notes[key] for key in ("header", "target", "rows", "id", "ids")}
    return kept | {"target_type": notes["types"][notes["target"]]}


def _are_the_commands(notes: Any) -> bool:
    return isinstance(notes, dict) and notes.keys() == _COMMAND_KEYS


def _schema(schema: State, command: State | None) -> State:
    types = {}
    for column in schema["columns"]:
        if column["reason"] is None:
            name, kind = column["name"], "number" if column["kind"] == "boolean" else column["kind"]
            types[name] = {"kind": kind, "labels": list(schema["levels"].get(name, ()))}
            if command:
                # The command put moments with a zone on the clock of UTC, where Python took their own clock.
                zone, cells = "UTC" if kind == "date" else None, _numbers(command["features"][name])
                types[name] |= command["types"][name] | {"zone": zone, "has_gaps": bool(np.isnan(cells).any())}
    return {"columns": schema["columns"], "types": types, "named": schema["named"]}


def _automatic(state: State, command: State | None) -> State:
    """Only the command kept the cells of the training rows. Their positions serve for all but showing those."""
    decision = dict(state["vote"])
    return {
        "classes": decision.pop("classes", np.empty(0)),
        "decision": decision,
        "positions": dict(enumerate(state["positions"].T)),
        "cells": command and [_numbers(command["features"][name]) for name in state["schema"]["types"]],
    }


def _plain(model: Any) -> State:
    """The rows and the vote of the ``KNeighborsClassifier`` or ``KNeighborsRegressor`` that it wrapped."""
    [targets] = model.targets_.values.T
    return {
        "index": model.index_,
        "rows": np.arange(len(targets), dtype=np.int64),
        "targets": targets,
        "classes": getattr(model, "classes_", np.empty(0)),
        "kernel": {"name": model.weights},
        "k": model.n_neighbors,
    }


def _numbers(cells: Any) -> Any:
    """One of the command's columns as a column of the matrix. It kept dates, and codes with -1 for missing."""
    if cells.dtype.kind == "M":
        return (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.where(cells < 0, np.nan, cells) if cells.dtype.kind == "i" else cells.clip(-1e150, 1e150)
