"""Draws ratios as an SVG chart: for each piece of work, our time as a bar above the peer's."""

from html import escape

from measure import Ratio

WIDTH, LABELS, BARS, ROW, TOP = 860, 390, 400, 34, 44
OURS, PEER, INK = "#2563eb", "#9ca3af", "#111827"


def chart(ratios: list[Ratio]) -> str:
    scale = BARS / max(1, *(row.spread[1] if row.spread else row.value for row in ratios))
    height = TOP + ROW * len(ratios) + 6
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        '<text x="10" y="24" font-weight="bold">Time as a multiple of the peer\'s (shorter is better)</text>',
    ]
    for place, (name, color) in enumerate([("Bridge", OURS), ("Peer", PEER)]):
        x = WIDTH - 170 + 85 * place
        parts += [_bar(x, 14, 11, color), f'<text x="{x + 16}" y="24">{name}</text>']
    for place, row in enumerate(ratios):
        y, (low, high) = TOP + ROW * place, row.spread or (row.value, row.value)
        label = escape(row.work.replace("`", ""))
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 16}" text-anchor="end">{label}</text>',
            _bar(LABELS, y, scale * row.value, OURS),
            _bar(LABELS, y + 12, scale, PEER),
            f'<path d="M{LABELS + scale * low:.0f} {y + 5.5}H{LABELS + scale * high:.0f}" stroke="{INK}"/>',
            f'<text x="{LABELS + scale * high + 6:.0f}" y="{y + 10}">{row.value:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def _bar(x: float, y: float, width: float, color: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="11" fill="{color}"/>'
