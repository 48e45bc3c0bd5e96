"""The ``nearkin`` command: parse, call, print.

Each command imports what it needs when it runs, so that ``--help`` does not wait for polars or scikit-learn.
"""

import atexit
import gc
import io
import os
import sys
import warnings

import typer

from nearkin import __version__
from nearkin.cli import applying, cleaning, fitting, pairing
from nearkin.cli.options import Version

_NATIVE_ERRORS = ("polars", "pyo3_runtime")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (fitting.fit, *applying.COMMANDS, *pairing.COMMANDS, *cleaning.COMMANDS, fitting.demo):
    app.command()(command)


@app.command("compile")
def compile_kernels() -> None:
    """Compile the kernels for all metrics now, so that no later run waits for one.

    \b
    Example:
      nearkin compile
    """
    from nearkin.compiling import compile

    print(f"The kernels are ready, in {compile()}.")


@app.callback(invoke_without_command=True)
def nearkin(version: Version = False) -> None:
    """From a raw table to a tuned, honestly scored and explained nearest-neighbour model.

    \b
    Example:
      nearkin fit customers.csv --target Churned --model churn.nearkin --report churn.html
      nearkin predict churn.nearkin new_customers.csv -o predictions.csv
    """
    if version:
        print(f"nearkin {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A user's mistake ends in one message and status 1, or 2 for a wrong option."""
    if arguments is None:
        # The process is ours. Collecting during the imports, and at exit, finds next to nothing and costs a second.
        gc.set_threshold(200_000, 50, 100)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("Warning", str(message))
            app(arguments, prog_name="nearkin")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        _drop_unwritten_output()
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        _fail(f"{place}{error.strerror}." if error.strerror else str(error))
    except MemoryError as error:
        _fail(f"There is not enough memory. {error}")
    except (ImportError, ValueError) as error:
        _fail(str(error))
    except BaseException as error:
        # The errors of polars, and a Rust library's panic, are not imported here. Their text is for programmers.
        if type(error).__module__.partition(".")[0] not in _NATIVE_ERRORS:
            raise
        _fail("The table could not be processed, which is a fault in nearkin. Saving it as CSV may get around that.")


def _drop_unwritten_output() -> None:
    """If standard output is a full disk, Python would try it again at exit and print a second error."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _tell(kind: str, message: str) -> None:
    from nearkin.cli.terminal import tell

    tell(kind, message)


def _fail(message: str) -> None:
    _tell("Error", message)
    sys.exit(1)
