"""The parts of Murmur3, and their inverses, on int64 tensors that hold 32-bit numbers."""

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.values import INT64, Value

LOW_BITS = 2**32 - 1
_BLOCK_FACTORS, _MIX_FACTORS, _STEP = (0xCC9E2D51, 0x1B873593), (0x85EBCA6B, 0xC2B2AE35), 0xE6546B64


def native(b: Builder, items: Value, seed: int) -> Value:
    """ONNX Runtime's own hash of each item's bytes."""
    hashes = Value(ir.DataType.UINT32, items.width)
    # onnx cannot infer the type of a com.microsoft operator, and its checker crashes on what follows.
    hashes.type = ir.TensorType(hashes.dtype)
    b.add("MurmurHash3", [items], [hashes], positive=1, seed=seed)
    return b.cast(hashes, INT64)


def slot_seed(state: int, block: int) -> int:
    """Compute one round in Python, as `rounds` does in the graph."""

    def rotated(number: int, by: int) -> int:
        return ((number % 2**32) << by | (number % 2**32) >> (32 - by)) % 2**32

    return (
        rotated(state ^ rotated(block * _BLOCK_FACTORS[0], 15) * _BLOCK_FACTORS[1], 13) * 5 + _STEP
    ) % 2**32


def scrambled(b: Builder, block: Value) -> Value:
    return _times(b, _rotated(b, _times(b, block, _BLOCK_FACTORS[0]), 15), _BLOCK_FACTORS[1])


def absorbed(b: Builder, state: Value, scrambled_block: Value) -> Value:
    x = b("BitwiseXor", state, scrambled_block)
    # The bits that the rotation leaves above the lowest 32 fall to the mask at the end.
    turned = b("Add", b("Mul", x, 2**13), b("Div", x, 2**19))
    return b("BitwiseAnd", b("Add", b("Mul", turned, 5), _STEP), LOW_BITS)


def rounds(b: Builder, state: Value, *blocks: Value) -> Value:
    for block in blocks:
        state = absorbed(b, state, scrambled(b, block))
    return state


def mixed(b: Builder, state: Value) -> Value:
    state = _times(b, _folded(b, state, 16), _MIX_FACTORS[0])
    return _folded(b, _times(b, _folded(b, state, 13), _MIX_FACTORS[1]), 16)


def hashed_block(b: Builder, hashes: Value, size: Value) -> Value:
    """Recover the `size` bytes, one to four, whose hash with seed 0 is given. The first is the lowest."""
    state = _over(b, _folded(b, hashes, 16), _MIX_FACTORS[1])
    state = _over(b, _folded(b, _folded(b, state, 13), 26), _MIX_FACTORS[0])
    state = b("BitwiseXor", _folded(b, state, 16), size)
    # Only a whole block goes through a round.
    before = _rotated(b, _over(b, b("Sub", state, _STEP), 5), 32 - 13)
    block = b("Where", b("Equal", size, 4), before, state)
    return _over(b, _rotated(b, _over(b, block, _BLOCK_FACTORS[1]), 32 - 15), _BLOCK_FACTORS[0])


def _times(b: Builder, x: Value, factor: int) -> Value:
    """Multiply modulo 2^32. The factor is taken as signed, which keeps the product within int64."""
    return b("BitwiseAnd", b("Mul", x, (factor + 2**31) % 2**32 - 2**31), LOW_BITS)


def _over(b: Builder, x: Value, factor: int) -> Value:
    return _times(b, x, pow(factor, -1, 2**32))


def _rotated(b: Builder, x: Value, by: int) -> Value:
    return b("Add", _times(b, x, 2**by), b("Div", x, 2 ** (32 - by)))


def _folded(b: Builder, x: Value, shift: int) -> Value:
    return b("BitwiseXor", x, b("Div", x, 2**shift))
