"""One property of a generated Input or Output, and the C# that converts it to and from an OrtValue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bridge import ir
from bridge.codegen.csharp_types import element_type
from bridge.codegen.names import camel_case
from bridge.validation.input_rules import Refusal, Rule

FREE = -1
_CHECKED_IN_ARRAYS = ("string", "float", "double", "long")
_CHECKED = (*_CHECKED_IN_ARRAYS, "bool", "sbyte", "byte", "short", "ushort", "int", "uint")


def sizes(shape: ir.Shape) -> tuple[int, ...]:
    """The dimensions, with FREE for each that is not fixed."""
    return tuple(dim if isinstance(dim, int) and dim >= 0 else FREE for dim in shape)


@dataclass(frozen=True)
class Member:
    """An input or output of the graph.

    Attributes:
        type: Its type, without the optional around it.
        optional: Whether the property may be null.
        row: In a table, the dimensions of one row, of which at most one is FREE. A map's are ().
        rules: For a table's input, what the trained model refuses. There are none if that is not known.
    """

    onnx_name: str
    name: str
    type: ir.Type
    optional: bool = False
    row: tuple[int, ...] | None = None
    rules: Sequence[Rule] = ()

    @property
    def local(self) -> str:
        return camel_case(self.name)

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.type, ir.TensorType)

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.type, ir.SequenceType)

    @property
    def width(self) -> int:
        """The number of elements in one row of a table, or FREE."""
        return FREE if FREE in (self.row or ()) else math.prod(self.row or ())

    @property
    def step(self) -> int:
        """What the length of a row is a multiple of."""
        return abs(math.prod(self.row or ()))

    @property
    def item(self) -> str:
        """The C# type of a tensor's element or of a sequence's member."""
        if isinstance(self.type, ir.SequenceType):
            return _declared(self.type.elem_type)
        assert isinstance(self.type, ir.TensorType)
        return str(element_type(self.type.dtype))

    @property
    def is_scalar(self) -> bool:
        if self.row is not None:
            return self.width == 1
        return isinstance(self.type, ir.TensorType) and self.type.shape == ()

    @property
    def is_value_type(self) -> bool:
        return self.is_scalar and self.is_tensor and self.item != "string"

    @property
    def clock(self) -> str:
        """For a table's timestamp, which is a DateTime, the clock of its microseconds. Else it is empty."""
        return self.rules[0].clock if self.rules and self.is_scalar and self.item == "long" else ""

    @property
    def is_checked(self) -> bool:
        """Whether the generated InputRule has a Check for its type."""
        return not self.clock and self.item in (_CHECKED if self.is_scalar else _CHECKED_IN_ARRAYS)

    @property
    def takes_null(self) -> bool:
        """Whether it is a table's column in which null is a missing text or time."""
        has_null = self.item == "string" or bool(self.clock)
        return has_null and any(Refusal.MISSING not in rule.refuses for rule in self.rules)

    @property
    def declared(self) -> str:
        """The C# type of the property."""
        if self.is_scalar:
            return ("DateTime" if self.clock else self.item) + "?" * (self.optional or self.takes_null)
        if self.row is not None:
            return f"{self.item}{'?' * self.takes_null}[]"
        return _declared(self.type) + "?" * self.optional

    def write(self, value: str, name: str, checked: bool = True) -> str:
        """C# that makes an OrtValue of the whole of `value`. `name` is C# for its name in errors."""
        if self.is_scalar and self.is_tensor:
            held = value if self.is_value_type else f"OrtValues.NotNull({value}, {name})"
            return f"OrtValues.Create(new[] {{ {held} }}, [])"
        return _write(self.type, value, name, checked)

    def read(self, value: str) -> str:
        """C# that copies the whole of the OrtValue `value`."""
        if self.row is not None and isinstance(self.type, ir.TensorType):
            return f"{_reader(self.type.dtype)}({value})"
        if self.is_scalar and isinstance(self.type, ir.TensorType):
            return f"{_reader(self.type.dtype)}({value}).Single()"
        return _read(self.type, value)


def _declared(type: ir.Type | None) -> str:
    match type:
        case ir.SequenceType(inner):
            return f"IReadOnlyList<{_declared(inner)}>"
        case ir.MapType(key, ir.TensorType(dtype=value)):
            return f"IReadOnlyDictionary<{element_type(key)}, {element_type(value)}>"
    assert isinstance(type, ir.TensorType)
    return f"DenseTensor<{element_type(type.dtype)}>"


def _reader(dtype: ir.DataType) -> str:
    return "OrtValues.ReadStrings" if dtype.is_string() else f"OrtValues.ReadArray<{element_type(dtype)}>"


def _read(type: ir.Type | None, value: str) -> str:
    match type:
        case ir.SequenceType(inner):
            return f"OrtValues.ReadSequence({value}, item => {_read(inner, 'item')})"
        case ir.MapType(key, ir.TensorType(dtype=held)):
            return f"OrtValues.ReadMap({value}, {_reader(key)}, {_reader(held)})"
    assert isinstance(type, ir.TensorType)
    return f"OrtValues.ReadTensor({value}, {_reader(type.dtype)})"


def _write(type: ir.Type | None, value: str, name: str, checked: bool) -> str:
    match type:
        case ir.SequenceType(inner):
            item = _write(inner, "item", name, checked)
            return (
                f"OrtValues.FromSequence({value}, {name}, item => {item}, EmptySequences.{empty_name(inner)})"
            )
        case ir.MapType():
            return f"OrtValues.FromMap({value}, {name}, OrtValues.Create, OrtValues.Create)"
    assert isinstance(type, ir.TensorType)
    shape = f", {list(sizes(type.shape))}" if checked and type.shape else ""
    return f"OrtValues.FromTensor({value}, {name}{shape})"


def empty_name(member_type: ir.Type | None) -> str:
    """The method of the generated EmptySequences that makes a sequence for such members."""
    if isinstance(member_type, ir.MapType):
        return f"Of{member_type.key_type.name.title()}Maps"
    assert isinstance(member_type, ir.TensorType)
    return f"Of{member_type.dtype.name.title()}"
