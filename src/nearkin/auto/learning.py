"""Learn a space in which near rows have like targets.

This is neighbourhood components analysis on samples. Each step draws some rows, lets a few of them be predicted by
a softmax vote of the others, and moves the parameters down the gradient of that vote's log loss plus a penalty. The
penalty is divided by the number of rows, so small tables stay near a simple metric. A step's cost is fixed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array

from nearkin.auto.features import Encoding, Prior
from nearkin.auto.sample import Sample
from nearkin.auto.space import LearnedSpace, power_of_two
from nearkin.kernels.learning import Singles, add_distances, distance_gradient, look_up, look_up_gradient
from nearkin.search.progress import counted
from nearkin.search.results import Integers
from nearkin.search.threads import checkpoint

_QUERIES = 96
_VOTERS = 640
_STEPS = 200
_RATE = 0.1
#: The range of each kind of parameter. Where a column decides the target, the loss falls for as long as that column is
#: stretched, and three kinds are logarithms: without bounds they overflow. Tables with noise seldom reach these.
_BOUNDS = {"weights": (-20, 4), "warps": (-5, 5), "mixes": (-30, 30), "gates": (-20, 3)}
_Arrays = dict[str, NDArray[Any]]


class Penalties(NamedTuple):
    """The cost of each kind of parameter (see ``_Parameters``), in units of one row's log loss.

    ``entry`` is the cost of a feature's axis, or its loadings, being in use at all. It shuts out columns of noise.
    """

    weights: float
    warps: float
    mixes: float
    gates: float
    entry: float


LIGHT = Penalties(weights=4, warps=1, mixes=20, gates=4, entry=0)
HEAVY = Penalties(weights=6, warps=2, mixes=50, gates=8, entry=4)


def learn(
    encoding: Encoding, sample: Sample, penalties: Penalties, random: np.random.Generator, patience: float = 1
) -> LearnedSpace:
    """Fit a space to a sample's positions and targets. ``patience`` multiplies the number of steps."""
    vote = _ClassVote(sample) if sample.n_classes else _MeanVote(sample)
    parameters = _Parameters(encoding.priors, vote.rank, vote.outputs, random)
    starts, width = LearnedSpace.plain(encoding).starts, len(encoding.features)
    steps, n_voters = _effort(len(sample))
    steps = int(steps * patience)
    optimiser = _Adam(parameters.values, steps)
    for rows in _batches(vote.draw_weights * sample.weights_of(slice(None)), steps, n_voters, random):
        checkpoint()
        positions, groups = encoding.positions[rows], sample.groups[rows]
        axes, loadings = parameters.tables()
        coordinates = np.empty((width + vote.rank, len(rows)), np.float32)
        sums = np.zeros((len(rows), vote.outputs), np.float32)
        look_up(positions, starts, axes, loadings, coordinates, sums)
        coordinates[width:] = sums[:, : vote.rank].T

        shares = _softmax_shares(coordinates, groups[:_QUERIES, None] == groups)
        sums_gradient, gradient = np.zeros_like(sums), np.zeros_like(coordinates)
        distance_gradient(coordinates, vote.pulls(rows, shares, sums, sums_gradient), gradient)
        sums_gradient[:, : vote.rank] = gradient[width:].T

        axes_gradient, loadings_gradient = np.zeros_like(axes), np.zeros_like(loadings)
        look_up_gradient(positions, starts, axes_gradient, loadings_gradient, gradient, sums_gradient)
        optimiser.step(parameters.gradients(axes_gradient, loadings_gradient, penalties, len(sample)))
    axes, loadings = parameters.tables()
    level_unit = power_of_two(vote.scale)
    loadings[:, vote.rank :] *= vote.scale / level_unit
    return LearnedSpace(encoding.features, axes, loadings, vote.rank, level_unit, encoding.reductions)


def _effort(n_rows: int) -> tuple[int, int]:
    """The steps, and the rows in each. Both grow far more slowly than the table, and stop growing."""
    growth = (n_rows / 2000) ** 0.4
    return int(_STEPS * np.clip(growth, 0.25, 6)), min(n_rows, int(_VOTERS * np.clip(growth / 1.5, 1, 3)))


def _batches(weights: NDArray[np.float64], steps: int, size: int, random: np.random.Generator) -> Iterator[Integers]:
    """Draws of rows in proportion to their weights: one from each of ``size`` strata, so that few rows come twice."""
    order = random.permutation(len(weights))
    bounds = np.cumsum(weights[order])
    for _ in counted(steps):
        points = (np.arange(size) + random.random(size)) * (bounds[-1] / size)
        yield random.permutation(order[bounds[:-1].searchsorted(points)])


def _softmax_shares(coordinates: Singles, barred: NDArray[np.bool_]) -> Singles:
    """Each row's share of the vote for each of the first rows. The floor keeps slow subnormal numbers out."""
    distances = barred * np.float32(1e6)
    add_distances(coordinates, distances)
    shares = np.subtract(distances.min(axis=1, keepdims=True), distances, out=distances)
    np.exp(np.maximum(shares, -30, out=shares), out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


class _ClassVote:
    """The loss of a query is minus the log of its own class's share."""

    rank = outputs = 16
    scale = 1.0

    def __init__(self, sample: Sample) -> None:
        self.codes = sample.targets.astype(np.int32)
        # Rare classes are drawn more often, or most steps would see none of their rows.
        counts = np.bincount(self.codes)[self.codes]
        self.draw_weights = np.clip(0.2 * len(sample) / sample.n_classes / counts, 1, np.maximum(1, counts / 4))

    def pulls(self, rows: Integers, shares: Singles, sums: Singles, sums_gradient: Singles) -> Singles:
        """The gradient of the mean loss by the distances."""
        codes = self.codes[rows]
        agreeing = shares * (codes[: len(shares), None] == codes)
        right = agreeing.sum(axis=1, keepdims=True)
        agreeing -= shares * right
        agreeing /= (right + 0.01) * len(shares)
        return agreeing


class _MeanVote:
    """The loss of a query is Huber's, on the error of the corrected mean in units of the running error."""

    rank, outputs = 3, 4

    def __init__(self, sample: Sample) -> None:
        targets, self.scale = sample.standard_targets()
        self.targets, self.draw_weights, self.variance = targets.astype(np.float32), np.ones(len(sample)), 0.5

    def pulls(self, rows: Integers, shares: Singles, sums: Singles, sums_gradient: Singles) -> Singles:
        """The gradient of the mean loss by the distances. That by the levels goes into ``sums_gradient``."""
        residuals = self.targets[rows] - sums[:, -1]
        means = np.einsum("qr,r->q", shares, residuals)
        errors = means - residuals[: len(shares)]
        self.variance = 0.9 * self.variance + 0.1 * float(np.mean(errors**2)) + 1e-7
        limit = 2 * self.variance**0.5
        slopes = errors.clip(-limit, limit) / (self.variance * len(shares))
        shares *= slopes[:, None]
        sums_gradient[:, -1] = -shares.sum(axis=0)
        sums_gradient[: len(shares), -1] += slopes
        return shares * (means[:, None] - residuals)


class _Parameters:
    """What is learned, and how the tables of a space follow from it.

    ``weights`` are the logs of the axes' lengths. ``warps`` stretch the segments of an ordered axis, neighbouring ones
    alike, and shift the levels of an unordered one. ``mixes`` combine each feature's shapes into loadings, and
    ``gates`` are the logs of a factor on all loadings of a feature, which lets the penalty shut useless features out.
    """

    def __init__(self, priors: list[Prior], rank: int, outputs: int, random: np.random.Generator) -> None:
        sizes = np.array([len(prior.axis) for prior in priors])
        self.owners = np.repeat(np.arange(len(priors)), sizes)
        self.firsts, self.lasts = (np.cumsum(sizes) - sizes)[self.owners], (np.cumsum(sizes) - 1)[self.owners]
        self.ordered = np.array([prior.ordered for prior in priors])[self.owners]
        self.plain = np.concatenate([prior.axis for prior in priors])
        self.plain_segments = np.concatenate([np.diff(prior.axis, prepend=prior.axis[0]) for prior in priors])
        self.shapes = csr_array(block_diag([csr_array(prior.shapes) for prior in priors]), dtype=np.float32)
        self.blur = csr_array(block_diag([csr_array(_blur(prior)) for prior in priors]))
        self.shapes_back, self.blur_back = self.shapes.T, self.blur.T
        mixes = np.zeros((self.shapes.shape[1], outputs), np.float32)
        mixes[:, :rank] = random.normal(scale=0.05, size=(len(mixes), rank))
        self.unit = np.float32(len(priors) ** -0.5)
        self.values: _Arrays = {
            "weights": np.full(len(priors), np.log(4 * self.unit), np.float64),
            "warps": np.zeros(len(self.owners)),
            "mixes": mixes,
            "gates": np.zeros(len(priors)),
        }

    def tables(self) -> tuple[Singles, Singles]:
        """The ``axes`` and ``loadings`` of a space. What ``gradients`` needs of the way there is kept."""
        warps = self.blur @ self.values["warps"]
        self.lengths = np.exp(self.values["weights"])[self.owners]
        self.segments = self.plain_segments * np.exp(warps) * self.lengths
        running = np.cumsum(self.segments)
        self.axes = np.where(self.ordered, running - running[self.firsts], (self.plain + warps) * self.lengths)
        self.gates = np.exp(self.values["gates"], dtype=np.float32)[self.owners, None] * self.unit
        self.loadings = self.shapes @ self.values["mixes"] * self.gates
        last = np.zeros_like(self.loadings[:1])
        return np.concatenate([self.axes, [0]], dtype=np.float32), np.concatenate([self.loadings, last])

    def gradients(self, by_axes: Singles, by_loadings: Singles, penalties: Penalties, n_rows: int) -> _Arrays:
        """The gradient of the penalised loss by each parameter, given that of the loss by the last ``tables``."""
        by_axes, by_loadings, values = by_axes[:-1], by_loadings[:-1], self.values
        running = np.cumsum(by_axes, dtype=np.float64)
        beyond = running[self.lasts] - running + by_axes  # a segment moves its own slot and all later ones
        by_warps = np.where(self.ordered, beyond * self.segments, by_axes * self.lengths)
        by_gates = np.bincount(self.owners, np.einsum("so,so->s", by_loadings, self.loadings))
        cost = Penalties(*(penalty / n_rows for penalty in penalties))
        by_weights = np.bincount(self.owners, by_axes * self.axes)
        lengths, gates = np.exp(values["weights"]), np.exp(values["gates"])
        return {
            "weights": by_weights + cost.weights * lengths + cost.entry * lengths / (lengths + 0.08),
            "warps": self.blur_back @ by_warps + cost.warps * values["warps"],
            "mixes": self.shapes_back @ (by_loadings * self.gates) + cost.mixes * self.unit**2 * values["mixes"],
            "gates": by_gates + cost.gates * gates**2 + cost.entry * gates / (gates + 0.15),
        }


def _blur(prior: Prior) -> NDArray[np.float64]:
    """The matrix that spreads a warp parameter over the slots near its own."""
    slots = np.arange(len(prior.axis))
    if not prior.ordered:
        return np.eye(len(slots)) / len(slots) ** 0.5
    spread = np.exp(-np.abs(slots[:, None] - slots))
    return spread / np.linalg.norm(spread, axis=1, keepdims=True) * (len(slots) > 2)


class _Adam:
    """Adam, with a rate that warms up and then falls to zero. It keeps each parameter within ``_BOUNDS``.

    Warps share one step size, and so do mixes. Those for which there is little evidence then move little.
    """

    def __init__(self, values: _Arrays, steps: int) -> None:
        self.values, self.steps, self.done = values, steps, 0
        self.means = {name: np.zeros_like(value) for name, value in values.items()}
        self.squares: dict[str, Any] = dict.fromkeys(values, 0.0)

    def step(self, gradients: _Arrays) -> None:
        self.done += 1
        rate = _RATE * min(1, self.done / 10, 2 * (1 - self.done / (self.steps + 1))) / (1 - 0.9**self.done)
        for name, gradient in gradients.items():
            square = gradient * gradient
            if name == "warps":
                square = square.mean()
            elif name == "mixes":
                square = square.sum(axis=0) / len(self.values["gates"])
            self.means[name] += 0.1 * (gradient - self.means[name])
            self.squares[name] += 0.02 * (square - self.squares[name])
            size = np.sqrt(self.squares[name] / (1 - 0.98**self.done)) + 1e-9
            self.values[name] -= self.means[name] * ((rate / 2 if name == "gates" else rate) / size)
            np.clip(self.values[name], *_BOUNDS[name], out=self.values[name])
