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
    constant,
    emitted,
    join,
    loop,
    minimum,
    set_bits,
    stack,
    when,
    where,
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

    scores: Any  #: int32 (queries, capacity)
    rows: Any  #: int32, likewise
    counts: Any
    thresholds: Any  #: int32: the highest score that passes
    chosen: Any  #: int64 scratch, with room for one query's candidates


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
def _filter(pairs: Pairs, query: Value, first: Value, last: Value, found: Candidates, spill: Array) -> None:
    for height in _each_height(pairs, query):
        for panel in loop(first, last):
            tile = _scores(pairs, query, height, panel)
            fails = [reduce(minimum, tile[line]) > found.thresholds.load(query + line) for line in range(height)]
            with when((~reduce(and_, fails)).any()):
                _append(pairs, query, panel, tile, found, spill)


@subroutine
def scan(pairs: Pairs, first: int, last: int, found: Candidates) -> None:
    """Filter a block of panels, which stays in the cache while all queries pass over it."""
    spill = stack(np.int32)
    for query in range(0, pairs.n_queries, TILE_QUERIES):
        _filter(pairs, query, first, last, found, spill)


@emitted
def _keep_minima(pairs: Pairs, query: Value, step: Value, n_slots: Value, found: Candidates) -> None:
    width = pairs.code.panel_rows()
    for height in _each_height(pairs, query):
        slot = Variable(n_slots * 0)
        for panel in loop(0, pairs.n_rows // width, step):
            rows = constant(list(range(width)), INT32) + (panel * width).to(INT32)
            for line, vectors in enumerate(_scores(pairs, query, height, panel)):
                at = (query + line) * found.scores.shape[1] + slot.value
                scores, held = join(vectors), found.scores.load(at, width)
                found.rows.store(at, where(scores < held, rows, found.rows.load(at, width)))
                found.scores.store(at, minimum(scores, held))
            slot.value = where(slot.value + width < n_slots, slot.value + width, 0)


@subroutine
def sample(pairs: Pairs, step: int, n_slots: int, found: Candidates) -> None:
    """Deal the rows of every ``step``-th whole panel into slots, and make each slot's best row a candidate.

    It takes no branch, so it is the cheap way to a first threshold. There must be a row for every slot.
    """
    for query in range(pairs.n_queries):
        found.counts[query] = n_slots
        for slot in range(n_slots):
            found.scores[query, slot] = OPEN
    for query in range(0, pairs.n_queries, TILE_QUERIES):
        _keep_minima(pairs, query, step, n_slots, found)
