"""The learners against slow and obvious versions, and every pairing of learner, construction and data."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hardcmdp
from hardcmdp.algorithms import expressible, ties
from hardcmdp.algorithms.catalogue import LEARNERS
from hardcmdp.algorithms.q_learning import BatchQ, IncrementalQ
from hardcmdp.algorithms.regression import least_squares
from hardcmdp.envs import episodes, tables
from hardcmdp.envs.counts import Flow, distinct
from hardcmdp.envs.data import KINDS, Data
from hardcmdp.envs.policies import Nodes
from hardcmdp.registry import CONSTRUCTIONS
from plain import batch_q

MADE_FOR = {"dpl": ["expert"], "halving": ["active"]} | dict.fromkeys(
    ["model-based", "posterior", "fqi"], ("expert", "explore", "iid")
)
FOR_TRIALS = {
    "batch-q": "Cue Lock Amplifier Covariate Mismatch Smart RandomTrial",
    "incremental-q": "Cue Lock Amplifier Covariate Mismatch Smart RandomTrial",
    "srm-q": "Cue Mismatch",
    "policy-search": "Cue Lock Mismatch Smart",
}


@pytest.mark.parametrize("env", CONSTRUCTIONS)
def test_every_pairing_runs_or_is_refused_with_what_would_work(env):
    trial = isinstance(hardcmdp.construct(env), hardcmdp.Trial)
    for learner, data in itertools.product(LEARNERS, KINDS):
        fits = (
            data == "explore" and env[:-3] in FOR_TRIALS.get(learner, "").split()
            if trial
            else data in MADE_FOR.get(learner, [])
        )
        if fits:
            curve = hardcmdp.measure(env, learner, data=data, at=[0, 1, 300], trials=8, jobs=1).curve
            assert all(-1e-9 <= point.mean_regret <= 10 for point in curve)
        else:
            with pytest.raises(hardcmdp.UsageError, match=r"Use |It takes "):
                hardcmdp.measure(env, learner, data=data)


@pytest.mark.parametrize(
    ("env", "learner", "arguments", "message"),
    [
        ("PermutationBandit-v0", "model-based", {"concentratability": 100}, "differ at every pair"),
        ("NoisyExpert-v0", "model-based", {"concentratability": 100}, "differ at every pair"),
        ("NeedleTree-v0", "model-based", {"concentratability": 45}, r"in \[46, inf\)"),
        ("NeedleTree-v0", "dpl", {"concentratability": 50}, "needs iid data"),
        ("NeedleTree-v0", "dpl", {"options": {"policy": "tabular"}}, "Did you mean 'policies'"),
        ("NeedleTree-v0", "dpl", {"against": "best"}, "Choose from: optimal, expert, class"),
        ("Cue-v0", "batch-q", {"options": {"features": "histry"}}, "Did you mean 'history'"),
        ("Cue-v0", "batch-q", {"against": "expert"}, "a trial has no expert"),
        ("Cue-v0", "batch-q", {"options": {"regressor": "sklearn.svm:SVC"}}, "must be a regressor"),
        ("Covariate-v0", "batch-q", {"at": [10**9]}, "each m in at .* must be an integer from 0 to"),
        ("Covariate-v0", "batch-q", {"max_samples": 10**9}, "max_samples, for this problem and learner, must be"),
    ],
)
def test_bad_settings_are_refused(env, learner, arguments, message):
    with pytest.raises(hardcmdp.UsageError, match=message):
        hardcmdp.measure(env, learner, **arguments)


def test_ties_are_broken_evenly_and_within_the_tolerance():
    scores, rng = np.tile([5, 5 + 1e-14, 5 - 1e-6, 5], (30_000, 1)), np.random.default_rng(0)
    for chosen in (ties.best(scores, rng), ties.settled(scores, rng.integers(2**63, size=30_000, dtype=np.uint64))):
        assert np.bincount(chosen) / 30_000 == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.012)
    assert ties.best_few(scores + np.array([1, 0, 0, 0]), 2, rng).mean(0) == pytest.approx([1, 0.5, 0, 0.5], abs=0.012)


@pytest.mark.parametrize("seed", range(4))
def test_likelihood_and_fqi_agree_with_their_definitions(seed):
    rng = np.random.default_rng(seed)
    moves, pay = rng.dirichlet([1] * 3, (5, 2, 3, 2)), rng.random((5, 2, 3, 2))
    problem = hardcmdp.ArrayCMDP(transitions=moves, rewards=pay, horizon=3, bernoulli=True)
    batch = Flow(problem, Data("iid"), distinct).draw(np.array([[1]]), 3, rng)
    c = batch.cells
    rows = np.repeat(
        np.column_stack([c.context, c.state, c.action, c.following, c.reward]).astype(int), batch.n[0, 0], 0
    )
    context, state, action, following, reward = rows.T
    everywhere = np.indices((2, 3)).reshape(2, -1)

    def actions(learner, step):
        policy = learner.fit(batch, rng)
        return policy.act(Nodes(0 * everywhere[0], everywhere[0], step, everywhere[1], None)).reshape(2, 3)

    def plan(moves, pay):
        q = [0 * pay]
        for _ in range(3):
            q.append(pay + np.einsum("...sat,...t->...sa", moves, q[-1].max(-1)))
        return q

    q = plan(moves, pay)
    chance = moves[:, context, state, action, following] * abs(1 - reward - pay[:, context, state, action])
    weights = chance.prod(1) / chance.prod(1).sum()
    assert (actions(LEARNERS["model-based"](), 0) == q[3][weights.argmax()].argmax(-1)).all()
    mean = plan(np.tensordot(weights, moves, 1), np.tensordot(weights, pay, 1))
    assert (actions(LEARNERS["posterior"](), 0) == mean[3].argmax(-1)).all()
    fitted = q[0][0]
    for to_go in (1, 2, 3):
        target = reward + fitted[context, following].max(-1)
        fitted = q[to_go][((q[to_go][:, context, state, action] - target) ** 2).sum(1).argmin()]
        assert (actions(LEARNERS["fqi"](), 3 - to_go) == fitted.argmax(-1)).all()


@pytest.mark.parametrize("n", [0, 1, 3, 6, 200])
@pytest.mark.parametrize(
    ("env", "params", "features"),
    [
        ("Smart-v0", {}, "linear"),
        ("Smart-v0", {"responders_continue": True}, "linear"),
        ("Cue-v0", {}, "markov"),
        ("Amplifier-v0", {}, "linear"),
        ("RandomTrial-v0", {"stages": 2}, "tabular"),
        ("Covariate-v0", {}, "raw"),
    ],
)
def test_batch_q_agrees_with_lstsq(env, params, features, n):
    trial, rng = hardcmdp.construct(env, **params), np.random.default_rng(n)
    drawn = episodes.draw(trial, Data("explore"), np.zeros_like, (20, n), rng)
    fits = BatchQ(features=features).fit(drawn, rng).fits
    for run in range(20):
        expected = batch_q(trial, features, [[part[run] for part in step[:3]] for step in drawn.steps])
        for fit, theta in zip(fits, expected, strict=True):
            assert fit.coefficients[run] == pytest.approx(theta, abs=1e-7)


@pytest.mark.parametrize("n", [2, 5, 100])
@pytest.mark.parametrize("env", ["Amplifier-v0", "Cue-v0", "Lock-v0"])
def test_batch_q_on_counts_agrees_with_lstsq_on_the_rows_that_they_count(env, n):
    trial, rng = hardcmdp.construct(env), np.random.default_rng(n)
    batch = Flow(trial, Data("explore"), distinct).draw(np.zeros((10, 1), int), n, rng)
    fits, cells, name = BatchQ().fit(batch, rng).fits, batch.cells, trial.feature_sets[0]
    for run in range(10):
        theta = None
        for t in reversed(range(trial.horizon)):
            rows = np.repeat(np.arange(len(cells.step)), batch.n[run, 0] * (cells.step == t))
            target = cells.reward[rows]
            if theta is not None:
                target = target + np.max(
                    [trial.features(name, t + 1, cells.following[rows], a) @ theta for a in range(trial.n_actions)], 0
                )
            theta = np.linalg.lstsq(trial.features(name, t, cells.state[rows], cells.action[rows]), target)[0]
            assert fits[t].coefficients[run] == pytest.approx(theta, abs=1e-8)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(1, 12), st.integers(1, 6), st.integers(1, 6), st.booleans(), st.integers(0, 10**6))
def test_least_squares_is_the_minimum_norm_solution(rows, width, rank, shared, seed):
    rng = np.random.default_rng(seed)
    features = (rng.integers(-2, 3, (1 if shared else 8, rows, rank)) @ rng.integers(-2, 3, (rank, width))).astype(
        float
    )
    targets, weight = rng.normal(size=(8, rows)), rng.integers(0, 4, (8, rows))
    found = least_squares(features, targets, weight).coefficients
    for run, root in enumerate(np.sqrt(weight)):
        expected = np.linalg.lstsq(features[run * (not shared)] * root[:, None], targets[run] * root, rcond=1e-10)[0]
        assert found[run] == pytest.approx(expected, abs=1e-6)


def test_incremental_q_agrees_with_the_update_made_one_trajectory_at_a_time():
    trial, rng = hardcmdp.construct("Amplifier-v0", stages=3), np.random.default_rng(0)
    drawn = episodes.draw(trial, Data("explore"), np.zeros_like, (2, 50), rng)
    theta, largest = np.zeros((4, 2)), np.zeros(3)
    for k, t in itertools.product(range(50), (2, 1, 0)):
        state, action, reward, following = (part[1, k] for part in drawn.steps[t])
        q = trial.features("linear", t, state, action)
        future = max(trial.features("linear", t + 1, following, a) @ theta[t + 1] for a in range(10))
        largest[t] = max(largest[t], q @ q)
        theta[t] += (1 + k / 10) ** -0.7 / largest[t] * (reward + future - theta[t] @ q) * q
    assert np.array([fit.coefficients[1] for fit in IncrementalQ().fit(drawn, rng).fits]) == pytest.approx(theta[:3])


@pytest.mark.parametrize(
    ("env", "features"),
    [("Mismatch-v0", "linear"), ("Mismatch-v0", "blind"), ("Smart-v0", "linear"), ("Lock-v0", "flag")],
)
def test_the_expressible_policies_are_those_that_some_coefficients_give(env, features):
    trial = hardcmdp.construct(env)
    stage = trial.horizon - 1
    options = np.concatenate(trial.options(features, stage))
    q = options @ np.random.default_rng(0).integers(-3, 4, (options.shape[-1], 20_000))
    rules = {tuple(rule) for nudge in (1e-6, -1e-6) for rule in (q[1] + nudge > q[0]).T.astype(int).tolist()}
    found = expressible.policies(trial, features).actions[:, stage, tables.reachable(trial)[stage]]
    assert set(map(tuple, found.tolist())) == rules


def test_policy_search_weighs_by_the_exploration():
    """Unweighted, the rare action would never look best."""
    params = {"effects": [0.3, 0.3, 0.3], "exploration": [0.9, 0.1]}
    assert (
        hardcmdp.measure("Mismatch-v0", "policy-search", params=params, at=[5000], trials=50).curve[0].mean_regret
        < 0.005
    )
