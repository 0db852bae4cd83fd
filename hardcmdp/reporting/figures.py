"""A study's figure, and a single measurement's."""

import math
import os
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hardcmdp.measuring.curve import Tally
from hardcmdp.measuring.result import Measurement
from hardcmdp.reporting import panels, style
from hardcmdp.studykit.record import Line, Record

# In inches. The layout is fixed by hand so that panels line up, and each legend has its own room below its panel.
LEFT, WIDTH, RIGHT = 0.78, 2.8, 0.17
HEAD, TITLE, STRIP, GAP, HEIGHT, LABELS, ENTRY = 0.42, 0.3, 0.85, 0.1, 2.2, 0.5, 0.16


def study_figure(record: Record) -> Figure:
    """Call it, and save the figure, within `style.theme()`."""
    count = len(record.panels)
    across = 2 if count == 4 else min(count, 3)
    rows = [record.panels[first : first + across] for first in range(0, count, across)]
    width = WIDTH if count > 1 else 4.3
    size = across * (LEFT + width + RIGHT), HEAD + sum(map(_height, rows))
    figure = Figure(figsize=size)
    title = textwrap.fill(record.study.title, int(size[0] * 11.5))
    figure.text(0.5, 1 - HEAD / 2 / size[1], title, ha="center", va="center", size=10, weight="bold")

    def place(left: float, top: float, height: float) -> tuple[float, float, float, float]:
        return left / size[0], 1 - (top + height) / size[1], width / size[0], height / size[1]

    sources = list(dict.fromkeys(bound.source for lines in record.panels for bound in panels.bounds(lines)))
    top, letters = HEAD, iter("abcdefghijklmnopqrstuvwxyz")
    for row in rows:
        room = (STRIP + GAP) * any(map(_split, row))
        for column, lines in enumerate(row):
            left, own = LEFT + column * (LEFT + width + RIGHT), room * _split(lines)
            axes = figure.add_axes(place(left, top + TITLE + own, HEIGHT + room - own))
            upper = figure.add_axes(place(left, top + TITLE, STRIP), sharex=axes, yscale="log") if own else None
            handles = panels.draw(lines, sources, axes, upper)
            if upper:
                upper.tick_params(labelbottom=False, bottom=False)
                upper.spines.bottom.set_linestyle((0, (1, 3)))
                upper.set_ylabel("Bounds")
                upper.margins(y=0.15)
                style.readable(upper.yaxis, 4)
            letter = f"({next(letters)}) " if count > 1 else ""
            (upper or axes).set_title(letter + lines[0].panel.title, loc="left", x=-0.4 / width)
            corner = (left - 0.55) / size[0], 1 - (top + TITLE + room + HEIGHT + LABELS) / size[1]
            figure.legend(
                handles,
                panels.labels(lines),
                loc="upper left",
                bbox_to_anchor=corner,
                borderaxespad=0,
                labelspacing=0.35,
            )
        top += _height(row)
    return figure


def _split(lines: list[Line]) -> bool:
    return any(bound.astronomic for bound in panels.bounds(lines))


def _height(row: list[list[Line]]) -> float:
    entries = max(sum(1 + label.count("\n") for label in panels.labels(lines)) for lines in row)
    return TITLE + (STRIP + GAP) * any(map(_split, row)) + HEIGHT + LABELS + ENTRY * entries + 0.12


def plot(measurement: Measurement, path: str | os.PathLike[str]) -> None:
    """Draw a measurement's curve of success against m, with m* and its interval, to a .pdf, .png or .svg file."""
    curve, target = measurement.curve, 1 - measurement.delta
    m, success = np.array([(point.m, point.successes / point.trials) for point in curve]).T
    ends = np.array([Tally(point.trials, point.successes).success_interval() for point in curve]).T
    with style.theme():
        figure = Figure(figsize=(5.4, 3.8), layout="constrained")
        axes = figure.add_subplot(xlabel="Batch size m", ylabel=f"Chance of regret ≤ {measurement.epsilon:g}")
        axes.set_title(
            f"How many samples does {measurement.learner} need\non {measurement.env}, with {measurement.data} data?"
        )
        axes.errorbar(
            m,
            success,
            abs(ends - success),
            fmt="o",
            ms=3.5,
            color=style.colour(measurement.learner),
            label="Runs, with 95% intervals",
        )
        axes.axhline(target, color="0.2", linewidth=0.8, label=f"1 − δ = {target:g}")
        if measurement.m_star is not None:
            axes.axvspan(measurement.m_low or 0, measurement.m_high or m[-1], color="0.85", zorder=0)
            axes.axvline(
                measurement.m_star, color="0.2", linewidth=0.8, linestyle="--", label=f"m* = {measurement.m_star:,}"
            )
        elif measurement.censored:
            axes.plot(m[-1], target, ">", color="0.2", label=f"m* > {style.number(m[-1])}")
        axes.set_xscale("log" if m[0] else "symlog", **{} if m[0] else {"linthresh": 1, "linscale": 0.4})
        axes.set(ylim=(-0.03, 1.03), xlim=(m[0] / 1.5 if m[0] else -0.4, max(m[-1], 1) * 1.5))
        if not m[0]:
            decades = math.floor(math.log10(max(m[-1], 1)))
            axes.set_xticks([0, *10 ** np.arange(0, decades + 1, 1 + decades // 7)])
        style.readable(axes.xaxis)
        figure.legend(loc="outside lower center", ncols=3)
        style.save(figure, Path(path))
