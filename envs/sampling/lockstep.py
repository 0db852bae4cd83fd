"""`online` data for many runs at once: each plays its own policy in its own true model, one episode at a time.

Runs are the last axis of every array here, which makes NumPy fast on the short axes of states and actions.
"""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hardcmdp.arrays import ROUNDING, Floats, Ints, derived
from hardcmdp.compiled import compiled
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.exact import kernel_of
from hardcmdp.envs.sampling.counts import Cells, Counts


class ActionValues(NamedTuple):
    """Action values in which runs and contexts may share tables."""

    q: Floats
    """[run, table, step, state, action]"""
    table: Ints
    """[run, context]"""

    @classmethod
    def of(cls, answer: "ActionValues | Floats") -> "ActionValues":
        """A plain array has a table for each context."""
        if isinstance(answer, ActionValues):
            return answer
        return cls(answer, np.broadcast_to(np.arange(answer.shape[1]), answer.shape[:2]))


class Lockstep:
    def __init__(self, construction: Construction, truth: Ints, rng: np.random.Generator) -> None:
        self.construction, self.kernel, self.rng = construction, kernel_of(construction), rng
        self._variant, self._solution = construction.model_class.table(truth), construction.exact_solution
        self._optimum = construction.planner.values(self._variant)
        self._n: Ints = np.zeros((construction.n_contexts, *self.kernel.reward.shape, len(truth)), int)
        """[context, state, action, slot, run]"""
        self._spread = np.broadcast_to(construction.noise(np.arange(construction.horizon)), construction.horizon)
        self._noise = np.zeros(self._n.shape) if self._spread.any() else None

    def counts(self) -> Counts[Any]:
        """Give all that each run has seen. The next episode changes it."""
        cells, runs = _cells(self.construction), self._n.shape[-1]
        n, reward = self._n.reshape(-1, len(cells.slot), runs).transpose(2, 0, 1), cells.reward[None, None]
        if self._noise is None:
            return _Tables(cells, n, reward)
        noise = self._noise.reshape(-1, len(cells.slot), runs).transpose(2, 0, 1)
        return Counts(cells, n, reward + noise / np.maximum(n, 1))

    def play(self, values: ActionValues | Floats) -> tuple[Floats, Ints]:
        """Play one episode, greedy in the values with ties drawn. Returns [run] its exact regret, and its context."""
        problem, rng, runs = self.construction, self.rng, len(self._variant)
        context, start = problem.law_of_contexts.draw(runs, rng), problem.draw_start(runs, rng)
        (q, table), kernel = ActionValues.of(values), self.kernel
        mdp = kernel.probability, kernel.successor, kernel.reward
        chances, starts = problem.start_law()
        returns, path = _play(q, table, self._variant, *mdp, chances, np.asarray(starts, int), context, start, rng)
        self._record(path)
        return self._solution.mean_loss(self._optimum - returns), context

    def _record(self, path: Ints) -> None:
        np.add.at(self._n.reshape(-1), path.ravel(), 1)
        if self._noise is not None:
            np.add.at(self._noise.reshape(-1), path, self._spread * self.rng.standard_normal(path.shape))


class Corrected(Lockstep):
    """`corrections` data: the expert names its action at each state that a run visits."""

    def __init__(self, construction: Construction, truth: Ints, rng: np.random.Generator) -> None:
        super().__init__(construction, truth, rng)
        shape = len(truth), construction.n_contexts, construction.horizon, *self.kernel.reward.shape[:2]
        self._labels = np.zeros(shape, np.int32)

    def counts(self) -> Counts[Any]:
        labels = self._labels.view()
        labels.flags.writeable = False
        return dataclasses.replace(super().counts(), corrections=labels)

    def _record(self, path: Ints) -> None:
        super()._record(path)
        context, state, _, _, run = np.unravel_index(path, self._n.shape)
        step = np.arange(path.shape[1])
        named = self.construction.expert_actions(self._variant[run, context], step, state)
        self._labels[run, context, step, state, named] += 1


class _Tables(Counts[Any]):
    """Counts whose cells are all the transitions, in order and without noise, so that nothing needs adding up."""

    def within(self, context: Ints) -> "_Tables":
        """The counts of one context [run] in each run, as if it were the only one."""
        by_context = self.n.reshape(len(context), self.construction.n_contexts, -1)
        n = np.asfortranarray(by_context[np.arange(len(context)), context])  # so that runs stay last in memory
        return _Tables(self.cells, n[:, None], self.cell_reward)

    @cached_property
    def _by_outcome(self) -> Floats:
        shape = -1, *kernel_of(self.construction).reward.shape, len(self.n)
        return np.moveaxis(self.n.transpose(1, 2, 0).reshape(shape).astype(float), -1, 0)

    @cached_property
    def mean_reward(self) -> Floats:
        reward = kernel_of(self.construction).reward
        return np.asarray(np.einsum("csaor,sao->csar", self._shares, reward)).transpose(3, 0, 1, 2)


@compiled
def _play(
    q: Floats,
    table: Ints,
    variant: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    chances: Floats,
    starts: Ints,
    context: Ints,
    start: Ints,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """Follow each run's policy through every context, and draw one path in the run's own context, from its `start`.

    Returns the expected returns [run, context], and the path [run, step] as places in the flattened counts.
    """
    (runs, n_contexts), horizon, (n_states, n_actions, n_slots) = table.shape, q.shape[2], reward.shape
    returns, path = np.zeros((runs, n_contexts)), np.empty((runs, horizon), np.int64)
    mass, reached = np.zeros((2, n_states)), np.empty((2, n_states), np.int64)  # for this step and the next, by turns
    tied = np.empty(n_actions, np.int64)
    for run in range(runs):
        for c in range(n_contexts):
            count, here, total = 0, start[run] if c == context[run] else -1, 0.0
            for k in range(len(starts)):
                if mass[0, starts[k]] == 0:
                    reached[0, count] = starts[k]
                    count += 1
                mass[0, starts[k]] += chances[k]
            for step in range(horizon):
                now, later, found, following = step % 2, 1 - step % 2, 0, -1
                for k in range(count):
                    s, top, ties = reached[now, k], -np.inf, 0
                    weight, mass[now, s] = mass[now, s], 0.0
                    for a in range(n_actions):
                        top = max(top, q[run, table[run, c], step, s, a])
                    for a in range(n_actions):
                        tied[ties] = a
                        ties += q[run, table[run, c], step, s, a] >= top - ROUNDING * abs(top)
                    a = tied[int(rng.random() * ties) if ties > 1 else 0]
                    luck = rng.random() if s == here else -1.0
                    for slot in range(n_slots):
                        p, then = probability[variant[run, c], s, a, slot], successor[s, a, slot]
                        if p == 0:
                            continue
                        total += weight * p * reward[s, a, slot]
                        if step + 1 < horizon:
                            if mass[later, then] == 0:
                                reached[later, found] = then
                                found += 1
                            mass[later, then] += max(weight * p, 1e-300)  # above 0, since 0 marks the unreached
                        if luck >= 0:
                            path[run, step] = (((c * n_states + s) * n_actions + a) * n_slots + slot) * runs + run
                            following, luck = then, luck - p
                count, here = found, following
            returns[run, c] = total
    return returns, path


@derived
def _cells(construction: Construction) -> Cells[Any]:
    shape = construction.model_class.assignment.shape[1], 1, *kernel_of(construction).reward.shape
    return Cells(construction, *np.indices(shape).reshape(5, -1))
