"""The commands that apply a model: predict, evaluate and explain."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from nearkin.cli import options as shared
from nearkin.cli.results import write_result

if TYPE_CHECKING:
    from nearkin.analysis.model import TableModel
    from nearkin.columns import ReadOptions, Table

_SHOWN_NEIGHBORS = 10
_MOST_COMPARABLES = 50


@shared.reads_tables
def predict(
    reading: "ReadOptions",
    model: shared.Model,
    data: shared.Data,
    output: shared.Output = None,
    raw: shared.Raw = False,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="The share of true values that low and high hold. Default: 0.9.")
    ] = None,
    comparables: Annotated[
        int, Option(min=0, max=_MOST_COMPARABLES, metavar="N", help="Add the N training rows that count most.")
    ] = 0,
    rank: Annotated[str | None, Option(metavar="LABEL", help="Sort by the probability of this class.")] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="With --rank, keep the first N rows.")] = None,
    device: shared.Device = "cpu",
) -> None:
    """Print each row with its prediction, and its probabilities or its range, as CSV.

    \b
    Example:
      nearkin predict churn.nearkin new_customers.csv -o predictions.xlsx
      nearkin predict churn.nearkin customers.csv --rank yes --top 200 -o calls.csv
      nearkin predict prices.nearkin listings.csv --comparables 3
    """
    if coverage is not None and not 0 < coverage < 1:
        raise BadParameter(f"{coverage:g} is not a share between 0 and 1, such as 0.9.", param_hint="--coverage")
    if top is not None and rank is None:
        raise BadParameter("it needs --rank, which says what comes first.", param_hint="--top")
    shared.check_paths([model, data], [output])

    from nearkin.analysis import predicting
    from nearkin.cli.terminal import progress_bar

    loaded, table = _open(model, data, reading, device)
    with progress_bar("Predicting", len(table)) as advance:
        result = predicting.predict(loaded, table, predicting.Wishes(coverage, comparables, rank, top), advance)
    write_result(result, [table], output, raw)


@shared.reads_tables
def evaluate(
    reading: "ReadOptions",
    model: shared.Model,
    data: shared.Data,
    json: shared.Json = False,
    device: shared.Device = "cpu",
) -> None:
    """Score a saved model on rows whose target is known.

    \b
    Example:
      nearkin evaluate churn.nearkin last_month.csv
    """
    shared.check_paths([model, data], [])

    from nearkin.analysis import applying
    from nearkin.cli.printing import print_json, print_summary
    from nearkin.cli.terminal import status

    loaded, table = _open(model, data, reading, device)
    with status() as step:
        step(f"Testing on {data.name}")
        summary = applying.evaluate(loaded, table)
    if json:
        print_json(summary)
    else:
        print_summary(summary, told=table.notes)


@shared.reads_tables
def explain(
    reading: "ReadOptions",
    model: shared.Model,
    data: shared.Data,
    row: Annotated[int, Option(metavar="N", help="The row of DATA; the first after the header is 1.")],
    json: shared.Json = False,
    device: shared.Device = "cpu",
) -> None:
    """Show the training rows that decide one prediction.

    \b
    Example:
      nearkin explain churn.nearkin new_customers.csv --row 12
    """
    shared.check_paths([model, data], [])

    from nearkin.analysis import applying
    from nearkin.cli.printing import print_explanation, print_json
    from nearkin.cli.terminal import tell

    loaded, table = _open(model, data, reading, device)
    explanation, warnings = applying.explain(loaded, table, row, None if json else _SHOWN_NEIGHBORS)
    for warning in warnings:
        tell("Warning", warning.message)
    if json:
        print_json(explanation)
    else:
        print_explanation(explanation, loaded.target, loaded.estimator.feature_weights_)


def _open(model: Path, data: Path, reading: "ReadOptions", device: str) -> tuple["TableModel", "Table"]:
    from nearkin.analysis.model import TableModel
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    with status() as step:
        step(f"Reading {model.name} and {data.name}")
        loaded = TableModel.load(model, device)
        return loaded, read(data, reading, list(loaded.types), loaded.labels)


COMMANDS = (predict, evaluate, explain)
