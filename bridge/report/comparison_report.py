"""The reports of `compare`."""

from collections.abc import Iterator
from dataclasses import asdict

from bridge import ir
from bridge.report.formats import Content
from bridge.report.sections import Section, Sections
from bridge.report.terminal import Headline, counted
from bridge.tracing import Comparison, Finding
from bridge.tracing.results import BLANK

_MAX_NODES = 8
_TITLES = {
    "node": "first node at fault",
    "accumulated": "rounding that adds up",
    "optimization": "only an optimisation level matters",
    "context": "nodes that differ only together",
    "unknown": "the node at fault was not found",
}


def comparison_content(comparison: Comparison) -> Content:
    sections = [Section(engine, "fails", False, [text]) for engine, text in comparison.failures.items()]
    first, second = comparison.answers
    if not isinstance(first, str) and not isinstance(second, str):
        sections += [
            Section(
                f"output {name!r}",
                "differs" if found else "agrees",
                not found,
                [found.describe(*comparison.engines)] if found else [],
                (first[name], second[name]),
            )
            for name, found in comparison.differences.items()
        ]
    if finding := comparison.finding:
        sections.append(Section("cause", _TITLES[finding.cause], False, list(_evidence(finding))))
    engines = " against ".join(f"{name} {comparison.versions[name]}".strip() for name in comparison.engines)
    opening = [f"{engines}, in {counted(comparison.runs, 'run')}", *comparison.notes]
    if comparison.exit_code:
        opening.insert(1, f"on {comparison.data_set}")
    layout = Sections(comparison.engines, opening, sections, comparison.tolerance)
    return layout.content(
        "compare", _headline(comparison), comparison.versions, lambda: _document(comparison)
    )


def _label(node: ir.Node) -> str:
    place = (
        f"{node.name!r}"
        if node.name
        else f"that gives {next(filter(None, (v.name for v in node.outputs)), '')!r}"
    )
    return f"{'.'.join(filter(None, (node.domain, node.op_type)))} {place}"


def _evidence(finding: Finding) -> Iterator[str]:
    if finding.cause == "node":
        yield _label(finding.nodes[0])
    yield from finding.lines
    if finding.cause != "node" and finding.nodes:
        labels = [*map(_label, finding.nodes[-_MAX_NODES:])]
        more = ["..."] * (len(finding.nodes) > _MAX_NODES)
        yield f"it shows in {counted(len(finding.nodes), 'node')}: {', '.join(more + labels)}"


def _headline(comparison: Comparison) -> Headline:
    finding, verdict = comparison.finding, comparison.verdict.upper()
    if not comparison.exit_code:
        if comparison.blank:
            return Headline("warn", f"{verdict}, but {BLANK}")
        tolerance = comparison.tolerance
        return Headline("good", f"{verdict}: within rtol {tolerance.rtol:g} and atol {tolerance.atol:g}")
    if finding is None:
        return Headline("bad", f"{verdict}: neither engine runs the model")
    if finding.cause == "node":
        return Headline("bad", f"{verdict}: first at {_label(finding.nodes[0])}")
    return Headline("bad", f"{verdict}: {_TITLES[finding.cause]}")


def _document(comparison: Comparison) -> dict[str, object]:
    finding = comparison.finding
    nodes = [
        {
            "name": n.name or "",
            "op_type": n.op_type,
            "domain": n.domain,
            "outputs": [v.name for v in n.outputs],
        }
        for n in (finding.nodes if finding else ())
    ]
    return {
        "verdict": comparison.verdict,
        "exit_code": comparison.exit_code,
        "engines": {name: {"failure": comparison.failures.get(name, "")} for name in comparison.engines},
        "data_set": comparison.data_set,
        "outputs": [
            {
                "name": name,
                "agrees": not found,
                "detail": found.describe(*comparison.engines) if found else "",
            }
            for name, found in comparison.differences.items()
        ],
        "cause": finding and finding.cause,
        "node": nodes[0] if finding and finding.cause == "node" else None,
        "nodes": nodes,
        "optimization": {"engine": finding.engine, "level": finding.level}
        if finding and finding.level
        else None,
        "evidence": finding.lines if finding else (),
        "runs": comparison.runs,
        "tolerance": asdict(comparison.tolerance),
        "notes": comparison.notes,
    }
