"""Loads and uses model files with a right checksum and impossible contents.

    NUMBA_BOUNDSCHECK=1 python -m tests.storage.fuzz --cases 2000 --seed 1

Each case changes up to three values or arrays of a committed file. The file must be refused at load, or give a model
that answers or raises ValueError. Anything else is printed, as is a case that outruns its time or memory.
"""

import argparse
import copy
import faulthandler
import json
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

from nearkin.storage import container
from tests.storage import samples

SECONDS = 60  # of processor time for a case, which may have to compile
BYTES = 8 << 30

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 25, 10**6, 2**31, 2**63, -(2**63), 10**400, 0.5, -0.5, 1e308, 5e-324),
    *({"float": value} for value in ("nan", "inf", "-inf")),
    *("", "x", "precomputed", "haversine", "hamming", "cosine", "kd_tree", "ball_tree", "brute", "distance", "cuda"),
    *([], [0], [[]], ["a", "a"], [-1, 10**9, 3], {}, {"dict": []}, {"tuple": []}, {"objects": [[3], [None, "a", 1]]}),
]
ARRAY_CHANGES = {
    "one row fewer": lambda array: array[:-1],
    "one row more": lambda array: np.concatenate([array, array[:1]]),
    "one column fewer": lambda array: array[..., :-1],
    "columns doubled": lambda array: np.concatenate([array, array], axis=-1),
    "one row": lambda array: array[:1],
    "empty": lambda array: array[:0],
    "flat": np.ravel,
    "deeper": lambda array: array[..., None],
    "transposed": np.transpose,
    "reversed": np.flip,
    "a scalar": lambda array: np.array(array.flat[0]),
    "zeros": np.zeros_like,
    "negated": lambda array: 0 - array,
    "plus 1": lambda array: array + 1,
    "huge": lambda array: array * 1e300,
    **{f"as {kind}": lambda array, kind=kind: array.astype(kind) for kind in ("?", "i1", "u8", "i8", "f2", "f4", "f8")},
    **{
        f"a cell of {value}": lambda array, value=value: _with_cell(array, value)
        for value in (-1, 3, 24, 2**31 - 1, np.nan, np.inf, 1e308)
    },
}


def _with_cell(array, value):
    array = array.copy()
    array.flat[array.size // 2] = np.array(value).astype(array.dtype)
    return array


def places(node, trail=""):
    """Each place in a JSON value, as its container, its key and a readable trail."""
    if isinstance(node, list | dict):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 40)):
            named = isinstance(node, list) and key == 1 and isinstance(node[0], str)
            step = f"{trail}/{node[0] if named else key}"
            yield node, key, step
            yield from places(node[key], step)


def mutate(contents, arrays, chance):
    """Change one thing in place, and say what."""
    if not (all_places := list(places(contents))):
        return "nothing is left"
    used = [(node[key], trail) for node, key, trail in all_places if key == "array" and str(node[key]) in arrays]
    if used and chance.random() < 0.45:
        (name, trail), change = chance.choice(used), chance.choice(list(ARRAY_CHANGES))
        name = str(name)
        if arrays[name].ndim and arrays[name].size:
            arrays[name] = np.asarray(ARRAY_CHANGES[change](arrays[name]))
        return f"{trail}: {change}"
    # Mostly the values, as nearly any change to the structure around them is refused at once.
    values = [place for place in all_places if place[1] == 1] or all_places
    node, key, trail = chance.choice(values if chance.random() < 0.8 else all_places)
    if chance.random() < 0.15:
        del node[key]
        return f"{trail}: deleted"
    other, other_key, _ = chance.choice(all_places)
    node[key] = copy.deepcopy(other[other_key] if chance.random() < 0.15 else chance.choice(ODD_VALUES))
    return f"{trail} = {json.dumps(node[key])[:60]}"


def run_case(original, path, chance):
    """What came of one case, and a description of the fault if there was one."""
    arrays, version = container.read_arrays(str(original)), container.read_version(str(original))
    contents = json.loads(arrays.pop("contents").tobytes())
    changes = [mutate(contents, arrays, chance) for _ in range(chance.choice([1, 1, 1, 2, 3]))]
    with open(path, "wb") as file:
        container.write_arrays(
            file, arrays | {"contents": np.frombuffer(json.dumps(contents).encode(), np.uint8)}, version
        )
    model = None
    try:
        model = samples.load(original.stem, path)
        samples.answers(original.stem, model)
    except Exception as error:
        has_no_k = "n_neighbors = null" in str(changes)  # scikit-learn allows it at fit, and raises TypeError later
        if isinstance(error, ValueError | TypeError if has_no_k else ValueError) and not _left_its_bounds(error):
            return "refused" if model is None else "raised", None
        frame = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
        return "fault", f"{original.stem}: {changes}: {error!r:.150} at {Path(frame.filename).name}:{frame.lineno}"
    return "answered", None


def _left_its_bounds(error):
    return str(error.__cause__) == "index is out of bounds"  # Numba's words; load would pass it off as damage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100, help="for each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("files", nargs="*", type=Path, default=samples.saved_files())
    options = parser.parse_args()
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # prints the stack, and then the signal ends the process
    warnings.simplefilter("ignore")
    outcomes = dict.fromkeys(["refused", "raised", "answered", "fault"], 0)
    with tempfile.TemporaryDirectory() as folder:
        for original in options.files:
            for case in range(options.cases):
                signal.setitimer(signal.ITIMER_PROF, SECONDS)
                chance = random.Random(f"{options.seed} {original.stem} {case}")
                outcome, fault = run_case(original, Path(folder) / "model", chance)
                outcomes[outcome] += 1
                if fault:
                    print(fault, flush=True)
    print(json.dumps(outcomes))
    sys.exit(outcomes["fault"] > 0)


if __name__ == "__main__":
    main()
