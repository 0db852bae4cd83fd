"""Each construction against its closed forms, and against brute force."""

import itertools
import math
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from scipy import integrate, stats

import hardcmdp
from hardcmdp import UsageError, construct
from hardcmdp.algorithms.trial.least_squares import Linear
from hardcmdp.algorithms.trial.stages import GreedyInLinearQ
from hardcmdp.envs.exact.policies import Member
from hardcmdp.registry import CONSTRUCTIONS

FINITE = [name for name in CONSTRUCTIONS if hardcmdp.construct(name).planner.tabular]


def recursive_optimum(problem, variant, state, to_go):
    """V* straight from the kernel, with no tables."""
    best = -math.inf
    for action in range(problem.n_actions if to_go else 0):
        outcomes = [map(np.sum, outcome) for outcome in problem.outcomes(*np.array([[variant], [state], [action]]))]
        best = max(best, sum(p * (r + recursive_optimum(problem, variant, s, to_go - 1)) for p, s, r in outcomes if p))
    return best if to_go else 0


@pytest.mark.parametrize("name", FINITE)
def test_plan_agrees_with_recursion(name):
    shorter = {"Shattered-v0": {"horizon": 4}, "Cliff-v0": {"horizon": 4}, "FqiTrap-v0": {"horizon": 4}}
    shorter |= {"Amplifier-v0": {"stages": 2}} | {
        name: {"n_arms": 3, "horizon": 3} for name in FINITE if "Bandit" in name
    }
    problem = construct(name, **shorter.get(name, {}))
    variant = problem.n_variants - 1
    expected = sum(
        p * recursive_optimum(problem, variant, s, problem.horizon) for p, s in zip(*problem.start(), strict=True)
    )
    assert problem.planner.values(np.arange(problem.n_variants))[variant] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Tree-v0", 1 / 2 + 0.4 / 3),
        ("IndependentTree-v0", 0.65),
        ("PermutationBandit-v0", 4 * 0.65),
        ("FirstRoundBandit-v0", 0.65 + 3 * 0.5),
        ("Shattered-v0", 10),
        ("Cliff-v0", 8),
        ("NoisyExpert-v0", 1),
        ("FqiTrap-v0", 5),
        ("Cue-v0", 0.75),
        ("Lock-v0", 1),
        ("Amplifier-v0", 1),
        ("Covariate-v0", 5 / 8),
        ("Mismatch-v0", 47 / 60),
    ],
)
def test_optimal_values(name, value):
    assert construct(name).optimal_value() == pytest.approx(value)


@pytest.mark.parametrize("name", ["Tree-v0", "Derangement-v0"])
def test_the_expert_is_five_sixths_of_epsilon_from_optimal_and_a_wrong_plan_four_thirds(name):
    tree = construct(name, n_actions=3, horizon=3, epsilon=0.3)
    assert tree.regret(lambda seen: 2, model=1) == pytest.approx(0.25)
    assert tree.exact_solution.regrets(
        Member(tree.model_class.plans, np.array([[0], [1]])), np.array([[1], [1]])
    ) == pytest.approx([0.4, 0])


@pytest.mark.parametrize(
    ("name", "params", "leaf"),
    [
        ("Tree-v0", {"model": 3}, (5 + 3) % 7),
        ("Tree-v0", {"model": 3, "permutation": [6, 5, 4, 3, 2, 1, 0]}, 4),
        ("Derangement-v0", {"model": 0}, 5),
        ("Derangement-v0", {"model": 1}, 6),
        ("Derangement-v0", {"model": 1, "derangement": [3, 4, 5, 6, 0, 1, 2]}, 1),
        ("PermutationTree-v0", {"model": 6}, 3),
        ("IndependentTree-v0", {"model": [0, 0, 0, 0, 0, 6], "n_contexts": 6}, 6),
    ],
)
def test_the_special_leaf_is_named_by_the_actions_as_digits(name, params, leaf):
    env = gym.make_vec(f"HardCMDP/{name}", 8 * 5000, **params)
    leaves = np.repeat(np.arange(8), 5000)
    env.reset(seed=0, options={"context": 5})
    rewards = [env.step(leaves >> bit & 1)[1] for bit in (2, 1, 0, 0)]
    assert not np.any(rewards[:3])
    assert rewards[3].reshape(8, -1).mean(1).argmax() == leaf


def test_concentratability():
    tree = construct("NeedleTree-v0")
    assert tree.concentratability() == pytest.approx(46)
    assert tree.concentratability(tree.mu(184)) == pytest.approx(184)
    assert [construct("FqiTrap-v0", horizon=L).concentratability() for L in (4, 10)] == pytest.approx([24, 42])
    assert construct("NoisyExpert-v0").concentratability() == pytest.approx(0.6 * 4)
    never = np.full((23, 2), 1 / 45)
    never[7, 0] = 0
    assert tree.concentratability(never) == math.inf


@pytest.mark.parametrize("seed", range(5))
def test_concentratability_agrees_with_trying_every_policy(seed):
    rng = np.random.default_rng(seed)
    moves, mu = rng.dirichlet([0.4] * 3, (2, 1, 3, 2)), rng.dirichlet([1] * 6).reshape(3, 2)
    worst = 0
    for model, rules in itertools.product(range(2), itertools.product(np.ndindex(2, 2, 2), repeat=3)):
        here = np.array([0.7, 0.3, 0])
        for rule in rules:
            worst = max(worst, (here / mu[range(3), rule]).max())
            here = here @ moves[model, 0, range(3), rule]
    problem = hardcmdp.ArrayCMDP(transitions=moves, rewards=np.zeros((2, 1, 3, 2)), horizon=3, initial=[0.7, 0.3, 0])
    assert problem.concentratability(mu) == pytest.approx(worst)


def test_cliff_costs_l_squared_for_early_errors_and_l_for_late_ones():
    cliff, error = construct("Cliff-v0"), 1 / 64
    for step, factor in ((0, 64), (7, 8)):
        regret = cliff.regret(lambda seen, step=step: int(seen[0] == 2 and seen[2] == step), model=[0] * 8)
        assert regret == pytest.approx(factor * error)


def test_a_stochastic_policy_is_evaluated_exactly():
    assert construct("Lock-v0").value(lambda seen: [0.75, 0.25], model=0b0010) == pytest.approx(0.75**3 * 0.25)
    assert construct("PermutationBandit-v0").regret(lambda seen: [1 / 8] * 8) == pytest.approx(0.15 * 7 / 8)


def test_only_a_policy_that_sees_the_history_can_use_the_cue():
    cue = construct("Cue-v0")
    assert cue.value(lambda seen: int(seen[1] > 0), history=True) == pytest.approx(0.75)
    assert cue.value(lambda seen: int(seen[1] > 0)) == pytest.approx(0.5)


def test_histories_that_meet_in_one_state_are_kept_apart():
    def repeat_the_first_action(seen):
        return [0.5, 0.5] if seen[0] == 0 else seen[2:4]

    assert construct("Lock-v0", stages=3).value(repeat_the_first_action, 7, history=True) == pytest.approx(0.5)
    bet = construct("Cue-v0").value(
        lambda seen: [0.5, 0.5] if seen[0] < 2 else seen[2:4] if seen[1] > 0 else [1, 0], history=True
    )
    assert bet == pytest.approx(0.625)


@pytest.mark.parametrize(
    ("example", "value", "coefficient"),
    [
        *[("1", 0, 0), ("2", 0.01, 0), ("3", 0.5, 0), ("4", 0.51, -0.01), ("5", 1, 0), ("6", 1.012458, -0.368771)],
        *[("A", 1.024917, 0.143688), ("B", 0.5, 0.25), ("C", 0.49, 0.24)],
    ],
)
def test_smart_presets(example, value, coefficient):
    smart = construct("Smart-v0", example=example)
    assert smart.optimal_value() == pytest.approx(value, abs=1e-6)
    assert hardcmdp.Population(smart).coefficients()[0][2] == pytest.approx(coefficient, abs=1e-6)


def test_responders_who_continue_get_no_second_treatment():
    smart = construct("Smart-v0", gamma=[1, 0, 0, 0, 2, 0, 0], delta=[0, math.log(3)], responders_continue=True)
    assert smart.optimal_value() == pytest.approx(1 + 2 * 0.75)  # A_1 = −1 leaves three in four to treat again


@pytest.mark.parametrize("features", ["index", "raw"])
def test_covariates_closed_form_agrees_with_quadrature_and_with_its_quasi_random_set(features):
    trial = construct("Covariate-v0", dimension=2)
    theta = np.array([0.1, 0.2, -0.3, 0.9] if features == "index" else [0, 0, 0, 0.3, -0.2, 0.7])

    class Rule:
        def predict(self, seen):
            gain = trial.features(features, 0, seen[:, 1:], 1) - trial.features(features, 0, seen[:, 1:], 0)
            return gain @ theta > 0

    grid = np.linspace(-6, 6, 1201)
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])  # so that no rule's boundary runs along the grid
    points = np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 2) @ turn
    u = 2 * stats.norm.cdf(points.sum(1) / math.sqrt(2)) - 1
    loss = (
        (abs(u) - (2 * Rule().predict(np.pad(points, ((0, 0), (1, 0)))) - 1) * u) / 4 * stats.norm.pdf(points).prod(1)
    )
    expected = integrate.trapezoid(integrate.trapezoid(loss.reshape(1201, 1201), grid), grid)
    assert trial.exact_solution.regrets(
        GreedyInLinearQ(trial, features, [Linear(theta[None])], 1, np.random.default_rng(0)),
        trial.model_class.truth(0),
    ) == pytest.approx([expected], abs=1e-4)
    assert trial.regret(Rule()) == pytest.approx(expected, abs=3e-4)
    assert trial.regret(lambda seen: int(seen[1:].sum() > 0)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("Tree-v0", {"epsilon": 0.38}, r"epsilon must be a number in \(0, 0.375\]"),
        ("NeedleTree-v0", {"epsilon": 0.34}, r"epsilon must be a number in \(0, 0.333333\]"),
        ("NoisyExpert-v0", {"epsilon": 0.25}, r"epsilon must be a number in \(0, 0.25\)"),
        ("Tree-v0", {"horizon": 2}, "at least 3 leaves"),
        ("Tree-v0", {"horizon": 10**9}, "horizon must be an integer from 2 to 60"),
        ("Tree-v0", {"permutation": [0] * 7}, "each integer from 0 to 6 once"),
        ("Tree-v0", {"model": 7}, "model must be an integer from 0 to 6"),
        ("Tree-v0", {"horizn": 5}, "Did you mean 'horizon'"),
        ("Tree-v0", {"encoding": "feature"}, "Did you mean 'features'"),
        ("Tree-v0", {"history": True}, "Choose from: encoding"),
        ("Derangement-v0", {"horizon": 3, "derangement": [1, 0, 2]}, "maps 2 to itself"),
        ("Cliff-v0", {"model": [0] * 7 + [2]}, "each entry of model must be an integer from 0 to 1"),
        ("Cliff-v0", {"model": [0, 1]}, "model must hold 8 numbers"),
        ("FqiTrap-v0", {"horizon": 3}, "horizon must be an integer from 4"),
        ("Cue-v0", {"gap": 0.51}, r"gap must be a number in \(0, 0.5\]"),
        ("Cue-v0", {"exploration": [1, 0]}, r"exploration\[1\] is 0"),
        ("Lock-v0", {"exploration": [0.5, 0.6]}, "exploration sums to 1.1"),
        ("Amplifier-v0", {"exploration": [0.5, 0.5]}, "exploration must hold 10 numbers"),
        ("Smart-v0", {"example": "D"}, "unknown example 'D'"),
        ("Smart-v0", {"gamma": [1, 2]}, "gamma must hold 7 numbers"),
        ("RandomTrial-v0", {"stages": 40}, "above the limit of 262,144"),
    ],
)
def test_bad_parameters_are_refused_by_name(name, params, message):
    for make in (gym.make, gym.make_vec):
        with pytest.raises(UsageError, match=message):
            make(f"HardCMDP/{name}", **params)


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("junk", [math.nan, -math.inf, "many", [[1], 2], {"a": 1}])
def test_no_parameter_takes_junk(name, junk):
    for parameter in construct(name).parameters():
        with pytest.raises(UsageError, match=parameter):
            construct(name, **{parameter: junk})


@pytest.mark.parametrize(
    ("name", "learner", "params"),
    [
        ("Tree-v0", "model-based", {"horizon": 50}),
        ("NeedleTree-v0", "fqi", {"horizon": 14}),
        ("PermutationBandit-v0", "model-based", {"n_arms": 10**6}),
        ("IndependentTree-v0", "model-based", {"n_contexts": 10**12}),
        ("Lock-v0", "batch-q", {"stages": 40}),
        ("Shattered-v0", "posterior", {"n_contexts": 10**6}),
        ("Cliff-v0", "dpl", {"horizon": 10**6}),
    ],
)
def test_a_problem_too_large_is_refused_before_it_is_allocated(name, learner, params):
    hardcmdp.measure("Cliff-v0", "dpl", at=[0], trials=1)  # so that imports do not count
    tracemalloc.start()
    with pytest.raises(UsageError, match=r"is ([\d,]+|about 10\^\d+), above the limit of [\d,]+"):
        hardcmdp.measure(name, learner, params=params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25
