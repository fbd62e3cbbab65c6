"""A user's .NET library that implements OnnxBridge.Protos.IOnnxEngine, fed and read as IR data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge import ir
from bridge.dotnet.assemblies import load_assembly
from bridge.dotnet.host import clr_type
from bridge.dotnet.protos import from_clr_proto, to_clr_proto
from bridge.errors import BridgeError, InvalidValueError, RunError, SetupError, UnsupportedError

_INTERFACE = "OnnxBridge.Protos.IOnnxEngine"
_SHOWN_LINES = 6


class UserEngine:
    """An instance of the library's one engine class."""

    def __init__(self, library: str) -> None:
        assembly = load_assembly(library)
        self.version = str(assembly.GetName().Version.ToString(3))
        self._interop = clr_type("OnnxBridge.Interop.UserEngine")
        try:
            found = list(self._interop.Candidates(assembly))
            if len(found) != 1:
                names = ", ".join(each.FullName for each in found) or "none"
                raise InvalidValueError(
                    f"{library}: an engine has one public class that implements {_INTERFACE}; found {names}"
                )
            if found[0].GetConstructor(clr_type("System.Type").EmptyTypes) is None:
                raise InvalidValueError(
                    f"{library}: {found[0].FullName} needs a public constructor that takes no arguments"
                )
            self._engine = self._interop(found[0])
        except clr_type("System.Exception") as error:
            raise SetupError(f"{library} did not start: {_text(self._interop.Cause(error))}") from None

    def run(
        self, model: Path, inputs: Mapping[str, ir.Data], wanted: Mapping[str, ir.Type | None]
    ) -> list[ir.Data]:
        """The outputs in `wanted`, whose declared types complete empty containers."""
        path = str(model.absolute())
        try:
            path.encode()
        except UnicodeEncodeError:  # pythonnet would abort the process
            raise InvalidValueError(f"{path!a} is not valid Unicode: rename it") from None
        values = [to_clr_proto(data) for data in inputs.values()]
        try:
            messages = self._engine.Run(path, list(inputs), values, list(wanted))
        except clr_type("System.Exception") as error:
            cause = self._interop.Cause(error)
            if isinstance(cause, clr_type("System.NotSupportedException")):
                raise UnsupportedError(cause.Message) from None
            raise RunError(_text(cause)) from None
        return [_output(name, message, wanted[name]) for name, message in zip(wanted, messages, strict=True)]


def _output(name: str, message: Any, declared: ir.Type | None) -> ir.Data:
    if message is None:
        raise RunError(f"the engine gave no output {name!r}")
    try:
        return from_clr_proto(message, None if isinstance(declared, ir.TensorType) else declared)
    except BridgeError as error:
        raise RunError(f"output {name!r}: {error}") from None


def _text(error: Any) -> str:
    """The exception's type and message, and the innermost frames of the user's code."""
    lines = str(error.ToString()).partition("   at OnnxBridge.Interop.")[0].splitlines()
    return "\n".join(lines[:_SHOWN_LINES])
