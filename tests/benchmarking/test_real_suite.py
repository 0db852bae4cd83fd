"""Suite real-v1 never changes, its runs are disguised, and what is stored with it tells learners apart."""

import contextlib
import copy
import dataclasses
import importlib.util
import json
import shutil
import subprocess

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import frozen_lake

import hardcmdp
from hardcmdp.algorithms.catalogue import LEARNERS
from hardcmdp.algorithms.learner import Misfit
from hardcmdp.benchmarking import baselines, examples, suite
from hardcmdp.benchmarking.disguise import Disguise
from hardcmdp.benchmarking.entrant import Entrant
from hardcmdp.common import files, templating
from hardcmdp.common.workers import Workers
from hardcmdp.envs import exact
from hardcmdp.envs.cmdps import icu_sepsis
from hardcmdp.measuring.running import runs
from hardcmdp.measuring.running.experiment import Experiment

REAL = suite.load("real-v1")
FAMILIES = suite.families(REAL.tasks)
OFFLINE = [name for name in FAMILIES if name.startswith("offline")]
LAKE, SEPSIS = REAL.by_name["offline/frozen-lake/5"], REAL.by_name["evaluation/sepsis-uniform/0.1"]
VALUES = {
    "offline/icu-sepsis": (0.875142, 0.781845),
    "offline/sepsis-skilled": (0.449151, -0.035418),
    "offline/sepsis-uniform": (0.449151, -0.760172),
    "offline/frozen-lake": (0.744190, 0.013940),
    "offline/rainy-taxi": (3.954575, -772.516509),
}


def stored(name):
    return next(one for one in baselines.stored("real-v1") if one.learner == name)


def installed(task):
    if task.env == "IcuSepsis-v0" and not importlib.util.find_spec("icu_sepsis"):
        pytest.skip("the extra sepsis is not installed")
    if task.env == "Taxi-v4" and task.env not in gymnasium.registry:
        pytest.skip("this Gymnasium has no Taxi-v4")
    return task


def tally(task, learner, m, trials, options=None):
    experiment = Entrant.of(learner, options).experiment(task)
    return runs.observe(experiment, runs.fixed(experiment, [m], trials), 0, Workers(1))[0][m]


def test_the_digest_is_the_released_one():
    assert REAL.digest == "13b885de9a37d3f123c78c4610d40610a75deca9d7d798648b1e3c1d61e73883"


@pytest.mark.parametrize("family", [pytest.param(OFFLINE[0], marks=pytest.mark.slow), *OFFLINE[1:]])
def test_the_exact_values_are_the_released_ones_and_no_stored_policy_solves_a_task(family):
    """A policy that ignores the data meets random labels. Here it is the best one, or any constant action."""
    task = installed(FAMILIES[family][0])
    experiment, rng = task.experiment("fqi", {}), np.random.default_rng(0)
    problem, truth = experiment.construction, experiment.only_truth
    found = experiment.optimal_value(), experiment.grader.question.behaviour_values(truth)[0]
    assert found == pytest.approx(VALUES[family], abs=2e-6) and task.has_optimal_value(found[0])
    assert exact.kernel_of(problem).available.all()

    def solves(policy, labels):
        translated = Disguise(np.array(labels), 0).undone(exact.Tabled(policy))
        return experiment.grader.losses(translated, truth)[0] <= task.epsilon

    best, actions = suite.improved(problem, 1), np.arange(problem.n_actions)
    assert solves(best, actions) or task.env == "SepsisSimulator-v0"  # whose best policy depends on the step
    assert np.mean([solves(best, rng.permutation(actions)) for _ in range(12)]) < 0.5
    assert np.mean([solves(one.reshape(1, 1, 1, -1), actions) for one in np.eye(problem.n_actions)]) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("task", REAL.select(["evaluation"], quick=False), ids=lambda task: task.name)
def test_the_reference_is_the_floor_and_every_return_is_shifted_far_beyond_epsilon(task):
    setting = installed(task).setting("fqe", {})
    assert hardcmdp.floor(task.env, params=task.params, target=setting.target, epsilon=task.epsilon).m_star == (
        task.reference
    )
    problem = hardcmdp.construct(task.env, **task.params)
    kernel, going = exact.kernel_of(problem), np.ones((problem.n_contexts, problem.n_states))
    for _ in range(problem.horizon):  # the chance, from each state, that the episode has not ended
        going = (setting.target[:, 0] * kernel.expected(kernel.probability, going * ~kernel.terminal)).sum(-1)
    assert going.max() * task.most_shift < task.epsilon / 1000
    assert task.epsilon / task.most_shift <= 0.05  # the most often that any constant can be right


class Remembers:
    """It knows the answer for the problem as it is."""

    def __init__(self, answer):
        self.answer = answer

    def fit(self, batch, rng):
        return self.answer

    def evaluate(self, batch, target, rng):
        return self.answer


def test_each_run_has_its_own_labels_and_shift():
    best = suite.improved(hardcmdp.construct(LAKE.env), 1)
    assert 0 < tally(LAKE, Remembers(best), 0, 96).successes < 15
    experiment = SEPSIS.experiment("fqe", {})
    value = experiment.grader.question.target_in(experiment.only_truth).exact_values()[0]
    errors = tally(SEPSIS, Remembers(value), 0, 60)
    assert errors.successes < 10 and errors.mean == pytest.approx(0.5, abs=0.15)


class Weights:
    def evaluate(self, batch, target, rng):
        steps, (least, most) = batch.steps, batch.construction.reward_range
        assert least <= steps.rewards.min(initial=0) and steps.rewards.max(initial=0) <= most
        weights = np.exp(np.bincount(steps.episode, np.log(target.steps.logged / steps.propensities)))
        return weights @ np.bincount(steps.episode, steps.rewards) / max(weights.sum(), 1e-9)


class Backups:
    def fit_counts(self, counts, rng):
        value = np.zeros(counts.visits.shape[:-1])
        for _ in range(counts.construction.horizon):
            value = (q := counts.mean_reward + counts.next_mean(value)).max(-1)
        return q


@pytest.mark.parametrize(
    ("task", "learner", "m"),
    [(LAKE, "spibb", 10**5), (LAKE, Backups, 10**5), (SEPSIS, "fqe", 10**6), (SEPSIS, Weights, 30_000)],
)
def test_a_disguise_costs_nothing_to_a_learner_that_uses_the_data(task, learner, m):
    assert tally(task, learner, m, 3).successes == 3


@pytest.mark.slow
def test_the_forest_learns_the_lake():
    assert tally(LAKE, examples.ForestQ(trees=1, iterations=30, leaf=1), 5000, 1).successes == 1


def test_the_audit_of_a_policy_reaches_through_the_disguise():
    class Draws:
        def fit(self, batch, rng):
            return lambda observation: np.random.default_rng().integers(4)

    with pytest.raises(hardcmdp.UsageError, match="answers differently when asked twice"):
        tally(LAKE, Draws, 5, 1)


def test_propensities_do_not_show_which_label_is_best():
    class Peeks:
        def fit(self, batch, rng):
            assert batch.steps.propensities is None
            return np.ones(8) / 8

    assert tally(REAL.by_name["offline/sepsis-skilled/5"], Peeks, 5, 1).successes == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_tells_learners_apart_at_every_size(family):
    names = ("dpl", "fqi", "lcb", "shrinkage") if family in OFFLINE else ("is", "wis", "dr", "fqe")
    for task in FAMILIES[family]:
        found = [stored(name)._overhead(task) for name in names]
        assert min(one.high for one in found) < max(one.low for one in found)


@pytest.mark.parametrize("task", REAL.tasks, ids=lambda task: task.name)
def test_a_cap_is_four_times_the_need_of_our_tabular_learner_and_none_of_ours_beats_the_reference(task):
    ours = [stored(one.name) for one in baselines.REAL_BASELINES if one.learner in LEARNERS]
    needs = {one.learner: one._measurement(task) for one in ours if one._solved(task)}
    best, tabular = min(needs.values(), key=lambda found: found["m_star"]), needs.get("fqi") or needs.get("fqe")
    assert all(4 * found["m_star"] <= task.cap for found in (best, tabular) if found)
    if not task.is_floor:
        own = needs["tuned lcb" if task.reference_learner == "lcb" else task.reference_learner]
        assert own["m_low"] <= task.reference_interval[1] and task.reference_interval[0] <= own["m_high"]
        assert all(task.reference_interval[0] <= (found["m_high"] or task.cap) for found in needs.values())


def test_every_learner_of_ours_that_fits_is_stored_at_all_sizes():
    for name in LEARNERS:
        tracks = set()
        for task in (LAKE, SEPSIS):
            with contextlib.suppress(Misfit):
                Entrant.of(name, {}).experiment(task)
                tracks.add(task.track)
        assert not tracks or (stored(name).tracks.keys() == tracks and not stored(name).quick)


@pytest.mark.slow
@pytest.mark.parametrize("task", REAL.select(["offline"], quick=False), ids=lambda task: task.name)
def test_no_task_sits_on_a_tie(task):
    """With 2% more or less asked of it, the reference's learner still needs between 2/3 and 3/2 of the reference."""
    options = {"scale": 0.01, "functions": "linear"} if task.reference_learner == "lcb" else {}

    def success(harder, m):
        grading = task.grading | {"gain": task.grading["gain"] * harder} if task.grading else {}
        changed = dataclasses.replace(installed(task), epsilon=task.epsilon / harder, grading=grading)
        found = tally(changed, task.reference_learner, round(m), 30 if "icu" in task.name else 300, options)
        return found.successes / found.trials

    assert success(1 / 1.02, task.reference / 1.5) < 1 - task.delta < success(1.02, task.reference * 1.5)


@pytest.fixture
def lake_alone(monkeypatch):
    """The suite with the first task on the lake, and no other."""
    baselines.stored("real-v1")  # which are read, and kept, under the whole suite
    small = dataclasses.replace(REAL, tasks=(dataclasses.replace(LAKE, cap=4096),))
    monkeypatch.setattr(suite, "_read", lambda name: small)


def test_fixed_measures_only_the_value_and_a_full_run_resumes_from_it(lake_alone, tmp_path, monkeypatch):
    how = {"suite": "real-v1", "out": tmp_path / "mine.json", "jobs": 1, "precision": 0.9, "max_runs": 264}
    first = hardcmdp.benchmark("fqi", fixed=True, **how)
    (row,), (theirs,) = first.fixed, [row for row in stored("fqi").fixed if row["family"] == LAKE.family]
    assert first.tracks == {} and row["m"] == 1000 and "mean value 0." in str(first)
    assert row["low"] <= theirs["high"] and theirs["low"] <= row["high"]

    sizes, tallies = [], Experiment.tallies
    monkeypatch.setattr(Experiment, "tallies", lambda *given: sizes.append(given[2].m) or tallies(*given))
    whole = hardcmdp.benchmark("fqi", **how)
    assert whole.tasks[0]["fixed"]["mean"] == row["mean"] and whole.tracks["offline"]["solved"] == 1
    assert sizes and 1000 not in sizes


def test_what_cannot_be_run_is_refused_before_any_run(monkeypatch, tmp_path):
    for task in REAL.tasks:
        installed(task)
    with pytest.raises(hardcmdp.UsageError, match="have no fixed m"):
        hardcmdp.benchmark("lcb", fixed=True)
    with pytest.raises(hardcmdp.UsageError, match="max_runs must be at least"):
        hardcmdp.benchmark("lcb", suite="real-v1", max_runs=5, out=tmp_path / "mine.json")
    with pytest.raises(hardcmdp.UsageError, match="which is the answer"):
        Entrant.of(type("Knows", (Backups,), {"reads_class": True}), {}).experiment(LAKE)
    icu_sepsis._published.cache_clear()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(hardcmdp.UsageError, match=r"pip install '.\[sepsis\]'"):
        hardcmdp.benchmark("lcb", suite="real-v1", out=tmp_path / "mine.json")
    assert not list(tmp_path.iterdir())
    assert hardcmdp.leaderboard(stored("fqi")).to_dict()["suite"] == "real-v1"  # which needs no extra


def test_a_table_that_its_package_has_changed_is_refused(lake_alone, monkeypatch):
    monkeypatch.setitem(frozen_lake.MAPS, "4x4", ["SFFF", "FFFH", "FFFH", "HFFG"])
    with pytest.raises(hardcmdp.UsageError, match=r"FrozenLake-v1 is not the suite's.*and not 0\.74419"):
        hardcmdp.benchmark("lcb", suite="real-v1")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda row: row.update(mean=0.99), "mean in the task"),
        (lambda row: row["measurement"].update(optimal_value=0.9), "does not have the task's optimal value"),
        (lambda row: row["measurement"]["curve"][0].update(m=10**6), "one point, at its m"),
        (lambda row: row["measurement"]["curve"][0].update(mean_value=None), "mean_value is missing"),
    ],
)
def test_a_value_that_does_not_follow_from_its_runs_is_refused(edit, message):
    content = copy.deepcopy(stored("ForestQ").to_dict())
    edit(content["fixed"][0])
    with pytest.raises(hardcmdp.UsageError, match=message):
        hardcmdp.leaderboard(content)


def test_files_of_two_suites_are_not_mixed():
    with pytest.raises(hardcmdp.UsageError, match="result 2 is of suite v1, and not of real-v1"):
        hardcmdp.leaderboard([stored("fqi"), baselines.stored("v1")[0]])


def test_the_leaderboard_gives_the_values_in_every_format_and_draws_them_between_two_lines(tmp_path):
    board = hardcmdp.leaderboard(json.loads(json.dumps(stored("ForestQ").to_dict())) | {"learner": "<Mine_$>"})
    rows = [row for row in board.to_dict()["tracks"]["offline"]["fixed"] if row["learner"] == "<Mine_$>"]
    assert [row["mean"] for row in rows] == [row["mean"] for row in stored("ForestQ").fixed]
    assert "&lt;Mine_$&gt;" in board.to_html() and r"\<Mine\_\$\>" in board.to_markdown()
    panel = next(axes for axes in board._figure().get_axes() if axes.get_title("left") == "offline/icu-sepsis")
    assert [line.get_ydata()[0] for line in panel.lines[:2]] == pytest.approx(VALUES["offline/icu-sepsis"], abs=1e-6)
    if shutil.which("pdflatex"):
        page = f"\\documentclass{{article}}\\begin{{document}}{board.to_latex()}\\end{{document}}"
        (tmp_path / "paper.tex").write_text(page)
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, capture_output=True)
        assert b"Overfull" not in (tmp_path / "paper.log").read_bytes()


def test_the_leaderboard_knows_its_own_tables_of_values_and_so_may_replace_them(tmp_path):
    board = hardcmdp.leaderboard(suite="real-v1")
    for kind, text in {"tex": board.to_latex(), "md": board.to_markdown(), "html": board.to_html()}.items():
        (path := tmp_path / f"leaderboard.{kind}").write_text(text, encoding="utf-8")
        assert files.matches(path, templating.OWN[path.name])


def test_the_manual_compares_shrinkage_as_the_stored_results_do(root):
    page = (root / "docs/benchmark.md").read_text(encoding="utf-8")
    results = [stored(name) for name in ("shrinkage", "tuned lcb", "tuned spibb", "fqi")]
    for task in (FAMILIES[family][-1] for family in OFFLINE):
        cells = [
            "{m_star:,} ({m_low:,} to {m_high:,})".format(**one._measurement(task))
            if one._solved(task)
            else f"> {task.cap:,}"
            for one in results
        ]
        assert f"| {task.name} | {' | '.join(cells)} |" in page
    assert " | ".join(str(one._summary(REAL.select(["offline"], quick=False))) for one in results) in page


def test_the_manual_gives_the_sizes_and_the_references(root):
    page = (root / "docs/benchmark.md").read_text(encoding="utf-8")
    for family, tasks in FAMILIES.items():
        row = next(line for line in page.splitlines() if line.startswith(f"| {family} |"))
        assert " / ".join(f"{task.size:g}" for task in tasks) in row
        assert " / ".join(f"{task.reference:,}" for task in tasks) in row
