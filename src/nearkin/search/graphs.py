"""The rows of an index among themselves."""

from typing import Any

import numpy as np

from nearkin.search.answer_size import SMALL_ANSWER, check_nearest_fits
from nearkin.search.changes import first_contents
from nearkin.search.contents import Contents
from nearkin.search.ids import Ids
from nearkin.search.inputs import as_radii, check_k
from nearkin.search.permits import EVERY_ROW
from nearkin.search.results import Floats, without_own


def _in_one_part(contents: Contents) -> Contents:
    """The same rows, named by their places. Copying them costs less than any search of all of them."""
    if len(contents.segments) == 1 and not contents.segments[0].n_removed:
        return contents.by_place()
    return first_contents(contents.opener, contents.rows, None, False)


def graph_of(contents: Contents, k: Any) -> tuple[Floats, Ids]:
    if (k := check_k(k, None)) >= contents.n_rows:
        raise ValueError(f"k must be below the number of rows ({contents.n_rows}), as a row is not its own neighbour.")
    if contents.n_rows * k > SMALL_ANSWER:
        check_nearest_fits(contents.n_rows, k + 1)
    part = _in_one_part(contents).segments[0].part
    distances, places = without_own(part.nearest(part.rows, k + 1), k)
    return distances, places if contents.only_part else contents.ids[places]


def pairs_of(contents: Contents, radius: Any) -> tuple[Ids, Ids, Floats]:
    if np.ndim(radius):
        raise ValueError("radius must be one number, as both rows of a pair share it.")
    whole = _in_one_part(contents)
    matches = whole.matches(whole.rows, as_radii(radius, whole.n_rows), EVERY_ROW)
    ids, firsts = contents.ids, matches.queries
    kept = firsts < matches.indices
    return ids[firsts[kept]], ids[matches.indices[kept]], matches.distances[kept]
