"""Doc strings and metadata."""

import copy
import dataclasses
from typing import Any

from bridge import ir
from bridge.ir import AttributeType
from bridge.ir.annotated import Annotated
from bridge.ir.scopes import held
from bridge.passes.scopes import given_to, model_pass, nodes_of, roots


@model_pass
def clear_metadata(model: ir.Model) -> bool:
    """Remove every doc string and all metadata_props, the model's own too. Names stay."""
    changed = _clear(model)
    for function in model.functions.values():
        changed |= _clear_attributes(function.attributes)
    graphs = roots(model)
    for graph in graphs:
        changed |= _clear(graph)
        for node in nodes_of(graph):
            if node.doc_string or node._metadata:
                changed |= _clear(node)
            if node.attributes:
                changed |= _clear_attributes(node.attributes)
                graphs += held(node)
            for value in node._outputs:
                if value.doc_string or value._metadata or value._const_value is not None:
                    changed |= _clear_value(value)
        for value in given_to(graph):
            changed |= _clear_value(value)
        for entry in (*graph._declared, *graph._restated_outputs.values()):
            changed |= _clear_value(entry if isinstance(entry, ir.Value) else entry.stated)
    return changed


def _clear_value(value: ir.Value) -> bool:
    if (constant := value._const_value) is not None and (bare := _bare(constant)) is not constant:
        value.const_value = bare
        _clear(value)
        return True
    return _clear(value)


def _clear(target: Annotated) -> bool:
    if not (target.doc_string or target._metadata):
        return False
    target.doc_string = target._metadata = None
    return True


def _clear_attributes(attributes: dict[str, ir.Attr]) -> bool:
    changed = False
    for name, attribute in attributes.items():
        if attribute._encoded and not attribute.doc_string:
            continue
        value = _bare(attribute.value)
        if value and attribute.type in (AttributeType.TENSORS, AttributeType.SPARSE_TENSORS):
            items = tuple(map(_bare, value))
            value = value if items == value else items
        if attribute.doc_string or value is not attribute.value:
            attributes[name] = dataclasses.replace(attribute, value=value, doc_string=None)
            changed = True
    return changed


def _bare(item: Any) -> Any:
    """`item` itself if it has nothing to clear, else a copy on the same data: models may share a tensor."""
    if isinstance(item, ir.Tensor) and (item.doc_string or item.metadata_props):
        item = copy.copy(item)
        item.doc_string, item.metadata_props = None, {}
    elif isinstance(item, ir.SparseTensor):
        parts = _bare(item.values), _bare(item.indices)
        if parts != (item.values, item.indices):
            item = copy.copy(item)
            item.values, item.indices = parts
    return item
