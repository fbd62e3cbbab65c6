"""Asks first whether optimisation matters, since exposing a value would switch off the fusion at fault."""

from pathlib import Path

from bridge import passes, serde
from bridge.errors import BridgeError, SetupError
from bridge.tracing.pieces import Cutter, Piece
from bridge.tracing.results import Answer, Finding, Values
from bridge.tracing.runners import DEFAULT, LEVELS, PLAIN, Pair
from bridge.tracing.search import Search, UncutError

Answers = tuple[Answer, Answer]


def investigate(pair: Pair, path: Path, feeds: Values, answers: Answers) -> tuple[Finding, Piece | None]:
    """Why `answers` differ, and the least of the model that was seen to show it."""
    plain = pair.run(path, feeds, PLAIN)
    survives = pair.differ(*plain)

    def merit(at: int) -> tuple[bool, ...]:
        # The reference evaluator is loose with types, and a trace's types become those of the pieces' inputs.
        steady = survives or not pair.differ(answers[at], plain[at])
        return not isinstance(plain[at], str), steady, pair.runners[at].optimizes == survives

    trusted = max((1, 0), key=merit)
    try:
        search = _search(pair, path, feeds, trusted, plain if survives else answers)
        search.trace()
        finding = (
            search.without_optimization() if survives else _optimization(pair, search, path, feeds, answers)
        )
    except SetupError:
        raise
    except (UncutError, BridgeError) as error:
        lines = (
            str(error),
            f"with graph optimisation off, the engines {'differ too' if survives else 'agree'}",
        )
        return Finding("unknown", (), lines), None
    return finding, search.smallest


def _search(pair: Pair, path: Path, feeds: Values, trusted: int, answers: Answers) -> Search:
    model, differences = serde.load(path), pair.differences(*answers)
    wrong = [differences.get(value.name or "", True) for value in model.graph.outputs]
    passes.inline_functions(model)
    passes.topological_sort(model)
    unnamed = [node for node in model.graph if not node.name]
    passes.make_names_unique(model)
    for node in unnamed:
        node.name = None  # A made-up name would send the user looking for it.
    ends = [value for value, differs in zip(model.graph.outputs, wrong, strict=True) if differs]
    runners = pair.runners[trusted], pair.runners[1 - trusted]
    return Search(Cutter(model, feeds), *runners, trusted == 0, pair.tolerance, ends)


def _optimization(pair: Pair, search: Search, path: Path, feeds: Values, answers: Answers) -> Finding:
    def shows(level: str) -> bool:
        answer = search.suspect.run(path, feeds, level)
        return pair.differ(*((answers[0], answer) if search.flipped else (answer, answers[1])))

    level, engine = next(filter(shows, LEVELS[1:-1]), DEFAULT), search.suspect.label
    lines = (
        f"with graph optimisation off, the engines agree; {engine} departs from {level} on",
        f"the way round: set its graph_optimization_level to {LEVELS[LEVELS.index(level) - 1]}",
    )
    return Finding("optimization", search.together(level), lines, engine, level)
