"""Counts made by drawing each transition, for a problem with so many that a multinomial over all would cost more."""

import numpy as np

from hardcmdp.arrays import Floats, Ints, bisect, derived
from hardcmdp.envs import episodes, policies, tables
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Cells, Counts
from hardcmdp.envs.data import Data

DENSE = 2**20
"""Past this many transitions in one context, over all steps, drawing them one by one is the cheaper way."""


@derived
def transitions(construction: Construction, data: Data) -> int:
    """How many one context has, over all steps."""
    states = sum(map(len, tables.reachable(construction)[:-1])) if data.trajectories else construction.n_states
    return int(states * tables.kernel(construction).reward[0].size)


def draw(construction: Construction, data: Data, truth: Ints, m: int, steps: bool, rng: np.random.Generator) -> Counts:
    """A batch for each true model [run, factor]. Its cells are those that occur, by step only if `steps`."""
    kernel, size = tables.kernel(construction), len(truth) * m
    run, context = np.arange(size) // max(m, 1), construction.draw_contexts(size, rng)
    variant = policies.variants(construction, truth)[run, context]
    factor, context = np.divmod(context, tables.assignment(construction).shape[1])
    shape = tables.assignment(construction).shape[1], construction.horizon, *kernel.reward.shape
    following, places = construction.draw_start(size, rng), []
    for step in range(construction.horizon):
        state, action = episodes.pairs(construction, data, variant, step, following, rng)
        row = (variant * construction.n_states + state) * construction.n_actions + action
        slot = bisect(_cumulative(construction), row, rng.random(size))
        following = kernel.successor[state, action, slot]
        places.append(np.ravel_multi_index((context, step * steps * data.trajectories, state, action, slot), shape))
    occur, cell = np.unique(places, return_inverse=True)
    place = (run * truth.shape[1] + factor) * len(occur) + cell.reshape(len(places), size)
    n = np.bincount(place.ravel(), minlength=truth.size * len(occur)).reshape(*truth.shape, len(occur))
    cells = Cells(construction, *np.unravel_index(occur, shape))
    return Counts(cells, n, cells.reward[None, None])


@derived
def _cumulative(construction: Construction) -> Floats:
    probability = tables.kernel(construction).probability
    return np.cumsum(probability.reshape(-1, probability.shape[-1]), axis=1)
