"""A design's variables: how each is drawn, and the weighted points that stand for it in evaluation."""

import functools
import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from hardcmdp import checks
from hardcmdp.arrays import Floats, Numbers
from hardcmdp.envs.designs.entries import Entry, Mistake
from hardcmdp.formulas.expressions import Known, Label, Scope, numbers

GRID = {1: 256, 2: 48}
"""The points on each axis, by the number of continuous variables."""
SOBOL_BITS = 12


class Variable:
    """A random variable, defined under `key` in the file. A categorical one's value is its label's position."""

    def __init__(self, key: str, given: Any, scope: Scope) -> None:
        self.key, self.name = key, key.rpartition(".")[2]
        self.labels: tuple[Label, ...] | None = None
        match given:
            case {"normal": [mean, sd], **rest} if not rest:
                self.kind = "normal"
                self._entries = [
                    Entry(f"{key}.normal", mean, scope),
                    Entry(f"{key}.normal, the standard deviation", sd, scope, (0, 1e100)),
                ]
            case {"logistic": odds, **rest} if not rest:
                self.kind, self._entries = "logistic", [Entry(f"{key}.logistic", odds, scope)]
            case {"categorical": Mapping() as law, **rest} if law and not rest:
                self.kind, self.labels = "categorical", labelled(f"{key}.categorical", list(law))
                self._entries = [Entry(f"{key}.categorical.{k}", p, scope, (0, 1)) for k, p in law.items()]
            case _:
                raise Mistake(
                    key,
                    "a variable is { normal = [mean, sd] }, { logistic = log-odds } or "
                    f"{{ categorical = {{ label = probability }} }}, not {reprlib.repr(given)}",
                )

    def chances(self, known: Known) -> list[Floats]:
        """The chance of each value of a finite variable."""
        chances = [entry(known) for entry in self._entries]
        if self.kind == "logistic":
            return [1 - (one := special.expit(chances[0])), one]
        if np.any(wrong := abs((total := np.asarray(sum(chances))) - 1) > 1e-6):
            raise Mistake(f"{self.key}.categorical", f"the probabilities sum to {total[wrong].flat[0]:.8g}, not 1")
        return [chance / total for chance in chances]

    def at(self, known: Known, z: Numbers) -> Floats:
        """A normal variable, z standard deviations from its mean."""
        mean, sd = self._entries
        return mean(known) + sd(known) * z

    def draw(self, known: Known, size: int, rng: np.random.Generator) -> Floats:
        if self.kind == "normal":
            return self.at(known, rng.standard_normal(size))
        uniform, position, edge = rng.random(size), np.zeros(size), np.zeros(())
        for chance in self.chances(known)[:-1]:
            position += uniform >= (edge := edge + chance)
        return position

    def number(self, value: Numbers) -> Floats:
        return numbers(self.labels, value)

    def mean(self, known: Known) -> Floats:
        if self.kind == "normal":
            return self.at(known, 0.0)
        return np.asarray(sum(chance * self.number(position) for position, chance in enumerate(self.chances(known))))


def labelled(key: str, given: Any) -> tuple[Label, ...]:
    """A list of labels. Those that spell numbers are numbers, as they would be in a table."""

    def label(one: Any) -> Label:
        try:
            return float(one) if math.isfinite(float(one)) else str(one)
        except ValueError:
            return str(one)

    if not (isinstance(given, list) and given and all(type(one) in (str, int, float) and one != "" for one in given)):
        raise Mistake(key, f'must be a list of labels, such as ["cbt", "med"], not {reprlib.repr(given)}')
    labels = tuple(map(label, given))
    if len({str(one).casefold().strip() for one in labels}) < len(labels):
        raise Mistake(key, f"names a label twice: {reprlib.repr(given)}")
    checks.size(f"{key}: the number of labels", len(labels), 100, "Use fewer")
    return labels


@functools.lru_cache(maxsize=64)
def normal_points(counts: tuple[int, ...], stage: int, scramble: int) -> Floats:
    """[point, variable] equally likely values of a stage's standard normals, given how many each stage has.

    One or two in all get a grid: the means of equally likely bins. More get a Sobol set for each stage, so that every
    history is followed by the same set, as planning needs. Either is corrected to have the right covariance.
    """
    if not counts[stage]:
        return np.zeros((1, 0))
    if sum(counts) in GRID:
        edges = special.ndtri(np.linspace(0, 1, GRID[sum(counts)] + 1))
        axes = np.meshgrid(*[-np.diff(np.exp(-(edges**2) / 2))] * counts[stage])
        points = np.column_stack([axis.ravel() for axis in axes])
    else:
        from scipy.stats import qmc

        share = math.sqrt(counts[stage]) / sum(map(math.sqrt, counts))
        bits = max(round(SOBOL_BITS * share), counts[stage].bit_length() + 1)
        cube = qmc.Sobol(counts[stage], bits=30, seed=scramble * len(counts) + stage).random_base2(bits)
        points = special.ndtri(cube + 2**-31)
    left, _, right = np.linalg.svd(points - points.mean(0), full_matrices=False)
    return np.asarray(left @ right * len(points) ** 0.5)
