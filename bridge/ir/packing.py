"""Sub-byte elements, one to a byte as numpy holds them, to and from ONNX's packed form (low bits first)."""

import math

import numpy as np
import numpy.typing as npt

Bytes = npt.NDArray[np.uint8]


def packed_size(count: int, bits: int) -> int:
    return (count * bits + 7) // 8


def _groups(bits: int) -> tuple[int, int]:
    """The fewest elements that fill whole bytes, and those bytes."""
    group = math.lcm(bits, 8)
    return group // bits, group // 8


def _padded(flat: Bytes, width: int) -> Bytes:
    return (np.pad(flat, (0, -flat.size % width)) if flat.size % width else flat).reshape(-1, width)


def pack(elements: Bytes, bits: int) -> Bytes:
    per_group, group_bytes = _groups(bits)
    columns = _padded(elements, per_group)
    packed = np.zeros((len(columns), group_bytes), np.uint8)
    for index in range(per_group):
        byte, shift = divmod(index * bits, 8)
        column = columns[:, index] & ((1 << bits) - 1)
        packed[:, byte] |= column << shift
        if shift + bits > 8:
            packed[:, byte + 1] |= column >> (8 - shift)
    return packed.reshape(-1)[: packed_size(elements.size, bits)]


def unpack(packed: Bytes, bits: int, count: int) -> Bytes:
    per_group, group_bytes = _groups(bits)
    columns = _padded(packed, group_bytes)
    elements = np.empty((len(columns), per_group), np.uint8)
    for index in range(per_group):
        byte, shift = divmod(index * bits, 8)
        column = columns[:, byte] >> shift
        if shift + bits > 8:
            column |= columns[:, byte + 1] << (8 - shift)
        elements[:, index] = column & ((1 << bits) - 1)
    return elements.reshape(-1)[:count]
