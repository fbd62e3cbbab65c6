"""The C# package's loader, writer and comparer: for the `csharp` engine, and to hold them against ours."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from bridge import ir
from bridge.dotnet.host import clr_type
from bridge.dotnet.values import from_ort_value, to_ort_value
from bridge.errors import FormatError, InvalidValueError, RunError, UnsupportedError, runtime_error
from bridge.files import StrPath

Values = Mapping[str, ir.Data]
Message = tuple[bytes, bytes]
"""A TypeProto, and the data message that it selects."""

_CASES = "OnnxBridge.Interop.Cases"
_ERRORS: dict[str, Callable[[str], Exception]] = {
    "runtime": runtime_error,
    "declined": UnsupportedError,
    "failed": RunError,
}


class UnreadableCaseError(FormatError):
    """The C# loader refuses a case's files."""


def verify(folder: StrPath, on_unchecked: Callable[[str], object] = lambda _: None) -> str | None:
    """Load, run and compare a case in C#. Gives a line for each output that differs, or None.

    After a pass, `on_unchecked` gets a sentence for each thing that was not checked.
    """
    outcome, text, *gaps = clr_type(_CASES).Verify(_path(folder))
    for gap in gaps:
        on_unchecked(gap)
    if outcome == "unreadable":
        raise UnreadableCaseError(text)
    if outcome in _ERRORS:
        raise _ERRORS[outcome](text)
    return None if outcome == "agrees" else str(text)


def read(folder: StrPath) -> list[tuple[Values, Values]]:
    """Copies of the inputs and outputs that the C# loader gives as OrtValues, for each data set."""
    from bridge import serde

    with _refusals(), ExitStack() as stack:
        case = clr_type("OnnxBridge.TestData.OnnxTestCase").Load(_path(folder))
        graph = serde.load(case.ModelPath).graph
        types = {value.name: value.type for value in (*graph.inputs, *graph.outputs)}
        # C# leaves out the empty optionals among the inputs, as Run wants.
        empty = {
            value.name or "": ir.to_data(None, value.type)
            for value in graph.inputs
            if isinstance(value.type, ir.OptionalType)
        }

        def copies(values: Any) -> dict[str, ir.Data]:
            return {name: ir.to_data(from_ort_value(values[name]), types[name]) for name in values.Keys}

        found: list[tuple[Values, Values]] = []
        for index in range(case.DataSetNames.Count):
            data_set = case.OpenDataSet(index)
            stack.callback(data_set.Dispose)
            found.append((empty | copies(data_set.Inputs), copies(data_set.Outputs)))
        return found


def write(folder: StrPath, model_path: StrPath, inputs: Values, outputs: Values) -> None:
    """Have the C# writer record one data set, from OrtValues."""
    value_type = clr_type("Microsoft.ML.OnnxRuntime.OrtValue")
    dictionary = clr_type("System.Collections.Generic.Dictionary")[clr_type("System.String"), value_type]
    with _refusals(), ExitStack() as stack:
        sides = dictionary(), dictionary()
        for side, values in zip(sides, (inputs, outputs), strict=True):
            for name, data in values.items():
                side[name] = stack.enter_context(to_ort_value(data)).clr
        clr_type("OnnxBridge.TestData.OnnxTestCaseWriter")(_path(folder), _path(model_path)).Add(*sides)


def rewrite(message: Message) -> bytes:
    """The data message as C# writes it after reading it. Needs no OrtValue, so takes every type."""
    with _refusals():
        return bytes(clr_type(_CASES).Rewrite(*message))


def difference(actual: Message, expected: Message, rtol: float, atol: float) -> str | None:
    """What the C# comparer says of two values, or None if they agree."""
    with _refusals():
        found: str | None = clr_type(_CASES).Difference(*actual, *expected, float(rtol), float(atol))
        return found


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except clr_type("OnnxBridge.TestData.OnnxTestDataException") as error:
        raise FormatError(error.Message) from None


def _path(path: StrPath) -> str:
    text = os.fspath(path)
    try:
        text.encode()
    except UnicodeEncodeError:  # pythonnet would abort the process
        raise InvalidValueError(f"{text!r} is not valid Unicode, so .NET cannot open it: rename it") from None
    return text
