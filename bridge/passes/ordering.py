"""The order of nodes."""

from bridge import ir
from bridge.passes.names import unshadow
from bridge.passes.scopes import model_pass, nodes_in, roots


@model_pass
def topological_sort(model: ir.Model) -> bool:
    """Put each node after those that it or its subgraphs need. A cycle is an InvalidValueError."""
    tops = roots(model)
    before = list(nodes_in(tops))
    for top in tops:
        top.sort()
    changed = before != list(nodes_in(tops))
    if changed:
        unshadow(model)
    return changed
