"""Importance sampling (Precup, Sutton & Singh, 2000), and its doubly robust form (Jiang & Li, 2016)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms.cmdp.functions import LinearSamples, Samples, TabularSamples
from hardcmdp.algorithms.evaluation.fqe import FittedQEvaluation, q_on_rows
from hardcmdp.algorithms.learner import need_propensities
from hardcmdp.algorithms.protocols import Estimates, Evaluator, OnRows
from hardcmdp.arrays import Floats
from hardcmdp.envs.defining.features import n_features, own_features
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

    def episode_cost(self, construction: Any) -> int:
        return int(construction.horizon * (4 + construction.n_actions))

    def log_weights(self, episodes: Episodes[Any]) -> Floats:
        """[run, episode, step + 1] the log of the weight before each step, and after the last. Dropouts weigh 0."""
        logged = self.target.logged(episodes.context, episodes.steps)
        propensities = episodes.logged_propensities()
        with np.errstate(divide="ignore"):
            first = np.log(self.target.solution.context_ratios(episodes.context) * episodes.stayed)
            return np.concatenate([first[..., None], np.log(logged / propensities)], axis=-1).cumsum(-1)


@dataclass(frozen=True, kw_only=True)
class ImportanceSampling(Weighting):
    """Per-decision importance sampling: the mean over episodes of Σ_t ρ_0 ⋯ ρ_t r_t."""

    name = "is"

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        weights = np.exp(self.log_weights(episodes)[..., 1:].clip(max=LARGEST_LOG))
        return Estimates(_mean((weights * episodes.rewards).sum(-1), episodes))


@dataclass(frozen=True, kw_only=True)
class WeightedImportanceSampling(Weighting):
    """The same with each step's weights scaled to sum to 1. A step to which no episode follows the target gives 0."""

    name = "wis"

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        logs = self.log_weights(episodes)[..., 1:]
        weights = np.exp(logs - logs.max(1, keepdims=True, initial=-1e300))
        return Estimates(((weights * episodes.rewards).sum(1) / np.maximum(weights.sum(1), 1)).sum(-1))


@dataclass(frozen=True, kw_only=True)
class DoublyRobust(Weighting):
    """The mean of Σ_t w_t·(r_t − Q(s_t, a_t)) + w_{t−1}·V(s_t). Each half of the episodes has the other half's Q."""

    functions: str = "tabular"
    """As in `fqe`."""

    name = "dr"

    def __post_init__(self) -> None:
        checks.choice("functions", self.functions, ["tabular", "linear"])

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Estimates:
        weights = np.exp(self.log_weights(episodes).clip(max=LARGEST_LOG))
        total, run = np.zeros(weights.shape[:2]), np.indices(weights.shape[:2])[0]
        halves = slice(0, None, 2), slice(1, None, 2)
        for own, other in (halves, halves[::-1]):
            functions = q_on_rows(self._samples(episodes.construction)(episodes, other), self.target)
            for step, (q, (state, action, reward, _)) in enumerate(zip(functions, episodes.steps, strict=True)):
                node = run[:, own], episodes.context[:, own], state[:, own]
                values = q(*node)
                taken = np.take_along_axis(values, action[:, own, None], -1)[..., 0]
                expected = np.vecdot(self.target.over(*node[:2], step, node[2]), values)
                total[:, own] += weights[:, own, step + 1] * (reward[:, own] - taken) + weights[:, own, step] * expected
        return Estimates(_mean(total, episodes))

    def check(self, construction: Any) -> None:
        try:
            FittedQEvaluation(functions=self.functions).check(construction)
        except NoTable as error:
            raise NoTable(f"dr fits its Q as fqe does, and {error}") from None

    def episode_cost(self, construction: Any) -> int:
        """One run's tables are spread over the 64 episodes that a block allows for."""
        if self._samples(construction) is LinearSamples:
            width = n_features(construction)
            return int(super().episode_cost(construction) + 3 * construction.horizon * width + width**2 // 64)
        tables = construction.horizon * construction.n_contexts * construction.n_states * construction.n_actions
        return int(super().episode_cost(construction) + tables // 64)

    def _samples(self, construction: Any) -> type[Samples]:
        return LinearSamples if self.functions == "linear" and own_features(construction) else TabularSamples


def _mean(values: Floats, episodes: Episodes[Any]) -> Floats:
    """[run] over the episodes that were seen to the end, and 0 if there are none."""
    return np.asarray(values.sum(1) / np.maximum(episodes.stayed.sum(1), 1))
