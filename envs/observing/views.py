"""What an agent observes. The environments, the batches and exact evaluation all look through the same views."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from hardcmdp import checks
from hardcmdp.arrays import Floats, Ints, Values
from hardcmdp.envs.dynamics import Dynamics


class View:
    space: spaces.Space[Any]
    names: list[str]
    """Of an observation's entries."""
    remembers = False
    """Whether an observation depends on the way to the state."""

    @property
    def width(self) -> int:
        return (self.space.shape or (1,))[0]

    def observe(self, context: Ints, step: Values, state: Values, before: Values = None, action: Values = None) -> Any:
        """[copy, entry] new observations. After the first step, `before` and `action` are those of the last."""
        raise NotImplementedError


class Numbers(View):
    """(context, state, step)."""

    def __init__(self, cmdp: Dynamics) -> None:
        self.space = spaces.MultiDiscrete([cmdp.n_contexts, cmdp.n_states, cmdp.horizon + 1])
        self.names = ["context", "state", "step"]

    def observe(self, context: Ints, step: Values, state: Values, before: Values = None, action: Values = None) -> Ints:
        seen = np.empty((len(context), 3), np.int64)
        seen[:, 0], seen[:, 1], seen[:, 2] = context, state, step
        return seen


class Features(View):
    """The context's code, the state's features, and the share of the episode that has passed, all in [0, 1]."""

    def __init__(self, cmdp: Dynamics, state_features: Callable[[Ints], Floats]) -> None:
        self.cmdp, self.state_features = cmdp, state_features
        origin, some = np.zeros(1, int), np.unique(np.random.default_rng(0).integers(cmdp.n_states, size=512))
        features = checks.array("state_features(states)", state_features(some))
        if features.ndim != 2 or len(features) != len(some) or ((features < 0) | (features > 1)).any():
            raise checks.UsageError("state_features must map states [n] to numbers [n, feature] from 0 to 1")
        self.space = spaces.Box(0, 1, self.observe(origin, 0, origin).shape[1:])
        self.names = [f"x{entry}" for entry in range(self.width)]

    def observe(
        self, context: Ints, step: Values, state: Values, before: Values = None, action: Values = None
    ) -> Floats:
        passed = np.zeros((len(context), 1)) + np.reshape(step, (-1, 1)) / self.cmdp.horizon
        parts = code(context, self.cmdp.n_contexts), self.state_features(state), passed
        return np.hstack(parts, dtype=np.float32)


class Present(View):
    """(stage, O_t)."""

    def __init__(self, trial: Dynamics, observation: Callable[[Values], Floats], bound: float) -> None:
        self.trial, self.observation, self.bound = trial, observation, bound
        self.entries = observation(trial.draw_start(1, np.random.default_rng(0))).shape[-1]
        self.space = self._box(self.entries)
        self.names = ["stage", *(["o"] if self.entries == 1 else (f"o_{entry}" for entry in range(self.entries)))]

    def observe(
        self, context: Ints, step: Values, state: Values, before: Values = None, action: Values = None
    ) -> Floats:
        seen = np.empty((len(context), 1 + self.entries), np.float32)
        for column, values in enumerate((step, *self.observation(state).T)):  # faster than short rows
            seen[:, column] = values
        return seen

    def _box(self, length: int) -> spaces.Box:
        checks.size("The length of an observation", length + 1, 2**16)
        reach = np.full(length, max(1.0, self.bound))
        return spaces.Box(np.float32(np.r_[0, -reach]), np.float32(np.r_[self.trial.horizon, reach]))


class History(Present):
    """(stage, O_0, A_0, …, O_T, A_T), with each action one-hot, and zeros for what is still to come."""

    remembers = True

    def __init__(self, trial: Dynamics, observation: Callable[[Values], Floats], bound: float) -> None:
        super().__init__(trial, observation, bound)
        self.block = self.entries + trial.n_actions
        self.space = self._box(trial.horizon * self.block)
        block = [*self.names[1:], *(f"a_{action}" for action in range(trial.n_actions))]
        self.names = ["stage", *(f"{name[0]}{t}{name[1:]}" for t in range(trial.horizon) for name in block)]

    def observe(
        self, context: Ints, step: Values, state: Values, before: Values = None, action: Values = None
    ) -> Floats:
        seen = np.zeros((len(context), 1 + self.trial.horizon * self.block), np.float32)
        copy = np.arange(len(context))
        step = np.broadcast_to(step, copy.shape)
        if before is not None:
            seen[:] = before
            seen[copy, 1 + (step - 1) * self.block + self.entries + action] = 1
        seen[:, 0] = step
        going = copy[step < self.trial.horizon]
        columns = 1 + step[going, None] * self.block + np.arange(self.entries)
        seen[going[:, None], columns] = self.observation(state[going])
        return seen


def code(number: Ints, count: int) -> Floats:
    """[..., entry] zeros and ones that name one of `count` things: one-hot up to 64, and binary digits beyond."""
    if count <= 64:
        return np.asarray(number[..., None] == np.arange(count), np.float32)
    return ((number[..., None] >> np.arange((count - 1).bit_length())) & 1).astype(np.float32)
