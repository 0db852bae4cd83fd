"""Importance sampling (Precup, Sutton & Singh, 2000), and its doubly robust form (Jiang & Li, 2016)."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hardcmdp.algorithms.cmdp.functions import LinearSamples, QFunction, linear_cost
from hardcmdp.algorithms.evaluation.empirical import EmpiricalRows
from hardcmdp.algorithms.evaluation.fqe import FittedQEvaluation, q_on_rows, q_on_tables
from hardcmdp.algorithms.learner import need_propensities
from hardcmdp.algorithms.protocols import Estimates, Evaluator, OnRows
from hardcmdp.common import checks
from hardcmdp.common.arrays import Floats, Ints
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.defining.features import n_features
from hardcmdp.envs.defining.targets import Target
from hardcmdp.envs.exact.planners import NoTable
from hardcmdp.envs.sampling import Episodes, Source

LARGEST_LOG = 500.0
"""A weight is cut off at e to this power, far beyond any use and short of overflow."""


@dataclass(frozen=True, kw_only=True)
class Weighting(Evaluator, OnRows):
    """It weights each reward by how much likelier the target was than the data to get that far."""

    kinds: ClassVar[tuple[str, ...]] = ("explore", "expert")
    why_these_kinds = "Importance weights need trajectories with propensities. Use fqe on any other data"

    def told(self, source: Source, aim: Any) -> Self:
        need_propensities(self, source)
        return self

    def check_target(self, target: Target) -> None:
        target.solution.context_ratios(target.problem.law_of_contexts.draw(1, np.random.default_rng(0)))

    def episode_cost(self, construction: Construction) -> int:
        return int(4 * construction.horizon + construction.n_actions)

    def first_log_weights(self, episodes: Episodes[Any]) -> Floats:
        """[run·episode] the log of each episode's weight before its first step. A dropout weighs 0."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.target.solution.context_ratios(episodes.context) * episodes.stayed).ravel())

    def log_ratios(self, episodes: Episodes[Any]) -> Iterator[Floats]:
        """For each step, yield log ρ [episode] of the episodes that take it."""
        for step, taken in enumerate(episodes.taken):
            chance = self.target.chance(episodes.runs_of(taken), taken.context, step, taken.state, taken.action)
            with np.errstate(divide="ignore"):
                ratios = np.log(chance / episodes.propensities(step))
            yield ratios


@dataclass(frozen=True, kw_only=True)
class ImportanceSampling(Weighting):
    """Per-decision importance sampling: the mean over episodes of Σ_t ρ_0 ⋯ ρ_t r_t."""

    name = "is"

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        logs, total = self.first_log_weights(episodes), np.zeros(episodes.attended.size)
        for taken, ratios in zip(episodes.taken, self.log_ratios(episodes), strict=True):
            logs[taken.episode] = now = logs[taken.episode] + ratios
            total[taken.episode] += _weights(now) * taken.reward
        return Estimates(_mean(total, episodes))


@dataclass(frozen=True, kw_only=True)
class WeightedImportanceSampling(Weighting):
    """Importance sampling with each step's weights scaled to sum to 1.

    A step to which no episode follows the target gives 0. An episode keeps its last weight once it has ended, or is in
    a state that absorbs and pays nothing.
    """

    name = "wis"

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        logs, shape = self.first_log_weights(episodes), episodes.attended.shape
        estimates = np.zeros(shape[0])
        for taken, ratios in zip(episodes.taken, self.log_ratios(episodes), strict=True):
            logs[taken.episode] += np.where(episodes.construction.planner.absorbed(taken.state), 0, ratios)
            weights = np.exp(logs.reshape(shape) - logs.reshape(shape).max(1, keepdims=True, initial=-1e300))
            earned = np.bincount(episodes.runs_of(taken), weights.ravel()[taken.episode] * taken.reward, shape[0])
            estimates += earned / np.maximum(weights.sum(1), 1)
        return Estimates(estimates)


@dataclass(frozen=True, kw_only=True)
class DoublyRobust(Weighting):
    """The mean of Σ_t w_t·(r_t − Q(s_t, a_t)) + w_{t−1}·V(s_t). Each half of the episodes has the other half's Q."""

    functions: str = "tabular"
    """As in `fqe`."""

    name = "dr"

    def __post_init__(self) -> None:
        checks.choice("functions", self.functions, ["tabular", "linear"])

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        logs, total = self.first_log_weights(episodes), np.zeros(episodes.attended.size)
        half = np.tile(np.arange(episodes.attended.shape[1]) % 2, len(episodes.attended))
        functions = [self._fitted(episodes, other) for other in (1, 0)]
        for step, (taken, ratios) in enumerate(zip(episodes.taken, self.log_ratios(episodes), strict=True)):
            node = episodes.runs_of(taken), taken.context, taken.state
            values = np.empty((len(ratios), episodes.construction.n_actions))
            for own, q in enumerate(functions):
                mine = np.flatnonzero(half[taken.episode] == own)
                values[mine] = q[step](*(part[mine] for part in node))
            expected = np.vecdot(self.target.probabilities(*node[:2], step, node[2]), values)
            before = logs[taken.episode].copy()
            logs[taken.episode] = after = before + ratios
            surprise = taken.reward - values[np.arange(len(values)), taken.action]
            total[taken.episode] += _weights(after) * surprise + _weights(before) * expected
        return Estimates(_mean(total, episodes))

    def _fitted(self, episodes: Episodes[Any], half: int) -> list[QFunction]:
        """Fit Q for each step that is taken, on the episodes with even numbers or on those with odd ones."""
        if not episodes.construction.planner.tabular:
            return q_on_rows(LinearSamples(episodes, slice(half, None, 2)), self.target)
        runs, m = episodes.attended.shape
        rows = EmpiricalRows(episodes, np.tile(np.arange(m) % 2 == half, runs))
        tables = deque(q_on_tables(rows, self.functions, self.target), len(episodes.taken))
        return [functools.partial(_looked_up, table) for table in reversed(tables)]

    def check(self, construction: Construction) -> None:
        try:
            FittedQEvaluation(functions=self.functions).check(construction)
        except NoTable as error:
            raise NoTable(f"dr fits its Q as fqe does, and {error}") from None

    def episode_cost(self, construction: Construction) -> int:
        """One run's tables are spread over the 64 episodes that a block allows for."""
        own = super().episode_cost(construction) + construction.horizon * construction.n_actions
        if not construction.planner.tabular:
            width = n_features(construction)
            return int(own + 3 * construction.horizon * width + width**2 // 64)
        tables = construction.horizon * construction.n_contexts * construction.n_states * construction.n_actions
        return int(own + min(tables + (linear_cost(construction) if self.functions == "linear" else 0), 2**21) // 64)

    def episode_entries(self, construction: Construction) -> int:
        """Its tables do not grow with the episodes."""
        return super().episode_cost(construction) if construction.planner.tabular else self.episode_cost(construction)


def _looked_up(table: Floats, run: Ints, context: Ints, state: Ints) -> Floats:
    return np.asarray(table[run, context, state])


def _weights(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, LARGEST_LOG))


def _mean(values: Floats, episodes: Episodes[Any]) -> Floats:
    """[run] the mean of values [run·episode] over the episodes that were seen to the end, and 0 if there are none."""
    return np.asarray(values.reshape(episodes.attended.shape).sum(1) / np.maximum(episodes.stayed.sum(1), 1))
