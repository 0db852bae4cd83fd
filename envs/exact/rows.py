"""What can follow one step of one episode, in the form that a single environment steps by. A planner gives its kind."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from hardcmdp.arrays import Ints, Numbers, States, Variants
from hardcmdp.envs.exact.dynamics import Dynamics

CACHED_ROWS = 4096
Row = tuple[list[float], list[Any], float]
"""Where each outcome's share of [0, 1) ends, each outcome's result, and the noise still to be added to its reward."""
Result = Callable[[Numbers, Numbers], Any]
"""(next state, reward) -> what a row holds for that outcome."""


class Move(NamedTuple):
    """An action of one episode. Each array has one entry."""

    variant: Variants
    step: int
    state: States
    action: Ints


class DrawnRows:
    """No state is met twice, so nothing is kept, and a row holds one outcome, already drawn."""

    def get(self, key: Any) -> None:
        return None

    def make(self, key: Any, problem: Dynamics, move: Move, result: Result, rng: np.random.Generator) -> Row:
        return [], [result(*problem.draw_outcome(*move, rng))], 0


class KeptRows(dict[Hashable, Row]):
    """States recur, so a row lists every outcome, and is kept under its key."""

    def make(self, key: Any, problem: Dynamics, move: Move, result: Result, rng: np.random.Generator) -> Row:
        outcomes = problem.outcomes(move.variant, move.state, move.action)
        law = [outcome for outcome in outcomes if np.all(outcome[0] > 0)]
        edges = np.cumsum([np.sum(chance) for chance, _, _ in law])[:-1].tolist()
        if len(self) == CACHED_ROWS:
            self.clear()
        self[key] = edges, [result(*outcome[1:]) for outcome in law], float(problem.noise(move.step))
        return self[key]
