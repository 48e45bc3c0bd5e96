"""Every cost that a plan rests on, in processor cycles, and the estimates that are made from them.

No value here can change an answer. ``python -m benchmarks.costs`` measures the main ones on the machine at hand, and
``python -m benchmarks.sweep`` shows what a change does to whole searches.
"""

from functools import lru_cache
from math import exp, log, log2, sqrt
from typing import NamedTuple

#: Only to show estimates as times.
CYCLES_PER_MILLISECOND = 3e6

# Threads and calls

#: The least work that repays waking a thread.
WAKING = 1.5e5
#: The most that one kernel call should do, so that Ctrl-C is noticed in time.
LONGEST_KERNEL_CALL = 3e8
#: What Python adds to a call that goes through a filter, and to one that also goes through boxes.
FILTER_CALL, BLOCKS_CALL = 1.6e4, 5e4
#: The work of a batch of queries at which Python's share no longer shows.
BATCH = 4e6


def threads_for(cycles: float, threads: int) -> int:
    """How many of ``threads`` some work repays. They are woken one by one, so each further one needs more."""
    return max(1, min(threads, int(sqrt(2 * cycles / WAKING))))


def elapsed(cycles: float, threads: int) -> float:
    """The cycles that pass while the threads that are worth waking share some work."""
    threads = threads_for(cycles, threads)
    return cycles / threads + (threads - 1) * WAKING / 2


# Caches, in bytes

#: A scan takes panels in runs that fit the first cache or, if one panel fills half of that, the second.
FIRST_CACHE, SECOND_CACHE = 20_000, 120_000
#: Beyond the first size, a row that is fetched at random has left the core's own caches; beyond the second, all caches.
CORE_CACHES, ALL_CACHES = 1 << 22, 1 << 24
#: A batch's queries, in float64, and its neighbours stay in the second cache up to so many values.
BATCH_CELLS, BATCH_NEIGHBORS = 1 << 16, 100_000
FEWEST_IN_BATCH, MOST_IN_BATCH = 16, 4096
#: A filter's batches are larger, as each reads all rows: at least the first, if the cache holds so many values.
FILTER_BATCH, FILTER_BATCH_CELLS, FILTER_BATCH_CANDIDATES = 240, 270_000, 1e6
#: Panels of more than so many bytes are read once for several tiles of queries, whose stored scores must stay cached.
CACHED_SAMPLE, STORED_SCORES, MOST_STORED_TILES = 1 << 18, 100_000, 8
#: A tree of more bytes than this is searched by so many queries or more in the order of their places.
CACHED_TREE, FEWEST_ORDERED_QUERIES = 1 << 20, 2048

# Exact distances


class Distance(NamedTuple):
    """The cost of one exact distance."""

    column: float
    finish: float = 7.0


PLAIN_DISTANCE, COSINE_DISTANCE, JACCARD_DISTANCE = Distance(0.45), Distance(0.55), Distance(1.5)
HAVERSINE_DISTANCE, PACKED_DISTANCE = Distance(80.0), Distance(1.5)
#: Minkowski's, by products for a small whole or half p, and by ``pow`` otherwise.
PRODUCT_POWER_DISTANCE, POW_DISTANCE = Distance(2.0, 60.0), Distance(50.0, 60.0)
NAN_EUCLIDEAN_DISTANCE, GOWER_DISTANCE = Distance(1.2, 15.0), Distance(1.8, 15.0)
#: Time warping takes this for each cell of its band that it does not abandon, and this for each step of a series.
WARPING_CELL, WARPING_STEP = 0.3, 3.0
#: Mahalanobis takes this for each entry of its matrix.
MATRIX_ENTRY = 0.5
#: Rows that are measured in their order cost this share of rows that are picked out.
IN_ORDER = 0.9
#: To fetch a row that is picked out, from a small table and from a large one.
NEAR_FETCH, FAR_FETCH = 20, 100
#: To set up a query's list of neighbours, to deliver each, and to replace one in a sorted list and in a buffer.
KEEPING_QUERY, KEEPING_NEIGHBOR, SORTED_REPLACEMENT, BUFFERED_REPLACEMENT = 60, 16, 40, 16
#: A radius search is planned as if each query found so many rows.
RADIUS_K = 48
#: So many queries of a long radius search are counted first. If they reach this share of the rows, nothing is skipped.
RADIUS_PILOT, FEWEST_RADIUS_PILOTED, BROAD_SHARE = 3, 64, 0.3
#: Threads may share the rows of a search that measures all of them if there are so many for each neighbour.
ROWS_PER_SHARED_NEIGHBOR = 100


def keeping(k: int, offered: float, is_sorted: bool) -> float:
    """To keep and order the k nearest of so many rows, which come in no order."""
    replacement = SORTED_REPLACEMENT + k / 2 if is_sorted else BUFFERED_REPLACEMENT
    return KEEPING_QUERY + KEEPING_NEIGHBOR * k + k * log(max(1.0, offered / k)) * replacement


def measuring(exact: float, table_bytes: int) -> float:
    """To fetch and measure a row that a filter has passed."""
    return exact + (FAR_FETCH if table_bytes > CORE_CACHES else NEAR_FETCH)


# Filters

#: One vector instruction of a tile, by the bits of a register. A code says how many it takes for a word.
INSTRUCTION = {128: 0.25, 256: 0.25, 512: 0.4}
#: Starting and testing a score take as long as so many words.
SCORE_WORDS = 3
#: To store a score and read it back.
STORED_SCORE = 0.45
#: To note and pick a candidate, with the near misses that come with each true neighbour.
CANDIDATE = 40
#: One pass that picks and measures a query's best candidates, without their distances.
SETTLING = 400
#: To prepare and encode a query, for each column and in all.
QUERY_COLUMN, QUERY = 2.5, 350
#: A filter measures this many rows for each neighbour, and this many more.
MEASURED_PER_NEIGHBOR, MEASURED_BESIDES = 1.3, 6
#: To build the first filter of the smallest table, most of it in Python, and to survey each column.
FILTER_BUILD, SURVEY_COLUMN = 7e5, 300
#: To encode a value, one that must first be computed from its row, and a row.
ENCODING_VALUE, ENCODING_COMPUTED_VALUE, ENCODING_ROW = 2.0, 3.0, 10
#: A filter that is not built yet often proves too coarse, so its estimate is raised by this factor.
UNTRIED = 1.2
#: A query's candidates are settled once they are this many, and this many more for each neighbour.
ROOM, ROOM_PER_NEIGHBOR = 1024, 6
#: A sample of a scan has at least so many rows, and its bound lies this many deviations beyond the expected one.
FEWEST_SAMPLED, SAMPLE_DEVIATIONS = 128, 3
#: A scan of this length is bound by memory for up to so many tiles of queries, so threads then share the rows.
STREAMED_SCAN, STREAMED_TILES = 1e5, 16
#: A call of so many queries and cycles first tries a few of them, to see which filter suits them.
FEWEST_PILOTED, PILOTED_CALL = 256, 6e6
#: On principal axes a query may measure this many times more rows in vain, as the next filter is not built yet.
AXES_PATIENCE = 5


def scoring(n_words: float, instructions: float, register_rows: int, register_bits: int) -> float:
    """To score one query against one row."""
    return (n_words + SCORE_WORDS) * instructions * INSTRUCTION[register_bits] / register_rows


def measured_rows(k: int) -> float:
    return MEASURED_PER_NEIGHBOR * k + MEASURED_BESIDES


def filter_build(n_rows: int, width: int, is_computed: bool, threads: int) -> float:
    per_row = width * (ENCODING_COMPUTED_VALUE if is_computed else ENCODING_VALUE) + ENCODING_ROW
    return FILTER_BUILD + SURVEY_COLUMN * width + elapsed(n_rows * per_row, threads)


def room(k: int) -> int:
    return ROOM + ROOM_PER_NEIGHBOR * k


def sampled_rank(k: int, step: int) -> int:
    """The neighbour in a sample of one row in ``step`` whose distance nearly always holds k rows of the whole."""
    return min(k, int(k / step + SAMPLE_DEVIATIONS * (sqrt(k / step) + 1) - 1 / 2))


@lru_cache(64)
def sampling(n_rows: int, k: int, score: float, exact: float) -> tuple[float, int]:
    """The cheapest sample from which a scan takes its first bound: its cost beyond the scan's, and its step."""
    best, step = (n_rows * STORED_SCORE, 1), 4
    while n_rows > FEWEST_SAMPLED * step:
        rank = sampled_rank(k, step)
        if n_rows / step > 2 * rank + FEWEST_SAMPLED:
            cycles = n_rows / step * (score + STORED_SCORE) + rank * step * CANDIDATE
            best = min(best, (cycles + (rank + MEASURED_BESIDES) * exact + SETTLING, step))
        step *= 2
    return best


# Blocks

#: The most and the fewest rows of a block. Between them, it has as many as take about so long to score.
BLOCK_ROWS, FEWEST_BLOCK_ROWS, BLOCK_SCAN = 256, 64, 400
#: A box has up to so many columns, and none whose spread is below this share of the widest's.
BOX_COLUMNS, NARROWEST_BOX_COLUMN = 64, 0.04
#: In a table of so many rows, up to so many clusters are kept apart, if they have so many blocks each on average.
FEWEST_CLUSTERED_ROWS, MOST_CLUSTERS, BLOCKS_PER_CLUSTER = 30_000, 128, 4
#: So many rows are sampled for each cluster, and clusters must be this many times further apart than they are wide.
CLUSTER_SAMPLE, CLUSTER_GAP = 8, 1.25
#: A table is cut into blocks if it has so many, and they are used if each neighbour leaves so many rows to skip.
FEWEST_BLOCKS, ROWS_PER_SKIPPING_NEIGHBOR = 16, 32
#: A query's first bound comes from adjacent blocks that have this many rows for each neighbour.
HOME_ROWS_PER_NEIGHBOR = 4
#: To bound one column of a box, and the boxes that are bounded for each block that is visited.
BOX_COLUMN, BOXES_PER_VISIT = 0.2, 4
#: What a visit to a block costs beyond its scores, and the passes in which a query tightens its bound.
VISIT, SETTLINGS = 60, 3
#: A query visits this many times the blocks that its final bound would leave, as its bound starts loose.
DETOUR = 1.1
#: A batch holds at most so many pairs of a query and a block.
BATCH_VISITS = 1 << 20
#: To halve a row's cell once, in a small table and in a large one.
NEAR_HALVING, FAR_HALVING = 10, 22
#: What building blocks costs in Python, and for each coordinate of a row.
BLOCKS_BUILD, BLOCKS_COORDINATE = 1e6, 4


def block_rows(score: float) -> int:
    """Smaller blocks leave fewer rows to scan, but more boxes to bound."""
    return max(FEWEST_BLOCK_ROWS, min(BLOCK_ROWS, 1 << int(log2(BLOCK_SCAN / score + 1))))


def halvings(n_rows: int, cell_rows: int, table_bytes: int) -> float:
    """For each row, to order the table into cells."""
    return log2(n_rows / cell_rows + 1) * (FAR_HALVING if table_bytes > ALL_CACHES else NEAR_HALVING)


def blocks_build(n_rows: int, width: int, threads: int) -> float:
    columns = min(width, BOX_COLUMNS)
    per_row = halvings(n_rows, BLOCK_ROWS, 4 * n_rows * columns) + columns * BLOCKS_COORDINATE + FAR_FETCH
    return BLOCKS_BUILD + elapsed(n_rows * per_row, threads)


def skipping(n_rows: int, width: int, k: int, share: float, score: float, measure: float) -> float:
    """For one query, to scan the blocks that hold a share of the rows, and to tighten its bound on the way."""
    size = block_rows(score)
    visits = max(min(1.0, share * DETOUR) * n_rows, HOME_ROWS_PER_NEIGHBOR * k) / size + 1
    boxes = min(n_rows / size, BOXES_PER_VISIT * visits) + 2 * FEWEST_BLOCKS * log(n_rows / size, 16)
    settling = SETTLINGS * (SETTLING + k * CANDIDATE) + (SETTLINGS - 1) * measured_rows(k) * measure
    return visits * (size * score + VISIT) + boxes * min(width, BOX_COLUMNS) * BOX_COLUMN + settling


# Looking at the rows

#: A table's layout is chosen for so many neighbours, whatever a call asks for. So it does not depend on past calls.
USUAL_K = 10
#: A look at the rows may cost this share of the search that it could speed up.
LOOK_BUDGET = 0.025
#: Fitting axes may cost this share, as an earlier look has shown that they are likely to help.
AXES_BUDGET = 0.1
#: A probe cuts so many sampled rows into blocks of this size, and asks how many of them some of those rows visit.
PROBE_ROWS, PROBE_BLOCK_ROWS, PROBE_QUERIES = 2048, 16, 12
#: What a probe costs in Python and in ordering its rows.
PROBE = 1.5e6
#: The share of blocks that is visited falls with their number, to the power (share ** this − 1).
LEVELLING = 0.25
#: Another layout replaces one that is built only if it takes at most this share of the time.
WORTH_REBUILDING = 0.8


def probing(exact: float) -> float:
    return PROBE + PROBE_ROWS * PROBE_QUERIES * exact


def visited_share(probed: float, n_cells: float) -> float:
    """The share of so many cells that a query visits. The more of a probe's it did, the less that share falls."""
    return min(1.0, probed * max(1, n_cells * PROBE_BLOCK_ROWS / PROBE_ROWS) ** (probed**LEVELLING - 1))


# Principal axes

#: The most axes, the rows that they are fitted on, and the rows on which they are then judged.
MOST_AXES, FITTED_ROWS, HELD_OUT_ROWS = 192, 768, 256
#: Axes are fitted only if so many rows span fewer dimensions than this share of the columns: this many for each.
GLANCED_ROWS, FEW_DIMENSIONS, AXES_PER_DIMENSION = 48, 0.3, 20
#: One product of a projection.
PRODUCT = 1 / 12
#: What fitting axes costs in Python, in all and for each axis.
AXES_FIT, AXIS_FIT = 4e6, 5e4
#: The rows that pass for each one wanted are about e to this power, times the squares that the axes leave out as a
#: share of those between a sampled row and its nearest.
LEAKAGE = 5.5


def fitting_axes(n_axes: int, width: int) -> float:
    products = width * (2 * n_axes + 4 * FITTED_ROWS * PRODUCT)
    return AXES_FIT + n_axes * (AXIS_FIT + products) + (FITTED_ROWS + HELD_OUT_ROWS) * width * BLOCKS_COORDINATE


def projecting(n_axes: int, width: int) -> float:
    """To project one point."""
    return width * (n_axes * PRODUCT + 1)


def leaked_rows(k: int, lost: float) -> float:
    """The rows that pass a filter on axes, beyond those that would pass one on all columns."""
    return (k + MEASURED_BESIDES / 2) * (exp(min(LEAKAGE * lost, 50)) - 1)


# Self-joins

#: A self-join cuts the rows into about so many runs, whose lengths lie between these.
JOIN_RUNS, SHORTEST_RUN, LONGEST_RUN = 16, 1024, 8192
#: A run has at least so many rows for each neighbour, as it gives its rows their first bounds.
RUN_ROWS_PER_NEIGHBOR = 16
#: Scoring a pair for both of its rows takes this share of scoring it twice.
JOINED = 0.56
#: A run's rows all hold candidates at once, so each has less room than a query of a batch: so many for each neighbour.
JOINED_ROOM_PER_NEIGHBOR = 4


def joining(n_rows: int, n_runs: int, k: int, score: float, measure: float) -> float:
    """For one row: its own run, half of the others, and the candidates that each of them brings."""
    own = n_rows / n_runs * (score * (1 - JOINED) + STORED_SCORE)
    later = n_runs * SETTLING + log(n_runs) * (k * CANDIDATE + measured_rows(k) * measure)
    return own + n_rows * score * JOINED + later


# Trees

#: What building a tree costs in Python, in all and for each column, and the share that no thread can help with.
TREE_BUILD, TREE_BUILD_COLUMN, SERIAL_BUILD = 2e5, 500, 0.1
#: To place a row in a tree: in all, and for a value that is cached, that must be computed, or that is fetched afar.
TREE_ROW, TREE_VALUE, TREE_COMPUTED_VALUE, TREE_FAR_VALUE = 30, 4, 6, 8
#: A walk: in all, for each neighbour, for each leaf, and for each value of a leaf in a small and in a large table.
WALK, WALK_NEIGHBOR, WALK_LEAF, NEAR_LEAF_VALUE, FAR_LEAF_VALUE = 100, 28, 100, 0.33, 0.6
#: A tree that only bounds the metric measures this many rows for each neighbour, and this many more.
TREE_MEASURED_PER_NEIGHBOR, TREE_MEASURED_BESIDES = 3, 16
#: A query visits this many times the rows of the leaves that a ball of k rows touches.
TREE_DETOUR = 1.8


def tree_build(n_rows: int, width: int, leaf: int, table_bytes: int, is_computed: bool, threads: int) -> float:
    value = TREE_VALUE + TREE_COMPUTED_VALUE * is_computed + TREE_FAR_VALUE * (table_bytes > ALL_CACHES)
    work = n_rows * (halvings(n_rows, leaf, table_bytes) + width * value + TREE_ROW)
    return TREE_BUILD + TREE_BUILD_COLUMN * width + SERIAL_BUILD * work + elapsed((1 - SERIAL_BUILD) * work, threads)


def tree_visits(n_rows: int, width: int, leaf: int, k: int, probed: float) -> float:
    """The rows that a query visits: as if they lay evenly in all columns, unless a probe has visited a lower share."""
    touched = TREE_DETOUR * 2.0 ** min(64, width * log2(k ** (1 / width) + leaf ** (1 / width)))
    seen = n_rows * visited_share(probed, n_rows / leaf) * max(1, sqrt(k / USUAL_K)) * TREE_DETOUR
    return min(n_rows, max(2 * k + leaf, min(seen, 1 / (1 / touched + 1 / n_rows))))


def leaf_visit(width: int, leaf: int, table_bytes: int) -> float:
    return WALK_LEAF + leaf * width * (FAR_LEAF_VALUE if table_bytes > ALL_CACHES else NEAR_LEAF_VALUE)


def tree_measured_rows(k: int) -> float:
    return TREE_MEASURED_PER_NEIGHBOR * k + TREE_MEASURED_BESIDES


# Serving

#: Up to this many calls of one kind are each planned anew. Later ones are planned only when their number doubles.
PLANNED_CALLS = 16
#: Among builds within this factor of the one that is due, the best for this many times the expected calls is made.
ALIKE_BUILDS, LOOK_AHEAD = 3, 64
#: ``Index.warm_up`` plans for so many calls, of so many queries and of one.
SERVED_CALLS, SERVED_BATCH = 1_000_000, 200


def expected_calls(n_calls: int, has_dropped: bool) -> int:
    """How many calls of one kind a build is expected to serve, when there have been so many before.

    Each is more evidence that the index is serving. But once one kind of call has displaced what another had built,
    only calls that have been made count, so that the two do not rebuild in turns.
    """
    return 1 + (n_calls if has_dropped else 2 * n_calls**3)


# Changes

#: New rows take in the last segment while it has at most this many times their rows.
GROWTH = 4
#: They always take in one this small, as searching it apart costs more than copying it.
SMALL_SEGMENT_ROWS, SMALL_SEGMENT_CELLS = 512, 1 << 15
#: A segment is made anew, which wins back the space, once this share of its rows has been removed.
MOST_REMOVED = 1 / 8

# Permitted rows

#: To mask a row of a filter, and to read a byte that no cache holds.
MASKING, FAR_BYTE = 1.0, 0.17
#: The share of the rows from which a tree, and an engine with no estimates, drop the other rows from their answers.
LEAST_DROPPING_SHARE_IN_TREE, LEAST_DROPPING_SHARE = 1 / 8, 1 / 4
#: A query among a few of the rows costs at least this share of one among all.
LEAST_QUERY_SHARE = 0.02
#: A query first asks for room for k and so many of its excluded rows. Left short, it asks for this many times more.
FIRST_EXCLUDED, ASKING_GROWTH = 16, 4


def streaming(n_bytes: float, table_bytes: float) -> float:
    """To read so many bytes of a table, which bounds the speed of a few queries."""
    return n_bytes * (FAR_BYTE if table_bytes > ALL_CACHES else 0)


def gathering(n_rows: int, width: int) -> float:
    """To copy some rows and build a filter of them."""
    return n_rows * (FAR_FETCH + width * ENCODING_VALUE) + filter_build(n_rows, width, False, 1)


# Other metrics

#: The filter of time warping takes the means of stretches, so many of which are as long as the window.
STRETCHES_PER_WINDOW = 6
#: Gower's filter tells apart up to so many values of a category: the commonest in a sample of so many rows.
MOST_LEVELS, LEVEL_SAMPLE = 24, 500
#: A sparse column is stored whole, as bytes, if this share of the rows use it.
WHOLE_COLUMN_SHARE = 1 / 24
#: The quick search of sparse rows is built for so many queries, and takes them in batches of about so many row sums.
FEWEST_POSTINGS_QUERIES, POSTINGS_BATCH, MOST_IN_POSTINGS_BATCH = 16, 2e8, 4096

# Repeated rows

#: Grouping pays once the usual row has so many copies besides itself, or so many in a table of few values.
COPIES, COPIES_IN_SMALL_TABLE, SMALL_TABLE_CELLS = 2, 8, 4096
#: Repeats are looked for in a table of so many values, counting so many more for each row, and of so many rows.
FEWEST_GROUPED_CELLS, GROUPED_ROW_CELLS, FEWEST_GROUPED_ROWS = 20_000, 16, 64
#: A table of whole numbers in fewer columns than this is looked at however small it is.
FEW_COLUMNS = 8
#: Multiples of a row are looked for, under a metric that cannot tell them apart, in a table of so many rows.
FEWEST_ALIGNED_ROWS = 4096
#: A search for k rows asks for this many times the groups that usually hold them, and for this many more.
SPARE_GROUP_FACTOR, SPARE_GROUPS = 1.25, 2
#: Repeated queries are looked for if measuring every row for all of them would take so long.
GROUPED_CALL = 1e8
#: To write a group's member into an answer.
MEMBER = 8
