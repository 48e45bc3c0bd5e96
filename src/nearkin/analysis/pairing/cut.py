"""The distance up to which pairs are taken for duplicates.

Pairs of different records grow steeply more frequent with the distance, so their density just above a cut tells how
many lie under it. The cut is where the duplicates under it outnumber those by most, which is in or just past the
valley between the two kinds.
"""

import numpy as np

from nearkin.search.results import Floats

_CUTS = np.arange(1, 81) / 100
#: The density above a cut is counted over this much distance.
_WINDOW = 0.1
#: The number of pairs of different records is taken to grow with this power of the distance.
_GROWTH = 6
#: Most duplicates lie under this distance. A cluster of pairs farther out is of relatives, such as one household.
_TYPICAL = 0.33
#: Pairs up to this distance count all the same if no other comes within the second number of them.
_ISOLATED, _CLEARANCE = 0.55, 0.2


def choose_cut(distances: Floats) -> float:
    """0 if no pairs stand out, but for those that are equal."""
    distances = np.sort(distances[distances > 0])
    under = np.searchsorted(distances, _CUTS, "right")
    above = np.searchsorted(distances, _CUTS + _WINDOW, "right") - under
    # The count above is raised by its standard error, so that a gap by chance is not taken for a valley.
    different = (above + np.sqrt(above)) / _WINDOW * _CUTS / _GROWTH
    surplus = under - 2 * different
    are_typical = under <= 2 * np.searchsorted(distances, _TYPICAL, "right")
    are_isolated = (_CUTS <= _ISOLATED) & (np.searchsorted(distances, _CUTS + _CLEARANCE, "right") == under)
    surplus[~(are_typical | are_isolated)] = 0
    return float(_CUTS[surplus.argmax()]) if surplus.max() > 0 else 0.0
