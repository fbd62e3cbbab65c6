"""The `onnx-bridge` command: arguments and exit codes. Each command imports what it needs when it runs."""

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from bridge.cli import compare, conform, diff, doctor, generate, inspect, options, record, validate
from bridge.errors import BridgeError, RunError, SetupError, UnsupportedError
from bridge.system_libraries import remedy
from bridge.text import printable

__all__ = ["main"]

app = typer.Typer(
    help="Check ONNX models and data across Python and .NET.\n\n"
    "\b\nExamples:\n  onnx-bridge validate model.zip --data rows.csv\n"
    "  onnx-bridge conform --onnx-suite node",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (validate.validate, validate.export, conform.conform, diff.diff, compare.compare):
    app.command()(options.with_flag_groups(command))
app.command()(generate.generate)
app.command()(record.record)
app.command()(inspect.inspect)
app.command()(doctor.doctor)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A case's name must not end the run on a console that cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Calling `app` itself would replace sys.excepthook.
        typer.main.get_command(app)(arguments, prog_name="onnx-bridge")
    except SetupError as error:
        _fail(str(error), 3)
    except (RunError, UnsupportedError) as error:
        _fail(str(error), 1)
    except BridgeError as error:
        _fail(str(error), 2)
    except ImportError as error:
        _fail(f"a dependency is missing or broken: {error}\n{remedy(error)}", 3)


def _fail(message: str, code: int) -> NoReturn:
    print("error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    sys.exit(code)
