"""The commands that apply a model or a distance: predict, evaluate, explain and neighbors."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nearkin.cli import options as shared

if TYPE_CHECKING:
    from nearkin.analysis.applying import Output
    from nearkin.analysis.model import TableModel
    from nearkin.columns import ReadOptions, Table


@shared.reads_tables
def predict(
    reading: "ReadOptions",
    model: shared.Model,
    data: shared.Data,
    output: shared.Output = None,
    raw: shared.Raw = False,
    device: shared.Device = "cpu",
) -> None:
    """Print each row with its prediction and probabilities, as CSV.

    \b
    Example:
      nearkin predict churn.nearkin new_customers.csv -o predictions.xlsx
    """
    shared.check_paths([model, data], [output])

    from nearkin.analysis import applying
    from nearkin.cli.terminal import progress_bar

    loaded, table = _open(model, data, reading, device)
    with progress_bar("Predicting", len(table)) as advance:
        result = applying.predict(loaded, table, advance)
    _write(result, [table], output, raw)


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
    explanation, warnings = applying.explain(loaded, table, row, None if json else 15)
    for warning in warnings:
        tell("Warning", warning.message)
    if json:
        print_json(explanation)
    else:
        print_explanation(explanation, loaded.target, loaded.estimator.feature_weights_)


@shared.reads_tables
def neighbors(
    reading: "ReadOptions",
    data: shared.Data,
    queries: shared.Queries = None,
    k: Annotated[int, Option("--k", min=1, metavar="K", help="How many rows to list for each query.")] = 5,
    output: shared.Output = None,
    raw: shared.Raw = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
    metric: shared.Metric = None,
    p: shared.Power = None,
    feature_weight: shared.FeatureWeight = None,
    scale: Annotated[bool, Option(help="Give each column a standard deviation of 1.")] = True,
    algorithm: shared.Algorithm = "auto",
    device: shared.Device = "cpu",
) -> None:
    """List the most similar rows, as CSV. No target is needed.

    \b
    Example:
      nearkin neighbors products.csv --k 3 --id SKU
      nearkin neighbors shops.csv customers.csv --k 1 --features lat,lon --metric haversine
    """
    by_column = shared.feature_weights(feature_weight)
    shared.check_paths([data, queries], [output])

    from nearkin.analysis.request import Request
    from nearkin.analysis.similar import similar_rows
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    request = Request(
        features=features or (),
        ignore=ignore or (),
        id=id,
        k=k,
        metric=metric,
        p=p,
        algorithm=algorithm,
        feature_weights=by_column,
        device=device,
    )
    with status() as step:
        step(f"Searching {data.name}")
        table = read(data, reading, request.named_columns())
        asked = None if queries is None else read(queries, reading, table.cells.columns)
        result = similar_rows(table, asked, request, scale=scale)
    _write(result, [table] if asked is None else [table, asked], output, raw)


def _open(model: Path, data: Path, reading: "ReadOptions", device: str) -> tuple["TableModel", "Table"]:
    from nearkin.analysis.model import TableModel
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    with status() as step:
        step(f"Reading {model.name} and {data.name}")
        loaded = TableModel.load(model, device)
        return loaded, read(data, reading, list(loaded.types), loaded.labels)


def _write(result: "Output", tables: "list[Table]", output: Path | None, raw: bool) -> None:
    from nearkin.cli.terminal import tell, visible_cells
    from nearkin.tables import write_csv, write_table
    from nearkin.wording import counted

    for table in tables:
        tell("Note", f"Read {counted(len(table), 'row')} of {table.source} ({table.reading}).")
    for warning in result.warnings:
        tell("Warning", warning.message)
    for note in result.notes:
        tell("Note", note)
    if output is None:
        frame = visible_cells(result.frame) if sys.stdout.isatty() else result.frame
        guarded = write_csv(frame, sys.stdout.buffer, raw=raw)
        sys.stdout.buffer.flush()
    else:
        guarded = write_table(result.frame, output, raw=raw)
        tell("Note", f"Wrote {counted(result.frame.height, 'row')} to {output}.")
    if guarded:
        tell(
            "Note",
            f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as a formula. "
            "--raw leaves such cells as they are.",
        )
