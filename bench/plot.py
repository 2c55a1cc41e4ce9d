"""Line charts and heat maps, as SVG. Each has a white ground of its own, so it reads the same on a dark page."""

import math
from collections.abc import Callable
from html import escape

WIDTH, HEIGHT = 760, 420
LEFT, RIGHT, TOP, BOTTOM = 70, 620, 50, 360
# Okabe and Ito's colours, which colour-blind readers can tell apart. The first line is drawn bold.
COLOURS = ("#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#000000")
# A heat map runs from orange through grey to blue, and reaches those at a speed-up of 1 / FULL and of FULL.
LOSS, TIE, GAIN = (179, 71, 0), (244, 244, 244), (0, 90, 160)
FULL = 4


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


def picture(width: int, height: int, title: str, margin: int, parts: list[str]) -> str:
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" style="font: 13px sans-serif">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(margin, 28, title, 'font-size="16" font-weight="bold"'),
    ]
    return "\n".join([*frame, *parts, "</svg>\n"])


def chart(title: str, x_label: str, y_label: str, lines: dict[str, dict[int, float]]) -> str:
    """Each line maps amounts to positive values, and at least one has a point."""
    amounts = sorted({amount for line in lines.values() for amount in line})
    values = [value for line in lines.values() for value in line.values()]
    ticks = round_values(min(values), max(values))
    x, y = scale(amounts[0], amounts[-1], LEFT, RIGHT), scale(ticks[0], ticks[-1], BOTTOM, TOP)
    parts = [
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
    return picture(WIDTH, HEIGHT, title, LEFT, parts)


def cell(x: int, y: int, width: int, height: int, speedup: float) -> str:
    depth = min(1.0, abs(math.log(speedup, FULL)))
    fill = bytes(round(a + (b - a) * depth) for a, b in zip(TIE, LOSS if speedup < 1 else GAIN, strict=True)).hex()
    ink = f'text-anchor="middle" fill="{"white" if depth > 0.8 else "black"}"'
    box = f'<rect x="{x}" y="{y}" width="{width - 1}" height="{height - 1}" fill="#{fill}"/>'
    return box + text(x + width / 2, y + height / 2 + 4, f"{speedup:.{2 if speedup < 10 else 0}f}", ink)


def heat_map(title: str, caption: list[str], speedups: dict[tuple[str, int], float | None]) -> str:
    """A row for each name, a column for each number of bytes, and a dot where there is no speed-up."""
    names, sizes = list(dict.fromkeys(name for name, _ in speedups)), sorted({size for _, size in speedups})
    margin, left, top, height = 20, 140, 66, 22
    width, bottom = (WIDTH - margin - left) // len(sizes), top + height * len(names)
    end = 'text-anchor="end"'
    parts = [text(left - 8, top - 8, "bytes", end)]
    parts += [text(left + width * (column + 0.5), top - 8, binary(size)) for column, size in enumerate(sizes)]
    parts += [text(left - 8, top + height * row + 15, name, end) for row, name in enumerate(names)]
    for (name, size), speedup in speedups.items():
        x, y = left + width * sizes.index(size), top + height * names.index(name)
        parts.append(cell(x, y, width, height, speedup) if speedup else text(x + width / 2, y + 12, "."))
    parts += [cell(left + 44 * step, bottom + 14, 44, height, FULL ** (step / 4 - 1)) for step in range(9)]
    parts += [text(left - 8, bottom + 29, "slower", end), text(left + 44 * 9 + 8, bottom + 29, "faster", "")]
    parts += [text(margin, bottom + 62 + 19 * index, line, "") for index, line in enumerate(caption)]
    return picture(WIDTH, bottom + 60 + 19 * len(caption), title, margin, parts)
