"""Measuring one sample complexity."""

import functools
import itertools
import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import cloudpickle

from hardcmdp import checks
from hardcmdp.envs import catalogue, counting
from hardcmdp.measuring import progress as bars
from hardcmdp.measuring import truths
from hardcmdp.measuring.curve import Curves, Requests, Tally, merged
from hardcmdp.measuring.estimate import estimate
from hardcmdp.measuring.evidence import falls
from hardcmdp.measuring.experiment import Experiment, Setting, Unit
from hardcmdp.measuring.result import Measurement, Point
from hardcmdp.measuring.search import MAX_RUNS, Goal, search
from hardcmdp.measuring.workers import Workers

WAVE = 2**12
"""Units are handed out this many at a time, so that memory does not grow with the runs."""


def measure(
    env: Any,
    learner: Any,
    *,
    params: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    data: str | None = None,
    concentratability: float | None = None,
    against: str = "optimal",
    truth: str = "average",
    epsilon: float | None = None,
    delta: float = 0.1,
    precision: float = 0.05,
    min_samples: int = 0,
    max_samples: int | None = None,
    max_runs: int | None = None,
    at: Iterable[int] | None = None,
    trials: int = 1000,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Measurement:
    """m*(ε, δ): the smallest batch from which on the learner's regret is at most ε with probability 1 − δ.

    `env` is an id, "module:Class", a class or a construction, and `params` its parameters, where `model` pins the
    truth. `learner` is a name, "module:Class", a class or an object, and `options` its options. `epsilon` is also the
    construction's, unless `params` sets that or `env` is already built; left out it is the construction's, else 0.1.
    `truth` is "average", over a model drawn for each run, or "worst", which is what the theorems are about.
    With `at` there is no search, only `trials` runs at each m. A seed gives the same counts with any `jobs` or
    `scheduler`.
    """
    setting = Setting(env, learner, params or {}, options or {}, data, concentratability, against, epsilon, truth)
    checks.real("delta", delta, 0, 1)
    checks.real("precision", precision, 0, 1)
    seed = checks.seed("seed", seed)
    pool = Workers(jobs, scheduler)
    experiment = setting.experiment()
    if at is None:
        plan: Goal | dict[int, int] = goal(experiment, delta, precision, min_samples, max_samples, max_runs)
    else:
        plan = fixed(experiment, at, trials)
    with pool, bars.bar(progress) as show:
        curves = observe(experiment, plan, seed, pool, show)
    return summarise(experiment, curves, plan, delta, seed)


def goal(
    experiment: Experiment,
    delta: float,
    precision: float,
    min_samples: int = 0,
    max_samples: int | None = None,
    max_runs: int | None = None,
) -> Goal:
    """The search's goal. The default caps are lower where each run costs more."""
    if experiment.data.kind == "online":
        samples, runs = 10**3, 100
    elif experiment.learner.foreign:
        samples, runs = 10**4, 2000
    else:
        samples, runs = (10**5, 10**4) if experiment.rows else (10**9, 10**5)
    if max_samples is not None:
        checks.integer("max_samples, for this problem and learner,", max_samples, 1, experiment.sample_limit)
    models = len(experiment.models())
    return Goal(
        delta,
        precision,
        min_samples,
        min(samples, experiment.row_limit if experiment.rows else samples) if max_samples is None else max_samples,
        min(round(models * runs / min(delta, 1 - delta)), MAX_RUNS) if max_runs is None else max_runs,
        16 if experiment.rows or experiment.flow().cost > counting.DENSE else math.inf,
        models,
    )


def fixed(experiment: Experiment, at: Iterable[int], trials: int) -> dict[int, int]:
    """The same number of runs at each given m."""
    sizes = [
        checks.integer("each m in at (such as --at 10 20)", m, 0, experiment.sample_limit)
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


def summarise(
    experiment: Experiment, curves: Curves, plan: Goal | dict[int, int], delta: float, seed: int
) -> Measurement:
    found = estimate(curves, delta, plan.precision) if isinstance(plan, Goal) else None
    worst = found.worst if found else max(curves, key=lambda model: max(curves[model]))
    curve = curves[worst] if found else dict(sorted(point for one in curves.values() for point in one.items()))
    points, models = experiment.construction.evaluation_points, experiment.models()
    runs = sum(tally.trials for one in curves.values() for tally in one.values())
    runs *= 1 if found or len(models) == 1 else 1 + len(models)
    return Measurement(
        m_star=found and found.m_star,
        m_low=found and found.m_low,
        m_high=found and found.m_high,
        censored=bool(found and found.m_star is None),
        capped=bool(found and found.capped),
        non_monotone=falls(curve) or bool(found and found.m_first != found.m_star),
        curve=tuple(Point(m, tally.successes, tally.trials, tally.mean) for m, tally in curve.items()),
        env=catalogue.env_id(experiment.construction),
        learner=experiment.learner.label,
        data=experiment.data.kind,
        against=experiment.against,
        epsilon=experiment.epsilon,
        delta=delta,
        seed=seed,
        evaluation_error=math.sqrt(experiment.epsilon / (2 * points))
        if points and experiment.learner.foreign
        else None,
        m_first=found and found.m_first,
        checked_to=found and found.checked_to,
        truth=experiment.truth,
        alike=experiment.alike,
        worst_model=models[worst] if experiment.truth == "worst" else None,
        candidates=truths.described(experiment.construction) if len(models) > 1 else None,
        other_runs=runs - sum(tally.trials for tally in curve.values()),
    )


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
