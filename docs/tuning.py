"""Choose the setting of `lcb` and of `spibb` on each offline task of real-v1: `python docs/tuning.py [FAMILY ...]`.

All the settings are fitted to the same batches, at sizes that double, and with seeds that the benchmark does not use.
A setting's need is the size from which on the 90% quantile of its regret stays within the task's, by interpolation.
At the fixed m, the best setting has the least mean regret.
"""

import sys

import numpy as np

from hardcmdp.algorithms.catalogue import build
from hardcmdp.algorithms.protocols import as_policy
from hardcmdp.benchmarking import suite
from hardcmdp.envs.sampling import counting

FAMILIES = suite.families(suite.load("real-v1").select(["offline"], quick=False))
GRIDS = {
    "lcb": [
        *({"scale": scale} for scale in (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1)),
        *({"scale": scale, "functions": "linear"} for scale in (0.01, 0.1, 0.3)),
    ],
    "spibb": [{"least": least} for least in (1, 2, 3, 5, 10, 20, 30, 50, 100)],
    "shrinkage": [{}],
    "fqi": [{}],
    "dpl": [{}],
}
EFFORT = {
    "offline/icu-sepsis": (1000, 8, 10),
    "offline/sepsis-skilled": (50, 12, 40),
    "offline/sepsis-uniform": (1000, 8, 40),
    "offline/frozen-lake": (200, 6, 150),
    "offline/rainy-taxi": (100, 6, 30),
}
"""The smallest size, the number of sizes, and the batches at each."""


def regrets(experiment, learners, m, batches):
    """[batch, learner] the exact regrets."""
    rng, truth, found = np.random.default_rng([2024, m]), experiment.only_truth, []
    for _ in range(batches):
        counts = counting.draw(experiment.source, truth, m, False, rng)
        policies = (as_policy(learner.fit_counts(counts, rng), rng) for learner in learners)
        found.append([experiment.grader.solution.regrets(policy, truth)[0] for policy in policies])
    return np.array(found)


def need(sizes, quantiles, allowed):
    failing = np.flatnonzero(quantiles > allowed)
    if not len(failing) or failing[-1] == len(sizes) - 1:
        return np.inf if len(failing) else sizes[0]
    return sizes[(k := failing[-1])] * 2 ** ((quantiles[k] - allowed) / (quantiles[k] - quantiles[k + 1]))


def tune(family):
    tasks, (first, count, batches) = FAMILIES[family], EFFORT[family]
    experiment, sizes = tasks[0].setting("lcb", {}).experiment(), [first * 2**k for k in range(count)]
    settings = [(name, options) for name, grid in GRIDS.items() for options in grid]
    learners = [build(name, options, experiment.construction).without_class() for name, options in settings]
    quantiles = np.array([np.quantile(regrets(experiment, learners, m, batches), 0.9, axis=0) for m in sizes])
    room = experiment.optimal_value() - experiment.grader.question.behaviour_values(experiment.only_truth)[0]
    scores = {suite.fixed(tasks)[0].name: regrets(experiment, learners, tasks[0].fixed_m, batches).mean(0)}
    for task in tasks:
        allowed = room - task.grading["gain"] if "gain" in task.grading else task.epsilon
        scores[task.name] = [need(sizes, column, allowed) for column in quantiles.T]
    for title, row in scores.items():
        ranked = [settings[k] + (row[k],) for k in np.lexsort((quantiles[-1], row))]
        best = [next(one for one in ranked if one[0] == name) for name in GRIDS]
        print(title, *(f"{name} {options}: {score:.5g}" for name, options, score in best), sep="; ", flush=True)


if __name__ == "__main__":
    for family in sys.argv[1:] or FAMILIES:
        tune(family)
