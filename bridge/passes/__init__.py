"""Whole-model edits. Each pass edits in place, and returns whether it changed anything."""

from bridge.passes.constants import deduplicate_initializers, lift_constants_to_initializers
from bridge.passes.inference import check, infer_shapes
from bridge.passes.inlining import inline_functions
from bridge.passes.metadata import clear_metadata
from bridge.passes.names import make_names_unique
from bridge.passes.ordering import topological_sort
from bridge.passes.redundant import eliminate_common_subexpressions, eliminate_identities
from bridge.passes.unused import (
    remove_unused_functions,
    remove_unused_initializers,
    remove_unused_inputs,
    remove_unused_nodes,
    remove_unused_opsets,
)
from bridge.passes.zipmap import remove_zipmap

__all__ = [
    "check",
    "clear_metadata",
    "deduplicate_initializers",
    "eliminate_common_subexpressions",
    "eliminate_identities",
    "infer_shapes",
    "inline_functions",
    "lift_constants_to_initializers",
    "make_names_unique",
    "remove_unused_functions",
    "remove_unused_initializers",
    "remove_unused_inputs",
    "remove_unused_nodes",
    "remove_unused_opsets",
    "remove_zipmap",
    "topological_sort",
]
