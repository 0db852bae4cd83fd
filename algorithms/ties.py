"""Choosing the best, with ties broken at random. Breaking them by index would hand a learner model 0 for free."""

from collections.abc import Callable

import numpy as np

from hardcmdp.arrays import ROUNDING, TIE, Bools, Floats, Hashes, Ints, Values, digest
from hardcmdp.envs.policies import Nodes, Policy
from hardcmdp.envs.tables import largest


def best(scores: Floats, rng: np.random.Generator, error: Values = None) -> Ints:
    """[...] where a largest score is on the last axis. `error` is each score's; by default, a log-likelihood's."""
    place = scores.argmax(-1)
    top = np.take_along_axis(scores, place[..., None], -1)
    margin = TIE * np.maximum(abs(top), 1) if error is None else error + np.take_along_axis(error, place[..., None], -1)
    tied = scores >= top - margin
    several = np.count_nonzero(tied, axis=-1) > 1
    place[several] = np.where(tied[several], rng.random(tied[several].shape), -1).argmax(-1)
    return np.asarray(place)


def best_few(scores: Floats, count: int, rng: np.random.Generator) -> Bools:
    """[..., place] marks on `count` largest scores along the last axis."""
    last = np.sort(scores)[..., -count, None]
    margin = TIE * np.maximum(abs(last), 1)
    priority = 2.0 * (scores > last + margin) + 2.0 * (scores >= last - margin) + rng.random(scores.shape)
    return np.asarray(priority >= np.sort(priority)[..., -count, None])


def settled(q: Floats, where: Hashes) -> Ints:
    """[node] a best action in q [node, action]. A hash of the node breaks ties, so asking again gives the same."""
    top = largest(q)[:, None]
    tied = q >= top - ROUNDING * abs(top)
    return np.asarray(np.argmax(tied * (digest(where[:, None], np.arange(q.shape[-1])) | np.uint64(1)), axis=-1))


class Greedy(Policy):
    """Greedy in action values. Each run's ties are settled once, independently for each context, step and state."""

    def __init__(self, q: Callable[[Nodes], Floats], runs: int, rng: np.random.Generator) -> None:
        self.q, self.seeds = q, rng.integers(2**63, size=runs)

    def act(self, nodes: Nodes) -> Ints:
        return settled(self.q(nodes), digest(self.seeds[nodes.run], nodes.context, nodes.step, nodes.state))
