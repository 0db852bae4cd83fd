"""One learner on a frozen suite."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hardcmdp import __version__
from hardcmdp.algorithms.learner import Misfit
from hardcmdp.benchmarking import resuming
from hardcmdp.benchmarking import suite as suites
from hardcmdp.benchmarking.entrant import Entrant, reads_class
from hardcmdp.benchmarking.result import Benchmark
from hardcmdp.benchmarking.suite import Task
from hardcmdp.common import checks
from hardcmdp.common import progress as bars
from hardcmdp.common.plain import plain
from hardcmdp.common.workers import Workers
from hardcmdp.measuring.running import runs
from hardcmdp.measuring.running.experiment import Experiment
from hardcmdp.measuring.summary import summarise


def benchmark(
    learner: Any,
    *,
    suite: str = "v1",
    track: str | Iterable[str] | None = None,
    quick: bool = False,
    fixed: bool = False,
    options: Mapping[str, Any] | None = None,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    force: bool = False,
    precision: float | None = None,
    min_samples: int = 0,
    max_runs: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Benchmark:
    """Measure how many times the reference's samples a learner needs, on each track of a frozen suite.

    Parameters
    ----------
    learner : str, class or object
        As in `measure`. It is not shown the class of models, unless it sets `reads_class = True`.
    suite : str
        The suite's name: "v1", or "real-v1" for real problems.
    track : str or iterable of str, optional
        Some of "offline", "imitation", "online", "trials" and "evaluation". By default, all that fit the learner.
    quick : bool
        Whether to run only the smallest size of each family.
    fixed : bool
        Whether to search for no m*, and measure only the mean value at each task's fixed m. It needs "real-v1".
    options : mapping, optional
        The learner's options.
    name : str, optional
        What a leaderboard calls it, by default its class's name.
    out : str or path, optional
        A .json file to keep the result in. The same call resumes from it, and one with other tracks adds them to it.
        If the learner has changed since, the file is refused.
    fresh : bool
        Whether to replace what `out` holds, once the new result is whole.
    force : bool
        Whether `out` may replace a file that is not a result of `benchmark`.
    precision : float, optional
        How near each end of a task's interval should be to its m*, as a share of it: by default 0.1 for a learner on
        counts, or 0.15 on "real-v1", and else 0.25.
    min_samples : int
        The smallest m to try, for a learner that cannot run on less.
    max_runs : int, optional
        The most runs for each task: by default 20,000 on counts, or 1,500 on "real-v1"; 64 for a learner in stages;
        and else 1,000, or 400 if `quick`. At a fixed m there are at most 100, and by default 10 for a learner on rows.
    seed : int
        A seed gives the same counts with any `jobs` or `scheduler`, and however often the run is interrupted.
    jobs : int, optional
        The number of worker processes, by default one for each core.
    scheduler : str, optional
        The address of a Dask scheduler to send the work to.
    progress : bool
        Whether to show progress on a terminal.

    Returns
    -------
    Benchmark
    """
    frozen, workers = suites.load(suite), Workers(jobs, scheduler)
    tasks = _tasks(frozen, track, checks.flag("quick", quick), checks.flag("fixed", fixed))
    min_samples = checks.integer("min_samples", min_samples, 0)
    entrant = Entrant.of(learner, options, quick=quick, precision=precision, min_samples=min_samples, max_runs=max_runs)
    if not isinstance(name, str | None):
        raise checks.UsageError(f"name must be text, not {name!r:.60}")
    first = _first_experiment(entrant, sorted(tasks, key=lambda task: task.is_fixed))  # a search has more to refuse
    effective = dict(entrant.options) | first.learner.settings(first.construction, [1]) | entrant.tuned_options
    result = Benchmark(
        suite=frozen.name,
        digest=frozen.digest,
        version=__version__,
        quick=bool(quick),
        learner=name or entrant.name,
        options=plain({key: value for key, value in effective.items() if key != "chosen_at"}),
        reads_class=reads_class(first.learner),
        learner_digest=entrant.digest(),
        seed=checks.seed("seed", seed),
        settings=entrant.settings,
        finished=False,
    )
    with resuming.store(None if out is None else Path(out), checks.flag("fresh", fresh), force, options) as store:
        result = store.resumed(result, lambda name: entrant.fingerprint(frozen.by_name[name], seed))
        left = [task for task in tasks if task.name not in result._found]
        with workers, bars.bar(progress, len(left)) as show:
            for task in left:
                fingerprint = entrant.fingerprint(task, result.seed)
                found = _measured(entrant, task, result.seed, store.workers(workers, task.name, fingerprint), show)
                store.keep(result := result._with(task, found, fingerprint))
                if show:
                    show(f"tasks, after {task.name}", 1)
        if not (result.tracks or result.fixed):
            raise _takes_none(entrant, [result._found[task.name] for task in tasks])
        store.keep(result := dataclasses.replace(result, finished=True))
    return result


def _tasks(frozen: suites.Suite, track: str | Iterable[str] | None, quick: bool, fixed: bool) -> list[Task]:
    """List what is to be measured. A real problem that cannot be had as it was frozen is refused here."""
    searches = frozen.select(frozen.named_tracks(track), quick)
    at_fixed_sizes = suites.fixed(searches)
    if fixed and not at_fixed_sizes:
        raise checks.UsageError(f"the tasks of suite {frozen.name} have no fixed m. Use --fixed with --suite real-v1")
    for task in at_fixed_sizes:
        task.check_problem()
    return at_fixed_sizes if fixed else at_fixed_sizes + searches


def _first_experiment(entrant: Entrant, tasks: Sequence[Task]) -> Experiment:
    """Refuse a learner that can take no task, or bad settings, before any file is touched."""
    reasons = []
    for task in tasks:
        try:
            entrant.plan(experiment := entrant.experiment(task), task)
            return experiment
        except Misfit as reason:
            reasons.append(str(reason))
    raise _takes_none(entrant, reasons)


def _takes_none(entrant: Entrant, reasons: Sequence[Any]) -> checks.UsageError:
    return checks.UsageError(f"{entrant.name} can take no task of these tracks: {reasons[0]}")


def _measured(
    entrant: Entrant, task: Task, seed: int, workers: Workers, show: Callable[[str, int], None] | None
) -> dict[str, Any] | str:
    """The task's measurement, or why the learner cannot take it."""

    def within(text: str, done: int) -> None:
        if show:
            show(f"tasks, now {task.name}{text.removeprefix('runs, now')}", 0)

    try:
        with entrant.faults_on(task):
            plan = entrant.plan(experiment := entrant.experiment(task), task)
            curves = runs.observe(experiment, plan, seed, workers, within if show else None)
            found = summarise(experiment, curves, plan, task.delta, seed, entrant.options_on(task)).to_dict()
    except Misfit as reason:
        return str(reason)
    if plan.largest < task.cap and found["m_high"] is None:
        return f"{entrant.out_of_reach(task, plan.largest)}, and those were not shown to be enough"
    if task.is_real and task.asks_value:  # the target's array is large, so it is given as the task states it
        found["settings"]["target"] = task.grading["target"]
    return found
