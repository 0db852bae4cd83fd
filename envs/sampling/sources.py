"""Where data come from. Both samplers, of counts and of rows, ask the same source."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import Floats, Ints, Values, derived
from hardcmdp.envs.cmdp import CMDP, checked_mu
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.dynamics import pick


@dataclass(frozen=True, eq=False)
class Source:
    """One unit of m is one episode that the learner plays."""

    construction: Any
    kind: ClassVar[str] = "online"
    trajectories: ClassVar[bool] = True
    """Whether each step follows from the last, rather than being a sample of its own."""

    def chances(self, step: int, state: Ints, action: Ints) -> Values:
        """[variant or 1, ...] the chance of the action in the state; or of the pair, if there are no trajectories."""
        return np.ones((1, *state.shape))

    def draw(self, variant: Ints, step: int, reached: Values, rng: np.random.Generator) -> tuple[Values, Ints]:
        """Each episode's state and action at this step, given the state that it has reached."""
        raise NotImplementedError

    @property
    def identity(self) -> str:
        """Its settings as text, which seeds the runs."""
        return f"{self.kind} None"


class Active(Source):
    """One unit is one context, and L pairs that the learner picks."""

    kind, trajectories = "active", False


class Expert(Source):
    """One unit is one trajectory of the expert."""

    kind = "expert"

    def chances(self, step: int, state: Ints, action: Ints) -> Values:
        variant = np.arange(self.construction.n_variants).reshape(-1, *[1] * state.ndim)
        return self.construction.expert_actions(variant, step, state) == action

    def draw(self, variant: Ints, step: int, reached: Values, rng: np.random.Generator) -> tuple[Values, Ints]:
        return reached, self.construction.expert_actions(variant, step, reached)


class Explore(Source):
    """One unit is one trajectory of the behaviour policy."""

    kind = "explore"

    def chances(self, step: int, state: Ints, action: Ints) -> Values:
        return self.construction.behaviour_law()[action][None]

    def draw(self, variant: Ints, step: int, reached: Values, rng: np.random.Generator) -> tuple[Values, Ints]:
        return reached, pick(self.construction.behaviour_law(), len(variant), rng)


@dataclass(frozen=True, eq=False)
class Iid(Source):
    """One unit is one context, and L pairs drawn from μ (Definition 5.1.1)."""

    concentratability: float | None = None
    kind, trajectories = "iid", False

    def __post_init__(self) -> None:
        if not self._uniform:
            self.mu()

    @derived
    def mu(self) -> Floats:
        """[state, action]"""
        return checked_mu(self.construction, self.construction.mu(self.concentratability))

    def chances(self, step: int, state: Ints, action: Ints) -> Values:
        return self.mu()[state, action][None]

    def draw(self, variant: Ints, step: int, reached: Values, rng: np.random.Generator) -> tuple[Values, Ints]:
        size, shape = len(variant), (self.construction.n_states, self.construction.n_actions)
        if self._uniform:  # which needs no array
            return rng.integers(shape[0], size=size), rng.integers(shape[1], size=size)
        return np.divmod(pick(self.mu().ravel(), size, rng), shape[1])

    @property
    def identity(self) -> str:
        return f"iid {self.concentratability and float(self.concentratability)}"

    @property
    def _uniform(self) -> bool:
        return self.concentratability is None and type(self.construction).mu is CMDP.mu


KINDS = {source.kind: source for source in (Expert, Explore, Iid, Active, Source)}


def source_of(construction: Construction, kind: str, concentratability: float | None = None) -> Source:
    if checks.choice("kind of data", kind, KINDS) not in construction.kinds:
        known = " and ".join(construction.kinds)
        raise checks.UsageError(f"{type(construction).__name__} has no {kind} data, only {known}")
    return KINDS[kind](construction) if concentratability is None else Iid(construction, concentratability)
