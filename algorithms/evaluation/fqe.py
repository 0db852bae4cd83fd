"""Fitted Q-evaluation (Le, Voloshin & Yue, 2019): Algorithm 1, with the target's mean in place of the maximum."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms.cmdp.fqi import FunctionClass, Q, Regressing, algorithm_1
from hardcmdp.algorithms.cmdp.functions import LinearSamples, QFunction, Samples, Tables, linear_tables
from hardcmdp.algorithms.protocols import Estimates, Evaluator
from hardcmdp.arrays import Floats
from hardcmdp.envs.defining.targets import Target
from hardcmdp.envs.sampling import Counts, Episodes


@dataclass(frozen=True, kw_only=True)
class FittedQEvaluation(Evaluator, Regressing):
    """The target's value in the empirical model. The laws of the first state and of the contexts are known."""

    functions: str = "tabular"
    """"tabular" for every table, with unseen pairs at 0, or "linear" for least squares in the problem's features."""

    name = "fqe"
    kinds = ("explore", "iid", "expert")
    sees_steps = False

    def __post_init__(self) -> None:
        checks.choice("functions", self.functions, ["tabular", "linear"])

    def fit_counts(self, counts: Counts[Any], rng: np.random.Generator) -> Estimates:
        functions = linear_tables(counts) if self.functions == "linear" else Tables(counts)
        problem, policy = counts.construction, self.target.table()

        def value(q: Floats, to_go: int) -> Floats:
            """[run, context, state]"""
            return np.asarray(np.einsum("rcsa,rcsa->rcs", policy[:, :, -to_go], q))

        first = target_q(functions, lambda q, to_go: counts.next_mean(value(q, to_go)), problem.horizon)[0]
        chance, start = problem.start_law()
        return Estimates(value(first, problem.horizon)[..., start] @ chance @ self.target.law.weights)

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        first, law = q_on_rows(LinearSamples(episodes), self.target)[0], self.target.law
        values, (chance, start) = np.zeros(len(episodes.context)), episodes.construction.start_law()
        point, place = np.indices((len(law.weights), len(start))).reshape(2, -1)
        for run in range(len(values)):
            node = np.full(len(point), run), law.points[point], start[place]
            expected = np.vecdot(self.target.probabilities(*node[:2], 0, node[2]), first(*node))
            values[run] = expected @ (law.weights[point] * chance[place])
        return Estimates(values)


def target_q(functions: FunctionClass[Q], mean_next: Callable[[Q, int], Floats], horizon: int) -> list[Q]:
    """The target's Q for each step, the first one first. `mean_next` gives each row's mean of Q(s′, ·) under it."""
    under_target = SimpleNamespace(reward=functions.reward, best_next=mean_next, regress=functions.regress)
    return algorithm_1(under_target, horizon)


def q_on_rows(samples: Samples, target: Target) -> list[QFunction]:
    run, context, following, horizon = samples.run, samples.context, samples.following, samples.problem.horizon

    def mean_next(q: QFunction, to_go: int) -> Floats:
        return np.asarray(np.vecdot(target.over(run, context, horizon - to_go, following), q(run, context, following)))

    return target_q(samples, mean_next, horizon)
