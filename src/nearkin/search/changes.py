"""Adding, removing and updating rows. Each gives new contents, and leaves the old as they were."""

from typing import Any

import numpy as np

from nearkin.search import costs
from nearkin.search.contents import Contents
from nearkin.search.ids import Ids, check_distinct, check_same_type, shown
from nearkin.search.inputs import is_sparse
from nearkin.search.opener import Opener
from nearkin.search.results import Integers
from nearkin.search.segments import Records, Segment


def first_contents(opener: Opener, rows: Any, ids: Ids | None, borrowed: bool) -> Contents:
    count = rows.shape[0]
    _check_new_ids(ids, count)
    segments = [Segment(opener.open(rows, borrowed), range(count), ids)] if count else []
    return Contents(segments, _blank(rows, ids), count, opener)


def renumbered(contents: Contents, serials: Any, n_added: Any) -> Contents:
    """New contents with the serials, which are also the ids, that the rows had when they were stored."""
    if not (
        contents.blank.ids is None
        and type(n_added) is int
        and 0 <= n_added < 2**62
        and (serials.shape, serials.dtype) == ((contents.n_rows,), np.int64)
        and (np.diff(serials, prepend=-1, append=n_added) > 0).all()
        and serials.min(initial=0) >= 0
    ):
        raise ValueError("the numbers of the rows must ascend, and be below the number of rows that were added")
    segments = [Segment(segment.part, serials, None) for segment in contents.segments]
    return Contents(segments, contents.blank, n_added, contents.opener)


def added(contents: Contents, rows: Any, ids: Ids | None) -> Contents:
    count, blank = rows.shape[0], contents.blank
    _check_new_ids(ids, count)
    if not count:
        return contents
    if not contents.n_added:  # the first rows decide on the type of the ids
        blank = blank._replace(ids=_blank(rows, ids).ids)
    if ids is None and blank.ids is not None:
        raise ValueError("The rows of this index have their own ids, so new rows need them too: add(rows, ids=...).")
    if ids is not None:
        if blank.ids is None:
            raise ValueError(
                "This index numbers its rows itself. For ids of your own, build it with Index(X, ids=...)."
            )
        check_same_type(ids, blank.ids.dtype, "ids")
        for segment in contents.segments:
            if len(known := np.flatnonzero(segment.find(ids) >= 0)):
                raise ValueError(
                    f"The id {shown(ids, known[0])} is in the index already. Use update to change its row."
                )
    new = Records(rows, np.arange(contents.n_added, contents.n_added + count), ids)
    return Contents(_changed(contents, {}, new), blank, contents.n_added + count, contents.opener)


def removed(contents: Contents, ids: Ids) -> Contents:
    segments = _changed(contents, _locate(contents, ids)[0], None)
    return Contents(segments, contents.blank, contents.n_added, contents.opener)


def updated(contents: Contents, ids: Ids, rows: Any) -> Contents:
    """The new rows keep the serials of the old, and so their places in the order."""
    _check_count(ids, rows.shape[0])
    gone, serials = _locate(contents, ids)
    new = Records(rows, serials, None if contents.blank.ids is None else ids).in_order() if len(ids) else None
    return Contents(_changed(contents, gone, new), contents.blank, contents.n_added, contents.opener)


def _blank(rows: Any, ids: Ids | None) -> Records:
    table = rows[:0].copy() if is_sparse(rows) or isinstance(rows, np.ndarray) else np.empty((0, rows.shape[1]))
    return Records(table, np.empty(0, np.int64), None if ids is None else ids[:0].copy())


def _check_count(ids: Ids, n_rows: int) -> None:
    if len(ids) != n_rows:
        raise ValueError(f"Each row needs one id, but there are {len(ids):,} ids for {n_rows:,} rows.")


def _check_new_ids(ids: Ids | None, n_rows: int) -> None:
    if ids is not None:
        _check_count(ids, n_rows)
        check_distinct(ids, "ids")


def _locate(contents: Contents, ids: Ids) -> tuple[dict[Segment, Integers], Integers]:
    """The rows that have these ids in each segment that has any, and each id's serial."""
    if contents.n_added:
        check_same_type(ids, contents.id_type, "ids")
    check_distinct(ids, "ids")
    rows_of, serials = {}, np.full(len(ids), -1)
    for segment in contents.segments if len(ids) else ():
        rows = segment.find(ids)
        if (is_here := rows >= 0).any():
            rows_of[segment] = rows[is_here]
            serials[is_here] = segment.serials_of(rows_of[segment])
    if len(unknown := np.flatnonzero(serials < 0)):
        raise ValueError(f"The id {shown(ids, unknown[0])} is not in the index.")
    return rows_of, serials


def _changed(contents: Contents, gone: dict[Segment, Integers], new: Records | None) -> list[Segment]:
    """The segments without some rows and with others.

    New rows join the last segments while those are small beside them. So there are few segments, and a row is copied
    log n times. A segment is also made anew once a share of its rows have been removed.
    """
    opener, kept, segments = contents.opener, list(contents.segments), []
    if new is not None:
        merged, size = [new], len(new.serials)
        small = min(costs.SMALL_SEGMENT_ROWS, costs.SMALL_SEGMENT_CELLS // new.rows.shape[1])
        while kept and (opener.device != "cpu" or len(kept[-1]) <= max(costs.GROWTH * size, small * (len(kept) > 1))):
            size += len(last := kept.pop())
            merged.insert(0, last.records(gone.get(last)))
        segments = _opened(opener, Records.joined(merged, sparse=is_sparse(contents.blank.rows)))
    earlier = []
    try:
        for segment in kept:
            if (rows := gone.get(segment)) is None:
                earlier.append(segment)
            elif segment.n_removed + len(rows) > costs.MOST_REMOVED * len(segment.part):
                earlier += _opened(opener, segment.records(rows))
            else:
                earlier.append(segment.without(rows))
    except BaseException:
        for segment, rows in gone.items():
            segment.undo(rows)
        raise
    return earlier + segments


def _opened(opener: Opener, records: Records) -> list[Segment]:
    return [Segment(opener.open(records.rows), records.serials, records.ids)] if len(records.serials) else []
