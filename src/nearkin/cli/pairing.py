"""The commands that pair rows with one another."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from nearkin.cli import options as shared
from nearkin.cli.results import write_result

if TYPE_CHECKING:
    from nearkin.analysis.model import TableModel
    from nearkin.analysis.pairing.sides import Sides
    from nearkin.analysis.request import Request
    from nearkin.columns import ReadOptions

Other = Annotated[
    Path | None,
    Argument(
        metavar="[OTHER]",
        callback=shared._file_or_pipe,
        help="A second file. Each pair then has one row of each file.",
    ),
]


@shared.reads_tables
def neighbors(
    reading: "ReadOptions",
    data: shared.Data,
    queries: shared.Queries = None,
    k: Annotated[
        int | None,
        Option("--k", min=1, metavar="K", help="How many rows to list for each query. Default: 5; 1 with --unique."),
    ] = None,
    radius: Annotated[
        float | None, Option(min=0, metavar="R", help="List only rows within this distance; without --k, all of them.")
    ] = None,
    same: Annotated[
        list[str] | None, Option(metavar="A,B", help="Pair only rows that are equal in these columns.")
    ] = None,
    unique: Annotated[
        bool, Option("--unique", help="Use no row of DATA twice, at the least total distance, and show the balance.")
    ] = False,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Compare rows as this model of 'nearkin fit --model' does.")
    ] = None,
    output: shared.Output = None,
    raw: shared.Raw = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
    metric: shared.MetricOption = None,
    p: shared.Power = None,
    feature_weight: shared.FeatureWeight = None,
    scale: Annotated[bool, Option(help="Give each column a standard deviation of 1.")] = True,
    algorithm: shared.Algorithm = "auto",
    device: shared.Device = "cpu",
) -> None:
    """List the most similar rows, or join two tables by them, as CSV.

    \b
    Example:
      nearkin neighbors products.csv --k 3 --id SKU
      nearkin neighbors shops.csv customers.csv --k 1 --features lat,lon --metric haversine
      nearkin neighbors controls.csv treated.csv --unique --same sex --features age,income
    """
    by_column = shared.feature_weights(feature_weight)
    if unique and queries is None:
        raise BadParameter("It pairs the rows of two files. Give QUERIES too.", param_hint="--unique")
    settled = {"features": features, "ignore": ignore, "metric": metric, "p": p, "feature-weight": by_column}
    if model and (given := [name for name, value in (settled | {"no-scale": not scale}).items() if value]):
        raise BadParameter("--model already says how rows are compared.", param_hint=f"--{given[0]}")
    shared.check_paths([data, queries, model], [output])

    from nearkin.analysis.model import TableModel
    from nearkin.analysis.pairing.similar import Rules, similar_rows
    from nearkin.analysis.request import Request
    from nearkin.cli.terminal import status

    request = Request(
        features=features or (),
        ignore=ignore or (),
        id=id,
        metric=metric,
        p=p,
        algorithm=algorithm,
        feature_weights=by_column,
        device=device,
    )
    with status() as step:
        step(f"Searching {data.name}")
        loaded = None if model is None else TableModel.load(model, device)
        sides = _read_sides(data, queries, reading, request, loaded)
        result = similar_rows(sides, request, Rules(k, radius, same or (), unique), loaded, scale=scale)
    write_result(result, sides.tables, output, raw)


@shared.reads_tables
def duplicates(
    reading: "ReadOptions",
    data: shared.Data,
    other: Other = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="List the N surest pairs. Default: all up to a cut that is chosen.")
    ] = None,
    output: shared.Output = None,
    raw: shared.Raw = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
) -> None:
    """List the pairs of rows that are likely to be one record, the surest first, as CSV.

    \b
    Example:
      nearkin duplicates customers.csv -o pairs.xlsx
      nearkin duplicates customers.csv new_leads.csv --features name,address --top 100
    """
    shared.check_paths([data, other], [output])

    from nearkin.analysis.pairing.duplicates import duplicate_rows
    from nearkin.analysis.request import Request
    from nearkin.cli.terminal import status

    request = Request(features=features or (), ignore=ignore or (), id=id)
    with status() as step:
        step(f"Searching {data.name}")
        sides = _read_sides(data, other, reading, request)
        result = duplicate_rows(sides, request, top)
    write_result(result, sides.tables, output, raw)


def _read_sides(
    data: Path, other: Path | None, reading: "ReadOptions", request: "Request", model: "TableModel | None" = None
) -> "Sides":
    from nearkin.analysis.pairing.sides import Sides
    from nearkin.cli.reading import read

    expected, labels = (list(model.types), model.labels) if model else (request.named_columns(), [])
    table = read(data, reading, expected, labels)
    return Sides.of(table, None if other is None else read(other, reading, table.cells.columns, labels))


COMMANDS = (neighbors, duplicates)
