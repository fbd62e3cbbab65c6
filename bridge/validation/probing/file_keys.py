"""Finds the categories that an ONNX file knows and the model does not, as a file of another training may."""

from collections.abc import Iterator, Sequence
from typing import Any

import onnx
from google.protobuf.message import DecodeError

_LOOKUPS = ("LabelEncoder", "OneHotEncoder", "CategoryMapper")
_MOST_KEYS = 64


def listed_keys(content: bytes) -> list[frozenset[Any]]:
    """The texts or whole numbers that each lookup of the file lists."""
    try:
        model = onnx.load_from_string(content)
    except DecodeError:  # The verdict says so.
        return []
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    attributes = [attribute for node in nodes if node.op_type in _LOOKUPS for attribute in node.attribute]
    return [frozenset(_keys(a)) for a in attributes if a.name.startswith(("keys_", "cats_"))]


def _keys(attribute: Any) -> Iterator[Any]:
    tensor = attribute.t
    yield from (text.decode(errors="replace") for text in (*attribute.strings, *tensor.string_data))
    is_numeric = tensor.dims and not tensor.string_data and not tensor.external_data
    numbers = onnx.numpy_helper.to_array(tensor).ravel().tolist() if is_numeric else []
    yield from (int(key) for key in (*attribute.ints, *attribute.floats, *numbers) if float(key).is_integer())


def unknown_keys(lists: Sequence[frozenset[Any]], known: Sequence[Any]) -> list[Any]:
    """Some keys that are not `known`, from the lists that share a key with it, the most similar first."""
    own = frozenset(known)
    alike = sorted((keys for keys in lists if not keys.isdisjoint(own)), key=lambda keys: len(keys ^ own))
    return [*dict.fromkeys(key for keys in alike[:_MOST_KEYS] for key in sorted(keys - own))][:_MOST_KEYS]
