"""Reports a search's progress to scikit-learn's callbacks, as the tasks that ``GridSearchCV`` has."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class Task:
    """A node in the tree of a fit's tasks. ``rows`` has the X, y and metadata that its callbacks are shown."""

    def __init__(self, search: Any, context: Any, **rows: Any) -> None:
        self._search, self.context, self._rows = search, context, rows

    def __enter__(self) -> "Task":
        self.context.call_on_fit_task_begin(estimator=self._search, **self._rows)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.context.call_on_fit_task_end(estimator=self._search, **self._rows)

    def search(self, n_evaluations: int) -> "Task":
        context = self.context.subcontext("search", max_subtasks=n_evaluations, sequential_subtasks=False)
        return Task(self._search, context)

    def report_evaluations(self, numbers: Sequence[int], **rows: Any) -> None:
        """Candidates that share one search are done together, so each is begun and ended once that is over."""
        for number in numbers:
            with Task(self._search, self.context.subcontext("candidate-split-evaluation", number), **rows):
                pass

    @contextmanager
    def refit(self, estimator: Any) -> Iterator[None]:
        task = Task(self._search, self.context.subcontext("refit-with-best-params"), **self._rows)
        if not hasattr(estimator, "set_callbacks"):  # scikit-learn would warn that it cannot pass them on
            with task:
                yield
            return
        with task.context.propagate_callback_context(estimator):
            task.__enter__()
            yield
        task.__exit__(None)
