"""Making an experiment's runs: towards a goal, or a fixed number at each m."""

import functools
import itertools
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle

from hardcmdp import checks
from hardcmdp.measuring.curve import Curves, Requests, Tally, merged
from hardcmdp.measuring.experiment import Experiment, Unit
from hardcmdp.measuring.search import MAX_RUNS, Goal, search
from hardcmdp.parallel.workers import Workers

WAVE = 2**12
"""Units are handed out this many at a time, so that memory does not grow with the runs."""


def goal(
    experiment: Experiment,
    delta: float,
    precision: float,
    min_samples: int = 0,
    max_samples: int | None = None,
    max_runs: int | None = None,
) -> Goal:
    """The search's goal. The default caps are lower where each run costs more."""
    (samples, runs, beyond), models = experiment.feed.caps(), len(experiment.models())
    if max_samples is not None:
        samples = checks.integer("max_samples, for this problem and learner,", max_samples, 1, experiment.feed.limit())
    runs = min(round(models * runs / min(delta, 1 - delta)), MAX_RUNS) if max_runs is None else max_runs
    return Goal(delta, precision, min_samples, samples, runs, beyond, models)


def fixed(experiment: Experiment, at: Iterable[int], trials: int) -> dict[int, int]:
    """The same number of runs at each given m."""
    sizes = [
        checks.integer("each m in at (such as --at 10 20)", m, 0, experiment.feed.limit())
        for m in (at if isinstance(at, Iterable) else [at])
    ]
    if not sizes:
        raise checks.UsageError("at must hold at least one m")
    return dict.fromkeys(sizes, checks.integer("trials", trials, 1, MAX_RUNS))


def observe(
    experiment: Experiment,
    plan: Goal | dict[int, int],
    seed: int,
    workers: Workers,
    show: Callable[[str, int], None] = lambda text, done: None,
) -> Curves:
    """Search towards a goal, or make a fixed number of runs at each m."""
    work = functools.partial(_tallies, _Parcel(experiment), seed)

    def run(asked: Requests, curves: Curves) -> Iterator[tuple[tuple[int, int], Tally]]:
        units = experiment.units(asked, curves)
        while wave := list(itertools.islice(units, WAVE)):
            tallies = {}
            for place, found in workers.map(work, wave):
                tallies[place] = found
                show(f"runs, now at m = {wave[place].m:,}", sum(tally.trials for tally in found))
            for place, (m, parts) in enumerate(wave):  # one order, so one rounding
                yield from (((part.model, m), tally) for part, tally in zip(parts, tallies[place], strict=True))

    if isinstance(plan, Goal):
        return search(run, plan)
    models = range(len(experiment.models()))
    curves = merged({}, run({(model, m): runs for model in models for m, runs in plan.items()}, {}))
    if len(models) == 1:
        return curves
    # The lowest of several noisy figures is too low, so the model that gave it is run afresh.
    worst = {m: min(models, key=lambda model: (curves[model][m].successes, -curves[model][m].total)) for m in plan}
    return merged({}, run({(worst[m], m): runs for m, runs in plan.items()}, curves))


class _Parcel:
    """An experiment on its way to workers. Each unpacks it once, and keeps the tables that it then derives."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.token = experiment, uuid.uuid4()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.token, self._packed)

    @functools.cached_property
    def _packed(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self.experiment))
        except Exception as error:
            raise checks.UsageError(
                f"the learner or the problem cannot be sent to workers ({error}). Use jobs=1"
            ) from error


@functools.lru_cache(maxsize=1)
def _unpack(token: uuid.UUID, packed: bytes) -> _Parcel:
    return _Parcel(pickle.loads(packed))


def _tallies(parcel: _Parcel, seed: int, unit: Unit) -> list[Tally]:
    return parcel.experiment.tallies(seed, unit)
