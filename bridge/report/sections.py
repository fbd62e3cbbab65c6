"""The report of `diff` and of `compare`: a list of sections, each of which may show two values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.diffing.statistics import real_numbers
from bridge.files import StrPath
from bridge.report import plots
from bridge.report.junit import Check, write_junit
from bridge.report.page import write_page
from bridge.report.pictures import pictures
from bridge.report.terminal import print_lines
from bridge.report.verdict import Verdict

_MAX_PRINTED = 20
_MAX_DRAWN = 12
_MAX_POINTS = 1000


@dataclass(frozen=True)
class Section:
    title: str
    agrees: bool
    lines: Sequence[str] = ()
    values: tuple[ir.Data | None, ir.Data | None] = (None, None)


@dataclass(frozen=True)
class Sections:
    command: str
    labels: tuple[str, str]
    opening: Sequence[str]
    sections: Sequence[Section]
    verdict: Verdict
    tolerance: Tolerance
    versions: Mapping[str, str]


def print_sections(report: Sections) -> None:
    """Where there are many, those that agree give way."""
    shown = report.sections
    if len(shown) > _MAX_PRINTED:
        wrong = [section for section in shown if not section.agrees]
        shown = wrong[: _MAX_PRINTED - 1] + wrong[_MAX_PRINTED - 1 :][-1:]
    lines = [*report.opening, ""]
    for section in shown:
        lines += [section.title, *(f"  {line}" for line in section.lines)]
    if left_out := len(report.sections) - len(shown):
        lines.append(f"... and {left_out} more; --json FILE lists all")
    print_lines([*lines, ""], report.verdict)


def write_sections_junit(report: Sections, path: StrPath) -> None:
    checks = [
        Check(
            s.title.rpartition(":")[0],
            "passed" if s.agrees else "failure",
            "",
            "\n".join(s.lines or [s.title]),
        )
        for s in report.sections
    ]
    write_junit(path, report.command, {"values": checks}, report.versions)


def write_sections_page(report: Sections, path: StrPath) -> None:
    drawn = sorted(report.sections, key=lambda section: section.agrees)[:_MAX_DRAWN]
    figures = {id(s): (pictures(report.labels, *s.values), _plots(report, s)) for s in drawn}
    write_page(
        path,
        "sections",
        tone=report.verdict.tone,
        verdict=report.verdict.text,
        versions=report.versions,
        report=report,
        cards=[(section, *figures.get(id(section), ([], ""))) for section in report.sections],
    )


def _plots(report: Sections, section: Section) -> Markup:
    a, b = map(real_numbers, section.values)
    if section.agrees or a is None or b is None or a.shape != b.shape:
        return Markup()
    whole = not getattr(section.values[1], "dtype", ir.DataType.FLOAT).is_floating_point()
    a, b = a.ravel(), b.ravel()
    wrong = np.zeros(a.size, bool)
    wrong[differing(a, b, ir.DataType.DOUBLE, Tolerance(0, 0) if whole else report.tolerance)] = True
    random = np.random.default_rng(0)
    groups = (np.flatnonzero(wrong == bad) for bad in (False, True))
    at = np.concatenate([random.choice(g, min(g.size, _MAX_POINTS), replace=False) for g in groups])
    points = list(zip(a[at].tolist(), b[at].tolist(), wrong[at].tolist(), strict=True))
    errors = ((y - x, bad) for x, y, bad in points)
    return plots.scatter(points, *report.labels) + plots.histogram(errors, "absolute error, in a sample")
