"""Saving and loading a model."""

import json
import os
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from nearkin.atomic import replacing
from nearkin.storage.container import ModelFileError, read_arrays, read_version, write_arrays
from nearkin.storage.migration import upgraded_fields, upgraded_notes
from nearkin.storage.models import is_model, refusal
from nearkin.storage.values import Decoder, Encoder

if TYPE_CHECKING:
    from nearkin.neighbors import BallTree, KDTree
    from nearkin.search import Index
    from nearkin.sklearn_bases import BaseEstimator

    Model = Index | KDTree | BallTree | BaseEstimator

Kind = TypeVar("Kind")


def save(model: Any, path: str | os.PathLike[str], *, notes: Any = None) -> None:
    """Write a fitted model to a file, without pickle.

    A nearest-neighbour model holds its training rows, so share the file as you would share the data. An existing
    file is replaced only once the new one is whole.

    Parameters
    ----------
    model : Index, estimator or Pipeline
        An index, estimator or automatic model of nearkin's, or a pipeline of those and scikit-learn's scalers.
    path : str or path
    notes : optional
        Anything else to keep with the model, made of dicts, lists, strings, numbers, dates and arrays.
        `load_with_notes` gives it back.

    Raises
    ------
    TypeError
        If a part of the model cannot be stored, such as a callable metric. Nothing is written.
    NotFittedError
        If the model is not fitted.

    Examples
    --------
    >>> nearkin.save(nearkin.Index(X), "rows.nearkin")  # doctest: +SKIP
    """
    if not is_model(model):
        raise refusal(model, "this model")
    if hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    encoder = Encoder()
    contents = {"model": encoder.encode(model, type(model).__name__), "notes": encoder.encode(notes, "notes")}
    text = json.dumps(contents, separators=(",", ":"), allow_nan=False).encode()
    with replacing(path) as file:
        write_arrays(file, encoder.arrays | {"contents": np.frombuffer(text, np.uint8)})


@overload
def load(path: str | os.PathLike[str], *, device: str = "cpu", mmap: bool = False) -> "Model": ...
@overload
def load(path: str | os.PathLike[str], kind: type[Kind], *, device: str = "cpu", mmap: bool = False) -> Kind: ...
def load(path: str | os.PathLike[str], kind: type = object, *, device: str = "cpu", mmap: bool = False) -> Any:
    """Read a model that `save` or ``nearkin fit --model`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    kind : type, optional
        The class that the file must hold. A type checker then knows what is returned.
    device : str, default="cpu"
        Where the model searches, such as ``"cuda"``. The file does not record where it was fitted.
    mmap : bool, default=False
        Search the dense rows of an index, or of an estimator of ``nearkin.neighbors``, where they lie in the file.
        `save` may replace the file meanwhile, but no program may write into it.

    Returns
    -------
    model : Index, estimator or Pipeline
        It predicts bit for bit what the saved one did.

    Raises
    ------
    ModelFileError
        A ``ValueError``, if the file is no model file, or is cut short, damaged or from a newer release.
    TypeError
        If the model is not of the given ``kind``.
    """
    model = load_with_notes(path, device=device, mmap=mmap)[0]
    if not isinstance(model, kind):
        raise TypeError(f"{os.fspath(path)} holds a model of the class {type(model).__name__}, not {kind.__name__}.")
    return model


def load_with_notes(path: str | os.PathLike[str], *, device: str = "cpu", mmap: bool = False) -> tuple[Any, Any]:
    """`load`, with the ``notes`` that were given to `save`, or None."""
    path = os.fspath(path)
    arrays, version = read_arrays(path, is_mapped=mmap), read_version(path)
    try:
        return _rebuild(arrays, version, device)
    except MemoryError:
        raise
    except Exception as error:  # made-up contents can raise anything on their way through the constructors
        if device == "cpu":
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise ModelFileError(f"{path} is damaged, or needs a newer nearkin: {cause}") from error
        load(path)  # a file that opens on the CPU is sound, and the error is about the device
        raise


def _rebuild(arrays: dict[str, NDArray[Any]], version: int, device: str) -> tuple[Any, Any]:
    contents = json.loads(arrays["contents"].tobytes())
    decoder = Decoder(arrays, device)
    notes = decoder.decode(contents["notes"])
    if version == 1:
        decoder.upgrade, notes = partial(upgraded_fields, notes=notes), upgraded_notes(notes)
    model = decoder.decode(contents["model"])
    if not is_model(model):
        raise ValueError("it holds no model")
    return model, notes
