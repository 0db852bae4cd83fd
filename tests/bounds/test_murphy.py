"""Murphy's bounds, which are computed in logarithms, against the paper's formulas in plain floats."""

from dataclasses import replace
from math import e, exp, log, log10, sqrt

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

from hardcmdp.bounds import murphy

T, A, L, p, M1, M2, MQ, eta, M, delta = 2, 3, 4.0, 2, 1.7, 2.3, 1.2, 0.3, 1.5, 0.05
CONSTANTS = murphy.Constants(
    stages=T + 1,
    n_actions=A,
    exploration_bound=L,
    dimension=p,
    difference_bound=M1,
    gradient_bound=M2,
    feature_bound=MQ,
    eigenvalue=eta,
    ratio=M,
)
STAGES = range(T + 1)


def covering(radius):
    """Remark 4's N₁(radius, F), for p linear features."""
    return (T + 1) * (e * (p + 1) * (2 * e * M1 / (radius / (2 * A))) ** p) ** 2


def left_of_9(eps, n, corrected):
    radius = eps**2 / ((16 * (1 + M1) if corrected else 32 * M1) * (16 * L) ** (T + 2))
    scale = (1 + M1) ** 4 if corrected else M1**2
    return 4 * (T + 1) * covering(radius) * exp(-(eps**4) * n / (32 * scale * (16 * L) ** (2 * (T + 2))))


def condition_14(eps):
    C = 4 * sqrt(2) * M2 * p ** (T + 1 / 2) * MQ ** (2 * T + 1) * eta ** -(T + 1) * L ** (T + 1)
    B = eps ** (-2 * p) * 4 ** (6 * p + 3) * p ** (2 * T * p + p + 3) * (T + 1) ** 2 * e ** (2 * p + 2) * M2 ** (4 * p)
    B *= A**p * MQ ** ((2 * T + 1) * 2 * p) * eta ** (-2 * p * (T + 1)) * L ** (2 * p * (T + 1))
    return (C / eps) ** 2 * log(B / delta)


@pytest.mark.parametrize("corrected", [False, True])
def test_theorem_1_s_sample_size_meets_condition_9(corrected):
    n = 10 ** murphy.theorem_1_samples(CONSTANTS, value_error=0.1, delta=delta, corrected=corrected)
    assert left_of_9(0.1 / (12 * M * sqrt(L)), n, corrected) == approx(delta, rel=1e-9)


SIMPLE = {"stages": 1, "n_actions": 2, "exploration_bound": 4, "dimension": 1, "difference_bound": 2}


def test_condition_9_and_remark_4_by_hand():
    """A value error of 12 is ε = ½. The logarithm holds 16e²·(128e·2·4·64²)²/(δ/16) = e⁴·2⁵³, so it is 40.7368."""
    given = {"constants": murphy.Constants(**SIMPLE), "value_error": 12, "delta": 0.5}
    assert 10 ** murphy.theorem_1_samples(**given) == approx(2**35 * 40.7368)  # 32·2²·64⁴·2⁴
    assert 10 ** murphy.remark_4_samples(**given) == approx(2**37 * 40.7368)


@pytest.mark.parametrize(("corrected", "loss_range"), [(False, 3 * M1), (True, (1 + M1) ** 2)])
def test_remark_3_is_hoeffding_s_inequality(corrected, loss_range):
    n = 10 ** murphy.finite_class_samples(CONSTANTS, n_functions=50, value_error=0.1, delta=delta, corrected=corrected)
    deviation = (0.1 / (12 * M * sqrt(L))) ** 2 / (16 * L) ** (T + 2)
    assert 2 * (T + 1) * 50 * exp(-2 * n * deviation**2 / loss_range**2) == approx(delta, rel=1e-9)


def test_remark_3_s_reference_value():
    small = murphy.Constants(stages=2, n_actions=2, exploration_bound=2, dimension=1, difference_bound=2)
    n = 10 ** murphy.finite_class_samples(small, n_functions=100, value_error=0.1, delta=0.1)
    assert n == approx(1.3e20, abs=0.05e20)


def test_a_network_s_dimension_by_hand():
    """16·log₂(128/ln 2) + 16·2·log₂ 2 + 4, where log₂(1/ln 2) = 0.528766."""
    assert murphy.neural_dimension(weights=3, layers=1, units=1) == approx(156.46026)


def test_condition_14_by_hand():
    """Here ε = ½, C = 4√2·2·4 = 32√2, and B/δ = 2²·4⁹·e⁴·2·2²·4²·2 = e⁴·2²⁸, whose logarithm is 23.40812."""
    constants = murphy.Constants(**SIMPLE, gradient_bound=1, feature_bound=1, eigenvalue=0.5)
    assert 10 ** murphy.theorem_2_samples(constants, value_error=4, delta=0.5) == approx(8192 * 23.40812)


@pytest.mark.parametrize("corrected", [False, True])
def test_theorem_1_s_terms(corrected):
    excess, misfit, n = [0.3, -0.2, 0.05], [0.01, 0.2, 0.07], 1e20
    front = 6 * M * sqrt(L)
    first = front * sum(sqrt(sum(16 ** (i - t) * L**i * max(excess[i], 0) for i in STAGES[t:])) for t in STAGES)
    third = front * sum(16 ** ((i - t) / 2) * L ** (i / 2) * sqrt(misfit[i]) for t in STAGES for i in STAGES[t:])
    eps = brentq(lambda eps: left_of_9(eps, n, corrected) - delta, 0.01, 100)
    terms = murphy.theorem_1_terms(CONSTANTS, excess, misfit, n=n, delta=delta, corrected=corrected)
    assert 10 ** np.array(terms) == approx([first, 12 * M * sqrt(L) * eps, third])


def test_remark_2_s_terms_for_several_runs_at_once():
    runs = [[0.3, 0.2, 0.05], [0, 0, 0.25]]
    first = [sum(sqrt(sum(16 ** (i - t) * L**i * err[i] for i in STAGES[t:])) for t in STAGES) for err in runs]
    terms = murphy.remark_2_terms(CONSTANTS, runs, n=1e20, delta=delta)
    assert 10**terms.estimation == approx(6 * M * sqrt(L) * np.array(first))
    assert left_of_9(10**terms.complexity / (12 * M * sqrt(L)), 1e20, False) == approx(delta)
    assert 10**terms.approximation == 0


def test_theorem_2_s_terms():
    norms, misfit, eps = [0.3, 0.02, 0.05], 0.7, 0.01
    total = sum(L ** (t + 1) * (L * p * MQ**2 / eta) ** (j - t) * norms[j] for t in STAGES for j in STAGES[t:])
    first, given = sqrt(p) * MQ / eta * total, {"n": condition_14(eps), "delta": delta}
    distance = murphy.theorem_2_terms(CONSTANTS, norms, misfit, **given, value=False)
    assert 10 ** np.array(distance) == approx([first, 4 * eps, 0])
    value = murphy.theorem_2_terms(CONSTANTS, norms, misfit, **given)
    assert 10 ** np.array(value) == approx([2 * M * first, 8 * M * eps, 2 * M * misfit])


def test_a_thousand_stages_do_not_overflow():
    sizes = [murphy.theorem_1_samples(replace(CONSTANTS, stages=s), value_error=0.1, delta=delta) for s in (999, 1000)]
    assert sizes[1] - sizes[0] == approx(2 * log10(16 * L), abs=1e-3)
