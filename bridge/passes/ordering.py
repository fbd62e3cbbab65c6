"""The order of nodes."""

from bridge import ir
from bridge.ir import order
from bridge.passes.names import unshadow
from bridge.passes.scopes import model_pass, roots


@model_pass
def topological_sort(model: ir.Model) -> bool:
    """Put each node after those that it or its subgraphs need. A cycle is an InvalidValueError."""
    moved, nested = zip(*map(order.sort, roots(model)), strict=True)
    if any(moved) and any(nested):
        unshadow(model)
    return any(moved)
