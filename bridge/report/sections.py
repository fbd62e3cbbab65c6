"""The layout that `diff` and `compare` share: a list of sections, each of which may show two values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.compare.sampling import sample_points
from bridge.diffing.statistics import real_numbers
from bridge.report.formats import Content
from bridge.report.junit import Check, Suites
from bridge.report.pictures import pictures
from bridge.report.plots import error_plots
from bridge.report.terminal import Headline

_MAX_PRINTED = 20
_MAX_DRAWN = 12


@dataclass(frozen=True)
class Section:
    name: str
    status: str
    agrees: bool
    lines: Sequence[str] = ()
    values: tuple[ir.Data | None, ir.Data | None] = (None, None)

    @property
    def title(self) -> str:
        return f"{self.name}: {self.status}"


@dataclass(frozen=True)
class Sections:
    """`labels` names the two sides, and `opening` is the lines above the first section."""

    labels: tuple[str, str]
    opening: Sequence[str]
    sections: Sequence[Section]
    tolerance: Tolerance

    def content(
        self,
        command: str,
        headline: Headline,
        versions: Mapping[str, str],
        document: Callable[[], Mapping[str, object]],
    ) -> Content:
        return Content(
            command, headline, versions, self._lines, document, self._suites, "sections", self._page
        )

    def _lines(self) -> Iterator[str]:
        """If there are many sections, only those that differ are printed."""
        shown = self.sections
        if len(shown) > _MAX_PRINTED:
            wrong = [section for section in shown if not section.agrees]
            shown = wrong[: _MAX_PRINTED - 1] + wrong[_MAX_PRINTED - 1 :][-1:]
        yield from (*self.opening, "")
        for section in shown:
            yield from (section.title, *(f"  {line}" for line in section.lines))
        if left_out := len(self.sections) - len(shown):
            yield f"... and {left_out} more; --json FILE lists all"
        yield ""

    def _suites(self) -> Suites:
        checks = [
            Check(s.name, "passed" if s.agrees else "failure", detail="\n".join(s.lines or [s.title]))
            for s in self.sections
        ]
        return {"values": checks}

    def _page(self) -> dict[str, object]:
        drawn = sorted(self.sections, key=lambda section: section.agrees)[:_MAX_DRAWN]
        figures = {id(s): (pictures(self.labels, *s.values), self._plots(s)) for s in drawn}
        return {"report": self, "cards": [(s, *figures.get(id(s), ([], ""))) for s in self.sections]}

    def _plots(self, section: Section) -> Markup:
        a, b = map(real_numbers, section.values)
        if section.agrees or a is None or b is None or a.shape != b.shape:
            return Markup()
        floats = getattr(section.values[1], "dtype", ir.DataType.FLOAT).is_floating_point()
        tolerance = self.tolerance if floats else Tolerance(0, 0)
        points = sample_points(
            a.ravel(), b.ravel(), differing(a.ravel(), b.ravel(), ir.DataType.DOUBLE, tolerance)
        )
        # The second side is the expected one, but the first goes on the x axis.
        flipped = [point._replace(expected=point.actual, actual=point.expected) for point in points]
        return error_plots(flipped, *self.labels, "absolute error, in a sample")
