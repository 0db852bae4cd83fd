"""The comparison that Murphy draws: search the policies themselves for the best estimated value."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hardcmdp.algorithms import expressible, ties
from hardcmdp.algorithms.stages import TrialLearner
from hardcmdp.arrays import ROUNDING, chunks, digest
from hardcmdp.envs.episodes import Episodes
from hardcmdp.envs.policies import Member, Policy
from hardcmdp.envs.trial import Trial


@dataclass(frozen=True, kw_only=True)
class PolicySearch(TrialLearner):
    """Maximise the unnormalised importance-weighted return over the policies that the features express."""

    name: ClassVar[str] = "policy-search"

    def check(self, construction: Trial) -> None:
        super().check(construction)
        expressible.policies(construction, self.feature_set(construction))

    def fit(self, batch: Episodes, rng: np.random.Generator) -> Policy:
        trial = batch.construction
        assert isinstance(trial, Trial)
        policies, (runs, m) = expressible.policies(trial, self.feature_set(trial)), batch.context.shape
        states, actions, rewards, _ = (np.reshape(part, (trial.horizon, -1)) for part in zip(*batch.steps, strict=True))
        weighted = rewards.sum(0) / trial.behaviour_law()[actions].prod(0)
        _, one, path = np.unique(digest(*states, *actions), return_index=True, return_inverse=True)
        totals = np.bincount(np.repeat(np.arange(runs), m) * len(one) + path, weighted, runs * len(one))
        totals = totals.reshape(runs, len(one))

        values, gross = np.zeros((2, runs, len(policies.actions)))
        stage = np.arange(trial.horizon)[:, None]
        for part in chunks(len(one), trial.horizon * len(policies.actions), 2**22):
            follows = (policies.actions[:, stage, states[:, one[part]]] == actions[:, one[part]]).all(1)
            values += totals[:, part] @ follows.T
            gross += abs(totals[:, part]) @ follows.T
        return Member(policies, ties.best(values, rng, error=ROUNDING * (1 + m) ** 0.5 * gross)[:, None])

    def needs_rows(self, construction: Trial) -> bool:
        return True

    def cost(self, construction: Trial) -> int:
        return (
            4 * construction.horizon
            + len(expressible.policies(construction, self.feature_set(construction)).actions) // 64
        )
