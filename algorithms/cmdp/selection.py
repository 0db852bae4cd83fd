"""What `dpl` and `model-based` share: each selects a member of a class, which may be infinite."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp.algorithms.protocols import OnCounts, OnRows
from hardcmdp.envs.defining.cmdp import Contextual
from hardcmdp.envs.defining.construction import Construction, claimed
from hardcmdp.envs.defining.continuous import Planned
from hardcmdp.envs.exact import Policy
from hardcmdp.envs.sampling import Episodes


@dataclass(frozen=True, kw_only=True)
class Selection(OnCounts, OnRows):
    """A finite class is searched on counts. An infinite one needs a solver, which its construction claims."""

    problems: ClassVar[type[Construction]] = Contextual

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Policy:
        return Planned(self._solver(episodes.construction)(episodes, rng))

    def check(self, construction: Any) -> None:
        if self._solver(construction) is None:
            super().check(construction)

    def cost(self, construction: Any) -> int:
        return int(max(construction.n_contexts, construction.model_class.n_factors * construction.n_models))

    def episode_cost(self, construction: Any) -> int:
        return int(8 * construction.horizon + construction.dimension)

    @property
    def reads_class(self) -> bool:
        return True

    def _solver(self, construction: Construction) -> Any:
        return claimed(construction, "solvers", {}).get(self.name) if self.reads_class else None
