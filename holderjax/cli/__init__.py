"""The `holderjax` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import jax
import typer

from holderjax import __version__
from holderjax.cli.demo import demo
from holderjax.cli.grid import grid
from holderjax.cli.predict import predict
from holderjax.cli.report import say
from holderjax.cli.slopes import slopes

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (demo, grid, predict, slopes):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"holderjax {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The least steep surface through scattered samples, exactly, on millions of points."""


def _keep_compiled_code() -> None:
    """JAX runs what it finds in its cache, so the folder must be the user's alone."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "holderjax"
            folder.mkdir(0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
        except (OSError, RuntimeError) as error:
            say(f"Compiled code will not be kept: {error}")
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def run(arguments: list[str] | None = None) -> None:
    """Run a command, turning what can go wrong into one line and a failing exit status."""
    try:
        app(arguments, prog_name="holderjax")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except MemoryError:
        sys.exit("Error: out of memory. Use a smaller grid or fewer queries.")
    except (ValueError, RuntimeError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    # By default JAX takes 75% of a GPU, which a notebook beside this process may already hold.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    _keep_compiled_code()
    run()
