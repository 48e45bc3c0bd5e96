"""One record for each metric. Every list of metrics, and every test of what one can do, follows from these.

A record names its code and does not import it, so that the catalog loads without Numba.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

#: What a metric's fit estimates from the rows, unless it is given.
Estimate = Literal["variances", "covariance"]


@dataclass(frozen=True)
class MetricKind:
    name: str
    aliases: tuple[str, ...] = ()
    #: Whether a sentence writes the name with a capital.
    is_proper_name: bool = True

    # Its code

    #: The module and class in ``search.space`` that serves dense rows, if the metric is compiled.
    space: str | None = None
    #: The class there that serves rows of packed bits, if it takes them.
    packed_space: str | None = None
    #: The class in ``search.generic`` that serves the others, and a compiled metric's sparse rows.
    measure: str = "FromSciPy"
    #: For the measure ``Inverted``: the names, in ``generic.terms``, of a column's term and of the ending.
    sparse_terms: tuple[str, str] = ("", "")

    # Its parameters

    #: The keys that ``metric_params`` may have, or None if the measure judges them.
    parameters: tuple[str, ...] | None = None
    #: The power to which each column's difference is raised, or None if it is the parameter p.
    power: float | None = 2.0
    estimate: Estimate | None = None
    takes_feature_weights: bool = True

    # What it is

    #: Whether it is Minkowski's distance for its power.
    is_minkowski: bool = False
    #: Whether it is the sum of the columns' terms, or a root of that, so that each column has a share in it.
    is_summed: bool = False
    #: Whether it is the square of a Euclidean distance or, between unit vectors, half of that.
    is_squared: bool = False
    ignores_length: bool = False
    #: Whether it counts the columns that differ or are not 0, rather than measuring how much.
    counts_columns: bool = False
    #: Whether rows are a latitude and a longitude, in radians.
    is_spherical: bool = False
    #: Whether rows are distances to the training rows already.
    is_precomputed: bool = False
    can_be_negative: bool = False
    allows_nan: bool = False
    #: Whether it takes columns of labels and dates, and scales each number by its range.
    reads_labels: bool = False
    #: Whether a row's columns are the steps of one series.
    is_series: bool = False
    #: Whether it means something between the coordinates that an automatic model learns.
    suits_learned_space: bool = False

    # Where it runs

    #: The trees that prune by it. A ball tree on a metric that is not compiled stands for the triangle inequality.
    trees: tuple[str, ...] = ()
    runs_on_gpu: bool = False
    #: What scikit-learn refuses it for, which programs that were written for it count on: "kd_tree" or "sparse".
    refused_by_drop_in: tuple[str, ...] = ()

    @property
    def wants_scaling(self) -> bool:
        """Whether standardising the columns keeps its meaning."""
        return not (self.counts_columns or self.is_spherical or self.is_precomputed or self.is_series)


_BOTH, _BALL = ("kd_tree", "ball_tree"), ("ball_tree",)


def _compiled(name: str, space: str, term: str, ending: str, **fields: Any) -> MetricKind:
    """A metric that treats each column apart."""
    defaults: dict[str, Any] = {"parameters": ("w",), "trees": _BOTH}
    return MetricKind(name, space=space, measure="Inverted", sparse_terms=(term, ending), **defaults | fields)


_LEARNED: dict[str, Any] = {"suits_learned_space": True}
_NORM: dict[str, Any] = {"is_minkowski": True, "is_summed": True, "runs_on_gpu": True, **_LEARNED}

KINDS = (
    _compiled("euclidean", "norms.EuclideanSpace", "POWER", "EUCLIDEAN", aliases=("l2",), **_NORM),
    _compiled(
        "sqeuclidean",
        "norms.SquaredSpace",
        "POWER",
        "TOTAL",
        is_squared=True,
        is_summed=True,
        runs_on_gpu=True,
        **_LEARNED,
    ),
    _compiled(
        "seuclidean",
        "norms.EuclideanSpace",
        "POWER",
        "EUCLIDEAN",
        parameters=("V",),
        estimate="variances",
        runs_on_gpu=True,
    ),
    MetricKind(
        "mahalanobis",
        space="embedded.MahalanobisSpace",
        measure="Compiled",
        parameters=("V", "VI"),
        estimate="covariance",
        trees=_BOTH,
        runs_on_gpu=True,
        refused_by_drop_in=("kd_tree",),
    ),
    _compiled(
        "cosine",
        "embedded.CosineSpace",
        "POWER",
        "COSINE",
        ignores_length=True,
        is_proper_name=False,
        is_squared=True,
        runs_on_gpu=True,
        **_LEARNED,
    ),
    _compiled("manhattan", "norms.ManhattanSpace", "POWER", "TOTAL", aliases=("l1", "cityblock"), power=1.0, **_NORM),
    _compiled(
        "chebyshev",
        "norms.ChebyshevSpace",
        "MISMATCH",
        "CHEBYSHEV",
        aliases=("infinity",),
        power=inf,
        is_minkowski=True,
        **_LEARNED,
    ),
    _compiled(
        "minkowski",
        "norms.MinkowskiSpace",
        "POWER",
        "MINKOWSKI",
        aliases=("p",),
        parameters=("p", "w"),
        power=None,
        is_minkowski=True,
        is_summed=True,
        **_LEARNED,
    ),
    _compiled(
        "hamming",
        "norms.HammingSpace",
        "MISMATCH",
        "HAMMING",
        packed_space="packed.PackedHammingSpace",
        power=1.0,
        counts_columns=True,
    ),
    _compiled(
        "jaccard",
        "norms.JaccardSpace",
        "MISMATCH",
        "JACCARD",
        packed_space="packed.PackedJaccardSpace",
        power=1.0,
        counts_columns=True,
    ),
    MetricKind(
        "haversine",
        space="embedded.HaversineSpace",
        measure="Compiled",
        parameters=(),
        takes_feature_weights=False,
        is_spherical=True,
        is_proper_name=False,
        trees=_BOTH,
        refused_by_drop_in=("kd_tree", "sparse"),
    ),
    _compiled(
        "inner_product", "embedded.ProductSpace", "PRODUCT", "TOTAL", parameters=(), can_be_negative=True, trees=()
    ),
    MetricKind("braycurtis", trees=_BALL),
    MetricKind("canberra", trees=_BALL),
    MetricKind("correlation", measure="Correlation"),
    MetricKind("dice", counts_columns=True, trees=_BALL),
    MetricKind("jensenshannon"),
    MetricKind(
        "nan_euclidean",
        space="gaps.NanEuclideanSpace",
        measure="Compiled",
        parameters=("copy", "missing_values", "squared"),
        is_proper_name=False,
        allows_nan=True,
        refused_by_drop_in=("sparse",),
    ),
    MetricKind(
        "gower",
        space="gaps.GowerSpace",
        measure="Compiled",
        parameters=("categorical", "ranges", "types"),
        allows_nan=True,
        reads_labels=True,
    ),
    MetricKind(
        "dtw",
        space="series.WarpingSpace",
        measure="Compiled",
        parameters=("window",),
        takes_feature_weights=False,
        is_proper_name=False,
        is_series=True,
    ),
    MetricKind("precomputed", measure="Precomputed", takes_feature_weights=False, is_precomputed=True),
    MetricKind("rogerstanimoto", aliases=("sokalmichener",), counts_columns=True, trees=_BALL),
    MetricKind("russellrao", counts_columns=True, trees=_BALL),
    MetricKind("sokalsneath", counts_columns=True, trees=_BALL),
    MetricKind("yule", counts_columns=True),
)
#: A function of two rows, under scikit-learn's name for it.
CALLABLE = MetricKind("pyfunc", measure="Called", trees=_BALL)
BY_NAME = {name: kind for kind in KINDS for name in (kind.name, *kind.aliases)}


def kind_of(metric: Any) -> MetricKind:
    """The record of a name or an alias. Anything else is taken for a callable, until ``resolve`` checks it."""
    return BY_NAME.get(metric, CALLABLE) if isinstance(metric, str) else CALLABLE


def names(wanted: Callable[[MetricKind], Any], *, with_aliases: bool = False) -> list[str]:
    """The metrics whose records pass a test."""
    return [name for name, kind in BY_NAME.items() if wanted(kind) and (with_aliases or name == kind.name)]
