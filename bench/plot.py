"""Line charts with logarithmic axes, as SVG."""

import math
from collections.abc import Callable
from html import escape

WIDTH, HEIGHT = 760, 420
LEFT, RIGHT, TOP, BOTTOM = 70, 620, 50, 360
# Okabe and Ito's colours, which colour-blind readers can tell apart. The first line is drawn bold.
COLOURS = ("#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#000000")


def scale(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * math.log(value / low) / (math.log(high / low) or 1), 1)


def round_values(low: float, high: float) -> list[float]:
    """The values 1, 2, 5, 10, 20 and so on that just cover a range; only the powers of ten if those are many."""
    steps = (1,) if high / low > 1000 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [step * 10.0**power for power in powers for step in steps]
    first, last = max(v for v in values if v <= low), min(v for v in values if v >= high)
    return [value for value in values if first <= value <= last]


def binary(amount: int) -> str:
    return next(f"{amount >> bits}{unit}" for bits, unit in ((20, "M"), (10, "K"), (0, "")) if amount % 2**bits == 0)


def text(x: float, y: float, words: str, attributes: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'


def chart(title: str, x_label: str, y_label: str, lines: dict[str, dict[int, float]]) -> str:
    """Each line maps amounts to positive values, and at least one has a point."""
    amounts = sorted({amount for line in lines.values() for amount in line})
    values = [value for line in lines.values() for value in line.values()]
    ticks = round_values(min(values), max(values))
    x, y = scale(amounts[0], amounts[-1], LEFT, RIGHT), scale(ticks[0], ticks[-1], BOTTOM, TOP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font: 13px sans-serif">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 28, title, 'font-size="16" font-weight="bold"'),
        text((LEFT + RIGHT) / 2, BOTTOM + 44, x_label),
        text(-(TOP + BOTTOM) / 2, 20, y_label, 'text-anchor="middle" transform="rotate(-90)"'),
        *(text(x(amount), BOTTOM + 20, binary(amount)) for amount in amounts),
    ]
    for tick in ticks:
        parts.append(f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(tick) + 4, f"{tick:g}", 'text-anchor="end"'))
    for index, (name, line) in enumerate(lines.items()):
        colour, key = COLOURS[index % len(COLOURS)], TOP + 10 + 22 * index
        stroke = f'fill="none" stroke="{colour}" stroke-width="{1.5 if index else 3}"'
        points = [(x(amount), y(value)) for amount, value in sorted(line.items())]
        parts.append(f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}" {stroke}/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
        parts += [f'<path d="M{RIGHT + 16} {key}h24" {stroke}/>', text(RIGHT + 46, key + 4, name, "")]
    return "\n".join([*parts, "</svg>\n"])
