"""Writing a table of results to a file or to standard output, and its remarks to standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from nearkin.analysis.output import Output
    from nearkin.columns import Table


def write_result(result: "Output", tables: "list[Table]", output: Path | None, raw: bool) -> None:
    from nearkin.cli.terminal import tell, visible_cells
    from nearkin.tables import write_csv, write_table
    from nearkin.wording import counted

    for table in tables:
        tell("Note", f"Read {counted(len(table), 'row')} of {table.source} ({table.reading}).")
    for warning in result.warnings:
        tell("Warning", warning.message)
    if result.tally is not None:
        _print_tally(result.tally)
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


def _print_tally(tally: "pl.DataFrame") -> None:
    """The first column names things, and the others hold figures."""
    from rich.table import Table as RichTable
    from rich.text import Text

    from nearkin.cli.terminal import console, visible

    shown = RichTable(box=None, pad_edge=False)
    for place, name in enumerate(tally.columns):
        shown.add_column(name, justify="right" if place else "left", overflow="fold")
    for row in tally.iter_rows():
        shown.add_row(*(Text(visible(cell)) for cell in row))
    console(stderr=True).print(shown)
