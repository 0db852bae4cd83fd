"""Optimistic value iteration, in the manner of UCBVI (Azar, Osband & Munos, 2017), with a simplified bonus."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms.learner import need_rewards_within
from hardcmdp.algorithms.protocols import Planning
from hardcmdp.arrays import Floats, Ints
from hardcmdp.envs.defining.cmdp import CMDP
from hardcmdp.envs.sampling import Counts


@dataclass(frozen=True, kw_only=True)
class Optimist(Planning):
    """Play by Q = min(r̂ + P̂V + scale/√n + l/n, l), with l steps to go. Recommend PLAN in the empirical model."""

    scale: float = 1.0

    name = "ucbvi"
    problems = CMDP
    kinds = ("online",)

    def plan_episode(self, counts: Counts[CMDP], rng: np.random.Generator) -> Floats:
        rarity = 1 / np.maximum(counts.visits, 1)  # at an unseen pair, l/n alone reaches the ceiling
        reward = counts.mean_reward + self.scale * np.sqrt(rarity)
        q = [np.minimum(reward + rarity, 1)]
        for to_go in range(2, counts.construction.horizon + 1):
            q.insert(0, np.minimum(reward + to_go * rarity + counts.next_mean(q[0].max(-1)), to_go))
        return np.stack(q, axis=2)

    def replan(self, plan: Floats, counts: Any, context: Ints, rng: np.random.Generator) -> Floats:
        """A context's values depend on its own counts alone, so those of the others stand."""
        plan[np.arange(len(plan)), context] = self.plan_episode(counts.within(context), rng)[:, 0]
        return plan

    def fit_counts(self, counts: Counts[CMDP], rng: np.random.Generator) -> Floats:
        q = [counts.mean_reward]
        for _ in range(counts.construction.horizon - 1):
            q.insert(0, counts.mean_reward + counts.next_mean(q[0].max(-1)))
        return np.stack(q, axis=2)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", checks.real("scale", self.scale, 0, ends="[)"))

    def check(self, construction: CMDP) -> None:
        super().check(construction)
        need_rewards_within(self, construction, 1)
