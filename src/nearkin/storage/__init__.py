"""The model file: no pickle, so opening a stranger's file runs no code.

    files       save and load
    models      which classes may stand in a file, and how each is taken apart and rebuilt
    migration   the contents of an older file, in their present form
    values      Python values as JSON and plain arrays
    container   the bytes: safetensors, with a version and a checksum

A file holds what a model was given or learned, never a search structure. Everything is rebuilt through the
constructors and checks that serve users' input. docs/model-file.md defines the format.
"""

from nearkin.storage.container import ModelFileError
from nearkin.storage.files import load, load_with_notes, save

__all__ = ["ModelFileError", "load", "load_with_notes", "save"]
