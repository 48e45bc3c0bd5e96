"""What the automatic estimators share: they take raw tables, and end up with a schema and a space."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from nearkin.auto.kernels import Singles
from nearkin.auto.schema import Schema, Table
from nearkin.auto.space import Space, shares_of

_PAIRS = 2000


class SpaceEstimator(BaseEstimator):
    """An estimator that maps raw rows into a learned space."""

    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(1 << 31, dtype=np.int64))

    def _adopt(self, schema: Schema, space: Space, column_weights: Any) -> None:
        """Set what follows from a schema and a space. ``column_weights`` has a value for each used column."""
        self._schema, self._space = schema, space
        self.columns_ = schema.columns
        names = [column.name for column in schema.columns]
        self.n_features_in_ = len(names)
        if schema.named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        used = zip((column.name for column in schema.used), map(float, column_weights), strict=True)
        self.feature_weights_ = dict.fromkeys(names, 0.0) | dict(used)

    def _space_state(self) -> dict[str, Any]:
        weights = np.array([self.feature_weights_[column.name] for column in self._schema.used])
        return {"schema": self._schema.state(), "space": self._space.state(), "column_weights": weights}

    def _restore_space(self, state: dict[str, Any]) -> None:
        schema = Schema.from_state(state["schema"])
        self._adopt(schema, Space.from_state(state["space"], schema), state["column_weights"])

    def _table(self, X: Any) -> Table:
        check_is_fitted(self)
        return self._schema.match(X, type(self).__name__)


def column_weights(schema: Schema, space: Space, positions: Singles) -> Any:
    """Each used column's share of the mean distance between two training rows."""
    first, second = np.random.default_rng(0).integers(len(positions), size=(2, _PAIRS))
    return shares_of(space.column_gaps(positions[first], positions[second], len(schema.used)).sum(axis=0))
