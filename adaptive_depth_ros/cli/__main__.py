"""The entry point."""

import logging
import signal
import sys
from importlib import metadata
from typing import Annotated

import typer

from adaptive_depth_ros.cli import demo, domains, evaluate, export, inspect, learn, pretrain, run
from adaptive_depth_ros.cli.options import gather_camera_flags
from adaptive_depth_ros.cli.terminal import PrintableFormatter, console
from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.files import DISK_FULL
from adaptive_depth_ros.printing import printable

app = typer.Typer(
    help="Metric depth from one camera.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    run.run,
    inspect.inspect,
    learn.learn,
    evaluate.evaluate,
    domains.domains,
    export.export,
    demo.demo,
    pretrain.pretrain,
    pretrain.render,
    pretrain.label_sky,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        console.print(f"adaptive-depth {metadata.version('adaptive_depth_ros')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        what = error.filename or "a file"
        return f"the disk is full, so {what} was not written ({error.strerror}); free some space"
    return str(error)


def main() -> None:
    """Run a command. A failure ends with a message, not a traceback."""
    (handler := logging.StreamHandler()).setFormatter(PrintableFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("adaptive_depth_ros").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(args=gather_camera_flags(sys.argv[1:]), prog_name="adaptive-depth")
    except (DepthError, OSError) as error:
        sys.exit(f"error: {printable(_explained(error))}")


if __name__ == "__main__":
    main()
