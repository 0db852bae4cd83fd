"""A finite construction's kernel as dense arrays, checked and derived once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import MAX_ENTRIES, ROUNDING, Floats, Ints, chunks, derived
from hardcmdp.compiled import compiled
from hardcmdp.envs.exact.dynamics import Dynamics
from hardcmdp.envs.exact.greedy import largest

MAX_HORIZON = 2**12
MAX_PLAN = 2**28
"""The most backups, variants × steps × states × actions × outcomes, that PLAN is asked for."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """Each distinct outcome of a pair has a slot, the same in every variant, so variants differ in probability only."""

    probability: Floats
    """[variant, state, action, slot]"""
    successor: Ints
    """[state, action, slot]"""
    reward: Floats
    """[state, action, slot]"""

    def laws(self, pairs: Ints) -> Floats:
        """[variant, ..., slot] a copy of the probabilities at the pairs [...], each numbered state·A + action."""
        return self.probability.reshape(len(self.probability), -1, self.reward.shape[-1]).take(pairs, axis=1)

    def backups(self, probability: Floats, horizon: int) -> Iterator[Floats]:
        """PLAN: Q* [..., state, action] with 1, 2, … steps to go, under `probability` [..., state, action, slot]."""
        immediate = np.einsum("...sao,sao->...sa", probability, self.reward)
        q = immediate
        yield q
        for _ in range(horizon - 1):
            q = immediate + self.expected(probability, largest(q))
            yield q

    def expected(self, probability: Floats, value: Floats) -> Floats:
        """[..., state, action] the mean of the next state's value [..., state]."""
        laws = probability.reshape(-1, *self.successor.shape)
        return _expected(laws, self.successor, value.reshape(len(laws), -1)).reshape(probability.shape[:-1])


@compiled
def _expected(probability: Floats, successor: Ints, value: Floats) -> Floats:
    cases, n_states, n_actions, n_slots = probability.shape
    means = np.empty((cases, n_states, n_actions))
    for case in range(cases):
        for s in range(n_states):
            for a in range(n_actions):
                mean = 0.0
                for slot in range(n_slots):
                    mean += probability[case, s, a, slot] * value[case, successor[s, a, slot]]
                means[case, s, a] = mean
    return means


@derived
def kernel_of(construction: Dynamics) -> Kernel:
    shape = construction.n_variants, construction.n_states, construction.n_actions
    n_outcomes = len(construction.outcomes(*np.zeros((3, 1), int)))
    entries = shape[0] * shape[1] * shape[2] * n_outcomes
    checks.size("The kernel's table (variants × states × actions × outcomes)", entries, MAX_ENTRIES)
    checks.size("The horizon of a problem to plan in", construction.horizon, MAX_HORIZON)
    checks.size("PLAN's work (the kernel's table × horizon)", entries * construction.horizon, MAX_PLAN)

    chances, states, rewards = checked_outcomes(construction, *np.ix_(*map(np.arange, shape)))
    rows = states.shape[1]  # one row serves all variants where they agree on what can happen
    possible = (chances.any(1, keepdims=True) if rows == 1 else chances > 0).reshape(-1, *shape[1:])
    states, rewards = states.reshape(possible.shape), rewards.reshape(possible.shape)
    slots = np.empty(possible.shape, np.int32)
    unit = min(1.0, abs(rewards).max())
    for part in chunks(shape[1], slots[:, 0].size):
        slots[:, part] = _slots(np.where(possible[:, part], states[:, part], -1), rewards[:, part], unit)
    n_slots = int(slots.max()) + 1
    checks.size("The kernel's table with every variant's outcomes", entries // n_outcomes * n_slots, MAX_ENTRIES)

    successor, reward = np.zeros((*shape[1:], n_slots + 1), int), np.zeros((*shape[1:], n_slots + 1))
    variant, state, action = np.ix_(*map(np.arange, shape))
    successor[state, action, slots], reward[state, action, slots] = states, rewards  # slot −1 is the spare one
    probability = np.zeros((*shape, n_slots))
    for chance, slot in zip(chances, np.split(slots, n_outcomes), strict=True):
        probability[variant, state, action, slot] += chance
    return Kernel(probability, successor[..., :-1], reward[..., :-1])


def checked_outcomes(construction: Dynamics, *arguments: Ints) -> tuple[Floats, Ints, Floats]:
    """The kernel at (variant, state, action): probabilities, states and rewards, each [outcome, ...]."""
    shape = np.broadcast(*arguments).shape
    try:
        outcomes = construction.outcomes(*arguments)
        chances = np.stack([np.broadcast_to(chance, shape) for chance, _, _ in outcomes], dtype=float)
        rows = max(np.broadcast(np.empty((1,) * len(shape)), state, reward).shape[0] for _, state, reward in outcomes)
        states, rewards = (
            np.stack([np.broadcast_to(o[part], (rows, *shape[1:])) for o in outcomes]) for part in (1, 2)
        )
    except (ValueError, TypeError) as error:
        raise checks.UsageError(
            f"outcomes gets integer arrays, and must return triples that broadcast to {shape}, so it needs np.where "
            f"in place of if ({error})"
        ) from error
    total = chances.sum(0, keepdims=True)
    for wrong, values, fault in (
        (~(chances >= -1e-15), chances, "has a probability of {}"),
        (abs(total - 1) > 1e-9, total, "has probabilities that sum to {}, not 1"),
        (
            ~((states >= 0) & (states < construction.n_states) & (states % 1 == 0)),
            states,
            "leads to {}, which is not a state",
        ),
        (~np.isfinite(rewards), rewards, "pays {}"),
    ):
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), wrong.shape)
            variant, state, action = (np.broadcast_to(part, shape)[place[1:]] for part in arguments)
            where = f"outcomes(variant={variant}, state={state}, action={action})"
            raise checks.UsageError(f"{where} {fault.format(f'{values[place]:.10g}')}")
    return chances.clip(0, 1, out=chances), states.astype(int, copy=False), rewards.astype(float, copy=False)


@derived
def reachable(construction: Dynamics) -> list[Ints]:
    """For each step, and after the last, the states that some policy can reach in some variant."""
    table = kernel_of(construction)
    possible = table.probability.max(0) > 0
    layers = [np.unique(construction.start_law()[1])]
    for _ in range(construction.horizon):
        layers.append(np.flatnonzero(np.bincount(table.successor[layers[-1]][possible[layers[-1]]])))
    return layers


def _slots(states: Ints, rewards: Floats, unit: float) -> Ints:
    """Along the first axis, number the distinct outcomes from 0, and those with state −1 as −1.

    Rewards that agree to rounding are one, or 0.1 + 0.2 would tell its model from one with 0.3.
    """
    order = np.lexsort((rewards, states), axis=0)
    states, rewards = np.take_along_axis(states, order, 0), np.take_along_axis(rewards, order, 0)
    apart = np.diff(rewards, axis=0, prepend=0) > ROUNDING * np.maximum(abs(rewards), unit)
    new = (np.diff(states, axis=0, prepend=-1) != 0) | (apart & (states >= 0))
    slots = np.empty(states.shape, int)
    np.put_along_axis(slots, order, np.cumsum(new, axis=0) - 1, 0)
    return slots
