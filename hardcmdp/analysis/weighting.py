"""The importance-weighted value of the learned rules, on participants whom they were not learned from."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import stdtrit

from hardcmdp import checks
from hardcmdp.analysis.reading.cells import Column, Labels, name_rows, number
from hardcmdp.arrays import Bools, Floats, Ints
from hardcmdp.checks import UsageError

Probability: TypeAlias = float | str | Mapping[Any, float]
"""Of a stage's randomization: one number for all labels, one for each label, or the name of a column."""

LEVEL = 0.95
ROUNDING = 0.0051
"""How far off a probability typed to two places, such as 0.33, may be."""


@dataclass(frozen=True)
class HeldOut:
    """The importance-weighted value, with its confidence interval."""

    value: float
    low: float
    high: float
    level: float
    folds: int
    followed: int
    """How many participants got what their fold's rules recommend at every stage. Only they have weight."""


def parse_probability(given: Probability) -> Probability:
    """Text such as "0.5", "1/3" or "CD=0.3,MR=0.7" as numbers. A word is the name of a column."""
    if not isinstance(given, str):
        return given
    if not math.isnan(_fraction(given)):
        return _fraction(given)
    if "=" not in given[1:] and any(map(str.isalpha, given)):
        return given
    pair = r"(.+?)=\s*([\d./e-]+)\s*(?:[,;]|$)"
    pairs = re.findall(pair, given)
    if not pairs or re.sub(pair, "", given).strip() or len(dict(pairs)) < len(pairs):
        raise UsageError(f"cannot read the probability {given!r}. Give 0.5, 1/3, or each label once: 'CD=0.3,MR=0.7'")
    return {label: _fraction(text) for label, text in pairs}


def received(given: float | Mapping[Any, float] | Column, treatment: Labels) -> Floats:
    """[treated participant] the probability of the treatment that they received."""
    what, n_labels = f"the probability of {treatment.column}", len(treatment.names)
    if isinstance(given, Column):
        values = given.numbers()
        if (wrong := (values < 1e-12) | (values > 1)).any():
            raise UsageError(
                f"{given.name} is not a probability above 0 in {name_rows(given.rows[wrong])}. "
                "It must hold the probability of the treatment that each participant received"
            )
        return values
    example = ",".join(f"{name}=..." for name in treatment.names)
    if isinstance(given, Mapping):
        by_code = {treatment.find(label): checks.real(f"{what} = {label}", p, 1e-12, 1) for label, p in given.items()}
        if not len(given) == len(by_code) == n_labels:
            raise UsageError(f"{what} must name each of its labels once: {example}")
        chances = np.array([by_code[code] for code in range(n_labels)])
    elif isinstance(given, numbers.Real):
        chances = np.full(n_labels, checks.real(what, given, 0, 1))
    else:
        raise UsageError(f"{what} must be a number, a mapping from labels to numbers or a column, not {given!r}")
    if abs(chances.sum() - 1) > n_labels * ROUNDING:
        raise UsageError(
            f"{what} sums to {chances.sum():.4g} over its {n_labels} labels, but must sum to 1. Give {example}"
        )
    return np.asarray(chances / chances.sum())[treatment.codes]


def doubts(probability: Floats, treatment: Labels) -> list[str]:
    """Under the right probabilities, each label's inverse probabilities sum to about the number of participants."""
    weights = 1 / probability
    totals = np.bincount(treatment.codes, weights)
    variances = np.maximum(np.bincount(treatment.codes, weights * (weights - 1)), len(weights))
    if (abs(totals - len(weights)) < 5 * np.sqrt(variances)).all():
        return []
    return [
        f"The probabilities of {treatment.column} disagree with how often its labels were given, so the held-out "
        "value may be wrong. Each must be the probability of the treatment that was received."
    ]


def held_out_value(follows: Bools, chance: Floats, outcome: Floats, fold: Ints) -> HeldOut:
    """The self-normalized estimate Σ W·Y / Σ W, where W = 1[every treatment is as recommended] / Π p.

    `follows` [run, participant] says whose treatments all agree with a run's rules: run 0 learned from everyone, and
    run 1 + k from those outside fold k. `chance` [participant] is Π p.
    """
    weights = follows / chance
    weight = weights[1 + fold, np.arange(len(fold))]
    if (followed := int(np.count_nonzero(weight))) < 2:
        raise UsageError(
            f"only {followed} of the participants got the recommended treatment at every stage, which is too few for "
            "a held-out value. Leave out the probabilities"
        )
    value = np.average(outcome, weights=weight)
    # The first term is the variance for fixed rules. But each fold helps to choose the others' rules, so their errors
    # are correlated wherever the rules are unsettled. The second term allows for that, and vanishes as they settle.
    variance = ((weight**2 + (weight - weights[0]) ** 2) * (outcome - value) ** 2).sum() / weight.sum() ** 2
    effective = weight.sum() ** 2 / (weight**2).sum()
    margin = stdtrit(max(effective - 1, 1), (1 + LEVEL) / 2) * math.sqrt(variance)
    return HeldOut(float(value), float(value - margin), float(value + margin), LEVEL, len(weights) - 1, followed)


def _fraction(text: str) -> float:
    above, slash, below = text.partition("/")
    return number(above) / (number(below) or math.nan) if slash else number(text)
