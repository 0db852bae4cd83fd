"""Learners, evaluators, environments and exports on problems whose episodes end."""

import copy
import json
import pickle
import warnings
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy import stats

import hardcmdp
from drawn_mdps import drawn
from hardcmdp import UsageError
from hardcmdp.algorithms.cmdp.fqi import by_step
from hardcmdp.algorithms.cmdp.functions import linear_tables
from hardcmdp.algorithms.protocols import as_policy
from hardcmdp.envs.defining.features import design_matrix, feature_table
from hardcmdp.envs.exact import Nodes
from hardcmdp.envs.sampling import counting
from hardcmdp.measuring.running.setting import Setting

ENDING = [seed for seed in range(60) if (case := drawn(seed)).terminal.any() and not case.available.all()][:6]
"""The drawn MDPs that have both a terminal state and a mask."""


def at(env, learner, m, trials=4, **settings):
    return hardcmdp.measure(env, learner, at=[m], trials=trials, jobs=1, **settings).curve[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "options", "values"),
    [
        ("fqi", {}, [0.782, 0.785, 0.787, 0.792]),
        ("lcb", {"scale": 0.1}, [0.788, 0.812, 0.843, 0.856]),
        ("lcb", {"scale": 1}, [0.781, 0.794, 0.813, 0.829]),
        ("dpl", {}, [0.782, 0.786, 0.788, 0.787]),
    ],
)
def test_the_reference_learning_curves(sepsis, learner, options, values):
    found = hardcmdp.measure(sepsis, learner, options=options, at=[1000, 17_000, 100_000, 300_000], trials=8, jobs=1)
    for point, value in zip(found.curve, values, strict=True):
        assert point.mean_value == pytest.approx(value, abs=0.003 + 3 * point.mean_value_error)


@pytest.mark.slow
def test_the_reference_needs_under_uniform_data():
    for m, value in ((10**4, 0.24), (10**5, 0.42)):
        point = at("SepsisSimulator-v0", "fqi", m, trials=20)
        assert point.mean_value == pytest.approx(value, abs=0.01 + 3 * point.mean_value_error)
    found = hardcmdp.measure("FrozenLake-v1", "fqi", precision=0.1, max_samples=10**5, jobs=1)
    assert found.m_low < 1300 * 1.05 and found.m_high > 1300 / 1.05


@pytest.mark.parametrize("learner", ["fqi", "lcb", "dpl"])
@pytest.mark.parametrize("seed", ENDING)
def test_our_learners_choose_what_plain_loops_over_the_counts_choose(learner, seed):
    case, rng = drawn(seed), np.random.default_rng(seed)
    experiment = Setting(problem := case.problem(discount=1), learner).experiment()
    counts = counting.draw(experiment.source, np.zeros((1, 1), int), 12, False, rng)
    policy, cells = as_policy(experiment.learner.fit_counts(counts, rng), rng), counts.cells
    n = np.zeros(case.transitions.shape)
    np.add.at(n, (cells.state, cells.action, cells.following), counts.n[0, 0])
    visits, state, value = n.sum(-1), np.flatnonzero(~case.terminal), np.zeros(len(case.initial))
    onward, last = (case.rewards[(case.transitions > 0) & ends] for ends in (~case.terminal, case.terminal))
    for to_go in range(1, case.horizon + 1):
        q = (n * (case.rewards + value)).sum(-1) / np.maximum(visits, 1)
        if learner == "lcb":
            least = min([to_go * onward.min(), *(k * onward.min() + paid for k in range(to_go) for paid in last)])
            penalty = max(1, np.ptp([*onward, *last])) / np.sqrt(np.maximum(visits, 1))
            q = np.where(visits > 0, np.maximum(q - penalty, least), least)
        q = np.where(case.available, visits if learner == "dpl" else q, -np.inf)
        value = np.where(case.terminal, 0, q.max(1))
        chosen = policy.act(Nodes(0 * state, 0 * state, problem.horizon - to_go, state, None))
        assert q[state, chosen] == pytest.approx(value[state])


@pytest.mark.parametrize("learner", ["lcb", "ucbvi"])
def test_shifting_and_stretching_the_rewards_changes_no_choice(learner):
    rng = np.random.default_rng(0)
    moves, paid = rng.dirichlet(np.ones(4), (4, 3)), rng.integers(2, size=(4, 3, 4))
    regrets = []
    for stretch, shift in ((1, 0), (8, -5), (4, 16)):
        problem = hardcmdp.TabularMDP(transitions=moves, rewards=stretch * paid + shift, horizon=3)
        experiment, truth = Setting(problem, learner).experiment(), np.zeros((50, 1), int)
        regrets.append(
            experiment.grader.losses(experiment.feed.fit(truth, 15, np.random.default_rng(1)), truth) / stretch
        )
    assert np.ptp(regrets[0]) > 0
    assert regrets[1] == pytest.approx(regrets[0], abs=1e-9) == regrets[2]


@pytest.mark.parametrize("learner", ["model-based", "posterior", "psrl", "halving", "bayes"])
def test_a_learner_that_only_chooses_among_models_is_refused(learner):
    with pytest.raises(UsageError, match=r"would need no data\. Use fqi"):
        hardcmdp.measure("FrozenLake-v1", learner)


def test_a_gain(cli, tmp_path):
    """One pull of arms that pay with chance 0.7 and 0.3, logged at random. The better arm gains 0.2."""
    moves = np.zeros((3, 2, 3))
    moves[0] = [[0, 0.7, 0.3], [0, 0.3, 0.7]]
    np.savez(
        path := tmp_path / "arms.npz", transitions=moves, rewards=0 * moves + [0, 1, 0], horizon=3, terminal=[1, 2]
    )
    found = json.loads(
        cli("measure", path, "--learner", "fqi", "--gain", 0.2, "--at", 1, "--trials", 4000, "--json")[1]
    )
    assert (found["gain"], found["against"], found["data"], found["options"]) == (
        0.2,
        "behaviour",
        "explore",
        {"functions": "tabular"},
    )
    assert (found["optimal_value"], found["behaviour_value"]) == pytest.approx((0.7, 0.5))
    (point,) = found["curve"]
    assert stats.binomtest(point["successes"], 4000, (0.7 + 0.3 / 2 + 0.7 / 2) / 2).pvalue > 1e-4
    assert point["mean_value"] == pytest.approx(0.3 + 0.4 * point["successes"] / 4000)
    assert "by only 0.2" in cli("measure", path, "--learner", "fqi", "--gain", 0.21)[2]
    assert "by only 0.04" in cli("measure", path, "--learner", "fqi", "--gain", 0.1, "--behaviour", "0.9,0.1")[2]
    assert "give one of them" in cli("measure", path, "--learner", "fqi", "--gain", 0.1, "--epsilon", 0.1)[2]

    both = hardcmdp.compare(path, ["fqi", "lcb"], gain=0.1, precision=0.3, jobs=1)
    axes = hardcmdp.plot(both, y="value")
    assert {0.5, 0.7} <= {round(line.get_ydata()[0], 9) for line in axes.lines}
    with pytest.raises(UsageError, match="pin one"):
        hardcmdp.plot(hardcmdp.measure("Tree-v0", "fqi", at=[1], trials=2), y="value")


def test_the_logging_policy_of_mixed_data_includes_the_experts_share():
    case = drawn(ENDING[0])
    problem = case.problem(discount=1)
    mixed = 0.75 * case.by_step(case.behaviour) + 0.25 * np.eye(problem.n_actions)[problem.model_class.plans.actions[0]]
    found = hardcmdp.measure(problem, "wis", target="behaviour", expert_share=0.25, at=[10], trials=2, jobs=1)
    case.discount = 1
    assert (found.behaviour_value, found.target_concentratability) == pytest.approx((case.value_of(mixed), 1))


@pytest.mark.parametrize("learner", ["is", "wis", "dr", "fqe"])
@pytest.mark.parametrize("seed", ENDING[:4])
def test_each_evaluator_comes_to_the_targets_value(learner, seed):
    case = drawn(seed)
    target = (case.policy(np.random.default_rng(seed), by_step=True) + 3 * case.by_step(case.behaviour)) / 4
    experiment, truth = Setting(case.problem(), learner, target=target).experiment(), np.zeros((30, 1), int)
    estimates = experiment.feed.fit(truth, 3000, np.random.default_rng(seed)).values
    assert estimates.mean() == pytest.approx(case.value_of(target), abs=4.5 * stats.sem(estimates))


@pytest.mark.parametrize("named", [True, False])
def test_weights_stop_with_the_episode(named):
    """Each step ends it with chance ½, and pays then by a coin. Afterwards the target and the data part ways."""
    moves, paid = np.zeros((1, 1, 3, 2, 3)), np.zeros((1, 1, 3, 2, 3))
    moves[..., 0, :, :], moves[..., 1, :, 1], moves[..., 2, :, 2], paid[..., 0, :, 1] = [0.5, 0.25, 0.25], 1, 1, 1
    problem = hardcmdp.ArrayCMDP(transitions=moves, move_rewards=paid, horizon=40, terminal=[1, 2] if named else None)
    point = at(problem, "wis", 2000, trials=20, target=[[0.5, 0.5], [1, 0], [1, 0]])
    assert point.mean_error < 2 * (0.25 / 2000) ** 0.5


class OnSteps:
    """The mean reward of each pair, from the flat steps. It returns an array."""

    def fit(self, batch, rng):
        steps, available = batch.steps, batch.available
        assert "observations" not in vars(batch) and available[steps.observations[:, 1], steps.actions].all()
        totals = np.where(available, 0, -np.inf)
        np.add.at(totals, (steps.observations[:, 1], steps.actions), steps.rewards)
        return np.eye(available.shape[1])[totals.argmax(1)]


class Planner:
    """Value iteration on counts, which knows nothing of terminal states."""

    def fit_counts(self, counts, rng):
        value, q = np.full(counts.visits.shape[:-1], 0.0), []
        for _ in range(counts.construction.horizon):
            q.insert(
                0, np.where(counts.available & (counts.visits > 0), counts.mean_reward + counts.next_mean(value), -99)
            )
            value = q[0].max(-1)
        return np.stack(q, axis=2)


class Forbidden:
    def fit_counts(self, counts, rng):
        return np.where(counts.available, counts.visits, np.inf)


class Padded:
    def evaluate(self, batch, target, rng):
        whole = (np.cumprod(target.logged / batch.propensities, axis=1) * batch.rewards).sum()
        assert (batch.ended.sum(1) + np.bincount(batch.steps.episode) == batch.construction.horizon).all()
        assert (target.logged[~batch.ended] == target.steps.logged).all() and not batch.rewards[batch.ended].any()
        assert (batch.next_observations[:, :-1] == batch.observations[:, 1:]).all()
        return whole / max(len(batch.actions), 1)


@pytest.mark.parametrize("seed", ENDING[:3])
def test_other_peoples_learners(seed):
    case = drawn(seed)
    problem, best = case.problem(features=np.eye(len(case.initial))), case.optimum()
    hardcmdp.check_learner(OnSteps, env=problem)
    assert at(problem, Planner, 10**8).mean_value == pytest.approx(best, abs=0.01)
    assert at(problem, "sklearn.linear_model:LinearRegression", 30_000, trials=1).mean_value == pytest.approx(
        best, abs=0.1
    )
    assert at(problem, "fqi", 10**8, options={"functions": "linear"}).mean_value == pytest.approx(best, abs=0.01)
    assert at(problem, "ucbvi", 300).cumulative_regret < 300 * (
        best - case.value(lambda t, s, q: q[case.available[s]].min())
    )
    imitated = at(problem, "dpl", 10**8).mean_value
    assert at(problem, Forbidden, 10**8).mean_value == pytest.approx(imitated)
    target = (case.policy(np.random.default_rng(0)) + 3 * case.behaviour) / 4
    assert at(problem, Padded, 30_000, target=target).mean_error < 0.05 * max(1, case.rewards.std() * case.horizon)


@pytest.mark.parametrize("seed", range(12))
def test_a_fit_for_each_action_is_least_squares_on_the_whole_table(seed):
    case, rng = drawn(seed), np.random.default_rng(seed)
    problem = case.problem(features=rng.random((len(case.initial), width := rng.integers(1, 4))))
    assert design_matrix(problem).shape == (problem.n_states, width + 1)
    shape = rng.integers(1, 4), 1, problem.n_states, problem.n_actions
    visits, target = rng.poisson(1.0, shape) * 1.0, rng.normal(size=shape)
    data, ridge, scale = SimpleNamespace(construction=problem, visits=visits, mean_reward=target), *rng.random(2)
    table = feature_table(problem).reshape(-1, problem.n_actions * (width + 1))
    for n, y, q in zip(visits, target, linear_tables(data, ridge, scale).regress(target, 1), strict=True):
        inverse = np.linalg.inv(table.T @ np.diag(n.ravel()) @ table + ridge * np.eye(table.shape[1]))
        penalty = scale * np.sqrt(np.diag(table @ inverse @ table.T))
        assert q.ravel() == pytest.approx(table @ inverse @ table.T @ (n * y).ravel() - penalty)


def test_a_linear_fit_that_diverges_is_far_off_and_does_not_overflow():
    """State 2 is never seen, and extrapolating to it multiplies Q by 1,000."""
    moves = np.eye(3)[[1, 2, 2]][:, None]
    problem = hardcmdp.TabularMDP(transitions=moves, rewards=[[0], [1], [1]], horizon=300, features=[[0], [1], [1000]])
    data = SimpleNamespace(construction=problem, visits=np.reshape([1.0, 1, 0], (1, 1, 3, 1)))
    data.mean_reward, data.next_mean = data.visits * [[0], [1], [0]], lambda value: value[..., [1, 2, 2], None]
    with warnings.catch_warnings(action="error"):
        first = by_step(linear_tables(data), problem.horizon)[0]
    assert np.isfinite(first).all() and abs(first).min() > 1e90


def test_a_classifier_clones_the_logging_policy():
    policy = np.eye(4)[hardcmdp.construct("FrozenLake-v1").model_class.plans.actions[0, 0]]
    found = hardcmdp.measure(
        "FrozenLake-v1", "sklearn.tree:DecisionTreeClassifier", behaviour=policy, at=[200], trials=2, jobs=1
    )
    assert found.curve[0].mean_value == pytest.approx(found.behaviour_value, abs=0.01)


@pytest.mark.slow
def test_an_agents_schedules_follow_the_steps_really_taken():
    pytest.importorskip("stable_baselines3")
    found = hardcmdp.measure("FrozenLake-v1", "stable_baselines3:DQN", at=[40], trials=1, jobs=1)
    assert found.options["chosen_at"]["40"]["learning_starts"] == 30  # a tenth of 40 episodes of 7.7 steps


def test_workers_give_the_same_counts():
    alone, shared = (
        hardcmdp.measure("SepsisSimulator-v0", "lcb", at=[300, 10**6], trials=6, jobs=jobs) for jobs in (1, 2)
    )
    assert alone.curve == shared.curve


PROBLEMS = {
    "IcuSepsis": lambda: hardcmdp.construct("IcuSepsis-v0"),
    "SepsisSimulator": lambda: hardcmdp.construct("SepsisSimulator-v0"),
    "FrozenLake": lambda: hardcmdp.construct("FrozenLake-v1"),
    "masked": lambda: drawn(ENDING[0]).problem(discount=0.8),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_contract_of_an_environment(name):
    problem = PROBLEMS[name]()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "^(?!.*render)")
        for encoding in ("discrete", "features"):
            check_env(hardcmdp.Env(problem, encoding=encoding), skip_render_check=True)
    env = hardcmdp.Env(problem, render_mode="ansi")
    env.reset(seed=0)
    assert "step 0" in env.render()
    twin = pickle.loads(pickle.dumps(copy.deepcopy(env)))
    while not (step := env.step(0))[2]:
        assert twin.step(0)[0].tolist() == step[0].tolist()
    assert step[0] in env.observation_space
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 3])
def test_the_vector_environment_is_gymnasiums_own_over_single_ones(mode, limit):
    problem = drawn(ENDING[0]).problem(discount=0.8, horizon=5, behaviour=None)

    def make():
        return gym.wrappers.TimeLimit(hardcmdp.Env(problem), limit) if limit else hardcmdp.Env(problem)

    logs = []
    ours = hardcmdp.VectorEnv(problem, num_envs=4, autoreset_mode=mode, max_episode_steps=limit)
    for env in (ours, gym.vector.SyncVectorEnv([make] * 4, autoreset_mode=mode)):
        log = [env.reset(seed=[1, 2, 3, 4])]
        for _ in range(25):
            log.append(env.step(np.zeros(4, int)))
            if mode is AutoresetMode.DISABLED and (over := log[-1][2] | log[-1][3]).any():
                log.append(env.reset(options={"reset_mask": over})[0])
        logs.append(log)
    np.testing.assert_equal(
        *(
            [
                [
                    {**part, "final_obs": list(part.get("final_obs", []))} if isinstance(part, dict) else part
                    for part in entry
                ]
                for entry in log
            ]
            for log in logs
        )
    )


@pytest.mark.parametrize("env", ["FrozenLake-v1", "SepsisSimulator-v0", drawn(ENDING[0]).problem(discount=0.8)])
def test_exports_hold_the_steps_really_taken(env, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    steps = hardcmdp.sample(env, 20, out=tmp_path / "steps.csv", minari="hardcmdp/real-v0").steps
    table, dataset = pd.read_csv(tmp_path / "steps.csv"), minari.load_dataset("hardcmdp/real-v0")
    assert (table.groupby("episode").terminated.last() == 1).all() and table.terminated.sum() == 20
    assert len(table) == dataset.total_steps == len(steps.actions) < 20 * hardcmdp.construct(env).horizon
    last = dataset[19]
    assert (last.observations[:-1] == steps.observations[steps.episode == 19]).all()
    assert (last.observations[-1] == steps.next_observations[-1]).all()
    recovered = dataset.recover_environment().unwrapped.construction
    assert recovered.optimal_value() == pytest.approx(hardcmdp.construct(env).optimal_value())
    if (masks := recovered.open_actions(last.observations[:, 1])) is not None:
        assert (last.infos["action_mask"] == masks).all()
