"""A class of contextual MDPs given as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import Floats, Ints, Values, bisect, derived
from hardcmdp.envs.cmdp import CMDP
from hardcmdp.envs.dynamics import Outcome


@dataclass(frozen=True, kw_only=True)
class ArrayCMDP(CMDP):
    """A class of contextual MDPs, from arrays.

    `transitions` is [model, context, state, action, next state] and `rewards` is [model, context, state, action].
    With `bernoulli`, a reward is the probability of being paid 1; without, it is paid exactly, and so tells apart at
    once any models whose rewards differ. `initial` [state] and `contexts` [context] are probabilities: by default the
    start is state 0 and contexts are equally likely.
    """

    transitions: Any
    rewards: Any
    horizon: int
    initial: Any = None
    contexts: Any = None
    bernoulli: bool = False

    def check(self) -> None:
        transitions = checks.array("transitions", self.transitions)
        if transitions.ndim != 5 or transitions.shape[2] != transitions.shape[4] or not transitions.size:
            raise checks.UsageError(
                f"transitions must be [model, context, state, action, next state], but its shape is {transitions.shape}"
            )
        object.__setattr__(self, "transitions", checks.distribution("transitions", transitions))
        rewards = checks.array("rewards", self.rewards, transitions.shape[:4])
        if checks.flag("bernoulli", self.bernoulli):
            checks.probabilities("rewards", rewards)
        object.__setattr__(self, "rewards", rewards)
        for name, length in (("initial", self.n_states), ("contexts", self.n_contexts)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.distribution(name, getattr(self, name), (length,)))

    @property
    def n_models(self) -> int:
        return len(self.transitions)

    @cached_property
    def n_contexts(self) -> int:
        return int(self.transitions.shape[1])

    @cached_property
    def n_states(self) -> int:
        return int(self.transitions.shape[2])

    @cached_property
    def n_actions(self) -> int:
        return int(self.transitions.shape[3])

    @cached_property
    def n_variants(self) -> int:
        return self.n_models * self.n_contexts

    def assign(self, model: Values, context: Values) -> Values:
        return model * self.n_contexts + context

    def start(self) -> tuple[Floats, Ints]:
        return super().start() if self.initial is None else (self.initial, np.arange(self.n_states))

    def context_law(self) -> Floats | None:
        return None if self.contexts is None else np.asarray(self.contexts)

    def outcomes(self, variant: Values, state: Values, action: Values) -> list[Outcome]:
        where = (*np.divmod(variant, self.n_contexts), state, action)
        mean, law = self.rewards[where], self.transitions[where]
        payments = [(mean, 1.0), (1 - mean, 0.0)] if self.bernoulli else [(1.0, mean)]
        return [Outcome(law[..., to] * chance, to, paid) for to in range(self.n_states) for chance, paid in payments]

    def draw_outcome(
        self, variant: Values, step: Values, state: Values, action: Ints, rng: np.random.Generator
    ) -> tuple[Values, Floats]:
        """As for any construction, without a pass over every next state."""
        row = (variant * self.n_states + state) * self.n_actions + action
        following, mean = bisect(self._cumulative(), row, rng.random(len(row))), self.rewards.take(row)
        return following, (rng.random(len(row)) < mean) * 1.0 if self.bernoulli else mean

    @derived
    def _cumulative(self) -> Floats:
        return np.cumsum(self.transitions.reshape(-1, self.n_states), axis=1)
