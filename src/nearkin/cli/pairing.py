"""The commands that pair rows with one another."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from nearkin.cli import options as shared
from nearkin.cli.results import write_result

if TYPE_CHECKING:
    from nearkin.columns import ReadOptions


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
    write_result(result, [table] if asked is None else [table, asked], output, raw)


COMMANDS = (neighbors,)
