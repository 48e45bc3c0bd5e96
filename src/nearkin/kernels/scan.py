"""The filter: score a tile of queries against a panel of rows in registers, and store only what passes."""

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.instructions import TILE_QUERIES, TILE_REGISTERS
from nearkin.kernels.jit import subroutine
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    emitted,
    join,
    loop,
    maximum,
    minimum,
    set_bits,
    stack,
    when,
)

#: The threshold of a query that wants nothing more.
CLOSED = -(2**31)
OPEN = 2**31 - 1


class Pairs(NamedTuple):
    """Encoded queries and rows. Queries are padded to whole tiles, and rows to whole panels."""

    code: Code
    queries: Any  #: (queries, headers + words)
    panels: Any  #: (panels, 1 + words, rows of a panel)
    n_queries: int
    n_rows: int


class Candidates(NamedTuple):
    """For each query, the rows that passed the filter and have not been measured."""

    scores: Any  #: int32, with a line for each query of a run
    rows: Any  #: int32, likewise
    counts: Any
    thresholds: Any  #: int32: the highest score that passes


def _scores(pairs: Pairs, query: Value, height: int, panel: Value) -> list[list[Value]]:
    """The scores of ``height`` queries against a panel: for each query, a vector for each register of rows."""
    code, queries, panels = pairs[:3]
    lanes, n_words = code.register_rows(), panels.shape[1] - 1
    lines, registers = range(height), range(TILE_REGISTERS)
    starts = [(query + line) * queries.shape[1] for line in lines]

    def query_word(line: int, word: Any) -> Value:
        return queries.load(starts[line] + word).repeat(lanes)

    def row_words(word: Any) -> list[Value]:
        first = (panel * panels.shape[1] + word) * code.panel_rows()
        return [panels.load(first + register * lanes, lanes) for register in registers]

    scores = [[Variable(code.first_score(header)) for header in row_words(0)] for _ in lines]

    def add_chunk(chunk: Any, first: Any, last: Value) -> None:
        partials = [[Variable(code.start(query_word(line, chunk))) for _ in registers] for line in lines]
        for word in loop(first, last):
            rows = row_words(word + 1)
            for line in lines:
                values = query_word(line, queries.shape[1] - n_words + word)
                for partial, row in zip(partials[line], rows, strict=True):
                    partial.value = code.step(partial.value, values, row)
        for line in lines:
            for score, partial in zip(scores[line], partials[line], strict=True):
                score.value = code.flush(score.value, partial.value)

    if code.chunk:  # the last chunk stands apart, so that the scores of narrow rows never leave the registers
        whole = (n_words - 1) // code.chunk
        for chunk in loop(0, whole):
            add_chunk(chunk, chunk * code.chunk, (chunk + 1) * code.chunk)
        add_chunk(whole, whole * code.chunk, n_words)
    else:
        add_chunk(0, 0, n_words)
    headers = row_words(0)
    return [
        [code.finish(scores[line][at].value, query_word(line, 0), headers[at]).to(INT32) for at in registers]
        for line in lines
    ]


def _each_height(pairs: Pairs, query: Value) -> Iterator[int]:
    """Writes the code for a whole tile, and again for a query alone, which a tile would slow down."""
    alone = pairs.n_queries - query == 1
    for height, applies in ((TILE_QUERIES, ~alone), (1, alone)):
        with when(applies, rarely=False):
            yield height


def _append(pairs: Pairs, query: Value, panel: Value, tile: list[list[Value]], found: Candidates, spill: Array) -> None:
    """Add to the candidates the pairs of a tile that pass."""
    width = pairs.code.panel_rows()
    masks = []
    for line, vectors in enumerate(tile):
        spill.store(line * width, join(vectors))
        masks.append((join(vectors) <= found.thresholds.load(query + line)).bits())
    per_word = 64 // width  # several queries share one mask, as each loop over a mask costs a misprediction
    for first in range(0, len(tile), per_word):
        mask = reduce(or_, (mask << line * width for line, mask in enumerate(masks[first : first + per_word])))
        for bit in set_bits(mask):
            owner, row = query + first + bit // width, panel * width + bit % width
            count = found.counts.load(owner)
            slot = owner * found.scores.shape[1] + count
            found.scores.store(slot, spill.load(first * width + bit))
            found.rows.store(slot, row.to(INT32))
            found.counts.store(owner, count + (row < pairs.n_rows).to(INT64))


@emitted
def _scan(pairs: Pairs, query: Value, line: Value, panels: list[Value], found: Candidates, spill: Array) -> None:
    first, last, step = panels
    for height in _each_height(pairs, query):
        place = Variable(line * found.scores.shape[1] + first // maximum(step, 1) * pairs.code.panel_rows())
        for panel in loop(first, last, maximum(step, 1)):
            tile = _scores(pairs, query, height, panel)
            with when(step == 0, rarely=False):
                fails = [reduce(minimum, tile[at]) > found.thresholds.load(query + at) for at in range(height)]
                with when((~reduce(and_, fails)).any()):
                    _append(pairs, query, panel, tile, found, spill)
            with when(step != 0, rarely=False):
                for at, vectors in enumerate(tile):
                    found.scores.store(place.value + at * found.scores.shape[1], join(vectors))
                place.value += pairs.code.panel_rows()


@subroutine
def scan(pairs: Pairs, queries: tuple[int, int], panels: tuple[int, int, int], found: Candidates) -> None:
    """Score a range of queries against a range of panels, which stays in the cache while they all pass over it.

    With a step of 0, the pairs that pass are added to the candidates. Otherwise every score of every ``step``-th panel
    is stored in its place, which takes no branch, and so is the cheaper way until a query has a tight threshold.
    """
    spill = stack(np.int32)
    for query in range(queries[0], queries[1], TILE_QUERIES):
        _scan(pairs, query, query - queries[0], panels, found, spill)
