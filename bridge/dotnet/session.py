"""Python onnxruntime's InferenceSession, on .NET's."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.decode import read_data, read_python
from bridge.dotnet.encode import write_data, write_strings
from bridge.dotnet.models import open_session
from bridge.dotnet.owner import Owner
from bridge.dotnet.signature import ModelMetadata, NodeArg, read_args, read_metadata
from bridge.dotnet.values import OrtValue
from bridge.dotnet.wire import Operation, Reply, Request, Tag
from bridge.errors import BridgeError, InvalidTypeError, InvalidValueError, UnsupportedError

_CPU = "CPUExecutionProvider"


class InferenceSession(Owner):
    """A model loaded into Microsoft.ML.OnnxRuntime.InferenceSession, which `.clr` gives.

    `model` is an ir.Model, a path, bytes or a ModelProto. Several threads may run one session at once.
    """

    def __init__(
        self,
        model: "ir.Model | str | os.PathLike[str] | bytes | Any",
        sess_options: Any = None,
        providers: Iterable[str] | None = None,
    ) -> None:
        if others := [provider for provider in providers or () if provider != _CPU]:
            raise UnsupportedError(f"the provider {others[0]!r} is not available: use {_CPU}")
        reply = open_session(model, sess_options)
        super().__init__(reply.handle())
        self._inputs, self._initializers, self._outputs = read_args(reply), read_args(reply), read_args(reply)
        self._feedable = {arg.name: (at, arg) for at, arg in enumerate(self._inputs + self._initializers)}
        self._output_places = {arg.name: at for at, arg in enumerate(self._outputs)}
        self._required = {arg.name for arg in self._inputs if not isinstance(arg.ir_type, ir.OptionalType)}

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._initializers)

    def get_modelmeta(self) -> ModelMetadata:
        request = Request(Operation.READ_METADATA)
        request.handle(self._open())
        return read_metadata(request.send())

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[Any]:
        """The named outputs, or with None all, as arrays (strings as str), lists, dicts and None.

        Inputs are anything that `ir.to_data` takes, or OrtValues. Arrays are never cast. No output shares
        memory with an input.
        """
        if run_options is not None:
            raise UnsupportedError("run_options are not supported: pass None")
        places = self._places(output_names)
        reply = self._run(places, input_feed)
        return [read_python(reply) for _ in places]

    def run_data(self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any]) -> list[ir.Data]:
        """`run`, with the outputs as IR data: strings as exact bytes, empty containers with their types."""
        places = self._places(output_names)
        reply = self._run(places, input_feed)
        return [_completed(read_data(reply), self._outputs[place].ir_type) for place in places]

    def _places(self, output_names: Iterable[str] | None) -> list[int]:
        if isinstance(output_names, str) or not isinstance(output_names, Iterable | None):
            raise InvalidTypeError(f"output_names is a list of names or None, got {output_names!r:.60}")
        names = [] if output_names is None else list(output_names)
        for name in names:
            if not isinstance(name, str) or name not in self._output_places:
                raise InvalidValueError(
                    f"the model has no output {name!r}; it gives {_listed(self._outputs)}"
                )
        return [self._output_places[name] for name in names] or list(range(len(self._outputs)))

    def _run(self, places: list[int], feed: Mapping[str, Any]) -> Reply:
        if not isinstance(feed, Mapping):
            raise InvalidTypeError(f"input_feed is a dict of inputs by name, got {type(feed).__name__}")
        given = []
        for name, value in feed.items():
            if name not in self._feedable:
                raise InvalidValueError(f"the model has no input {name!r}; it takes {_listed(self._inputs)}")
            place, arg = self._feedable[name]
            checked = _checked(arg, value)
            # ONNX Runtime takes an input that is left out for an empty optional.
            if not (isinstance(checked, ir.Optional) and checked.value is None):
                given.append((place, name, checked))
        if missing := self._required.difference(feed):
            lacking = [arg for arg in self._inputs if arg.name in missing]
            raise InvalidValueError(f"the model also takes {_listed(lacking)}, got only {list(feed)}")

        request = Request(Operation.RUN)
        request.handle(self._open())
        request.counted(places)
        request.counted(place for place, _, _ in given)
        for _, name, checked in given:
            try:
                _write_input(request, checked)
            except BridgeError as error:
                raise type(error)(f"input {name!r}: {error}") from None
        return request.send()


def _listed(args: list[NodeArg]) -> str:
    shown = ", ".join(f"{arg.name!r} ({arg.ir_type})" for arg in args[:20]) or "none"
    return f"{shown} and {len(args) - 20} more" if len(args) > 20 else shown


def _checked(arg: NodeArg, value: Any) -> "ir.Data | OrtValue | np.ndarray[Any, Any]":
    """The value, ready to cross, if the model takes it. A string array stays one, to be encoded in bulk."""
    takes = arg.ir_type
    held = takes.elem_type if isinstance(takes, ir.OptionalType) else takes
    found: ir.Type | None
    if value is None and held is takes:
        raise InvalidTypeError(f"input {arg.name!r}: the model takes {takes}, got None")
    if isinstance(value, OrtValue):
        found = value.type
    elif type(value) is np.ndarray and value.dtype.kind in "OUST":
        found = ir.TensorType(ir.DataType.STRING, value.shape)
    else:
        try:
            # Only Python's own values take their type from the model: so the error can say what was given.
            typed = isinstance(value, np.ndarray | np.number | ir.Tensor | ir.SparseTensor | ir.Map)
            value = ir.to_data(value, None if typed else takes)
        except BridgeError as error:
            raise type(error)(f"input {arg.name!r}: the model takes {takes}: {error}") from None
        found = value.type
    if not ir.conforms(found, takes if isinstance(found, ir.OptionalType) else held):
        right_kind = ir.conforms(found, takes if isinstance(found, ir.OptionalType) else held, dims=False)
        kind = InvalidValueError if right_kind else InvalidTypeError
        raise kind(f"input {arg.name!r}: the model takes {takes}, got {found}")
    return value  # type: ignore[no-any-return]


def _write_input(request: Request, value: "ir.Data | OrtValue | np.ndarray[Any, Any]") -> None:
    if isinstance(value, OrtValue):
        request.words.append(Tag.EXISTING)
        request.handle(value._open())
    elif isinstance(value, np.ndarray):
        write_strings(request, value)
    else:
        write_data(request, value)


def _completed(data: ir.Data, declared: ir.Type) -> ir.Data:
    """ONNX Runtime has no wrapper for an optional, so the model's signature tells that one is meant."""
    if not isinstance(declared, ir.OptionalType):
        return data
    return ir.Optional(None if isinstance(data, ir.Optional) else data, declared.elem_type)
