"""Error against k."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from nearkin.plot.canvas import AS_TYPED, BLUE, INK, VERMILION, Display, add_footer, axes_or_new, number, shorten

_SIZE = (6.4, 4.4)


def elbow(model: Any, *, scoring: str | None = None, ax: Axes | None = None) -> Display:
    """Draw training and validation error against k, with the spread over folds and the chosen k.

    Parameters
    ----------
    model : NeighborsSearchCV, GridSearchCV or automatic model
        Fitted. A search gives the training error only with ``return_train_score=True``. Its other parameters are
        held at their best values, which the caption names.
    scoring : str, optional
        Which of a search's several scorers to draw. By default, the one that ``refit`` names.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        As from `error_curve`.

    Examples
    --------
    >>> search = NeighborsSearchCV(model, {"n_neighbors": range(1, 31)}, return_train_score=True)  # doctest: +SKIP
    >>> elbow(search.fit(X, y)).figure_.savefig("elbow.png")  # doctest: +SKIP
    """
    if hasattr(model, "curve_"):
        return _own_curve(model, ax)
    if not hasattr(model, "cv_results_"):
        raise ValueError("elbow needs a fitted NeighborsSearchCV, GridSearchCV or automatic model. Call fit first.")
    results = model.cv_results_
    key = _score_key(model, scoring)
    # A callable refit may choose another candidate than the first in rank.
    refitted = hasattr(model, "best_index_") and scoring in (None, model.refit)
    best = results["params"][model.best_index_ if refitted else np.argmin(results[f"rank_test_{key}"])]
    k_name = next((name for name in best if name.rpartition("__")[2] == "n_neighbors"), None)
    if k_name is None:
        raise ValueError("elbow needs a search over n_neighbors, but the grid has no such parameter.")
    held = {name: value for name, value in best.items() if name != k_name}
    on_curve = [i for i, other in enumerate(results["params"]) if _differs_only_in(k_name, other, best)]
    name = _scorer_name(model, key)

    def errors(part: str) -> Any:
        scores = results.get(f"mean_{part}_{key}")
        return None if scores is None else (0 if name.startswith("neg_") else 1) - np.asarray(scores)[on_curve]

    settings = ", ".join(f"{name.rpartition('__')[2]}={shorten(value)}" for name, value in held.items())
    return error_curve(
        [results["params"][i][k_name] for i in on_curve],
        errors("test"),
        spread=np.asarray(results[f"std_test_{key}"])[on_curve],
        training=errors("train"),
        chosen=best[k_name],
        label=_error_name(name),
        caption=f"With {settings}." if held else "",
        ax=ax,
    )


def _own_curve(model: Any, ax: Axes | None) -> Display:
    """The curve that an automatic model, or one of ``nearkin fit --plain``, kept from choosing its k."""
    if not (curve := model.curve_):
        raise ValueError("elbow needs a model that chose its k, but this one was given it.")
    return error_curve(
        curve["k"],
        curve["error"],
        spread=curve["error_std"],
        training=curve.get("training_error"),
        chosen=model.n_neighbors_,
        label=_error_name(getattr(model, "scoring_", None) or _scorer_name(model, "score")),
        ax=ax,
    )


def _differs_only_in(name: str, params: dict[str, Any], best: dict[str, Any]) -> bool:
    return params.keys() == best.keys() and all(
        key == name or params[key] is best[key] or np.array_equal(params[key], best[key]) for key in best
    )


def _score_key(search: Any, scoring: str | None) -> str:
    keys = [name.removeprefix("mean_test_") for name in search.cv_results_ if name.startswith("mean_test_")]
    if keys == ["score"] and scoring in (None, search.scoring):
        return "score"
    wanted = scoring or (keys[0] if len(keys) == 1 else search.refit)
    if wanted not in keys:
        raise ValueError(f"Pass scoring= as one of the search's scorers: {', '.join(keys)}.")
    return wanted


def _scorer_name(search: Any, key: str) -> str:
    """scikit-learn's name for the scorer, which starts with ``neg_`` if it is a negated loss."""
    from sklearn.base import is_classifier

    given = search.scoring if key == "score" else search.scoring[key] if isinstance(search.scoring, dict) else key
    if given is None:
        return "accuracy" if is_classifier(search) else "r2"
    return given if isinstance(given, str) else "neg_" * ("greater_is_better=False" in repr(given)) + key


def _error_name(scorer: str) -> str:
    words = {"accuracy": "Error rate", "r2": "1 − R²", "roc_auc": "1 − ROC AUC", "neg_score": "Loss"}
    if scorer in words:
        return words[scorer]
    name = scorer.removeprefix("neg_").replace("_", " ")
    return name.capitalize() if scorer.startswith("neg_") else f"1 − {name}"


def error_curve(
    k: ArrayLike,
    validation: ArrayLike,
    *,
    spread: ArrayLike | None = None,
    training: ArrayLike | None = None,
    chosen: int | None = None,
    label: str = "Error",
    caption: str = "",
    ax: Axes | None = None,
) -> Display:
    """Draw `elbow`'s picture from numbers.

    Parameters
    ----------
    k, validation : array-like of shape (n,)
        The values of k, in any order, and the validation error at each.
    spread, training : array-like of shape (n,), optional
        The validation error's standard deviation over folds, and the training error.
    chosen : int, optional
        The k to mark.
    label, caption : str
        What the error is, and a line to put under the picture.
    ax : matplotlib Axes, optional

    Returns
    -------
    Display
        With ``validation_``, ``spread_``, ``training_``, ``chosen_``, ``legend_`` and ``caption_``; None if not drawn.
    """
    order = np.argsort(k)
    ks, errors = np.asarray(k)[order], np.asarray(validation, float)[order]
    ax = axes_or_new(ax, _SIZE)
    dot = 3.5 if len(ks) <= 60 else 0
    parts: dict[str, Any] = dict.fromkeys(["spread_", "training_", "chosen_"])
    (parts["validation_"],) = ax.plot(ks, errors, color=BLUE, marker="o", markersize=dot)
    entries = [(parts["validation_"], "Validation")]
    if spread is not None and np.any(spread):
        deviation = np.asarray(spread, float)[order]
        lower = np.maximum(errors - deviation, 0 if (errors >= 0).all() else -np.inf)
        parts["spread_"] = ax.fill_between(ks, lower, errors + deviation, color=BLUE, alpha=0.16, lw=0)
        entries.append((parts["spread_"], "Spread (± 1 s.d.)"))
    if training is not None:
        fitted = np.asarray(training, float)[order]
        (parts["training_"],) = ax.plot(ks, fitted, color=VERMILION, linestyle="--", marker="s", markersize=dot)
        entries.append((parts["training_"], "Training"))
    if chosen is not None:
        parts["chosen_"] = ax.axvline(chosen, color=INK, linestyle=":", linewidth=1.3)
        entries.append((parts["chosen_"], f"Chosen: k = {chosen}"))
    _label_axes(ax, ks, label)
    legend, text = add_footer(ax, entries, caption)
    return Display(ax, **parts, legend_=legend, caption_=text)


def _label_axes(ax: Axes, ks: Any, label: str) -> None:
    if len(ks) > 3 and np.median(ks) < ks[-1] / 4:  # spaced by ratio, so most would crowd at the left
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(number))
    ax.yaxis.set_major_formatter(FuncFormatter(number))
    ax.set_xlabel("Number of neighbours, k")
    ax.set_ylabel(shorten(label), **AS_TYPED)
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
