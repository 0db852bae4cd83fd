"""The leaderboard's figure: each family's overhead, and a profile in the manner of Agarwal and others (2021)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from hardcmdp.benchmarking import overheads, values
from hardcmdp.benchmarking.result import Benchmark
from hardcmdp.benchmarking.standings import Entry, FixedSizes, Standing, Table
from hardcmdp.common import style

CURVES_HEIGHT = 4.6
Looks = dict[str, dict[str, Any]]
"""How each learner is drawn, by its name."""


def draw(tables: Sequence[Table], curves: Sequence[FixedSizes], title: str) -> Figure:
    """A row for each track, and then any learning curves. A learner keeps its colour, and a user's are boldest."""
    shown = [[one for one in table.standings if one.ranked] for table in tables]
    entries = [one.entry for row in shown for one in row] + [entry for table in curves for entry in table.entries]
    named = {entry.name: entry for entry in sorted(entries, key=lambda entry: (entry.stored, entry.name))}
    colours = style.distinct_colours(len(named))
    looks = {name: _look(entry, colours[place], place) for place, (name, entry) in enumerate(named.items())}
    heights = [max(2.5, 0.9 + 0.17 * len(row)) for row in shown]
    parts = [sum(heights), *(CURVES_HEIGHT for _ in curves)]
    figure = Figure(figsize=(10, 0.5 + sum(parts)), layout="constrained")
    figure.suptitle(title, size=9.5)
    top, *below = figure.subfigures(len(parts), squeeze=False, height_ratios=parts)[:, 0] if curves else [figure]
    grid = top.subplots(len(tables), 2, squeeze=False, width_ratios=[2, 1], height_ratios=heights)
    for table, row, (left, right) in zip(tables, shown, grid, strict=True):
        own = [looks[one.entry.name] for one in row]
        _families(left, table, row, own)
        _profiles(right, table, row, own)
        _legend(right, [one.entry for one in row], looks, loc="center left", bbox_to_anchor=(1.02, 0.5))
    for part, at_fixed_sizes in zip(below, curves, strict=True):
        _learning_curves(part, at_fixed_sizes, looks)
    return figure


def _look(entry: Entry, colour: Any, place: int) -> dict[str, Any]:
    reads = entry.result.reads_class
    return {
        "color": colour,
        "marker": style.MARKERS[place % len(style.MARKERS)],
        "markersize": 3.8 if entry.stored else 5,
        "markerfacecolor": "white" if reads else colour,
        "markeredgewidth": 0.9,
        "linestyle": "--" if reads else "-",
        "linewidth": 1.1 if entry.stored else 2,
    }


def _families(axes: Axes, table: Table, row: list[Standing], looks: list[dict[str, Any]]) -> None:
    names = list(dict.fromkeys(task.difficulty for task in table.tasks))
    for place, (standing, look) in enumerate(zip(row, looks, strict=True)):
        for family, (overhead, solved, count) in enumerate(table.by_family(standing).values()):
            x = family + 0.8 * ((place + 0.5) / len(row) - 0.5)
            axes.plot([x, x], overhead[1:], color=look["color"], linewidth=0.9)
            point: dict[str, Any] = look if solved == count else {**look, "marker": "^"}
            axes.plot([x], [overhead.overhead], **point)
    axes.axhline(1, color="0.4", linewidth=0.8, zorder=1)
    for edge in np.arange(1, len(names)) - 0.5:
        axes.axvline(edge, color="0.85", linewidth=0.6, zorder=1)
    axes.set(
        yscale="log",
        xlim=(-0.5, len(names) - 0.5),
        ylabel=f"Overhead ({overheads.unit(table.tasks)})".replace(" or ", "\nor "),
    )
    axes.set_xticks(range(len(names)), [_in_two_lines(name) for name in names])
    axes.set_title(
        f"{table.track.capitalize()}, with 95% intervals. ▲ is a lower limit (≥): a task is not solved", loc="left"
    )
    axes.grid(False, axis="x")
    style.readable(axes.yaxis)


def _in_two_lines(name: str) -> str:
    return "\n".join(name.removeprefix("a ").rsplit(" ", 1))


def _profiles(axes: Axes, table: Table, row: list[Standing], looks: list[dict[str, Any]]) -> None:
    results = [standing.entry.result for standing in row]
    solved = [sorted(one._overhead(task).overhead for task in table.tasks if one._solved(task)) for one in results]
    every = [1, *(overhead for own in solved for overhead in own)]
    ends = min(every) / 1.3, max(every) * 1.6
    for own, look in zip(solved, looks, strict=True):
        shares = np.append(np.arange(len(own) + 1), len(own)) / len(table.tasks)
        (line,) = axes.step([ends[0], *own, ends[1]], shares, where="post", **look)
        line.set_marker("")
    axes.set(xscale="log", xlim=ends, ylim=(-0.03, 1.03), xlabel="Overhead", ylabel="Share of tasks solved within it")
    style.readable(axes.xaxis, most=5)


def _learning_curves(part: Figure | SubFigure, table: FixedSizes, looks: Looks) -> None:
    """A panel for each family, and one for the legend."""
    question = "What is the policy worth? Lines follow the search on the largest task, and markers are at the fixed m"
    part.suptitle(question, size=9.5)
    panels = part.subplots(2, math.ceil((len(table.tasks) + 1) / 2)).ravel()
    for axes, task in zip(panels, table.tasks, strict=False):
        logging, best = (table.landmark(task, key) for key in values.LANDMARKS)
        gap = best - logging
        axes.axhline(best, color="0.3", linewidth=0.8, zorder=1)
        axes.axhline(logging, color="0.3", linewidth=0.8, linestyle=":", zorder=1)
        for entry in table.entries:
            look = looks[entry.name]
            axes.plot(*_curve(entry.result, task.family), **look | {"marker": ""})
            if mean := entry.result._mean(task):
                axes.plot([task.cap] * 2, mean[1:], color=look["color"], linewidth=0.9)
                axes.plot([task.cap], [mean.mean], **look)
        axes.set(xscale="log", xlim=(task.cap / 100, None), ylim=(logging - 0.25 * gap, best + 0.06 * gap))
        axes.set(xlabel="Patients, m" if "sepsis" in task.family else "Episodes, m", ylabel="Mean exact value")
        axes.set_title(task.family, loc="left")
        style.readable(axes.xaxis, most=4)
    for axes in panels[len(table.tasks) :]:
        axes.set_axis_off()
    title = "Solid grey: the best policy. Dotted: the logging policy"
    _legend(panels[-1], table.entries, looks, title=title, loc="center", ncols=2)


def _curve(result: Benchmark, family: str) -> tuple[list[int], list[float]]:
    """Give the sizes and the mean values of the family's last search: in each octave, the point with the most runs."""
    searches = [found for task in result._taken() if task.family == family and (found := result._measurement(task))]
    points = sorted(searches[-1]["curve"] if searches else [], key=lambda point: point["trials"])
    kept = sorted(
        {point["m"].bit_length(): (point["m"], point["mean_value"]) for point in points if point["m"]}.values()
    )
    return [m for m, _ in kept], [value for _, value in kept]


def _legend(axes: Axes, entries: Sequence[Entry], looks: Looks, title: str | None = None, **place: Any) -> None:
    reads = any(entry.result.reads_class for entry in entries)
    legend = axes.legend(
        [axes.plot([], [], **looks[entry.name])[0] for entry in entries],
        [style.listed(entry.name) for entry in entries],
        title="Dashed: given the class" if reads else title,
        title_fontsize=7.5,
        handlelength=2.8,
        **place,
    )
    style.as_written(legend)
