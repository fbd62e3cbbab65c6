"""ONNX Runtime's text tensors: a name line, then numbers.

- The file is UTF-8, with or without a byte order mark, and at most 256 MiB. Lines end in LF, CRLF or CR.
  Lines that contain only spaces, tabs, `,`, `;` and `"` are skipped.
- The name is the first line, with those characters trimmed from both ends, and is matched like a name in a
  .pb file. A first line that is no name in the graph is an error if it contains a number, or if nothing
  follows it.
- Values are separated by line ends, spaces, tabs, `,`, `;`, `"`, `[` and `]`. Brackets do not define the
  shape. An empty cell, as in `1,,2`, is an error, and so is a possible decimal comma, as in `1,5;2,5`.
- Numbers look like `-1`, `.5` or `2.5E-3`, with exponents of up to four digits. Floats can also be `nan`,
  `inf`, `infinity` or `∞`, with or without a sign. Bools are `true`, `false`, 0 or 1. Letter case is ignored.
- Floats are read as float64 and then rounded to the element type. Integers are read exactly, and may be
  written as `3.0` or `1e3`. A value that the element type cannot represent is an error.
- The graph's type must be a tensor, or an optional tensor, of floats, integers or bools, with a known rank.
  One dynamic dimension can be inferred from the number of values.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from bridge import ir
from bridge.errors import FormatError, InvalidValueError
from bridge.files import StrPath, accessing
from bridge.names import match

_MAX_BYTES = 256 << 20
_PADDING = ' \t,;"'
_TOKEN = re.compile(r'[^ \t,;"\[\]]+')
_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,4})?")
_WORD = re.compile(r"[+-]?(nan|inf|infinity|∞)|true|false")
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]")
_EMPTY_CELL = re.compile(r"[,;][ \t\"]*[,;]")
_TIGHT_COMMA = re.compile(r"[0-9],[0-9]")
_OTHER_SEPARATOR = re.compile(r'[;"]|[0-9],?[ \t]+[-+.0-9]')
_ONE_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]{3})*,[0-9]+|[0-9]{1,3}(,[0-9]{3})+\.[0-9]+)(e[+-]?[0-9]+)?")
_COMMA_REMEDY = "write decimals with a point and no thousands mark, or put a space after each comma"


def load_text(path: StrPath, type: ir.Type | None, name: str | None = None) -> ir.Tensor:
    """Read a text tensor such as ONNX Runtime's bench.in, with the dtype and shape of `type`.

    One dynamic dimension is inferred. `name` is needed only if the name line looks like a number.
    """
    return read_text(Path(path), [] if name is None else [name]).tensor(type)


@dataclass(frozen=True)
class Text:
    """A file before its type is known. `lines` are those below the name, by number and in lower case."""

    path: Path
    name: str
    lines: dict[int, str]

    def tensor(self, declared: ir.Type | None) -> ir.Tensor:
        if isinstance(declared, ir.OptionalType):
            declared = declared.elem_type
        try:
            if not isinstance(declared, ir.TensorType) or not _is_real(declared.dtype):
                raise InvalidValueError(f"text holds a tensor of real numbers or bools, not {declared}")
            if declared.shape is None or sum(not _is_fixed(dim) for dim in declared.shape) > 1:
                raise InvalidValueError(f"text tells at most one dimension, and {declared} leaves more open")
            self._check_commas(declared.dtype.is_floating_point() and not declared.shape.is_static())
            values = [
                value
                for number, line in self.lines.items()
                for value in _values(number, line, declared.dtype)
            ]
            shape = self._shape(declared.shape, len(values))
            if declared.dtype.is_floating_point() and declared.dtype.bitwidth < 32:
                values = _rounded_to_odd(values)
            return ir.Tensor(ir.tensor(values, declared.dtype).numpy().reshape(shape), self.name)
        except ValueError as error:
            raise FormatError(f"{self.path}: {error}") from None

    def _check_commas(self, any_count: bool) -> None:
        """Raise if a comma may be part of a number. A fixed count of values would expose most such."""
        tight = {number: line for number, line in self.lines.items() if _TIGHT_COMMA.search(line)}
        if tight and (
            any(_OTHER_SEPARATOR.search(line) for line in self.lines.values())
            or (any_count and all(_ONE_NUMBER.fullmatch(line.strip(" \t[]")) for line in tight.values()))
        ):
            number, line = next(iter(tight.items()))
            field = next(field for field in re.split(r'[ \t;"\[\]]', line) if _TIGHT_COMMA.search(field))
            raise InvalidValueError(
                f"line {number}: {field[:40]!r} may hold a decimal comma: {_COMMA_REMEDY}"
            )

    def _shape(self, declared: ir.Shape, count: int) -> list[int]:
        fixed = math.prod(dim for dim in declared if isinstance(dim, int) and dim >= 0)
        if fixed == 0 and not declared.is_static():
            raise InvalidValueError(f"the count of values cannot tell the open dimension of {declared}")
        if count != fixed if declared.is_static() else count % fixed:
            wanted = fixed if declared.is_static() else f"a multiple of {fixed}"
            commas = count > fixed and any(map(_TIGHT_COMMA.search, self.lines.values()))
            hint = "; if it has decimal commas, write points" if commas else ""
            raise InvalidValueError(f"holds {count} values, but the shape {declared} takes {wanted}{hint}")
        return [dim if isinstance(dim, int) and dim >= 0 else count // fixed for dim in declared]


def read_text(path: Path, names: Collection[str]) -> Text:
    """Split off the name line, which is spelt as in `names` if only case and punctuation differ."""
    with accessing(path):
        if path.stat().st_size > _MAX_BYTES:
            raise FormatError(f"{path}: is over the limit of 256 MiB for text: use a .pb file")
        try:
            content = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise FormatError(f"{path}: is not UTF-8 text: save it as UTF-8") from None
    lines = {number: line for number, line in enumerate(content.split("\n"), 1) if line.strip(_PADDING)}
    if not lines:
        raise FormatError(f"{path}: is empty: expected a name line, then numbers")
    name = lines.pop(min(lines)).strip(_PADDING)
    if name not in names:
        if alike := match([name], names)[0]:
            name = alike
        elif all(_DECIMAL.fullmatch(word) or _WORD.fullmatch(word) for word in _TOKEN.findall(name.lower())):
            raise FormatError(f"{path}: starts with numbers: put the value's name on a line above them")
        elif (names and not lines) or any(
            _DECIMAL.fullmatch(word.rstrip("f")) for word in _TOKEN.findall(name.lower())
        ):
            raise FormatError(
                f"{path}: {name[:40]!r} is no name in the model: put values on lines of their own"
            )
    return Text(path, name, {number: line.lower() for number, line in lines.items()})


def _rounded_to_odd(values: list[float]) -> list[float]:
    """ml_dtypes rounds through float32. From the odd neighbour there, that is as good as rounding once."""
    exact = np.array(values, np.float64)
    with np.errstate(over="ignore"):
        near = exact.astype(np.float32)
    other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(np.float32))
    odd = np.where((near != exact) & (near.view(np.uint32) % 2 == 0), other, near)
    return [*map(float, np.where(np.isfinite(near), odd, exact))]


def _is_real(dtype: ir.DataType) -> bool:
    return dtype.is_floating_point() or dtype.is_integer() or dtype is ir.DataType.BOOL


def _is_fixed(dim: int | ir.SymbolicDim) -> bool:
    return isinstance(dim, int) and dim >= 0


def _values(number: int, line: str, dtype: ir.DataType) -> list[float]:
    floating = dtype.is_floating_point()
    try:
        if _EMPTY_CELL.search(line.strip(_PADDING)):
            raise InvalidValueError("a value is missing between two separators")
        return [_value(token, dtype, floating) for token in _TOKEN.findall(line)]
    except InvalidValueError as error:
        raise InvalidValueError(f"line {number}: {error}") from None


def _value(token: str, dtype: ir.DataType, floating: bool) -> float:
    if _DECIMAL.fullmatch(token):
        if _LEADING_ZERO.match(token):
            raise InvalidValueError(
                f"{token[:40]!r} starts with a zero, as after a decimal comma: use points"
            )
        if floating:
            if math.isfinite(value := float(token)):
                return value
        elif (exact := Decimal(token)).copy_abs() < 2**64 and exact == int(exact):
            return int(exact)
    elif not _WORD.fullmatch(token):
        raise InvalidValueError(f"{token[:40]!r} is not a number; a file has one name line, then numbers")
    elif token in ("true", "false"):
        if dtype is ir.DataType.BOOL:
            return token == "true"
    elif floating:
        return float(token.replace("∞", "inf"))
    raise InvalidValueError(f"{dtype} cannot hold {token[:40]}")
