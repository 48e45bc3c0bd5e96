"""Dynamic time warping, as a metric of ``metrics``: eight series are warped side by side."""

import numpy as np

from nearkin.kernels.columns import LANES, Gathered
from nearkin.kernels.metrics import MetricConstants, Query
from nearkin.kernels.simd import (
    FLOAT64,
    INT64,
    Value,
    Variable,
    apply,
    constant,
    loop,
    loop_while,
    maximum,
    minimum,
    scratch_of,
    where,
)

#: Covers the rounding of the sums that decide whether to abandon.
_MARGIN = 1e-9


class Warping(MetricConstants):
    """``parameter`` is the window, in steps. A query goes on with its upper and then its lower envelope.

    The cell (i, j) is the least sum of squares on a path that ends by pairing step i of the query with step j of a row.
    One column j is held at a time. The work is abandoned once no row can end within the bound: every path crosses the
    column, and each later step of the row adds at least its squared gap to the envelope (Keogh's bound).
    """

    def measure_within(self, columns: Gathered, query: Query, bound: Value) -> Value:
        length, window, infinite = columns.width, self.parameter.to(INT64), constant(np.inf, FLOAT64, LANES)

        def outside(step: Value, values: Value) -> Value:
            gap = maximum(maximum(values - query(length + step), query(2 * length + step) - values), 0)
            return gap * gap

        to_come = Variable(columns.plain().fold(lambda at: outside(at.column, at.values)))
        limit = bound * bound * (1 + _MARGIN) + to_come.value * _MARGIN + 1e-300
        is_hopeful, step = Variable((~(to_come.value > limit)).any()), Variable(constant(0, INT64))
        # The cell (i, j) lies at the place i − j + window, so the last column has (i − 1, j − 1) at the same place.
        with scratch_of(np.float64, (2 * window + 2) * LANES) as cells:
            for place in loop(0, where(is_hopeful.value, 2 * window + 2, 0)):
                cells.store(place * LANES, where(place == window, constant(0, FLOAT64, LANES), infinite))
            for _ in loop_while(lambda: is_hopeful.value & (step.value < length)):
                j, values, previous, least = (
                    step.value,
                    columns.column(step.value),
                    Variable(infinite),
                    Variable(infinite),
                )
                for i in loop(maximum(j - window, 0), minimum(j + window + 1, length)):
                    place, gap = (i - j + window) * LANES, query(i) - values
                    before = minimum(cells.load(place, LANES), cells.load(place + LANES, LANES))
                    cells.store(place, cell := gap * gap + minimum(before, previous.value))
                    previous.value, least.value = cell, minimum(least.value, cell)
                to_come.value -= outside(j, values)
                is_hopeful.value = (~(least.value + to_come.value > limit)).any()
                step.value += 1
            return where(is_hopeful.value, apply("sqrt", cells.load(window * LANES, LANES)), infinite)

    def measure(self, columns: Gathered, query: Query) -> Value:
        return self.measure_within(columns, query, constant(np.inf, FLOAT64))
