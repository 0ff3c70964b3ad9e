"""The `holderjax` command."""

import gc
import inspect
import os
import re
import signal
import sys
from collections.abc import Container
from importlib import import_module
from typing import Annotated, Any

import typer

from holderjax import __version__
from holderjax.cli.console import tolerate_any_encoding
from holderjax.cli.options import COMMANDS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _as_options(message: str, parameters: Container[str]) -> str:
    """The library writes an argument as `max_distance`, which a command calls --max-distance."""

    def spelled(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" if match[1] in parameters else match[0]

    return re.sub(r"`(\w+)`", spelled, message)


def _register(options: Any) -> None:
    """A command whose parameters are the fields of `options`, its own first."""
    name = options.__name__.lower()

    def command(**given: Any) -> None:
        try:
            import_module(f"{__name__}.{name}").run(options(**given))
        except ValueError as error:
            raise ValueError(_as_options(str(error), given)) from error

    parameters = inspect.signature(options).parameters
    names = (key for kind in options.__mro__ for key in inspect.get_annotations(kind))
    vars(command)["__signature__"] = inspect.Signature([parameters[key] for key in names])
    command.__annotations__ = {key: parameter.annotation for key, parameter in parameters.items()}
    app.command(name, help=options.__doc__)(command)


for _options in COMMANDS:
    _register(_options)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"holderjax {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The least steep surface through scattered samples, exactly, on millions of points."""


def run(arguments: list[str] | None = None) -> None:
    """Run a command, turning what can go wrong into one line and a failing exit status."""
    try:
        app(arguments, prog_name="holderjax")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer samples, or an output that streams.")
    except (ValueError, RuntimeError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    tolerate_any_encoding()
    # By default JAX takes 75% of a GPU, which a notebook beside this process may already hold.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for name in ("SIGTERM", "SIGHUP"):  # unwind as on Ctrl-C, which removes unfinished files
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    # Importing and tracing make a million objects that last, and to scan them only costs time.
    gc.set_threshold(2_000_000)
    try:
        run()
    finally:
        gc.freeze()
