"""The geometry of charts. Lengths across are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_TICKS = 5


class Segment(NamedTuple):
    """One series' share of a bar, in percent of the longest possible bar."""

    series: str
    start: float
    size: float


class Bar(NamedTuple):
    label: str
    parts: list[Segment]
    cells: Sequence[str]
    """The figures that stand beside it, which make the chart its own table."""


class TimeChart(NamedTuple):
    columns: list[Bar]
    scale: list[str]
    """The labels of the top, the middle and the bottom."""
    ticks: list[tuple[float, str]]


Row = tuple[str, Mapping[str, float], Sequence[str]]


def bars(rows: Sequence[Row], top: float | None = None) -> list[Bar]:
    """Stack each row's values, on one scale."""
    top = top or max((sum(values.values()) for _, values, _ in rows), default=0) or 1
    stacked = []
    for label, values, cells in rows:
        parts, start = [], 0.0
        for series, value in values.items():
            if value > 0:
                parts.append(Segment(series, round(start, 2), round(size := value / top * 100, 2)))
                start += size
        stacked.append(Bar(label, parts, cells))
    return stacked


def timeline(rows: Sequence[Row], unit: Callable[[float], str]) -> TimeChart:
    top = _round_up(max(sum(values.values()) for _, values, _ in rows))
    every = math.ceil(len(rows) / (_TICKS - 1))
    ticks = [((at + 0.5) / len(rows) * 100, rows[at][0]) for at in range(every // 2, len(rows), every)]
    return TimeChart(bars(rows, top), [unit(top), unit(top / 2), "0"], ticks)


def _round_up(value: float) -> float:
    power = math.pow(10, math.floor(math.log10(max(value, 1))))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value)


def whole(number: float) -> str:
    return f"{number:,.0f}"


def short(number: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:g}"


def share(part: float, total: float) -> str:
    return f"{part / total * 100:.3g}%" if total else "\N{EN DASH}"


def duration(milliseconds: float) -> str:
    """To two figures, which is all that the bins give."""
    units = ((86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s"))
    size, unit = next(((size, unit) for size, unit in units if milliseconds >= size), (1, "ms"))
    return f"{float(f'{milliseconds / size:.2g}'):g} {unit}"
