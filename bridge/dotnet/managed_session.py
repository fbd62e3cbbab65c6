"""A program of the managed runtime, open in .NET and run as a session of ONNX Runtime is."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.host import clr_type
from bridge.errors import FormatError, RunError
from bridge.ir.tensors import Array

_UTF16 = "utf-16-le", "surrogatepass"


@dataclass(frozen=True)
class Port:
    """An input or an output. `keys` are those of one that the ONNX file gives as a map."""

    name: str
    dtype: ir.DataType
    row: Sequence[int]
    keys: Sequence[str]

    @property
    def type(self) -> str:
        return f"tensor({self.dtype.name.lower()})"

    @property
    def shape(self) -> list[int | None]:
        return [None, *(None if size < 0 else size for size in self.row)]

    @property
    def held(self) -> Any:
        return np.int64 if self.dtype.is_integer() else np.float64


class ManagedSession:
    def __init__(self, file: bytes) -> None:
        content, self._error = np.frombuffer(file, np.uint8), clr_type("System.Exception")
        try:
            self._runs = clr_type("OnnxBridge.Interop.ManagedRuns")(content.ctypes.data, content.size)
        except self._error as error:
            raise FormatError(f"the managed program does not load. {error.Message}") from None
        self._inputs, self._outputs = (
            [
                Port(name, ir.DataType[type.upper()], *rest)
                for name, type, *rest in json.loads(self._runs.Ports(side))
            ]
            for side in (True, False)
        )

    def get_inputs(self) -> list[Port]:
        return self._inputs

    def get_overridable_initializers(self) -> list[Port]:
        return []

    def get_outputs(self) -> list[Port]:
        return self._outputs

    def run(self, names: Sequence[str] | None, inputs: Mapping[str, Array], /) -> list[Array]:
        """A ragged output is filled up with zeros or empty texts, as in ONNX."""
        rows = len(next(iter(inputs.values())))
        request = np.frombuffer(
            b"".join(b for p in self._inputs for b in _written(p, inputs[p.name])), np.uint8
        )
        try:
            reply = np.frombuffer(
                bytes(memoryview(self._runs.Run(rows, request.ctypes.data, request.size))), np.int64
            )
        except self._error as error:
            raise RunError(str(error.Message)) from None
        found = {}
        for port in self._outputs:
            found[port.name], reply = _read(port, rows, reply)
        return [found[name] for name in names or found]


def _written(port: Port, column: Array) -> Iterator[bytes]:
    yield np.full(len(column), column.size // max(1, len(column)), np.int64).tobytes()
    if not port.dtype.is_string():
        yield column.astype(port.held).tobytes()
        return
    texts = [text.encode(*_UTF16) for text in column.flat]
    yield np.array([len(text) // 2 for text in texts], np.int64).tobytes()
    yield (letters := b"".join(texts)) + bytes(-len(letters) % 8)


def _read(port: Port, rows: int, reply: Array) -> tuple[Array, Array]:
    """One output, and the rest of the reply."""
    lengths = reply[:rows]
    items, reply = np.split(reply[rows:], [lengths.sum()])
    if port.dtype.is_string():
        letters, reply = np.split(reply, [(items.sum() + 3) // 4])
        content, ends = letters.tobytes(), [0, *(2 * items.cumsum()).tolist()]
        items = np.array([content[start:end].decode(*_UTF16) for start, end in pairwise(ends)], object)
    else:
        items = items.view(port.held).astype(port.dtype.numpy())
    if [*port.row] != [-1]:
        return items.reshape(rows, *port.row), reply
    padded = np.full((rows, lengths.max(initial=0)), "" if port.dtype.is_string() else 0, items.dtype)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = items
    return padded, reply
