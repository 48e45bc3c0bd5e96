"""The filter: score a tile of queries against a panel of rows in registers, and keep only what passes."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from math import gcd
from operator import and_
from typing import Any, NamedTuple

import numpy as np

from nearkin.kernels.codes import Code
from nearkin.kernels.instructions import TILE_QUERIES, TILE_REGISTERS
from nearkin.kernels.marks import STRIDE, Marks
from nearkin.kernels.routines import INTEGER, REAL, array_of, routine, tuple_of
from nearkin.kernels.simd import (
    INT32,
    INT64,
    Array,
    Value,
    Variable,
    constant,
    join,
    loop,
    loop_while,
    maximum,
    minimum,
    scratch,
    where,
)

#: The most rows that are filtered at a time.
LONGEST_SCAN = 512
#: The threshold of a query that wants nothing more.
CLOSED = -(2**31)
OPEN = 2**31 - 1


class Pairs(NamedTuple):
    """Encoded queries and rows. Rows are padded to whole panels."""

    code: Code  #: of the base class, outside the routines
    queries: Any  #: (queries, headers + words)
    panels: Any  #: (panels, 1 + words, rows of a panel)
    numbers: Any  #: int32: the row at each place of the panels, or -1 where there is none that may be returned


class Chosen(NamedTuple):
    """The queries ``numbers[start:stop]``, which pass over some panels together."""

    numbers: Any  #: int32
    start: Any
    stop: Any


class Candidates(NamedTuple):
    """For each query, the rows that passed the filter and have not been measured."""

    scores: Any  #: int32, with a line for each query of a run
    rows: Any  #: int32, likewise
    counts: Any
    thresholds: Any  #: int32: the highest score that passes
    first: int  #: the query of the first line


class Mirror(NamedTuple):
    """In a self-join the scanned rows are queries too, and each score serves both rows of its pair.

    The score of x for q is h(x) − q·x, where h is the header of a product code and 0 otherwise. So that of q for x is
    the same score plus h(q) less h(x).
    """

    first_query: int  #: the row that the first query is
    first_row: int  #: the first of the scanned rows, whose places are their numbers
    query_headers: Any  #: int32
    row_headers: Any  #: int32, from the first row on
    limits: Any  #: int32, likewise: the row's threshold plus its header
    found: Candidates


_INT32S, _LINES = array_of(np.int32), array_of(np.int32, 2)
CODE = tuple_of(Code, REAL)
_PAIRS = tuple_of(Pairs, CODE, _LINES, array_of(np.int32, 3), _INT32S)
_CHOSEN, _RANGE = tuple_of(Chosen, _INT32S, INTEGER, INTEGER), tuple_of(None, INTEGER, INTEGER)
_CANDIDATES = tuple_of(Candidates, _LINES, _LINES, array_of(np.int64), _INT32S, INTEGER)
_MIRROR = tuple_of(Mirror, INTEGER, INTEGER, _INT32S, _INT32S, _INT32S, _CANDIDATES)


def _in_code(code_type: type[Code], pairs: Pairs) -> Pairs:
    code = code_type(*pairs.code)
    return Pairs(code, code.words(pairs.queries), code.words(pairs.panels), pairs.numbers)


class _Held(NamedTuple):
    """The tiles of a block in which some pair passed."""

    scores: Any  #: int32, with room for a whole block
    panels: Any
    masks: Any
    queries: Any  #: those of the tile


class _Tile(NamedTuple):
    """The queries that are scored together. Where they run out, the last repeats."""

    queries: list[Value]
    are_real: list[Value]


def _scores(pairs: Pairs, tile: _Tile, panel: Value) -> list[list[Value]]:
    """The scores of a tile's queries against a panel: for each query, a vector for each register of rows."""
    code, queries, panels = pairs[:3]
    lanes, n_words = code.register_rows(), panels.shape[1] - 1
    lines, registers = range(len(tile.queries)), range(TILE_REGISTERS)

    def query_word(line: int, word: Any) -> Value:
        return queries.line(tile.queries[line]).load(word).repeat(lanes)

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


def _tiles(chosen: Chosen) -> Iterator[_Tile]:
    """A loop over whole tiles of the queries and, for the last few, over pairs."""

    def tile(first: Value, height: int) -> _Tile:
        places = [first + line for line in range(height)]
        queries = [chosen.numbers.load(minimum(place, chosen.stop - 1)).to(INT64) for place in places]
        return _Tile(queries, [place < chosen.stop for place in places])

    first = Variable(chosen.start)
    for _ in loop_while(lambda: chosen.stop - first.value > TILE_QUERIES - 2):
        yield tile(first.value, TILE_QUERIES)
        first.value += TILE_QUERIES
    for start in loop(first.value, chosen.stop, 2):
        yield tile(start, 2)


def _passing(width: int, height: int, n_tiles: Value, held: _Held, fails: Callable[..., Value]) -> Iterator[Any]:
    """A loop that gives the query, the place and the score of each pair of the held tiles that does not fail.

    ``fails`` takes a panel, some lines of its tile, the places in a line that a vector of scores covers, and those.
    """
    size, lanes, marks = height * width, gcd(height * width, STRIDE), Marks(held.masks)
    for tile in loop(0, n_tiles):
        for first in range(0, size, lanes):
            lines = range(first // width, (first + lanes - 1) // width + 1)
            places = range(first % width, first % width + lanes // len(lines))
            failing = fails(held.panels.load(tile), lines, places, held.scores.load(tile * size + first, lanes))
            marks.add(tile * size + first, failing.bits() ^ ((1 << lanes) - 1))
    for _, at in marks:
        tile, within = (part.to(INT64) for part in (at.to(INT32) // size, at.to(INT32) % size))
        yield held.queries.load(within // width), held.panels.load(tile) * width + within % width, held.scores.load(at)


def _append(found: Candidates, query: Value, row: Value, score: Value) -> None:
    count = found.counts.load(query)
    slot = (query - found.first) * found.scores.shape[1] + count
    found.scores.store(slot, score)
    found.rows.store(slot, row)
    found.counts.store(query, count + (row >= 0).to(INT64))


def _append_mirrored(mirror: Mirror, width: int, tile: _Tile, n_tiles: Value, held: _Held) -> None:
    def fails(panel: Value, lines: range, places: range, scores: Value) -> Value:
        limits = mirror.limits.load(panel * width + places.start - mirror.first_row, len(places))
        headers = join([mirror.query_headers.load(tile.queries[line]).repeat(len(places)) for line in lines])
        return scores + headers > join([where(tile.are_real[line], limits, CLOSED) for line in lines])

    for query, place, score in _passing(width, len(tile.queries), n_tiles, held, fails):
        owner = place - mirror.first_row
        own_score = score + mirror.query_headers.load(query) - mirror.row_headers.load(owner)
        _append(mirror.found, owner, (mirror.first_query + query).to(INT32), own_score)


def _filter(pairs: Pairs, chosen: Chosen, panels: list[Value], spare: Array, found: Candidates, mirror: Any) -> None:
    """A tile is always written down, and the next overwrites it unless a pair passed: a branch would mispredict."""
    width, lanes = pairs.code.panel_rows(), pairs.code.register_rows()
    held = _Held(spare, scratch(np.int64), scratch(np.int64), scratch(np.int64))
    for tile in _tiles(chosen):
        n_tiles, height = Variable(constant(0, INT64)), len(tile.queries)
        for line, query in enumerate(tile.queries):
            held.queries.store(line, query)
        for panel in loop(*panels):
            scores = _scores(pairs, tile, panel)
            held.panels.store(n_tiles.value, panel)
            fails = []
            for line, vectors in enumerate(scores):
                held.scores.store((n_tiles.value * height + line) * width, join(vectors))
                fails.append(reduce(minimum, vectors) > found.thresholds.load(tile.queries[line]))
            headers = [mirror.query_headers.load(query) for query in tile.queries] if mirror else []
            for register in range(TILE_REGISTERS if mirror else 0):
                least = reduce(minimum, (line[register] + header for line, header in zip(scores, headers, strict=True)))
                fails.append(least > mirror.limits.load(panel * width + register * lanes - mirror.first_row, lanes))
            n_tiles.value += (~reduce(and_, fails)).any().to(INT64)
        thresholds = [where(real, found.thresholds.load(query), CLOSED) for query, real in zip(*tile, strict=True)]

        def fail(_: Value, lines: range, places: range, scores: Value, thresholds: list[Value] = thresholds) -> Value:
            return scores > join([thresholds[line].repeat(len(places)) for line in lines])

        for query, place, score in _passing(width, height, n_tiles.value, held, fail):
            _append(found, query, pairs.numbers.load(place), score)
        if mirror:
            _append_mirrored(mirror, width, tile, n_tiles.value, held)


@routine(_PAIRS, _CHOSEN, _RANGE, _INT32S, _CANDIDATES)
def scan(code: type[Code], pairs: Pairs, chosen: Chosen, panels: list[Value], held: Array, found: Candidates) -> None:
    """Filter a range of panels, which stays in the cache while the queries pass over it."""
    _filter(_in_code(code, pairs), chosen, panels, held, found, None)


@routine(_PAIRS, _CHOSEN, _RANGE, _INT32S, _CANDIDATES, _MIRROR)
def scan_both_ways(code: type[Code], pairs: Pairs, *arguments: Any) -> None:
    """``scan``, with a mirror."""
    _filter(_in_code(code, pairs), *arguments)


@routine(_PAIRS, _CHOSEN, tuple_of(None, INTEGER, INTEGER, INTEGER), _CANDIDATES, INTEGER)
def store_scores(
    code: type[Code], pairs: Pairs, chosen: Chosen, panels: list[Value], table: Candidates, first_place: Value
) -> None:
    """Store every score of a range of panels, which has a step, in each query's line from ``first_place`` on.

    A row that may not be returned scores OPEN, which passes no threshold.
    """
    pairs, width = _in_code(code, pairs), code.panel_rows()
    for tile in _tiles(chosen):
        place = Variable(first_place)
        for panel in loop(*panels):
            scores = _scores(pairs, tile, panel)
            floors = where(pairs.numbers.load(panel * width, width) < 0, constant(OPEN, INT32), CLOSED)
            for query, vectors in zip(tile.queries, scores, strict=True):
                table.scores.line(query - table.first).store(place.value, maximum(join(vectors), floors))
            place.value += width


call_scan, call_scan_both_ways, call_store_scores = scan.call, scan_both_ways.call, store_scores.call
