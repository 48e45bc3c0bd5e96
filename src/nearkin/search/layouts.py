"""How a table's filters may be laid out, what each layout costs, and the looks at the rows that tell.

All of it follows from the rows alone, so no query can lead an index astray.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code, WordProducts
from nearkin.kernels.collectors import Collector
from nearkin.kernels.columns import LANES
from nearkin.kernels.instructions import TILE_QUERIES
from nearkin.search import costs, self_join
from nearkin.search.axes import Axes, count_worth_fitting, fit_axes
from nearkin.search.blocks import Blocks
from nearkin.search.direct import Direct
from nearkin.search.filters import score_cycles
from nearkin.search.grids import Survey
from nearkin.search.inputs import sample_rows
from nearkin.search.metric import Metric
from nearkin.search.searchers import keeping_cycles
from nearkin.search.space import Space, space_of


class Layout(NamedTuple):
    """The first filter's columns, and whether the rows are in blocks."""

    space: Space
    code: type[Code]
    axes: Axes | None = None
    #: The share of the rows that a query cannot skip, or None if they stay in their own order.
    share: float | None = None
    #: The axes of the blocks' boxes, where the filter is on the columns.
    box_axes: Axes | None = None

    def __str__(self) -> str:
        columns = f"{len(self.axes.vectors)} principal axes" if self.axes else "the columns"
        boxes = f" with boxes on {len(self.box_axes.vectors)} principal axes" if self.box_axes else ""
        blocks = f", in blocks{boxes}, of which about {self.share:.1%} are scanned" if self.share else ""
        return f"a filter on {columns}{blocks}"

    @property
    def projected_width(self) -> int:
        axes = self.axes or self.box_axes
        return len(axes.vectors) if axes else 0

    @property
    def width(self) -> int:
        return len(self.axes.vectors if self.axes else self.space.factors)

    def skips(self, k: int) -> bool:
        return self.share is not None and costs.ROWS_PER_SKIPPING_NEIGHBOR * k <= len(self.space.rows)

    def run_length(self, k: int, threads: int) -> int:
        """That of a self-join which scores each pair once, or 0 if there is none or it would be slower."""
        if self.axes or self.share is not None or not self.space.is_symmetric:
            return 0
        length = self_join.run_length(len(self.space.rows), k, score_cycles(self.code, self.width), threads)
        return length if length and self.query_cycles(k, length) < self.query_cycles(k) else 0

    def query_cycles(self, k: int, run_length: int = 0) -> float:
        space, n_rows, score = self.space, len(self.space.rows), score_cycles(self.code, self.width)
        measure = 0 if space.seems_whole and not self.axes else costs.measuring(space.exact_cycles, space.rows.nbytes)
        if run_length:
            scan = costs.joining(n_rows, -(-n_rows // run_length), k, score, measure)
        elif self.share is not None and self.skips(k):
            scan = costs.skipping(n_rows, self.width, k, self.share, score, measure)
        else:
            scan = n_rows * score + costs.sampling(n_rows, k, score, space.exact_cycles)[0]
        measured, encoding = costs.measured_rows(k), costs.QUERY + costs.QUERY_COLUMN * len(space.factors)
        if self.axes:
            measured += costs.leaked_rows(k, self.axes.lost[-1])
        if self.projected_width:
            encoding += costs.projecting(self.projected_width, len(space.factors)) * (1 + (self.share is not None))
        return scan + min(n_rows, measured) * measure + keeping_cycles(k, k) + encoding

    def call_cycles(self, count: int, k: int, threads: int, is_self_join: bool) -> float:
        """A tile with few queries costs as much as one with more."""
        idle = (count % 2 + (count < TILE_QUERIES)) * len(self.space.rows) * score_cycles(self.code, self.width)
        query = self.query_cycles(k, self.run_length(k, threads) if is_self_join else 0)
        if self.share is not None and self.skips(k):
            return costs.BLOCKS_CALL + costs.elapsed(count * query + idle * self.share, min(threads, count))
        n_bytes = len(self.space.rows) * (4 + self.width * self.code.word.width / 8 / self.code.columns_per_word)
        return costs.FILTER_CALL + costs.elapsed(max(count * query + idle, costs.streaming(n_bytes, n_bytes)), threads)

    def build_cycles(self, threads: int) -> float:
        n_rows, cycles = len(self.space.rows), 0.0
        if self.projected_width:
            cycles += costs.elapsed(n_rows * costs.projecting(self.projected_width, len(self.space.factors)), threads)
        if self.share is not None:
            cycles += costs.blocks_build(n_rows, self.width, threads)
        return cycles + costs.filter_build(n_rows, self.width, self.space.embeds, threads)


class Layouts:
    """The layouts that are known. Each look adds some, and is taken once a search is long enough to afford it."""

    def __init__(self, space: Space, metric: Metric) -> None:
        self._space, self._metric = space, metric
        self.known = [Layout(space, space.ladder[0])]
        self.survey: Survey | None = None
        self._probe: _Probe | None = None
        self.probed_share = 1.0  #: of the blocks of a sample, on the columns themselves
        self._n_axes: int | None = None if WordProducts in space.ladder else 0  # to be fitted; None if not yet known

    def take_survey(self) -> Survey:
        """Leave out the codes that are too coarse for the rows."""
        if self.survey is None:
            self.survey = survey = Survey(self._space)
            code = next(
                code for code in self._space.ladder if code is self._space.ladder[-1] or not survey.fit(code).is_coarse
            )
            self.known[0] = Layout(self._space, code)
        return self.survey

    def look(self, search_cycles: float) -> bool:
        """Take the next look, if there is one that a search of so many cycles can afford."""
        space, budget, width = self._space, costs.LOOK_BUDGET * search_cycles, len(self._space.factors)
        if budget < costs.probing(0) or len(space.rows) < costs.FEWEST_BLOCKS * costs.BLOCK_ROWS // 4:
            return False
        self.take_survey()
        if self._probe is None:
            if budget < costs.probing(space.exact_cycles) or not space.has_boxes:
                return False
            self._probe = _Probe(space, self._metric)
            self.probed_share = self._probe.share()
            self.known += self._in_blocks(self.known[0], self.probed_share)
        elif self._n_axes is None:
            self._n_axes = count_worth_fitting(space)
        elif self._n_axes and costs.fitting_axes(self._n_axes, width) < costs.AXES_BUDGET * search_cycles:
            if axes := fit_axes(space, self._n_axes):
                share = self._probe.share(box_axes := axes.first(costs.BOX_COLUMNS))
                self.known += self._in_blocks(self.known[0]._replace(box_axes=box_axes), share)
                for count in range(LANES, self._n_axes + 1, LANES):
                    layout = Layout(space, WordProducts, axes.first(count))
                    self.known += [layout, *self._in_blocks(layout, share)]
            self._n_axes = 0
        else:
            return False
        return True

    def _in_blocks(self, layout: Layout, probed_share: float) -> list[Layout]:
        if len(self._space.rows) < costs.FEWEST_BLOCKS * costs.BLOCK_ROWS:
            return []
        n_blocks = len(self._space.rows) / costs.BLOCK_ROWS
        return [layout._replace(share=costs.visited_share(probed_share, n_blocks))]


class _Probe:
    """A sample of the rows, some of which have been searched for among it."""

    def __init__(self, space: Space, metric: Metric) -> None:
        self._space: Any = space_of(metric, space.rows[sample_rows(len(space.rows), costs.PROBE_ROWS)])
        self._queries = self._space.prepare(self._space.rows[sample_rows(len(self._space.rows), costs.PROBE_QUERIES)])
        Direct(self._space, 1).collect(self._queries, found := Collector.empty(len(self._queries), 2))  # itself and one
        self._bounds, self.n_blocks = np.array(found.bounds), len(self._space.rows) / costs.PROBE_BLOCK_ROWS

    def share(self, axes: Axes | None = None) -> float:
        blocks = Blocks(axes.space(self._space) if axes else self._space, costs.PROBE_BLOCK_ROWS, 1)
        return max(blocks.share(self._queries, self._bounds), 1 / self.n_blocks)
