"""One panel of a study's figure: measurements as markers with intervals, and bounds as lines."""

import collections
import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from hardcmdp.arrays import Floats, derived
from hardcmdp.measuring import rates
from hardcmdp.reporting import style
from hardcmdp.studykit.claims import Level, Rate
from hardcmdp.studykit.record import Line

Y_LABELS = {
    "m*": "Samples needed m*",
    "success": "Chance of regret ≤ ε",
    "regret": "Mean regret",
    "value": "Mean value",
    "cumulative regret": "Cumulative regret",
}
INKS = ("0.1", "0.55", "#8c5a2b", "#6a4c93", "0.75")
SIZES = (6, 4.2, 3.6)
"""Of the first series' markers, the second's and the rest, so that those which coincide all show."""
ASTRONOMIC = {"log": 1e4, "symlog": 1e4, "linear": 20}
"""On each scale, a bound this many times above every measurement goes on an axis of its own."""


class Bound(NamedTuple):
    source: str
    x: Floats
    y: Floats
    anchored: bool
    astronomic: bool

    @property
    def label(self) -> str:
        return self.source + " (slope only)" * self.anchored


@derived
def _bounds(line: Line) -> list[Bound]:
    """A series' bounds. One without constants is only a slope, and is anchored where the series is first judged."""
    found, measured = [], line.points(line.panel.y).value
    for claim in line.claims:
        if claim.bound is None or (isinstance(claim, Level) and claim.quantity != line.panel.y):
            continue
        y, anchored = line.points(str(claim.bound)).value, isinstance(claim, Rate) and not claim.constants
        if anchored and not len(line.judged()):
            continue
        if anchored:
            y = y * (measured / y)[line.judged()[0]]
        astronomic = not anchored and bool((y > ASTRONOMIC[line.panel.scales[1]] * measured).all())
        found.append(Bound(claim.source, line.x, np.where(y > 0, y, np.nan), anchored, astronomic and y.min() > 0))
    return found


def bounds(lines: list[Line]) -> list[Bound]:
    """Each source's bound once, as the first series to claim it has it."""
    found: dict[str, Bound] = {}
    for bound in (bound for line in lines if not line.panel.against for bound in _bounds(line)):
        if bound.anchored or not any(np.array_equal(bound.y, other.y) for other in found.values()):
            found.setdefault(bound.source, bound)
    return list(found.values())


def labels(lines: list[Line]) -> list[str]:
    """The legend's entries, wrapped to a panel's width."""
    if lines[0].panel.look == "map":
        return [f"{lines[0].panel.y}: {side}" for side in ("above 0", "below 0", "not clearly either")]
    entries = [line.label + _rate_text(line) + f"\nNote: {line.caveat}" * bool(line.caveat) for line in lines] + [
        bound.label for bound in bounds(lines)
    ]
    entries += ["Equality"] * bool(lines[0].panel.against) + ["Censored: m* is larger"] * _censored(lines)
    return ["\n".join(textwrap.fill(part, 52) for part in entry.split("\n")) for entry in entries]


def draw(lines: list[Line], sources: list[str], axes: Axes, upper: Axes | None = None) -> list[Any]:
    """Returns the legend's handles. `sources` gives each bound its ink, and `upper` takes the astronomic ones."""
    panel = lines[0].panel
    if panel.look == "map":
        return _map(lines, axes)
    x_scale, y_scale = panel.scales
    axes.set(xscale="log" if x_scale == "log" else "linear", xlabel=panel.x)
    axes.set_yscale(y_scale, **{"linthresh": 1, "linscale": 0.5} if y_scale == "symlog" else {})
    names = Y_LABELS | {"m*": "Trajectories needed n*"} if lines[0].trial else Y_LABELS
    axes.set_ylabel(panel.y_label or names.get(panel.y, panel.y))
    seen: collections.Counter[str] = collections.Counter()
    handles = []
    for place, line in enumerate(lines):
        size = 3 if panel.against else SIZES[min(place + (len(lines) == 1), 2)]
        look = {"color": style.colour(line.learner), "marker": style.MARKERS[place % 6], "markersize": size}
        look |= {"markerfacecolor": "white", "markeredgewidth": 0.9} if seen[line.learner] % 2 else {}
        seen[line.learner] += 1
        shift = 0.25 * (place - (len(lines) - 1) / 2) * (x_scale == "category")
        handles.append(_scatter(line, axes, look) if panel.against else _series(line, axes, look, shift))

    measured = axes.get_ylim()
    for bound in bounds(lines):
        look = {"color": INKS[sources.index(bound.source) % len(INKS)], "linestyle": "--" if bound.anchored else "-"}
        handles += (upper if upper and bound.astronomic else axes).plot(bound.x, bound.y, zorder=1.5, lw=1.1, **look)
    if panel.against:
        ends = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        handles += axes.plot(ends, ends, color=INKS[0], linewidth=0.8, zorder=1.5)
        axes.set(xlim=ends, ylim=ends)
    else:
        axes.set_ylim(_limits(lines, measured, axes.get_ylim()))
    if _censored(lines):
        handles += axes.plot([], [], "k", marker="^", linestyle="")
    _ticks(lines[0], axes)
    if panel.look == "ratio" and not np.ptp(first := lines[0].points(panel.y).value):
        for line in lines[1:]:
            for x, y in zip(line.x, line.points(panel.y).value, strict=True):
                beside: Any = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center", "size": 7}
                axes.annotate(f"{style.number(y / first[0], 2)}×", (x, y), **beside)
        axes.set_ylim(top=axes.get_ylim()[1] * 1.6)
        axes.margins(x=0.12)
    return handles


def _map(lines: list[Line], axes: Axes) -> list[Any]:
    panel, colours = lines[0].panel, [style.PALETTE[0], style.PALETTE[2], "0.85"]
    for row, line in enumerate(lines):
        for column, (value, low, high, _) in enumerate(zip(*line.points(panel.y), strict=True)):
            colour = colours[0 if low > 0 else 1 if high < 0 else 2]
            axes.add_patch(Rectangle((column - 0.48, row - 0.48), 0.96, 0.96, color=colour, alpha=0.45, linewidth=0))
            axes.text(column, row, style.decimals(value, 1), ha="center", va="center", size=7.5)
    axes.set(
        xlim=(-0.5, len(lines[0].values) - 0.5), ylim=(-0.5, len(lines) - 0.5), xlabel=panel.x, ylabel=panel.y_label
    )
    axes.set_xticks(range(len(lines[0].values)), lines[0].values)
    axes.set_yticks(range(len(lines)), [line.label for line in lines])
    axes.grid(False)
    return [Rectangle((0, 0), 1, 1, color=colour, alpha=0.45, linewidth=0) for colour in colours]


def _censored(lines: list[Line]) -> bool:
    return any(line.points(line.panel.y).censored.any() for line in lines)


def _limits(lines: list[Line], measured: tuple[float, float], drawn: tuple[float, float]) -> tuple[float, float]:
    panel, (low, high) = lines[0].panel, drawn
    if panel.y == "success":
        return -0.03, 1.03
    if panel.scales[1] == "symlog":
        return -0.4, 2 * high
    if panel.scales[1] == "linear":
        return (min(low, -0.03 * high), high) if panel.y in ("regret", "m*") else drawn
    # A steep slope may leave the panel, rather than flatten the data. And noise must not look like a trend.
    solid = [bound.y for bound in bounds(lines) if not bound.anchored and not bound.astronomic]
    reach = np.concatenate([[measured[0] / 3, measured[1] * 3], *solid])
    low, high = max(low, np.nanmin(reach) / 1.5), min(high, np.nanmax(reach) * 1.5)
    widen = max(1, np.sqrt(8 * low / high))
    return low / widen, high * widen


def _series(line: Line, axes: Axes, look: dict[str, Any], shift: float) -> Any:
    x, (y, low, high, censored) = line.x + shift, line.points(line.panel.y)
    shown = ~censored & ((y > 0) | (axes.get_yscale() != "log"))
    errors = np.maximum([y - low, np.where(np.isfinite(high), high - y, y)], 0)[:, shown]
    joined = "" if line.panel.scales[0] == "category" or line.growth == "confidence" else "-"
    handle = axes.errorbar(x[shown], y[shown], errors, linestyle=joined, linewidth=0.6, elinewidth=1, **look)
    if censored.any():
        axes.errorbar(x[censored], y[censored], y[censored], lolims=True, linestyle="", color=look["color"])
    if line.growth == "confidence" and len(line.judged()):
        a, b = _affine(line)
        axes.plot(x, a - b * np.log(x), color=look["color"], linewidth=0.6)
    return handle[0]


def _scatter(line: Line, axes: Axes, look: dict[str, Any]) -> Any:
    x, y = (line.points(quantity).value for quantity in (str(line.panel.against), line.panel.y))
    shown = (np.minimum(x, y) > 1e-12) | (axes.get_yscale() == "linear")
    return axes.plot(x[shown], y[shown], linestyle="", alpha=0.7, **look)[0]


def _ticks(line: Line, axes: Axes) -> None:
    style.readable(axes.yaxis)
    if line.panel.scales[0] == "category":
        axes.set_xticks(line.x, line.values)
        axes.axhline(0, color="0.6", linewidth=0.6, zorder=1)
        return
    style.readable(axes.xaxis, 5, whole=bool((line.x % 1 == 0).all()))
    if line.growth == "confidence":  # so that the axis is ln(1/δ), on which the fit is a line
        axes.invert_xaxis()


def _affine(line: Line) -> tuple[float, float]:
    y, low, high, _ = line.points(line.panel.y).at(line.judged())
    return rates.affine(-np.log(line.x[line.judged()]), y, high - low + 1)[:2]


def _rate_text(line: Line) -> str:
    raw = None if line.panel.against else line.rate()
    if raw is None:
        return ""
    if not np.ptp(line.points(line.panel.y).value):
        return f": always {style.number(line.points(line.panel.y).value[0])}"
    if raw.high - raw.low > 0.5 and not line.claims:  # not a rate of this kind
        return ""
    if line.growth == "confidence":
        a, b = _affine(line)
        return f": {style.number(a)} + {style.number(b)}·ln(1/δ)\npower of ln(1/δ): {_plus_minus(raw)}"
    text = f": {'exponent' if line.growth == 'power' else 'ln grows by'} {_plus_minus(raw)}"
    text += " a step" * (line.growth == "exponential")
    divided = line.rate(divided=True)
    return text + (f"\n{_plus_minus(divided)} after dividing by {line.factor}" if line.factor and divided else "")


def _plus_minus(fit: rates.Fit) -> str:
    half = (fit.high - fit.low) / 2
    return style.decimals(fit.value) + (f" ± {max(half, 0.01):.2f}" if half > 1e-6 else "")
