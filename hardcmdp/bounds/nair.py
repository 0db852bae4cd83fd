"""The bounds of Nair & Doshi-Velez (2020), as numbers of trajectories or contexts unless they say otherwise.

`horizon` is L, `dimension` the Natarajan dimension d, and `concentratability` C. A bound stated in O or Ω is given
with a constant of 1, so only its rate has meaning. `corrected` versions are argued in docs/errata.md.
"""

import math
from math import log, sqrt

from hardcmdp.bounds.arguments import checked

__all__ = [
    "corollary_5_3_1",
    "finite_policy_class",
    "first_round_bandit",
    "lemma_a_0_4",
    "permutation_bandit",
    "theorem_4_1",
    "theorem_4_2",
    "theorem_4_3",
    "theorem_5_1",
    "theorem_5_2_concentratability",
    "theorem_5_2_contexts",
    "theorem_5_2_depth",
    "theorem_5_2_models",
    "theorem_5_3",
    "theorem_a_2",
    "theorem_a_2_samples",
]


@checked
def theorem_4_1(
    *, dimension: int, n_actions: int, horizon: int, epsilon: float, delta: float, corrected: bool = False
) -> float:
    """O(·) trajectories for direct policy learning to reach excess classification error ε. Corrected, it has no d²."""
    capacity = _capacity(1 if corrected else dimension, n_actions, horizon, delta)
    return dimension / epsilon**2 * max(0.0, log(dimension / (epsilon * horizon)) + capacity)


@checked
def theorem_4_2(
    *, dimension: int, n_actions: int, horizon: int, epsilon: float, delta: float, corrected: bool = False
) -> float:
    """O(·) trajectories for direct policy learning to reach regret ε against the expert. Corrected, it has no d²."""
    capacity = _capacity(1 if corrected else dimension, n_actions, horizon, delta)
    return horizon**4 * dimension / epsilon**2 * max(0.0, log(horizon * dimension / epsilon) + capacity)


@checked
def finite_policy_class(*, log_policies: float, horizon: int, epsilon: float, delta: float) -> float:
    """Theorem 4.2 sharpened, for a finite class Π that holds the expert: L·ln(|Π|/δ)/ε, with no hidden constant."""
    return horizon * (log_policies + log(1 / delta)) / epsilon


@checked
def theorem_4_3(*, dimension: int, horizon: int, epsilon: float, delta: float) -> float:
    """Ω(·) trajectories that any imitation learner needs."""
    return horizon * (dimension + log(1 / delta)) / epsilon


@checked
def lemma_a_0_4(
    *, dimension: int, n_actions: int, horizon: int, m: int, delta: float, corrected: bool = False
) -> float:
    """How far true error can exceed empirical error: printed with τ_min = 8L, corrected with one sign a trajectory."""
    growth = 2 * dimension * (log(m * horizon) + 2 * log(n_actions))
    if corrected:
        return 2 * sqrt(growth / m) + sqrt(log(2 / delta) / (2 * m))
    return 2 * sqrt(growth / (m * horizon)) + sqrt((3 * horizon + 1) * 8 * horizon * log(2 / delta) / (2 * m))


@checked
def theorem_5_1(*, n_models: int) -> float:
    """The chance of success, at any m, of a learner that returns a member of the class from the expert's data."""
    return 1 / n_models


@checked
def theorem_5_2_depth(*, n_leaves: int, horizon: int, epsilon: float) -> float:
    """Ω(A^L/(Lε²)), with A^L read as the number of leaves."""
    return n_leaves / (horizon * epsilon**2)


@checked
def theorem_5_2_models(*, n_models: int, epsilon: float) -> float:
    """Ω(|H|/ε²)."""
    return n_models / epsilon**2


@checked
def theorem_5_2_contexts(*, n_contexts: int, horizon: int, epsilon: float) -> float:
    """Ω(|Θ|/(Lε²))."""
    return n_contexts / (horizon * epsilon**2)


@checked
def theorem_5_2_concentratability(
    *, concentratability: float, n_leaves: int, horizon: int, epsilon: float, corrected: bool = False
) -> float:
    """Ω(C·A^L/(Lε²)) for passive data. On the paper's tree C counts the leaves: `corrected` is Ω(C/(Lε²))."""
    return concentratability * (1 if corrected else n_leaves) / (horizon * epsilon**2)


@checked
def permutation_bandit(
    *, n_arms: int, horizon: int, epsilon: float, delta: float, sharp: bool = False, any_learner: bool = False
) -> float:
    """A.2.2: K/(162ε²L), or with `sharp` the bound one step earlier in the proof. Outside its conditions it is 0.

    The paper's learner returns a model. Any other policy can be ε-optimal in three models at once, so with
    `any_learner` a guess succeeds 3/K of the time, and not 1/K.
    """
    guess = (3 if any_learner else 1) / n_arms
    if sharp:
        advantage = max(0.0, 1 - delta - guess)
        return 4 * n_arms * advantage**2 / (-math.log1p(-9 * epsilon**2) * horizon) if 9 * epsilon**2 < 1 else 0.0
    return n_arms / (162 * epsilon**2 * horizon) if 9 * epsilon**2 <= 1 / 2 and delta < 5 / 6 - guess else 0.0


@checked
def first_round_bandit(
    *, n_arms: int, epsilon: float, delta: float, sharp: bool = False, any_learner: bool = False
) -> float:
    """A.2.1 states only Ω(K/ε²). An episode has one pull that matters, so the constants are A.2.2's with L = 1."""
    return permutation_bandit(
        n_arms=n_arms, horizon=1, epsilon=epsilon, delta=delta, sharp=sharp, any_learner=any_learner
    )


@checked
def theorem_5_3(*, concentratability: float, n_functions: float, horizon: int, epsilon: float, delta: float) -> float:
    """O(C·L⁶·ln(L|F|/δ)/ε²) contexts for FQI, which needs ε_{F,F} = 0."""
    return concentratability * horizon**6 * (log(horizon / delta) + log(n_functions)) / epsilon**2


@checked
def corollary_5_3_1(*, concentratability: float, n_models: float, horizon: int, epsilon: float, delta: float) -> float:
    """Theorem 5.3 with the models' optimal Q-functions for F."""
    return theorem_5_3(
        concentratability=concentratability, n_functions=n_models, horizon=horizon, epsilon=epsilon, delta=delta
    )


@checked
def theorem_a_2(
    *,
    concentratability: float,
    n_functions: float,
    horizon: int,
    m: float,
    delta: float,
    completeness: float = 0.0,
    corrected: bool = False,
) -> float:
    """FQI's regret after m contexts. The proof gives √(32·b·ε_{F,F}), where our copy has √(32b)·ε_{F,F}."""
    b = _union(n_functions, horizon, delta) / m
    cross = sqrt(32 * b * completeness) if corrected else sqrt(32 * b) * completeness
    return horizon * (horizon + 1) * sqrt(concentratability * (56 * b / 3 + cross + completeness))


@checked
def theorem_a_2_samples(
    *,
    concentratability: float,
    n_functions: float,
    horizon: int,
    epsilon: float,
    delta: float,
    completeness: float = 0.0,
    corrected: bool = False,
) -> float:
    """The m at which Theorem A.2 promises regret ε. It is infinite where ε_{F,F} alone exceeds that."""
    room = (epsilon / (horizon * (horizon + 1))) ** 2 / concentratability - completeness
    if room <= 0:
        return math.inf
    slope = sqrt(32 * completeness) if corrected else sqrt(32) * completeness
    root_b = 2 * room / (slope + sqrt(slope**2 + 4 * 56 / 3 * room))  # solves 56b/3 + slope·√b = room
    return _union(n_functions, horizon, delta) / root_b**2


def _union(n_functions: float, horizon: int, delta: float) -> float:
    """m·b = L²·ln(L|F|²/δ)."""
    return horizon**2 * (log(horizon / delta) + 2 * log(n_functions))


def _capacity(dimension: int, n_actions: int, horizon: int, delta: float) -> float:
    return dimension / horizon * (log(horizon) + log(n_actions)) + horizon**2 * log(1 / delta)
