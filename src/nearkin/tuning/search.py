"""The grid search."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.callback import with_callbacks
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from nearkin.neighbors.supervised import LeakError
from nearkin.search.threads import thread_count
from nearkin.tuning.candidates import Family, find_families, last_step
from nearkin.tuning.folds import Data, FittedFamily
from nearkin.tuning.progress import Task
from nearkin.tuning.results import Results
from nearkin.tuning.scoring import Scorer, scorers_by_name


class NeighborsSearchCV(GridSearchCV):
    """``GridSearchCV`` for nearkin's classifiers and regressors, with every k from one search.

    It searches once for each fold and each combination of the parameters that change distances. All values of
    ``n_neighbors``, ``weights``, ``class_weight`` and ``vote_ties`` are counted from that search, by the code that
    ``predict`` uses, so the scores are those of ``GridSearchCV``.

    Parameters
    ----------
    estimator : classifier or regressor of ``nearkin.neighbors``, or a pipeline that ends in one
    param_grid : dict or list of dicts
        The values to try, by parameter name.
    scoring : str, callable, list or dict, optional
        Any of scikit-learn's scorers, or several. By default, the estimator's ``score``.
    cv : int, splitter, iterable of splits or "loo", default=5
        ``"loo"`` is leave-one-out from a single search, scored over the pooled predictions as one split. A pipeline's
        earlier steps are then fitted once, without ``y``.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several scorers, the name of the one that decides.
    return_train_score : bool, default=False
    n_jobs : int, optional
        The threads of each search. By default, the estimator's own setting.
    verbose : int, default=0
        Above 0, print a line after each search, with an estimate of the time left.
    error_score : float or "raise", default=nan
        The score of a candidate whose fit or scorer fails.
    device : str, default="cpu"
        Any other value replaces the estimator's own, in ``best_estimator_`` too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in ``GridSearchCV``. The time of a search is split evenly among its candidates.
    best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_, multimetric_
        As in ``GridSearchCV``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearkin import KNeighborsClassifier
    >>> search = NeighborsSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> print(f"{search.fit(*load_iris(return_X_y=True)).best_score_:.2f}")
    0.99
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        return_train_score: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        error_score: Any = np.nan,
        device: str = "cpu",
    ) -> None:
        self.estimator, self.param_grid, self.scoring, self.cv, self.refit = estimator, param_grid, scoring, cv, refit
        self.return_train_score, self.n_jobs, self.verbose = return_train_score, n_jobs, verbose
        self.error_score, self.device = error_score, device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and fit the best on all rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        **params
            ``groups`` goes to the splitter, and the rest to the estimator's ``fit``. ``sample_weight`` also goes to the
            scorers that take it.

        Returns
        -------
        self
        """
        if y is None:
            raise ValueError("NeighborsSearchCV requires y to be passed, but the target y is None.")
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise ValueError(f"error_score must be 'raise' or a number, got {self.error_score!r}.")
        thread_count(self.n_jobs)
        estimator, grid = self._on_device(), list(ParameterGrid(self.param_grid))
        families, scorers = find_families(estimator, grid), scorers_by_name(self.estimator, self.scoring)
        if not callable(self.scoring):
            self._deciding_name(list(scorers))
        data, split_arguments = self._route(X, y, params, scorers)
        splits = self._splits(data, split_arguments, families)

        context = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
        with Task(self, context, **data.for_callbacks()) as whole:
            results = Results(grid, len(splits), self.error_score)
            with whole.search(len(grid) * len(splits)) as task:
                self._search(families, data, splits, scorers, results, task)
            results.report_failures()
            names = results.names if callable(self.scoring) and results.names else list(scorers)
            self.n_splits_ = len(splits)
            self._set_scorers(scorers, names)
            self.cv_results_ = results.table(names, ["test", "train"] if self.return_train_score else ["test"])
            self._choose(names)
            if self.refit:
                best = clone(estimator).set_params(**clone(self.best_params_, safe=False))
                with whole.refit(best):
                    start = perf_counter()
                    self._adopt(best.fit(data.X, data.y, **data.fit_arguments), perf_counter() - start)
        return self

    def _on_device(self) -> Any:
        if self.device == "cpu":
            return self.estimator
        return clone(self.estimator).set_params(**{last_step(self.estimator)[0] + "device": self.device})

    def _route(self, X: Any, y: Any, params: dict[str, Any], scorers: Mapping[str, Scorer]) -> tuple[Data, Any]:
        """The data with the arguments of ``fit`` and the scorers, and the splitter's arguments."""
        X, y = indexable(X, y if hasattr(y, "shape") else np.asarray(y))
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return Data(X, y, routed.estimator.fit, dict.fromkeys(scorers, routed.scorer.score)), routed.splitter.split
        split_arguments = {"groups": params.pop("groups", None)}
        scoring: dict[str, dict[str, Any]] = {name: {} for name in scorers}
        for name, scorer in scorers.items() if params.get("sample_weight") is not None else ():
            if scorer.takes_weights:
                scoring[name] = {"sample_weight": params["sample_weight"]}
            else:
                warnings.warn(f"The scoring {scorer.call} does not support sample_weight.", stacklevel=3)
        return Data(X, y, params, scoring), split_arguments

    def _splits(self, data: Data, arguments: Mapping[str, Any], families: list[Family]) -> list[Any]:
        """The splits, or a single None for leave-one-out."""
        splits: list[Any] = [None]
        if not (isinstance(self.cv, str) and self.cv == "loo"):
            splitter = check_cv(self.cv, data.y, classifier=is_classifier(self.estimator))
            splits = list(splitter.split(data.X, data.y, **arguments))
        elif arguments.get("groups") is not None:
            raise ValueError('cv="loo" leaves out single rows, so it cannot keep groups apart. Use GroupKFold.')
        if not splits or not families:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        fewest = min(data.n_rows - 1 if split is None else len(split[0]) for split in splits)
        if (largest := max(family.largest_k for family in families)) > fewest:
            raise ValueError(
                f"The grid has n_neighbors = {largest}, but the smallest training fold has {fewest} rows (n_samples = "
                f"{data.n_rows}). Keep n_neighbors at or below {fewest}."
            )
        return splits

    def _search(
        self,
        families: list[Family],
        data: Data,
        splits: list[Any],
        scorers: Mapping[str, Scorer],
        results: Results,
        task: Task,
    ) -> None:
        tasks, start = [(family, split) for family in families for split in range(len(splits))], perf_counter()
        for done, (family, split) in enumerate(tasks, 1):
            self._evaluate(family, data, splits[split], split, scorers, results)
            if hasattr(self, "_skl_callbacks"):  # a task for each candidate would take as long as a small search
                train = data if splits[split] is None else data.take(np.asarray(splits[split][0]), None)
                numbers = [candidate * len(splits) + split for candidate in family.candidates]
                task.report_evaluations(numbers, **train.for_callbacks())
            if self.verbose:
                spent = perf_counter() - start
                left = spent / done * (len(tasks) - done)
                print(f"Search {done} of {len(tasks)} done after {spent:.1f} s; about {left:.0f} s left", flush=True)

    def _evaluate(
        self, family: Family, data: Data, rows: Any, split: int, scorers: Mapping[str, Scorer], results: Results
    ) -> None:
        candidates, start = family.candidates, perf_counter()
        try:
            fitted = FittedFamily(family, data, rows, {} if self.n_jobs is None else {"n_jobs": self.n_jobs})
            fit_time = perf_counter() - start
            test = list(fitted.scores(fitted.test, scorers, self.error_score))
            score_time = perf_counter() - start - fit_time
            train = list(fitted.scores(fitted.train, scorers, self.error_score)) if self.return_train_score else []
        except (LeakError, MemoryError):
            raise
        except Exception as error:
            results.fail(error, len(candidates))
            return
        for invalid in fitted.errors.values():
            results.fail(invalid)
        for side, found in (("test", test), ("train", train)):
            for numbers, scores in found:
                results.record(side, numbers, split, scores)
        results.times["fit_time"][candidates, split] = fit_time / len(candidates)
        results.times["score_time"][candidates, split] = score_time / len(candidates)

    def _is_multimetric(self, names: list[str]) -> bool:
        return names != ["score"] or isinstance(self.scoring, dict)

    def _set_scorers(self, scorers: Mapping[str, Scorer], names: list[str]) -> None:
        self.multimetric_ = self._is_multimetric(names)
        calls = {name: scorer.call for name, scorer in scorers.items()}
        self.scorer_ = calls if self.multimetric_ and not callable(self.scoring) else calls["score"]

    def _deciding_name(self, names: list[str]) -> str | None:
        """The score that picks the best candidate, or None if a callable does or none is to be picked."""
        if callable(self.refit):
            return None
        if not self._is_multimetric(names):
            return "score"
        if self.refit is not False and self.refit not in names:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable, or to False. "
                f"{self.refit!r} was passed."
            )
        return self.refit or None

    def _choose(self, names: list[str]) -> None:
        for stale in ("best_index_", "best_score_", "best_params_", "best_estimator_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        table = self.cv_results_
        if name := self._deciding_name(names):
            self.best_index_ = table[f"rank_test_{name}"].argmin()
            self.best_score_ = table[f"mean_test_{name}"][self.best_index_]
        elif callable(self.refit):
            self.best_index_ = self.refit(table)
            if not isinstance(self.best_index_, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(self.best_index_) < len(table["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            return
        self.best_params_ = table["params"][self.best_index_]

    def _adopt(self, best: Any, seconds: float) -> None:
        self.best_estimator_, self.refit_time_ = best, seconds
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_

    def _stored_state(self) -> dict[str, Any]:
        return {
            "cv_results": self.cv_results_,
            "n_splits": self.n_splits_,
            "best_estimator": getattr(self, "best_estimator_", None),
            "refit_time": getattr(self, "refit_time_", None),
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        self.cv_results_, self.n_splits_ = dict(state["cv_results"]), int(state["n_splits"])
        names = [key.removeprefix("rank_test_") for key in self.cv_results_ if key.startswith("rank_test_")]
        self._set_scorers(scorers_by_name(self.estimator, self.scoring), names)
        self._choose(names)
        if self.refit:
            if not hasattr(state["best_estimator"], "predict"):
                raise ValueError("The best estimator is missing.")
            self._adopt(state["best_estimator"], float(state["refit_time"]))
