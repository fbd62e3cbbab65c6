"""ONNX's text syntax, through onnx's own parser and printer."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx.parser
import onnx.printer

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError, UnsupportedError
from bridge.serde.literals import decode_hex, literal
from bridge.serde.native import call_onnx
from bridge.serde.protos import from_proto, to_proto
from bridge.serde.wire import MAX_NESTING
from bridge.text import printable

_BRACKETS = re.compile(r'"(?:\\.|[^"\\])*"|#[^\n]*|([({])|([)}])', re.DOTALL)
_STAND_INS = re.compile(r'"(?:\\.|[^"\\])*"|(?<![\w.])(\d(?:\.\d+)?e-\d\d)', re.DOTALL)


def _find(message: Any, kind: type) -> Iterator[Any]:
    """Every message of that kind, at any depth."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, onnx.TensorProto):
        for descriptor, content in message.ListFields():
            if descriptor.message_type:
                for child in [content] if hasattr(content, "ListFields") else content:
                    yield from _find(child, kind)


def _parse(text: str) -> onnx.ModelProto:
    depth = 0
    # onnx's parser recurses without a limit, and its crash would not name the cause.
    for match in _BRACKETS.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if depth > 3 * MAX_NESTING:
            raise FormatError(f"the text nests brackets more than {3 * MAX_NESTING} deep")
    try:
        proto = call_onnx(onnx.parser.parse_model, text)
    except FormatError as error:
        cause = str(error)
        raise FormatError(f"not ONNX's text syntax: {printable(' '.join(cause.split()))[:500]}") from None
    for tensor in _find(proto, onnx.TensorProto):
        decode_hex(tensor)
    return proto


def _print_exactly(proto: onnx.ModelProto) -> str:
    """onnx's printer rounds floats and omits some tensors, so it gets stand-ins, swapped back in the text.

    A float's stand-in has six digits, and a tensor's is a reference to external data.
    """
    digits: dict[str, str] = {}

    def stand_in(number: Any) -> float:
        if number == 0 or not np.isfinite(number):
            return float(number)
        exponent, mantissa = divmod(len(digits), 900_000)
        if exponent > 25:
            raise UnsupportedError("the attributes hold too many floats for text")
        token = float(f"{100_000 + mantissa}e-{15 + exponent}")
        digits[f"{token:g}"] = str(number)
        return token

    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    for attribute in _find(copy, onnx.AttributeProto):
        if attribute.HasField("f"):
            attribute.f = stand_in(np.float32(attribute.f))
        attribute.floats[:] = [stand_in(np.float32(number)) for number in attribute.floats]
    marker, literals = os.urandom(8).hex(), []
    for tensor in _find(copy, onnx.TensorProto):
        if tensor.data_location != tensor.EXTERNAL:
            literals.append(literal(from_proto(tensor)))
            tensor.data_location = tensor.EXTERNAL
            del tensor.external_data[:]
            tensor.external_data.add(key=marker, value=str(len(literals) - 1))

    def elements(match: re.Match[str]) -> str:
        written = literals[int(match[2])]
        # Without the equals sign, a bracket after a scalar's type would read as its dimensions.
        return f" = {written}" if match[1] or written.startswith("[") else f" {written}"

    text = _STAND_INS.sub(
        lambda match: digits.get(f"{float(match[1]):g}", match[0]) if match[1] else match[0],
        call_onnx(onnx.printer.to_text, copy),
    )
    return re.sub(rf'( = )? ?\["{marker}": "(\d+)"\]', elements, text)


def from_onnx_text(model_text: str, /, initializers: Iterable[ir.Tensor] | None = None) -> ir.Model:
    """Parse a model. Each of `initializers` becomes the constant of the value that has its name."""
    if not isinstance(model_text, str):
        raise InvalidTypeError(f"from_onnx_text takes a str, got {type(model_text).__name__}")
    model = from_proto(_parse(model_text.removeprefix("\ufeff")))
    used = {value.name: value for node in model.graph.all_nodes() for value in node.inputs if value}
    used.update((value.name, value) for value in (*model.graph.outputs, *model.graph.inputs))
    for tensor in initializers or ():
        value = used.get(tensor.name)
        if value is None or not ir.conforms(tensor.type, value.type):
            raise InvalidValueError(f"the model has no value {tensor.name!r} that takes {tensor.type}")
        value.const_value, value.type = tensor, value.type or tensor.type
        model.graph.register_initializer(value)
    return model


def to_onnx_text(model: ir.Model, /, exclude_initializers: bool = False) -> str:
    """The model as text that parses again. `exclude_initializers` writes the main graph's as inputs."""
    if not isinstance(model, ir.Model):
        raise InvalidTypeError(f"to_onnx_text takes an ir.Model, got {type(model).__name__}")
    if exclude_initializers:
        model = model.clone()
        model.graph.inputs.extend(v for v in model.graph.initializers.values() if not v.is_graph_input())
        model.graph.initializers.clear()
    if any(
        isinstance(v.const_value, ir.SparseTensor) for g in model.graphs() for v in g.initializers.values()
    ):
        raise UnsupportedError("ONNX's text syntax has no sparse initializers")
    try:
        proto = to_proto(model)
        text = _print_exactly(proto)
        parsed = _parse(text)
    except (FormatError, UnicodeDecodeError) as error:
        raise UnsupportedError(f"onnx cannot write this model as text that it can read: {error}") from None
    for before, after in zip(proto.functions, parsed.functions, strict=True):
        if len(before.attribute_proto) != len(after.attribute_proto):
            raise UnsupportedError(
                f"onnx's printer drops the attribute defaults of function {before.name!r}: "
                "run passes.inline_functions first"
            )
    return text
