"""Turns a built graph into an export: prunes it, expands its operations, and gives it its opset."""

from collections.abc import Iterable
from typing import Any

from bridge import __version__, ir, passes, serde
from bridge.building import opsets
from bridge.building.builder import OPERATIONS, Builder, OperationNode
from bridge.building.listing import Listing
from bridge.building.operations.drop_words import DropWords
from bridge.building.operations.foreign import Network
from bridge.building.operations.normalize_text import NormalizeText
from bridge.building.operations.ragged import take_empty_batches
from bridge.building.operations.tokenize import TokenizeCharacters, TokenizeWords
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.validation import Export, Repair

_NEED_ROWS = NormalizeText, TokenizeWords, TokenizeCharacters, DropWords


def pruned(b: Builder) -> ir.Model:
    """The model, with its operations whole and without what its outputs do not need."""
    model = ir.Model(
        b.graph,
        ir_version=7,
        opset_imports={"": opsets.USUAL, "ai.onnx.ml": 2, "com.microsoft": 1, OPERATIONS: 1},
        producer_name="onnx-dotnet-bridge",
        producer_version=__version__,
    )
    _prune(model)
    return model


def finish(model: ir.Model, b: Builder, repairs: Iterable[Repair], caveats: Iterable[str] = ()) -> Export:
    """Unless the builder has an opset, the export gets the usual one, or the lowest that its nodes allow."""
    listing = Listing.of(model.graph, b.stages)
    needs_rows = any(isinstance(n, OperationNode) and isinstance(n.operation, _NEED_ROWS) for n in b.graph)
    try:
        _expand(model, b, networks=False)
        if needs_rows and any(node.op_type == "Tokenizer" for node in model.graph):
            take_empty_batches(b)
            _prune(model)
        neediest = max(
            (node for node in model.graph.all_nodes() if node.domain in ("", OPERATIONS)), key=_need
        )
        if b.opset is not None and b.opset < _need(neediest):
            stage = b.stages.get(neediest)
            subject = stage.name if stage else "The export"
            return Export(
                b"", f"{subject} needs opset {_need(neediest)}, for {neediest.op_type}.", stage=stage
            )
        opsets.set_opset(model, b, b.opset or max(_need(neediest), opsets.USUAL))
        _expand(model, b, networks=True)
    except UnsupportedError as error:
        return Export(b"", f"{b.stage.name if b.stage else 'It'} cannot be exported. {error}.", stage=b.stage)
    passes.remove_unused_opsets(model)
    passes.deduplicate_initializers(model)
    passes.eliminate_common_subexpressions(model)
    passes.eliminate_identities(model)
    content = serde.to_proto(model).SerializeToString()
    repairs, caveats = tuple(dict.fromkeys(repairs)), tuple(dict.fromkeys(caveats))
    return Export(content, repairs=repairs, caveats=caveats, listing=listing)


def _expand(model: ir.Model, b: Builder, *, networks: bool) -> None:
    b.expands, ragged = True, dict[ir.Value | None, Any]()
    nodes = [
        n for n in b.graph if isinstance(n, OperationNode) and isinstance(n.operation, Network) == networks
    ]
    for node in nodes:
        b.stage, operation = b.stages[node], node.operation
        inputs: list[Any] = [ragged.get(value, value) for value in node.inputs]
        outputs = [value for value in node.outputs if isinstance(value, Value)]
        made = (
            operation.write(model, inputs)
            if isinstance(operation, Network)
            else b.apply(operation, inputs, *outputs)
        )
        for old, new in zip(node.outputs, made, strict=True):
            if isinstance(new, Value):
                old.replace_all_uses_with(new)
            else:
                ragged[old] = new
    if nodes:
        _prune(model)


def _need(node: ir.Node) -> int:
    if isinstance(node, OperationNode) and isinstance(node.operation, Network):
        return node.operation.opset
    return opsets.lowest_opset(node)


def _prune(model: ir.Model) -> None:
    model.graph.sort()
    passes.remove_unused_nodes(model)
    passes.remove_unused_inputs(model)
    passes.remove_unused_initializers(model)
