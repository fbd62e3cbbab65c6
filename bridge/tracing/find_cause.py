"""Finds out why two engines disagree.

Graph optimisation is tested first, because making a value an output would switch off a faulty fusion.
"""

from collections.abc import Callable
from pathlib import Path

from bridge import passes, serde
from bridge.engines.sessions import LEVELS
from bridge.errors import BridgeError, SetupError
from bridge.tracing.node_search import NodeSearch, SplitError
from bridge.tracing.results import Answer, Finding, Values
from bridge.tracing.runners import DEFAULT, UNOPTIMIZED, Pair
from bridge.tracing.submodels import Cutter, Submodel, outputs_of

Answers = tuple[Answer, Answer]


def find_cause(pair: Pair, path: Path, feeds: Values, answers: Answers) -> tuple[Finding, Submodel | None]:
    """Return why `answers` differ, and the smallest submodel that was seen to show the difference."""
    plain = pair.run(path, feeds, UNOPTIMIZED)
    # If some outputs are plainly wrong, rounding errors elsewhere must not be taken for the cause.
    gross = any(pair.differences(*answers, gross=True).values())

    def wrong(both: Answers) -> set[str]:
        """The outputs that differ, or "" for a failure."""
        failed = any(isinstance(answer, str) for answer in both)
        return {""} if failed else {name for name, found in pair.differences(*both, gross).items() if found}

    before, after = wrong(answers), wrong(plain)
    survives = "" in after or bool(before & after if not gross else before <= after)
    targets = after if "" in after else before & after if survives else before - after

    def merit(at: int) -> tuple[bool, ...]:
        # The reference evaluator is loose with types, and a trace's types become those of the pieces' inputs.
        steady = survives or targets.isdisjoint(wrong((answers[at], plain[at])))
        runner = pair.runners[at]
        return not isinstance(plain[at], str), steady, not runner.is_users, runner.optimizes == survives

    trusted = max((1, 0), key=merit)
    try:
        search = _search(pair, path, feeds, trusted, targets, gross)
        search.trace()

        def shows(level: str) -> bool:
            answer = search.suspect.run(path, feeds, level)
            return not targets.isdisjoint(
                wrong((answers[0], answer) if trusted == 0 else (answer, answers[1]))
            )

        finding = search.without_optimization() if survives else _optimization(search, shows)
    except SetupError:
        raise
    except (SplitError, BridgeError) as error:
        lines = (
            str(error),
            f"with graph optimisation off, the engines {'differ too' if survives else 'agree'}",
        )
        return Finding("unknown", (), lines), None
    return finding, search.smallest


def _search(
    pair: Pair, path: Path, feeds: Values, trusted: int, targets: set[str], gross: bool
) -> NodeSearch:
    model = serde.load(path)
    wrong = [value.name in targets for value in model.graph.outputs]
    passes.inline_functions(model)
    passes.topological_sort(model)
    unnamed = [node for node in model.graph if not node.name]
    passes.make_names_unique(model)
    for node in unnamed:
        node.name = None  # A made-up name would send the user looking for it.
    ends = [value for value, differs in zip(model.graph.outputs, wrong, strict=True) if differs]
    if "" in targets:  # An engine may fail on a node that no output needs.
        ends = [value for value in outputs_of(model.graph) if value.is_graph_output() or not value.uses()]
    runners = pair.runners[trusted], pair.runners[1 - trusted]
    return NodeSearch(Cutter(model, feeds), *runners, trusted == 0, pair.tolerance, ends, gross)


def _optimization(search: NodeSearch, shows: Callable[[str], bool]) -> Finding:
    level, engine = next(filter(shows, LEVELS[1:-1]), DEFAULT), search.suspect.label
    lines = (
        f"with graph optimisation off, that difference goes; {engine} departs from {level} on",
        f"the way round: set its graph_optimization_level to {LEVELS[LEVELS.index(level) - 1]}",
    )
    return Finding("optimization", search.together(level), lines, engine, level)
