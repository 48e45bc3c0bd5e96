"""The filter: score a tile of queries against a panel of rows in registers, and keep only what passes."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from math import gcd
from operator import and_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.instructions import TILE_QUERIES, TILE_REGISTERS
from nearkin.kernels.jit import subroutine
from nearkin.kernels.marks import STRIDE, Marks
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    constant,
    emitted,
    join,
    loop,
    minimum,
    stack,
    when,
    where,
)

#: The most rows that are filtered at a time.
BLOCK_ROWS = 512
#: The threshold of a query that wants nothing more.
CLOSED = -(2**31)
OPEN = 2**31 - 1


class Pairs(NamedTuple):
    """Encoded queries and rows. Queries are padded to whole tiles, and rows to whole panels."""

    code: Code
    queries: Any  #: (tiles, headers + words, queries of a tile)
    panels: Any  #: (panels, 1 + words, rows of a panel)
    n_queries: int
    n_rows: int


class Candidates(NamedTuple):
    """For each query, the rows that passed the filter and have not been measured."""

    scores: Any  #: int32, with a line for each query of a run
    rows: Any  #: int32, likewise
    counts: Any
    thresholds: Any  #: int32: the highest score that passes


class _Held(NamedTuple):
    """The tiles of a block in which some pair passed."""

    scores: Any  #: int32, with room for a whole block
    panels: Any
    masks: Any


def _scores(pairs: Pairs, query: Value, height: int, panel: Value) -> list[list[Value]]:
    """The scores of ``height`` queries against a panel: for each query, a vector for each register of rows."""
    code, queries, panels = pairs[:3]
    lanes, n_words = code.register_rows(), panels.shape[1] - 1
    lines, registers = range(height), range(TILE_REGISTERS)
    start = query * queries.shape[1] - query % TILE_QUERIES * (queries.shape[1] - 1)

    def query_word(line: int, word: Any) -> Value:
        return queries.load(start + word * TILE_QUERIES + line).repeat(lanes)

    def row_words(word: Any) -> list[Value]:
        first = (panel * panels.shape[1] + word) * code.panel_rows()
        return [panels.load(first + register * lanes, lanes) for register in registers]

    totals = [[Variable(code.base(header)) for header in row_words(0)] for _ in lines]

    def add_chunk(chunk: Any, first: Any, last: Value) -> None:
        partials = [
            [Variable(code.start(query_word(line, chunk), header)) for header in row_words(0)] for line in lines
        ]
        for word in loop(first, last, at_least_once=True):
            rows = row_words(word + 1)
            for line in lines:
                values = query_word(line, queries.shape[1] - n_words + word)
                for partial, row in zip(partials[line], rows, strict=True):
                    partial.value = code.step(partial.value, values, row)
        for line, at in product(lines, registers):
            totals[line][at].value += code.widen(partials[line][at].value)

    whole = (n_words - 1) // code.chunk if code.has_chunks else 0
    for chunk in loop(0, whole) if code.has_chunks else ():
        add_chunk(chunk, chunk * code.chunk, (chunk + 1) * code.chunk)
    add_chunk(whole, whole * code.chunk, n_words)  # apart, so that its totals stay in the registers
    headers = row_words(0)
    return [
        [code.finish(totals[line][at].value, query_word(line, 0), headers[at]).to(INT32) for at in registers]
        for line in lines
    ]


def _tiles(pairs: Pairs, first: Value) -> Iterator[tuple[Value, int]]:
    """The first query and the height of a whole tile or, for the last few queries, of each of their pairs."""
    are_few = pairs.n_queries - first <= TILE_QUERIES - 2
    with when(~are_few, rarely=False):
        yield first, TILE_QUERIES
    for query in loop(first, where(are_few, pairs.n_queries, first), 2):
        yield query, 2


def _append(pairs: Pairs, query: Value, height: int, n_tiles: Value, held: _Held, found: Candidates) -> None:
    """Add to the candidates the pairs of the held tiles that pass."""
    width, marks = pairs.code.panel_rows(), Marks(held.masks)
    size, lanes = height * width, gcd(height * width, STRIDE)
    for tile in loop(0, n_tiles):
        for first in range(0, size, lanes):
            lines = range(first // width, (first + lanes - 1) // width + 1)
            limits = join([found.thresholds.load(query + line).repeat(lanes // len(lines)) for line in lines])
            fails = held.scores.load(tile * size + first, lanes) > limits
            marks.add(tile * size + first, fails.bits() ^ ((1 << lanes) - 1))
    for _, place in marks:
        tile, within = (part.to(INT64) for part in (place.to(INT32) // size, place.to(INT32) % size))
        owner, row = query + within // width, held.panels.load(tile) * width + within % width
        count = found.counts.load(owner)
        slot = owner * found.scores.shape[1] + count
        found.scores.store(slot, held.scores.load(place))
        found.rows.store(slot, row.to(INT32))
        found.counts.store(owner, count + (row < pairs.n_rows).to(INT64))


@emitted
def _filter(pairs: Pairs, first_query: Value, first: Value, last: Value, held: _Held, found: Candidates) -> None:
    """A tile is always written down, and the next overwrites it unless a pair passed: a branch would mispredict."""
    width = pairs.code.panel_rows()
    for query, height in _tiles(pairs, first_query):
        n_tiles = Variable(constant(0, INT64))
        for panel in loop(first, last):
            tile = _scores(pairs, query, height, panel)
            held.panels.store(n_tiles.value, panel)
            fails = []
            for line, vectors in enumerate(tile):
                held.scores.store((n_tiles.value * height + line) * width, join(vectors))
                fails.append(reduce(minimum, vectors) > found.thresholds.load(query + line))
            n_tiles.value += (~reduce(and_, fails)).any().to(INT64)
        _append(pairs, query, height, n_tiles.value, held, found)


@subroutine
def scan(pairs: Pairs, first: int, last: int, held: Any, found: Candidates) -> None:
    """Filter a block of panels, which stays in the cache while all queries pass over it."""
    scratch = _Held(held, stack(np.int64), stack(np.int64))
    for query in range(0, pairs.n_queries, TILE_QUERIES):
        _filter(pairs, query, first, last, scratch, found)


@emitted
def _store(pairs: Pairs, queries: list[Value], panels: list[Value], table: Array) -> None:
    """Store every score of a range of queries and a range of panels, which has a step, in its place in a table."""
    (first_query, last_query), (first, last, step) = queries, panels
    width, length = pairs.code.panel_rows(), table.shape[1]
    for tile_start in loop(first_query, last_query, TILE_QUERIES):
        for query, height in _tiles(pairs, tile_start):
            place = Variable((query - first_query) * length + first // step * width)
            for panel in loop(first, last, step):
                for line, vectors in enumerate(_scores(pairs, query, height, panel)):
                    table.store(place.value + line * length, join(vectors))
                place.value += width


@subroutine
def store_scores(pairs: Pairs, queries: tuple[int, int], panels: tuple[int, int, int], table: Any) -> None:
    _store(pairs, queries, panels, table)
