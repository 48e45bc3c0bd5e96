"""Searches for the pairs of points that use up most of the filters' error bounds."""

import numpy as np
import pytest

PAIRS = 64


class Probe:
    """Scores query i against row i, with no centring, scaling or shuffling in between."""

    def __init__(self, torch, device, kind, metric, Q, X):
        from nearkin.search.gpu import filters
        from nearkin.search.gpu.distances import DeviceDistances, DeviceRows
        from nearkin.search.gpu.groups import TILE_ROWS
        from nearkin.search.gpu.placement import Placement
        from nearkin.search.metric import Metric

        measure = DeviceDistances(Metric(metric), device)
        queries, rows = (DeviceRows(torch.tensor(values, device=device)) for values in (Q, X))
        placement = Placement(measure, rows)
        placement.centre.zero_()
        placement.scale.fill_(1)
        placement.order = pairs = torch.arange(PAIRS, dtype=torch.int32, device=device)
        chosen = getattr(filters, kind)(placement, rows)
        points = chosen.place(queries)
        tagged = chosen.scan(points, 2).best[pairs, pairs]  # each group is one row and one of padding
        distances = measure.distances(queries, rows, pairs[:, None], None, lanes=1)[:, 0]
        self.scores = (tagged & -TILE_ROWS).view(torch.float32).double().cpu().numpy()
        self.cuts = chosen.bound.cuts(points, measure.radii(distances)).double().cpu().numpy()
        self.ideal = distances.cpu().numpy() ** measure.power / (2 if kind == "TensorFilter" else 1)


def climb(share_used, draw, rounds):
    """The worst share found by redrawing parts of the worst pairs so far. ``draw`` gives 2 × PAIRS × width values."""
    rng = np.random.default_rng(0)
    pairs, worst = draw(rng), -np.inf
    for _ in range(rounds):
        shares = share_used(*pairs)
        worst = max(worst, shares.max())
        parents = pairs[:, np.argsort(-shares)[np.arange(PAIRS) % 8]]
        pairs = np.where(rng.random(pairs.shape[1:]) < np.linspace(0, 1, PAIRS)[:, None] ** 3, draw(rng), parents)
    return worst


def rounds_on(device):
    return 3 if device.type == "cpu" else 200


@pytest.mark.parametrize(
    ("kind", "metric", "bits"),
    [("TensorFilter", "euclidean", 11), ("DirectFilter", "euclidean", 24), ("DirectFilter", "manhattan", 24)],
)
@pytest.mark.parametrize("size", [2.0**-48, 2.0**-14, 32.0, 32768.0])
def test_no_rounding_of_coordinates_lifts_a_score_over_its_cut(torch, device, kind, metric, bits, size):
    def draw(rng):
        # Just either side of a midpoint, or of the size under which all is 0: close, yet rounded apart.
        midpoints = size * (1 + rng.choice([0, 1, 3, 5], size=(PAIRS, 1)) * 2.0**-bits)
        gaps = size * 2.0**-bits * rng.choice([1e-3, 0.1, 1.999, 4], size=(PAIRS, 1)) * rng.uniform(0.99, 1, (PAIRS, 7))
        return np.stack([midpoints - gaps, midpoints + gaps]) * rng.choice([-1, 1], size=(PAIRS, 7))

    def share_used(Q, X):
        probe = Probe(torch, device, kind, metric, Q, X)
        return (probe.scores - probe.ideal) / (probe.cuts - probe.ideal)

    worst = climb(share_used, draw, rounds_on(device))
    assert worst <= 1
    if kind == "DirectFilter" and size >= 1:
        assert worst > 0.9, "the search no longer finds the hard cases"


@pytest.mark.parametrize("width", [16, 128, 784])
def test_float32_summation_uses_under_half_of_its_bound(torch, device, width, record_property):
    from nearkin.search.gpu.bounds import summation_error

    if width > 128 and device.type == "cpu":
        pytest.skip("too slow under the interpreter")

    def draw(rng):
        # Products of one sign, some of them just too small to register beside the others, and a sum that cancels.
        exponents = rng.integers(0, 15, size=(PAIRS, 1)) * (rng.random((PAIRS, width)) > rng.random((PAIRS, 1)) ** 4)
        X = (rng.uniform(1, 2, (PAIRS, width)) * 2.0 ** (10 - exponents)).astype(np.float16).astype(np.float64)
        return np.stack([X, X])

    def share_used(Q, X):
        probe = Probe(torch, device, "TensorFilter", "euclidean", Q, X)
        assert (probe.scores <= probe.cuts).all()
        return np.abs(probe.scores) / (summation_error(width) * 2 * (X**2).sum(axis=1))

    worst = climb(share_used, draw, rounds_on(device))
    record_property("worst_share", float(worst))
    assert 0 < worst < 0.5
