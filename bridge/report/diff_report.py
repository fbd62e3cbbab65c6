"""The reports of `diff`."""

from collections.abc import Iterator
from dataclasses import asdict

from bridge import __version__
from bridge.diffing import Diff, Entry, statistics
from bridge.diffing.causes import MAX_ELEMENTS
from bridge.report.formats import Content
from bridge.report.sections import Section, Sections
from bridge.report.terminal import Headline, counted

_VERSIONS = {"bridge": __version__}


def diff_content(diff: Diff) -> Content:
    inputs_differ = {entry.data_set for entry in diff.entries if entry.role == "input" and not entry.agrees}
    sections = [
        Section(
            f"{entry.data_set} {entry.role} {entry.name!r}".lstrip(),
            _status(entry),
            entry.agrees,
            list(_evidence(entry, entry.role == "output" and entry.data_set in inputs_differ)),
            (entry.a, entry.b),
        )
        for entry in diff.entries
    ]
    opening = [f"A: {diff.a}", f"B: {diff.b}", *(f"note: {note}" for note in diff.notes)]
    layout = Sections(("A", "B"), opening, sections, diff.tolerance)
    return layout.content("diff", _headline(diff), _VERSIONS, lambda: _document(diff))


def _status(entry: Entry) -> str:
    if entry.a is None or entry.b is None:
        return f"only in {'B' if entry.a is None else 'A'}"
    return "agrees" if entry.agrees else "differs"


def _evidence(entry: Entry, follows: bool) -> Iterator[str]:
    if entry.difference is None or entry.a is None or entry.b is None:
        return
    yield entry.difference.describe("A", "B")
    if follows:
        yield "the inputs differ, so mend those first"
        return
    for place, cause in enumerate(entry.causes):
        yield f"{'and' if place else 'likely cause'}: {cause.text}"
    if entry.causes:
        return
    large = getattr(entry.a, "size", 0) > MAX_ELEMENTS
    yield "no cause was sought, since it has over 2^25 elements" if large else "no known cause fits"
    for label, data in (("A", entry.a), ("B", entry.b)):
        figures = (f"{name} {figure:.6g}" for name, figure in statistics.summary(data).items())
        yield ", ".join([f"{label}: {data.type}", *figures])
    if (correlation := statistics.correlation(entry.a, entry.b)) is not None:
        yield f"correlation {correlation:.4f}"


def _headline(diff: Diff) -> Headline:
    wrong = [entry for entry in diff.entries if not entry.agrees]
    if not wrong:
        text = f"AGREES: {counted(len(diff.entries), 'value')} within rtol {diff.tolerance.rtol:g} and "
        text += f"atol {diff.tolerance.atol:g}{', but not all were compared' * diff.partial}"
        return Headline("warn" if diff.partial else "good", text)
    roles = {entry.role for entry in wrong}
    if "input" in roles:
        return Headline("bad", "DIFFERS: the inputs are not the same")
    if roles == {"output"} and any(entry.role == "input" for entry in diff.entries):
        return Headline(
            "bad", "DIFFERS: the same inputs gave other outputs; `onnx-bridge compare` finds the node"
        )
    return Headline("bad", f"DIFFERS: {len(wrong)} of {counted(len(diff.entries), 'value')}")


def _document(diff: Diff) -> dict[str, object]:
    return {
        "verdict": diff.verdict,
        "exit_code": diff.exit_code,
        "tolerance": asdict(diff.tolerance),
        "values": [
            {
                "data_set": entry.data_set,
                "role": entry.role,
                "name": entry.name,
                "status": _status(entry),
                "detail": entry.difference.describe("A", "B") if entry.difference else "",
                "causes": [
                    {"kind": c.kind, "text": c.text, "exact": c.exact, **c.details} for c in entry.causes
                ],
                "a": None if entry.a is None else {"type": str(entry.a.type), **statistics.summary(entry.a)},
                "b": None if entry.b is None else {"type": str(entry.b.type), **statistics.summary(entry.b)},
                "correlation": statistics.correlation(entry.a, entry.b),
            }
            for entry in diff.entries
        ],
        "notes": diff.notes,
    }
