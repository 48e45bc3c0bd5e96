"""What the user asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nearkin.analysis.summary import Task
from nearkin.search.metric import canonical_name


@dataclass(frozen=True)
class Request:
    """The options of ``nearkin fit``, by their names. Columns are as the user typed them: names or numbers."""

    target: str | None = None
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    group: str | None = None
    time: str | None = None
    task: Task | None = None
    plain: bool = False
    k: int | None = None
    metric: str | None = None
    p: float | None = None
    weights: str | None = None
    algorithm: str = "auto"
    feature_weights: Mapping[str, float] = field(default_factory=dict)
    scoring: str | None = None
    test_size: float | None = None
    seed: int = 0
    device: str = "cpu"

    def named_columns(self) -> list[str]:
        """The columns that the file must have."""
        listed = [name for names in self.features for name in names.split(",")]
        return [name for name in (self.target, self.id, self.group, self.time, *listed) if name]

    def distance(self) -> dict[str, Any]:
        """``metric`` and ``p`` for an estimator, as far as they were given. A power alone means Minkowski's metric."""
        if self.metric:
            canonical_name(self.metric)  # raises for an unknown one
        if self.p is not None:
            return {"metric": self.metric or "minkowski", "p": self.p}
        return {"metric": self.metric} if self.metric else {}
