"""A finite construction's kernel as dense tables, and PLAN on them. Each is derived once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import MAX_ENTRIES, ROUNDING, Floats, Ints, Values, chunks, derived

if TYPE_CHECKING:
    from hardcmdp.envs.construction import Construction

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
        if probability.shape[-1] > 8:
            return np.asarray(np.vecdot(probability, value[..., self.successor]))
        return np.asarray(
            sum(probability[..., o] * value[..., self.successor[..., o]] for o in range(probability.shape[-1]))
        )


@dataclass(frozen=True, eq=False)
class PolicyClass:
    """Policies made, as models are, by giving each context one of a few tables."""

    actions: Ints
    """[table, step, state]"""
    assignment: Ints
    """[hypothesis, context of a factor] -> table"""


def largest(q: Floats) -> Floats:
    """The maximum over the last axis, which NumPy's own takes slowly when that axis is short."""
    return np.asarray(np.maximum.reduce(list(np.moveaxis(q, -1, 0))) if q.shape[-1] < 16 else q.max(-1))


@derived
def kernel(construction: Construction) -> Kernel:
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


def checked_outcomes(construction: Construction, *arguments: Ints) -> tuple[Floats, Ints, Floats]:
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
def assignment(construction: Construction) -> Ints:
    """[hypothesis, context of a factor] -> variant."""
    shape = construction.n_models, construction.n_contexts // construction.n_factors
    checks.size("The class's table (models × contexts)", shape[0] * shape[1], MAX_ENTRIES)
    return checks.indices(
        "assign", construction.assign(*np.ix_(*map(np.arange, shape))), shape, construction.n_variants
    )


@derived
def context_weights(construction: Construction) -> Floats:
    """[context] probabilities."""
    checks.size("The number of contexts", construction.n_contexts, 2**20)
    law = construction.context_law()
    if law is None:
        return np.full(construction.n_contexts, 1 / construction.n_contexts)
    return checks.distribution("contexts", law, (construction.n_contexts,))


@derived
def plans(construction: Construction) -> PolicyClass:
    """The models' optimal policies. Ties go to the lowest action."""
    return PolicyClass(_plan(construction)[0], assignment(construction))


def optimal_values(construction: Construction) -> Floats:
    """[variant] V*."""
    return _plan(construction)[1]


@derived
def optimal_q(construction: Construction) -> Floats:
    """[steps to go − 1, variant, state, action] Q*."""
    table = kernel(construction)
    entries = construction.horizon * table.probability[..., 0].size
    checks.size("The table of Q-functions (horizon × variants × states × actions)", entries, MAX_ENTRIES)
    return np.stack(list(table.backups(table.probability, construction.horizon)))


@derived
def reachable(construction: Construction) -> list[Ints]:
    """For each step, and after the last, the states that some policy can reach in some variant."""
    table = kernel(construction)
    possible = table.probability.max(0) > 0
    layers = [np.unique(construction.start_law()[1])]
    for _ in range(construction.horizon):
        layers.append(np.unique(table.successor[layers[-1]][possible[layers[-1]]]))
    return layers


@derived
def resolution(construction: Construction) -> float:
    """How far rounding can move an episode's regret. Only the rewards that an optimal policy meets count."""
    if not construction.finite:
        return ROUNDING * construction.horizon * max(1.0, abs(construction.optimal_values()).max())
    table, horizon = kernel(construction), construction.horizon
    variant, state = np.ix_(*map(np.arange, table.probability.shape[:2]))
    gross: Values = np.zeros(table.probability.shape[:2])  # [variant, state] E Σ|reward|
    for action in plans(construction).actions.swapaxes(0, 1)[::-1]:
        later = gross[variant[..., None], table.successor[state, action]]
        gross = np.vecdot(table.probability[variant, state, action], abs(table.reward[state, action]) + later)
    magnitude = max(gross[:, construction.start_law()[1]].max(), min(1.0, abs(table.reward).max()))
    return float(magnitude * (ROUNDING * horizon**0.5 + horizon * abs(table.probability.sum(-1) - 1).max()))


def planning_cost(construction: Construction) -> int:
    """The entries that PLAN keeps for one MDP: its kernel, and each step's Q."""
    return kernel(construction).reward.size + construction.horizon * construction.n_states * construction.n_actions


def least_gap(construction: Construction, above: float) -> float:
    """The least amount, of those above a floor, by which an action falls short of the best."""
    table = kernel(construction)
    gaps = (largest(q)[..., None] - q for q in table.backups(table.probability, construction.horizon))
    return float(min(gap[gap > above].min(initial=np.inf) for gap in gaps))


@derived
def _plan(construction: Construction) -> tuple[Ints, Floats]:
    table, horizon = kernel(construction), construction.horizon
    chance, start = construction.start_law()
    shape = construction.n_variants, horizon, construction.n_states
    actions, values = np.empty(shape, np.min_scalar_type(-construction.n_actions)), np.empty(shape[0])
    for part in chunks(shape[0], table.reward.size):
        for done, q in enumerate(table.backups(table.probability[part], horizon), 1):
            best = largest(q)
            actions[part, horizon - done] = np.argmax(q >= (best - ROUNDING * abs(best))[..., None], axis=-1)
        values[part] = (best[:, start] * chance).sum(-1)
    return actions, values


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
