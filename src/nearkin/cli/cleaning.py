"""The commands that clean a table: fill and check."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from nearkin.cli import options as shared
from nearkin.cli.results import write_result

if TYPE_CHECKING:
    from nearkin.columns import ReadOptions

Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Fixes every random choice.")]


@shared.reads_tables
def fill(
    reading: "ReadOptions",
    data: shared.Data,
    output: shared.Output = None,
    raw: shared.Raw = False,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Fill only these columns. Rows are still compared by all.")
    ] = None,
    mark: Annotated[bool, Option("--mark", help="Add a column that names each row's filled cells.")] = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
    seed: Seed = 0,
) -> None:
    """Print the table with its gaps filled from similar rows, as CSV.

    \b
    Example:
      nearkin fill survey.csv -o filled.csv
      nearkin fill passengers.xlsx --columns Age --mark -o filled.xlsx
    """
    shared.check_paths([data], [output])

    from nearkin.analysis.cleaning.filling import fill_gaps
    from nearkin.analysis.request import Request
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    request = Request(features=features or (), ignore=ignore or (), id=id, seed=seed)
    with status() as step:
        step(f"Reading {data.name}")
        table = read(data, reading, request.named_columns())
        result = fill_gaps(table, request, columns or (), mark=mark, step=step)
    write_result(result, [table], output, raw)


@shared.reads_tables
def check(
    reading: "ReadOptions",
    data: shared.Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of labels or amounts that the others should predict.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="List the N worst rows. Default: all with a score of 0.5 or more.")
    ] = None,
    output: shared.Output = None,
    raw: shared.Raw = False,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    id: shared.Id = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="What the target holds. Default: classes, for text or a few whole numbers."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """List the rows that look wrong, the worst first, as CSV.

    \b
    Example:
      nearkin check patients.csv --id PatientNo
      nearkin check loans.csv --target Grade --top 50 -o review.xlsx
    """
    shared.check_paths([data], [output])

    from nearkin.analysis.cleaning.checking import suspect_rows
    from nearkin.analysis.request import Request
    from nearkin.cli.reading import read
    from nearkin.cli.terminal import status

    request = Request(target=target, features=features or (), ignore=ignore or (), id=id, task=task, seed=seed)
    with status() as step:
        step(f"Reading {data.name}")
        table = read(data, reading, request.named_columns())
        result = suspect_rows(table, request, top, step)
    write_result(result, [table], output, raw)


COMMANDS = (fill, check)
