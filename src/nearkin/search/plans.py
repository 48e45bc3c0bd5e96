"""What a search would run and why, and a way to make it run something else."""

from typing import Any, NamedTuple

from nearkin.search.costs import CYCLES_PER_MILLISECOND


class Option(NamedTuple):
    """One way to search, with the estimated processor cycles to build it (0 if it is built) and to answer the call."""

    searcher: str
    subject: Any  #: its text describes it
    build_cycles: float
    call_cycles: float


class Plan(NamedTuple):
    """What ``Index.plan`` returns. Print it to see the estimates.

    Attributes
    ----------
    searcher : {"direct", "filter", "blocks", "kd_tree", "ball_tree", "generic", "gpu"}
        Every row measured, all rows filtered, the near blocks filtered, a tree, or another engine.
    reason : str
    options : tuple of Option
        What was compared.
    """

    searcher: str
    reason: str
    options: tuple[Option, ...] = ()

    def __str__(self) -> str:
        lines = [
            f"  {option.subject}: {option.build_cycles / CYCLES_PER_MILLISECOND:,.2f} ms to build, "
            f"{option.call_cycles / CYCLES_PER_MILLISECOND:,.2f} ms to search"
            for option in self.options
        ]
        return "\n".join([f"{self.searcher}: {self.reason}", *lines])


class Route(NamedTuple):
    """A searcher that ``Index.force`` makes every call use, however small the table. It changes no answer."""

    searcher: str  #: "direct", "filter" or "blocks"
    level: int = 0  #: the rung of the precision ladder at which queries start
    axes: Any = None  #: the ``Axes`` of a first rung before those on the columns
    sample_step: int | None = None  #: a filter takes its first bound from one panel in so many
    row_threads: int = 1  #: they share the rows
    run_length: int = 0  #: a self-join scores each pair once, in runs of so many rows: a multiple of 64
