"""CMA-ES (Hansen & Ostermeier, 2001) on runs at one size. docs/hardest.md says it in words.

A problem on which more than δ of the runs fail at M has m* > M. So the search for the largest m* never measures one:
it seeks failures at a size that it raises as it finds them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from cmaes import CMA

from hardcmdp import checks
from hardcmdp.hardness.space import Space
from hardcmdp.measuring import runs
from hardcmdp.measuring.curve import Tally
from hardcmdp.measuring.guard import LearnerError
from hardcmdp.measuring.setting import Setting
from hardcmdp.parallel.workers import Workers

POPULATION = 24
STARTS = 8
"""After this many random populations without a valid problem, the range is refused."""
HEATS = ((16, 8), (4, 32))
"""The leaders race: so many of them, with so many times the runs."""


class Tried(NamedTuple):
    tally: Tally | None = None
    fault: str = ""
    """Why the problem does not count, if it has no tally."""
    excess: float = math.inf
    """Its C over the cap, if that is why."""


class Leader(NamedTuple):
    promise: float
    size: int
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Judge:
    setting: Setting
    trials: int
    delta: float
    at: int | None
    """The size at which mean regret is sought; or None, for m*."""
    cap: float | None

    def __call__(self, work: tuple[Mapping[str, Any], int, int]) -> Tried:
        parameters, size, seed = work
        try:
            experiment = replace(self.setting, params={**self.setting.params, **parameters}).experiment()
            if self.cap is not None:
                ratio = experiment.coverage(patient=True)[0] or math.inf
                if ratio > self.cap * (1 + 1e-12):
                    return Tried(None, f"C = {ratio:.4g} is above the cap of {self.cap:g}", min(ratio / self.cap, 1e300))
            (curve,) = runs.observe(experiment, runs.fixed(experiment, [size], self.trials), seed, Workers(1)).values()
        except LearnerError:
            raise
        except checks.UsageError as error:
            return Tried(fault=str(error))
        return Tried(curve[size])

    def rank(self, tried: Tried) -> tuple[float, ...]:
        """Larger is harder. Where failures tie, as they do at 0, regret shows the way."""
        if tried.tally is None:
            return 0, -tried.excess
        return 1, 0 if self.at is not None else -tried.tally.success, tried.tally.mean

    def stretch(self, tally: Tally) -> float:
        """About m* over the size tried, were the chance of failure to fall exponentially."""
        failure = (tally.trials - tally.successes + self.delta) / (tally.trials + 1)
        return min(max(math.log(self.delta) / math.log(failure), 1 / 4), 4)


def climb(
    judge: Judge,
    space: Space,
    sizes: tuple[int, int],
    budget: int,
    seed: int,
    workers: Workers,
    show: Callable[[str, int], None] | None,
) -> tuple[dict[str, Any], int]:
    """The parameters of the hardest problem found, and how many were tried. `sizes` are the least and the largest."""
    rng, level = np.random.default_rng([seed, 14]), float(min(max(sizes[0], 16), sizes[1]))
    leaders: list[Leader] = []
    spent, optimiser = 0, None

    def heat(judge: Judge, entrants: Sequence[Mapping[str, Any]], size: int) -> list[Tried]:
        """Its seed is drawn from 2⁶³, so it is never the one that the winner is measured with."""
        own = int(rng.integers(2**63))
        placed = dict(workers.map(judge, [(one, size, own) for one in entrants]))
        return [placed[place] for place in range(len(entrants))]

    while spent + POPULATION <= budget:
        if optimiser is None:
            optimiser = CMA(rng.random(space.dimension), 0.3, seed=int(rng.integers(2**32)), population_size=POPULATION)
        points, size = np.array([optimiser.ask() for _ in range(POPULATION)]), round(level)
        entrants = [space.parameters(point) for point in points]
        found, spent = heat(judge, entrants, size), spent + POPULATION
        order = sorted(range(POPULATION), key=lambda place: judge.rank(found[place]), reverse=True)
        optimiser.tell([(points[place], rank) for rank, place in enumerate(order)])
        best = found[order[0]]
        if best.tally is not None:
            promise = best.tally.mean if judge.at is not None else size * judge.stretch(best.tally)
            leaders.append(Leader(promise, size, entrants[order[0]]))
            # The size follows the third best, since the best is partly luck; and it falls slowly, to hold its gains.
            change = judge.stretch(found[order[2]].tally or best.tally)
            level = min(max(level * change ** (0.5 if change > 1 else 0.15), sizes[0]), sizes[1])
        if (best.tally is None and best.excess == math.inf) or points.std(0).max() < 1e-3:
            optimiser = None
        if show:
            show(f"problems, tried at m = {size:,}", POPULATION)
        if not leaders and optimiser is None and spent >= STARTS * POPULATION:
            break
    if not leaders:
        raise checks.UsageError(
            f"none of {spent:,} problems tried in the range of {' and '.join(space.parts)} is valid. In one, {best.fault}"
        )

    leaders.sort(key=lambda leader: -leader.promise)
    size = int(np.median([leader.size for leader in leaders[: HEATS[1][0]]]))
    entrants = [leader.parameters for leader in leaders]
    for count, times in HEATS:
        found = heat(replace(judge, trials=times * judge.trials), entrants[:count], size)
        entrants = [one for _, one in sorted(zip(found, entrants), key=lambda pair: judge.rank(pair[0]), reverse=True)]  # noqa: B905
    return entrants[0], spent
