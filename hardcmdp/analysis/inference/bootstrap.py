"""Intervals for the coefficients, by the adaptive m-out-of-n bootstrap of Chakraborty, Laber & Zhao (2013).

A stage before the last is regressed on a maximum, which is not smooth where two later treatments are nearly tied, and
there the ordinary bootstrap covers too seldom. So if a share p of the n participants may have such a tie, resample

    m = n^((1 + α(1 − p)) / (1 + α))

of them, and refit. With l and u the lower and upper quantiles of θ* − θ, the interval is (θ − u, θ − l). It is not
shrunk by √(m/n), so it widens as p grows. At the last stage p = 0, and this is the ordinary bootstrap.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from hardcmdp.analysis.fitting.learning import Regression
from hardcmdp.analysis.inference.estimates import LEVEL
from hardcmdp.arrays import Bools, Floats, chunks
from hardcmdp.checks import UsageError

ALPHA = 0.1
"""α, which is fixed here: m is at least n^(1/(1 + α))."""
PRETEST = 0.001
"""The level of the test by which two treatments count as not tied for a participant."""


@dataclass(frozen=True)
class Intervals:
    ends: Floats
    """[feature, 2] low and high."""
    resample_size: int
    """The m above."""
    notes: list[str]


def intervals(regression: Regression, n_resamples: int, rng: np.random.Generator) -> list[Intervals]:
    """Each stage's intervals. A participant counts in p if any later stage may be tied for them."""
    n_stages, n_participants = len(regression.choices), len(regression.choices[0].menu)
    found, tied_later = [], np.zeros(n_participants, bool)
    for stage in reversed(range(n_stages)):
        share = tied_later[regression.choices[stage].treated].mean()
        size = min(math.ceil(n_participants ** ((1 + ALPHA * (1 - share)) / (1 + ALPHA))), n_participants)
        found.append(_resample(regression, stage, size, n_resamples, rng))
        if stage:
            tied_later |= _may_be_tied(regression, stage)
    return found[::-1]


def _may_be_tied(regression: Regression, stage: int) -> Bools:
    """[participant] whether a Wald test, with the sandwich covariance, cannot tell their best option from another."""
    choice, features, fitted = regression.choices[stage], regression.features[stage], regression.whole[stage]
    theta, actions = fitted.coefficients[0], regression.learned[stage].actions
    n_rows, width = int(choice.treated.sum()), len(theta)
    blocks = chunks(len(features), width)
    residuals = regression.weights[stage] * (fitted.targets[0] - features @ theta)
    squares = residuals**2 * n_rows / max(n_rows - width, 1)
    covariance = sum((features[rows].T * squares[rows]) @ features[rows] for rows in blocks)
    offer = regression.trial.offers[stage]
    chosen = offer.matrix.build(np.maximum(actions, 0), regression.bases[stage])
    tied = np.zeros(offer.available.shape, bool)
    for action, (other,) in enumerate(regression.options[stage]):
        for rows in blocks:
            gap = chosen[rows] - other[rows]
            tied[rows, action] = (gap @ theta) ** 2 <= chdtri(1, PRETEST) * np.vecdot(gap @ covariance, gap)
    return np.asarray((tied & offer.available & (np.arange(len(tied.T)) != actions[:, None])).any(1))


def _resample(regression: Regression, stage: int, size: int, n_resamples: int, rng: np.random.Generator) -> Intervals:
    learned, name = regression.learned[stage], regression.choices[stage].treatment.column
    n_participants, parts = len(learned.actions), []
    for runs in regression.batches(n_resamples):
        n_runs = runs.stop - runs.start
        drawn = rng.integers(n_participants, size=(n_runs, size)) + n_participants * np.arange(n_runs)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=n_runs * n_participants).reshape(n_runs, -1).astype(np.int16)
        later = zip(regression.features[stage:], regression.weights[stage:], strict=True)
        usable = np.logical_and.reduce([_determined(features, counts * weights) for features, weights in later])
        parts.append(regression.fit(counts, stage)[0].coefficients[usable])
    draws = regression.sign * np.vstack(parts) @ regression.bases[stage].T
    lost = n_resamples - len(draws)
    cause = (
        f"{lost:,} of {n_resamples:,} resamples for {name} have too few of some label, or combination of labels, to "
        "fit the models"
    )
    if len(draws) < n_resamples / 4:
        raise UsageError(f"{cause}. Merge rare labels, use smaller models, or leave out --bootstrap")
    ends = 2 * learned.coefficients[:, None] - np.quantile(draws, [(1 + LEVEL) / 2, (1 - LEVEL) / 2], axis=0).T
    note = f"{cause}, and were left out. An interval that rests on so few participants is too narrow."
    ends = np.where(abs(ends) > learned.rounding[:, None], ends, 0.0)
    return Intervals(ends, size, [note] if lost > n_resamples / 100 else [])


def _determined(features: Floats, counts: Floats) -> Bools:
    """[run] whether a resample fixes every coefficient. With everyone counted once, each eigenvalue is 1."""
    runs = chunks(len(counts), features.size)
    grams = np.concatenate([(counts[run, None, :] * features.T) @ features for run in runs])
    return np.asarray(np.linalg.eigvalsh(grams)[:, 0] > 1e-10)
