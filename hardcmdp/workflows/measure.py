"""Measuring one sample complexity."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from hardcmdp import checks
from hardcmdp.envs import catalogue
from hardcmdp.measuring import truths
from hardcmdp.measuring.curve import Curves
from hardcmdp.measuring.estimate import estimate
from hardcmdp.measuring.evidence import falls
from hardcmdp.measuring.experiment import Experiment
from hardcmdp.measuring.result import Measurement, Point
from hardcmdp.measuring.runs import fixed, goal, observe
from hardcmdp.measuring.search import Goal
from hardcmdp.measuring.setting import Setting
from hardcmdp.parallel import progress as bars
from hardcmdp.parallel.workers import Workers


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
        data=experiment.source.kind,
        against=experiment.grader.against,
        epsilon=experiment.grader.epsilon,
        delta=delta,
        seed=seed,
        evaluation_error=math.sqrt(experiment.grader.epsilon / (2 * points))
        if points and experiment.learner.guarded
        else None,
        m_first=found and found.m_first,
        checked_to=found and found.checked_to,
        truth=experiment.truth,
        alike=experiment.alike,
        worst_model=models[worst] if experiment.truth == "worst" else None,
        candidates=truths.described(experiment.construction) if len(models) > 1 else None,
        other_runs=runs - sum(tally.trials for tally in curve.values()),
    )
