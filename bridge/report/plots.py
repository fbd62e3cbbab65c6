"""Small SVG plots for the HTML reports. A caption counts the points that are NaN or infinite."""

import math
from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from bridge.compare.sampling import Point
from bridge.text import printable

_LEFT, _RIGHT, _TOP, _BOTTOM = 74, 330, 12, 172
_MAX_BARS = 16


def error_plots(
    points: Sequence[Point], x_label: str, y_label: str, error_label: str = "absolute error"
) -> Markup:
    """Draw actual against expected values, and beside that a histogram of the errors."""
    return _scatter(points, x_label, y_label) + _histogram(points, error_label)


def _scatter(points: Sequence[Point], x_label: str, y_label: str) -> Markup:
    """Two equal axes, with the diagonal on which the values agree."""
    finite = [(x, y, differs) for x, y, _, differs in points if math.isfinite(x) and math.isfinite(y)]
    values = [value for point in finite for value in point[:2]] or [0.0]
    low, high = min(values), max(values)
    scale = 0.5 if math.isinf(high - low) else 1.0

    def place(value: float, start: int, end: int) -> int:
        share = (value * scale - low * scale) / (high * scale - low * scale) if high > low else 0.5
        return round(start + (end - start) * (0.04 + 0.92 * share))

    marks = [f'<path class="guide" d="M{_LEFT} {_BOTTOM}L{_RIGHT} {_TOP}"/>']
    for kind, wanted in (("good", False), ("bad", True)):
        # One path of zero-length strokes, each spot once: a million points stay a small, quick drawing.
        spots = {(place(x, _LEFT, _RIGHT), place(y, _BOTTOM, _TOP)) for x, y, bad in finite if bad == wanted}
        marks.append(f'<path class="dots {kind}" d="{"".join(f"M{x} {y}h0" for x, y in sorted(spots))}"/>')
    for value, label in _ends(low, high).items() if finite else ():
        marks.append(_text(place(value, _LEFT, _RIGHT), _BOTTOM + 15, label))
        marks.append(_text(_LEFT - 6, place(value, _BOTTOM, _TOP) + 4, label, "end"))
    return _figure(marks, x_label, y_label, len(points) - len(finite))


def _histogram(points: Sequence[Point], x_label: str) -> Markup:
    """The errors, counted by powers of ten. Exact zeros have the first bar."""
    finite = [(point.error, point.differs) for point in points if math.isfinite(point.error)]
    powers = [(math.floor(math.log10(error)), bad) for error, bad in finite if error]
    low, high = min(powers, default=(0,))[0], max(powers, default=(0,))[0]
    step = (high - low) // _MAX_BARS + 1
    counts = Counter((1 + (power - low) // step, bad) for power, bad in powers)
    counts.update((0, bad) for error, bad in finite if not error)
    bars = 2 + (high - low) // step
    # The gap of half a bar keeps zero off the logarithmic scale.
    width = (_RIGHT - _LEFT - 16) / (bars + 0.5)
    edges = [_LEFT + 6, *(_LEFT + 6 + width * (bar + 0.5) for bar in range(1, bars + 1))]
    tallest = max(1, *(counts[bar, False] + counts[bar, True] for bar in range(bars)))
    marks = [_text(_LEFT - 6, _TOP + 8, str(tallest), "end"), _text(_LEFT - 6, _BOTTOM, "0", "end")]
    for bar in range(bars):
        top = float(_BOTTOM)
        for kind, bad in (("good", False), ("bad", True)):
            if count := counts[bar, bad]:
                height = max(1.5, (_BOTTOM - _TOP - 4) * count / tallest)
                top -= height
                box = f'x="{edges[bar] + 1:.1f}" y="{top:.1f}" width="{width - 2:.1f}" height="{height:.1f}"'
                marks.append(f'<rect class="{kind}" {box}><title>{count}</title></rect>')
    marks.append(_text(round(edges[0] + width / 2), _BOTTOM + 15, "0"))
    for bar in range(bars, 0, -(bars // 6 + 1)) if powers else ():
        power = low + (bar - 1) * step
        label = f"{10.0**power:g}" if abs(power) < 3 else f"1e{power}"
        marks.append(_text(round(edges[bar]), _BOTTOM + 15, label))
    return _figure(marks, x_label, "count", len(points) - len(finite))


def _ends(low: float, high: float) -> dict[float, str]:
    """Labels with enough digits to differ, as far as there is room."""
    digits = next((n for n in range(3, 8) if f"{low:.{n}g}" != f"{high:.{n}g}"), 7)
    return {value: f"{value:.{digits}g}" for value in (low, high)}


def _text(x: int, y: int, text: str, anchor: str = "middle") -> str:
    return Markup('<text x="{}" y="{}" text-anchor="{}">{}</text>').format(x, y, anchor, printable(text))


def _figure(marks: Sequence[str], x_label: str, y_label: str, unplaced: int) -> Markup:
    frame = [
        f'<path class="axis" d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}"/>',
        _text((_LEFT + _RIGHT) // 2, _BOTTOM + 32, x_label),
        f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) // 2, _LEFT - 28, y_label)}</g>',
    ]
    return Markup(
        '<figure class="plot"><svg viewBox="0 0 356 210" role="img" aria-label="{}">{}</svg>{}</figure>'
    ).format(
        printable(f"{y_label} against {x_label}"),
        Markup("".join([*frame, *marks])),
        Markup(f"<figcaption>{unplaced} not drawn: NaN or infinite</figcaption>" if unplaced else ""),
    )
