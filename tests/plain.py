"""Slow and obvious versions, which tests and benchmarks compare with."""

import numpy as np

from hardcmdp.envs.dynamics import assignment_of
from hardcmdp.envs.exact.kernel import kernel_of


def halving(cmdp, truth, m, rng):
    """Sequential halving, one context at a time. Returns the model that is left, for each factor of the class."""
    law, assignment = kernel_of(cmdp).probability, assignment_of(cmdp)
    law = law.reshape(len(law), -1, law.shape[-1])[assignment]  # [model, context of a factor, pair, outcome]
    alive, scores = [np.arange(len(law))] * len(truth), np.zeros((len(truth), len(law)))
    rounds = (len(law) - 1).bit_length()
    for part in np.array_split(cmdp.draw_contexts(m, rng), rounds):
        for context, count in zip(*np.unique(part, return_counts=True), strict=True):
            factor, context = divmod(context, law.shape[1])
            pairs = np.flatnonzero(np.ptp(law[alive[factor], context], axis=0).any(-1))
            for pair in np.resize(np.roll(pairs, rng.integers(2**20)), count * cmdp.horizon * bool(len(pairs))):
                outcome = rng.multinomial(1, law[truth[factor], context, pair]).argmax()
                scores[factor] += np.log(np.maximum(law[:, context, pair, outcome], 1e-300))
        shuffled = map(rng.permutation, alive)
        alive = [
            some[np.argsort(-score[some].round(7), kind="stable")[: (len(some) + 1) // 2]]
            for some, score in zip(shuffled, scores, strict=True)
        ]
    return np.concatenate(alive)
