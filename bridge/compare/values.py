"""The rule for whole values: tensors, sparse tensors, and containers of them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.compare.elements import SHOWN_ELEMENTS, Array, element_difference
from bridge.compare.result import Difference, Key, show
from bridge.compare.tolerance import Tolerance
from bridge.errors import InvalidTypeError

_DEFAULT = Tolerance()
_SHOWN_KEYS = 3


def difference(actual: ir.Data, expected: ir.Data, tolerance: Tolerance = _DEFAULT) -> Difference | None:
    """How `actual` differs from `expected`, or None if they agree. Names are not compared.

    Kind, dtype and shape must be equal, and so must integers, bools and strings. Floats must lie
    within `tolerance`; NaN agrees with NaN, and an infinity with itself only.
    """
    for value in (actual, expected):
        if not isinstance(value, ir.Data):
            raise InvalidTypeError(f"cannot compare a {type(value).__name__}: convert it with ir.to_data")
    if not isinstance(tolerance, Tolerance):
        raise InvalidTypeError(f"tolerance is a Tolerance(rtol, atol), got {type(tolerance).__name__}")
    if not ir.conforms(actual.type, expected.type, dims=False):
        return Difference("type", actual=str(actual.type), expected=str(expected.type))
    match actual, expected:
        case ir.Tensor() | ir.SparseTensor(), ir.Tensor() | ir.SparseTensor():
            return _tensors(actual, expected, tolerance)
        case ir.Sequence(), ir.Sequence():
            if len(actual) != len(expected):
                return Difference("length", actual=str(len(actual)), expected=str(len(expected)))
            return _members(zip(range(len(expected)), actual, expected, strict=True), tolerance)
        case ir.Map(), ir.Map():
            return _maps(actual, expected, tolerance)
    assert isinstance(actual, ir.Optional) and isinstance(expected, ir.Optional)
    if actual.value is not None and expected.value is not None:
        return difference(actual.value, expected.value, tolerance)
    if actual.value is None and expected.value is None:
        return None
    return Difference("presence", actual=_content(actual), expected=_content(expected))


def _content(optional: ir.Optional) -> str:
    return "an empty optional" if optional.value is None else str(optional.value.type)


def _tensors(
    actual: ir.Tensor | ir.SparseTensor, expected: ir.Tensor | ir.SparseTensor, tolerance: Tolerance
) -> Difference | None:
    if actual.shape != expected.shape:
        return Difference("shape", actual=str(actual.shape), expected=str(expected.shape))
    stored = None
    if isinstance(actual, ir.SparseTensor) and isinstance(expected, ir.SparseTensor):
        # Everywhere else both are zero, so the dense tensors, which may be vast, are never made.
        stored = np.union1d(actual.flat_indices(), expected.flat_indices())
        got, wanted = _at(actual, stored), _at(expected, stored)
    else:
        got, wanted = actual.numpy().reshape(-1), expected.numpy().reshape(-1)

    def locate(position: int) -> tuple[Key, ...]:
        flat = position if stored is None else stored[position]
        return tuple(map(int, np.unravel_index(flat, np.array(expected.shape, np.int64).tolist())))

    return element_difference(got, wanted, expected.dtype, tolerance, locate)


def _at(sparse: ir.SparseTensor, positions: Array) -> Array:
    """The elements at `positions`, which ascend and include all that are stored."""
    places = np.searchsorted(positions, sparse.flat_indices())
    return ir.SparseTensor(sparse.values, places, positions.shape).numpy()


def _maps(actual: ir.Map, expected: ir.Map, tolerance: Tolerance) -> Difference | None:
    places = {key: place for place, key in enumerate(_keys(actual))}
    keys = _keys(expected)
    if places.keys() != set(keys):
        return Difference("keys", actual=_own_keys(places, keys), expected=_own_keys(keys, places))
    order = [places[key] for key in keys]
    if isinstance(actual.values, ir.Tensor) and isinstance(expected.values, ir.Tensor):
        got, wanted = actual.values.numpy()[order], expected.values.numpy()
        return element_difference(got, wanted, expected.values.dtype, tolerance, lambda at: (keys[at],))
    values = _values(actual)
    return _members(zip(keys, (values[place] for place in order), _values(expected), strict=True), tolerance)


def _keys(mapping: ir.Map) -> list[Key]:
    keys: list[Key] = mapping.keys.numpy().tolist()
    return keys


def _values(mapping: ir.Map) -> list[ir.Data]:
    if isinstance(mapping.values, ir.Sequence):
        return list(mapping.values)
    scalars = mapping.values.numpy()
    return [ir.Tensor(scalars[place, ...]) for place in range(len(scalars))]


def _own_keys(keys: Iterable[Key], others: Iterable[Key]) -> str:
    """Count `keys`, and name the first few that the other side lacks."""
    ours = set(keys)
    own = sorted(ours.difference(others))
    shown = [*map(show, own[:_SHOWN_KEYS]), *(["..."] if len(own) > _SHOWN_KEYS else [])]
    count = f"{len(ours)} {'key' if len(ours) == 1 else 'keys'}"
    return f"{count} ({len(own)} only there: {', '.join(shown)})" if own else count


def _members(pairs: Iterable[tuple[Key, ir.Data, ir.Data]], tolerance: Tolerance) -> Difference | None:
    whole = None
    agreeing = []
    for key, actual, expected in pairs:
        if (found := difference(actual, expected, tolerance)) is None:
            agreeing.append((actual, expected))
        else:
            whole = _under(key, found) if whole is None else _joined(whole, _under(key, found))
    return whole and replace(whole, total=whole.total + sum(_compared(*pair) for pair in agreeing))


def _under(key: Key, found: Difference) -> Difference:
    """A member's difference, as seen from its container."""
    return replace(
        found,
        path=(key, *found.path),
        first=tuple(replace(element, path=(key, *element.path)) for element in found.first),
        worst=found.worst and replace(found.worst, path=(key, *found.worst.path)),
    )


def _joined(earlier: Difference, later: Difference) -> Difference:
    worse = max(earlier, later, key=lambda found: -1 if found.max_abs_error is None else found.max_abs_error)
    relative = [found.max_rel_error for found in (earlier, later) if found.max_rel_error is not None]
    return replace(
        earlier,
        mismatched=earlier.mismatched + later.mismatched,
        total=earlier.total + later.total,
        first=(earlier.first + later.first)[:SHOWN_ELEMENTS],
        worst=worse.worst,
        max_abs_error=worse.max_abs_error,
        max_rel_error=max(relative, default=None),
        tolerance=earlier.tolerance or later.tolerance,
        others=earlier.others + 1 + later.others,
    )


def _compared(actual: ir.Data | None, expected: ir.Data | None) -> int:
    """How many elements were compared in two values that agree."""
    match actual, expected:
        case ir.SparseTensor(), ir.SparseTensor():
            return np.union1d(actual.flat_indices(), expected.flat_indices()).size
        case _, ir.Tensor():
            return expected.numpy().size
        case ir.Sequence(), ir.Sequence():
            return sum(map(_compared, actual, expected))
        case ir.Map(), ir.Map(values=ir.Sequence()):
            by_key = dict(zip(_keys(actual), _values(actual), strict=True))
            return sum(map(_compared, map(by_key.get, _keys(expected)), _values(expected)))
        case _, ir.Map():
            return len(_keys(expected))
        case ir.Optional(), ir.Optional():
            return _compared(actual.value, expected.value)
    return 0
