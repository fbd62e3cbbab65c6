"""A tensor's elements in ONNX's text syntax, bit for bit.

onnx's printer rounds some types and omits others. Its parser reads them all, except for subnormal numbers,
NaNs with a payload and arbitrary bytes in strings. A tensor with one of those is written as `["hex": "..."]`,
which onnx parses as a reference to external data and `decode_hex` turns back into elements.
"""

import numpy as np
from onnx import TensorProto

from bridge import ir
from bridge.errors import FormatError
from bridge.ir.tensors import Array
from bridge.serde.tensors import to_typed

_HEX = "hex"


def literal(tensor: ir.Tensor) -> str:
    """The elements as the tensor's typed field holds them, in braces, or else in hexadecimal."""
    if tensor.dtype.is_string():
        strings = tensor.string_data()
        words = _quoted(strings)
        if words is None:
            return _hex(",".join(string.hex() for string in strings))
    else:
        entries = to_typed(tensor)
        words = _decimals(entries) if entries.dtype.kind == "f" else [str(n) for n in entries.tolist()]
        if words is None:
            return _hex(tensor.tobytes().hex())
    return "{" + ",".join(words) + "}"


def decode_hex(proto: TensorProto) -> None:
    """Give a parsed tensor its elements, if they were written in hexadecimal."""
    if [entry.key for entry in proto.external_data] != [_HEX]:
        return
    digits = proto.external_data[0].value
    try:
        if proto.data_type == TensorProto.STRING:
            proto.string_data.extend(map(bytes.fromhex, digits.split(",")))
        else:
            proto.raw_data = bytes.fromhex(digits)
    except ValueError as error:
        raise FormatError(f"tensor {proto.name!r} has bad hexadecimal data: {error}") from None
    proto.ClearField("external_data")
    proto.ClearField("data_location")


def _hex(digits: str) -> str:
    return f'["{_HEX}": "{digits}"]'


def _quoted(strings: list[bytes]) -> list[str] | None:
    # A byte that is not UTF-8 becomes a lone surrogate, which is not printable.
    texts = [string.decode(errors="surrogateescape") for string in strings]
    if not all(text.isprintable() for text in texts):
        return None
    return ['"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in texts]


def _decimals(numbers: Array) -> list[str] | None:
    bits = f"u{numbers.itemsize}"
    # Compared as integers, since a processor can be set to treat subnormal numbers as zero.
    magnitudes = numbers.view(bits) << 1 >> 1
    smallest, infinity, nan = np.array([np.finfo(numbers.dtype).tiny, np.inf, np.nan], numbers.dtype).view(
        bits
    )
    subnormal = (magnitudes > 0) & (magnitudes < smallest)
    if subnormal.any() or ((magnitudes > infinity) & (magnitudes != nan)).any():
        return None
    words = [str(number) for number in numbers]
    for index in np.flatnonzero((magnitudes == nan) & np.signbit(numbers)):
        words[index] = "-nan"
    return words
