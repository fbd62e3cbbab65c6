"""IR data, and whole cases, as lines of text."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from bridge import ir, testdata

_MAX_ELEMENTS = 200
_MAX_ENTRIES = 20
_MAX_STRING = 200


def case_lines(case: testdata.Case, full: bool = False) -> Iterator[str]:
    yield f"case {case.name!r}, rtol {case.tolerance.rtol:g}, atol {case.tolerance.atol:g}"
    for data_set in case.data_sets:
        yield ""
        yield data_set.name
        for role, values in (("input", data_set.inputs), ("output", data_set.outputs)):
            for name, data in values.items():
                yield from _indented(value_lines(f"{role} {name!r}", data, full))


def value_lines(label: str, data: ir.Data, full: bool = False) -> Iterator[str]:
    """The type, then the content. Unless `full`, what is long is shortened, and "..." marks where."""
    yield f"{label}: {data.type}"
    yield from _indented(_content(data, full))


def _content(data: ir.Data, full: bool) -> Iterator[str]:
    match data:
        case ir.Tensor():
            yield from _array(data, full).splitlines()
        case ir.SparseTensor():
            yield from value_lines("values", data.values, full)
            yield from value_lines("indices", data.indices, full)
        case ir.Optional():
            yield from ["empty"] if data.value is None else _content(data.value, full)
        case ir.Sequence() | ir.Map():
            yield from ["empty"] if not len(data) else _entries(data, full)


def _entries(data: ir.Sequence | ir.Map, full: bool) -> Iterator[str]:
    shown = len(data) if full else _MAX_ENTRIES
    values = data if isinstance(data, ir.Sequence) else data.values
    keys = data.keys.numpy() if isinstance(data, ir.Map) else None
    for index in islice(range(len(data)), shown):
        label = f"[{index}]" if keys is None else _element(keys[index], full)
        if isinstance(values, ir.Tensor):
            yield f"{label}: {_element(values.numpy()[index], full)}"
        else:
            yield from value_lines(label, values[index], full)
    if len(data) > shown:
        yield f"... and {len(data) - shown} more"


def _array(tensor: ir.Tensor, full: bool) -> str:
    return np.array2string(
        tensor.numpy(),
        max_line_width=100,
        separator=", ",
        threshold=sys.maxsize if full else _MAX_ELEMENTS,
        formatter={"all": lambda element: _element(element, full)},
    )


def _element(element: object, full: bool) -> str:
    """Floats with the digits that tell them apart; strings as text if they are UTF-8, else as bytes."""
    if not isinstance(element, bytes):
        return str(element)
    try:
        text: str | bytes = element.decode()
    except UnicodeDecodeError:
        text = element
    return repr(text) if full or len(text) <= _MAX_STRING else f"{text[:_MAX_STRING]!r}..."


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
