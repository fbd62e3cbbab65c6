"""Turns a built graph into an export: prunes it, gives it its opset, and serializes it."""

from collections.abc import Iterable, Mapping

from bridge import __version__, ir, passes, serde
from bridge.building import opsets
from bridge.building.builder import LATER, Builder
from bridge.errors import UnsupportedError
from bridge.validation import Export, Repair, Stage

Makers = Mapping[ir.Node, tuple[Stage, int]]
"""For each node, the stage that added it and the lowest opset that the stage asks for."""


def pruned(b: Builder) -> ir.Model:
    """The model, without what its outputs do not need."""
    model = ir.Model(
        b.graph,
        ir_version=7,
        opset_imports={"": opsets.USUAL, "ai.onnx.ml": 2, "com.microsoft": 1, LATER: 1},
        producer_name="onnx-dotnet-bridge",
        producer_version=__version__,
    )
    prune(model)
    return model


def prune(model: ir.Model) -> None:
    model.graph.sort()
    passes.remove_unused_nodes(model)
    passes.remove_unused_inputs(model)
    passes.remove_unused_initializers(model)


def finish(
    model: ir.Model,
    b: Builder,
    makers: Makers,
    opset: int | None,
    repairs: Iterable[Repair],
    caveats: Iterable[str] = (),
) -> Export:
    """With no `opset`, the export gets the usual one, or the lowest above it that its nodes allow."""
    needed, neediest = _needed_opset(model, makers, exact=opset is not None)
    if opset is not None and opset < needed:
        stage = makers[neediest][0] if neediest in makers else None
        subject = stage.name if stage else "The export"
        return Export(b"", f"{subject} needs opset {needed}, for {neediest.op_type}.", stage=stage)
    opsets.set_opset(model, b, opset or max(needed, opsets.USUAL))
    for node in [node for node in b.graph if node.domain == LATER]:
        try:
            b.fill(node, model)
        except UnsupportedError as error:
            return Export(b"", f"{makers[node][0].name} cannot be exported. {error}.", stage=makers[node][0])
    for tidy in (passes.remove_unused_opsets, passes.deduplicate_initializers, passes.eliminate_identities):
        tidy(model)
    content = serde.to_proto(model).SerializeToString()
    return Export(content, repairs=tuple(dict.fromkeys(repairs)), caveats=tuple(dict.fromkeys(caveats)))


def _needed_opset(model: ir.Model, makers: Makers, exact: bool) -> tuple[int, ir.Node]:
    """The lowest opset for the graph, and the first node that needs it. `exact` takes types into account."""
    nodes = [node for node in model.graph.all_nodes() if node.domain in ("", LATER)]

    def need(node: ir.Node) -> int:
        return max(opsets.lowest_opset(node), makers[node][1] if node in makers else 0)

    if exact and max(map(need, nodes)) < opsets.USUAL:
        passes.infer_shapes(model, strict=False)
    neediest = max(nodes, key=need)
    return need(neediest), neediest
