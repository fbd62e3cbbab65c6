"""Narrows a difference in the outputs down to the nodes at fault, in few runs.

One engine, the trusted one, runs the model with every intermediate value as an output. That is the trace.
The other engine, the suspect, then runs submodels whose inputs come from the trace.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass

from bridge import ir
from bridge.compare import Difference, Tolerance, difference
from bridge.ir.scopes import needs
from bridge.tracing.results import Finding
from bridge.tracing.rounding import beyond_rounding, gross_difference
from bridge.tracing.runners import UNOPTIMIZED, Runner
from bridge.tracing.submodels import Cutter, Submodel, outputs_of

Found = dict[ir.Value, Difference | str]
"""The values that differ. If the engine failed, every value maps to its error message."""

_MAX_TRIED = 6
_ROUNDING = "that is rounding: a larger --rtol or --atol would accept it"
_MAGNIFIED = "that is little beside the values' size, but more than rounding, and it matters later"
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class SplitError(Exception):
    """The trusted engine runs the model, but not a piece of it."""


@dataclass
class NodeSearch:
    """A search for the cause of a difference in the outputs `ends`.

    `flipped` says that the trusted engine is the user's first, and `gross` that more than rounding differs.
    """

    cutter: Cutter
    trusted: Runner
    suspect: Runner
    flipped: bool
    tolerance: Tolerance
    ends: list[ir.Value]
    gross: bool

    def __post_init__(self) -> None:
        self.nodes = list(self.cutter.upstream(self.ends))
        self.smallest: Submodel | None = None
        """The smallest submodel that was seen to show the difference."""
        self._trace_holds = True
        """Whether nodes run singly reproduce the trace. ONNX Runtime widens float16 between nodes."""

    def trace(self) -> None:
        if not self.nodes:
            raise SplitError("no node computes the outputs that differ")
        self.cutter.known |= self._computed(self.cutter.cut(self.nodes, outputs_of(self.nodes)))

    def without_optimization(self) -> Finding:
        """The first node that differs on the same inputs, or else how the difference comes about."""
        exposed = self._judge(self.cutter.cut(self.nodes, outputs_of(self.nodes)))
        if exposed.keys().isdisjoint(self.ends):
            line = "the difference goes away once the values between the nodes are exposed"
            return self._context(line)
        apart = self.cutter.cut(self.nodes, outputs_of(self.nodes), apart=True)
        answer = self.suspect.run(apart.model, apart.feeds)
        if isinstance(answer, str):
            return self._failing_node()
        alone = self._computed(apart)
        self._trace_holds = not any(self._difference(data, self.cutter.known[v]) for v, data in alone.items())
        pairs = {value: (answer[name], alone[value]) for name, value in apart.outputs.items()}
        slight = {value: found for value, pair in pairs.items() if (found := self._difference(*pair))}
        gross = {value: found for value, found in slight.items() if self._difference(*pairs[value], True)}
        unexplained = ((v, beyond_rounding(*self._in_order(*pair))) for v, pair in pairs.items())
        hidden = {} if gross else {value: found for value, found in unexplained if found}
        if wrong := gross or hidden or slight:
            theirs = {value: pair[0] for value, pair in pairs.items()}
            suspects = list(dict.fromkeys(map(_producer, wrong)))
            telling = (node for node in suspects[:_MAX_TRIED] if self._reaches_outputs(node, theirs))
            node = next(telling, suspects[0]) if (gross or hidden) and len(suspects) > 1 else suspects[0]
            rest = self._without(node)
            cured = not rest.outputs or not self._judge(rest, UNOPTIMIZED, self.gross)
            if cured and not gross and not any(value in slight for value in node.outputs):
                # Alone, it is within tolerance: a case needs what magnifies it too.
                self._shrunk(self.nodes, next(iter(exposed)), UNOPTIMIZED, False)
            if gross or cured:
                return self._node(node, wrong, cured, "" if gross else _MAGNIFIED if hidden else _ROUNDING)
        if failure := next((found for found in exposed.values() if isinstance(found, str)), None):
            return self._context(f"{self.suspect.label} fails: {failure}")
        first, evidence = next(iter(exposed.items()))
        lines = (
            "no one node is the cause: on the same inputs, each differs by little or not at all",
            f"the tolerance is first passed at {first.name!r}: {self._describe(evidence)}",
        )
        return Finding("accumulated", self._shrunk(self.nodes, first, UNOPTIMIZED, False), lines)

    def _context(self, line: str) -> Finding:
        if not (nodes := self.together(UNOPTIMIZED)):
            raise SplitError("the difference does not show in a copy of the model's nodes")
        return Finding("context", nodes, (line,))

    def together(self, level: str) -> tuple[ir.Node, ...]:
        """The fewest nodes found to differ at `level`, with nothing between them exposed."""
        for coarse in (True, False):
            seen: dict[int, Found] = {}

            def differs(count: int, coarse: bool = coarse, seen: dict[int, Found] = seen) -> bool:
                head, later = self.nodes[:count], {v for node in self.nodes[count:] for v in needs(node)}
                live = [value for value in outputs_of(head) if value in later or value in self.ends]
                seen[count] = self._judge(self.cutter.cut(head, live), level, coarse)
                return bool(seen[count])

            if differs(len(self.nodes)):
                count = _first_true(len(self.nodes), differs)
                self.smallest = self.cutter.cut(self.nodes[:count], seen[count])
                return self._shrunk(self.nodes[:count], list(seen[count])[-1], level, coarse)
        return ()

    def _shrunk(
        self, among: Collection[ir.Node], end: ir.Value, level: str, coarse: bool
    ) -> tuple[ir.Node, ...]:
        # A Constant that is left out becomes an initializer.
        depths = self.cutter.upstream(
            [end], {n for n in among if n.op_type != "Constant" or end in n.outputs}
        )
        shown: dict[int, list[ir.Node]] = {}

        def differs(depth: int) -> bool:
            nodes = [node for node in depths if depths[node] <= depth]
            if self._judge(self.cutter.cut(nodes, [end]), level, coarse):
                shown[depth] = nodes
            return depth in shown

        reach, deepest = 1, max(depths.values())
        while not differs(reach):
            if reach == deepest:
                return tuple(among)
            reach = min(reach * 4, deepest)
        nodes = shown[_first_true(reach, differs, reach // 4)]
        self.smallest = self.cutter.cut(nodes, [end])
        return tuple(nodes)

    def _without(self, node: ir.Node) -> Submodel:
        return self.cutter.cut([other for other in self.nodes if other is not node], self.ends)

    def _reaches_outputs(self, node: ir.Node, theirs: dict[ir.Value, ir.Data]) -> bool:
        """Whether the suspect's result for this node is enough to change the trusted engine's outputs."""
        known = self.cutter.known
        self.cutter.known = known | {value: theirs[value] for value in outputs_of([node])}
        rest, self.cutter.known = self._without(node), known
        if len(rest.outputs) < len(set(self.ends)):
            return True
        answer = self.trusted.run(rest.model, rest.feeds)
        return isinstance(answer, str) or any(
            self._difference(answer[n], known[v], self.gross) for n, v in rest.outputs.items()
        )

    def _node(self, node: ir.Node, wrong: dict[ir.Value, Difference], cured: bool, remark: str) -> Finding:
        self.smallest = self.smallest or self.cutter.cut([node], outputs_of([node]))
        value = next(value for value in node.outputs if value in wrong)
        lines = [f"on the same inputs, its output {value.name!r} differs: {self._describe(wrong[value])}"]
        lines += filter(None, [remark])
        if node.op_type.startswith(_RANDOM):
            lines.append("the operator is random, so engines need not agree")
        others = [other for other in dict.fromkeys(map(_producer, wrong)) if other is not node and not remark]
        if others:
            kinds = ", ".join(list(dict.fromkeys(other.op_type for other in others))[:8])
            lines.append(f"{len(others)} other node(s) differ on the same inputs too: {kinds}")
        if cured:
            lines.append(f"with this node's outputs taken from {self.trusted.label}, that difference goes")
        elif not others:
            lines.append("no other node differs by more than rounding, but that adds up too")
        return Finding("node", (node,), tuple(lines))

    def _describe(self, found: Difference | str) -> str:
        labels = [self.suspect.label, self.trusted.label]
        return found if isinstance(found, str) else found.describe(*labels[:: -1 if self.flipped else 1])

    def _failing_node(self) -> Finding:
        def failure(nodes: list[ir.Node]) -> str:
            piece = self.cutter.cut(nodes, outputs_of(nodes), apart=len(nodes) > 1)
            return answer if isinstance(answer := self.suspect.run(piece.model, piece.feeds), str) else ""

        node = self.nodes[_first_true(len(self.nodes), lambda count: bool(failure(self.nodes[:count]))) - 1]
        piece = self.cutter.cut([node], outputs_of([node]))
        self._computed(piece)
        if not (text := failure([node])):
            raise SplitError(f"{self.suspect.label} runs each node, but not all of them side by side")
        self.smallest = piece
        return Finding("node", (node,), (f"{self.suspect.label} fails on it alone: {text}",))

    def _computed(self, piece: Submodel) -> dict[ir.Value, ir.Data]:
        if isinstance(answer := self.trusted.run(piece.model, piece.feeds), str):
            raise SplitError(f"{self.trusted.label} does not run the model in pieces: {answer}")
        return {value: answer[name] for name, value in piece.outputs.items()}

    def _judge(self, piece: Submodel, level: str = UNOPTIMIZED, coarse: bool = False) -> Found:
        """Run the suspect engine on the submodel, and compare its outputs with the trace."""
        if isinstance(answer := self.suspect.run(piece.model, piece.feeds, level), str):
            return dict.fromkeys(piece.outputs.values(), answer)
        known = self.cutter.known if self._trace_holds else self._computed(piece)
        return {
            value: found
            for name, value in piece.outputs.items()
            if (found := self._difference(answer[name], known[value], coarse))
        }

    def _difference(self, suspected: ir.Data, trusted: ir.Data, coarse: bool = False) -> Difference | None:
        return (gross_difference if coarse else difference)(
            *self._in_order(suspected, trusted), self.tolerance
        )

    def _in_order(self, suspected: ir.Data, trusted: ir.Data) -> tuple[ir.Data, ir.Data]:
        return (trusted, suspected) if self.flipped else (suspected, trusted)


def _producer(value: ir.Value) -> ir.Node:
    node = value.producer()
    assert node is not None
    return node


def _first_true(last: int, holds: Callable[[int], bool], after: int = 0) -> int:
    """Where `holds` turns true, given that it is false at `after` and true at `last`."""
    return bisect_left(range(last), True, after + 1, last, key=holds)
