"""The commands that measure on one problem."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import hardcmdp
from hardcmdp.checks import UsageError
from hardcmdp.cli import options as flags


def measure(
    env: flags.EnvName,
    learner: flags.Learner,
    params: flags.Params = None,
    options: flags.Options = None,
    data: flags.Data = None,
    concentratability: flags.Concentratability = None,
    mu: flags.Mu = None,
    behaviour: flags.Behaviour = None,
    expert_share: flags.ExpertShare = None,
    against: flags.Against = "optimal",
    truth: flags.Truth = "average",
    epsilon: flags.Epsilon = None,
    delta: flags.Delta = 0.1,
    precision: flags.Precision = 0.05,
    min_samples: flags.MinSamples = "0",
    max_samples: flags.MaxSamples = None,
    max_runs: flags.MaxRuns = None,
    at: flags.At = None,
    trials: flags.Trials = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """Measure m*, the samples that one learner needs on one problem."""
    _answer(hardcmdp.measure, locals())


def compare(
    env: flags.EnvName,
    learners: Annotated[
        list[str], Option("--learner", metavar="NAME ...", help="Two or more. --option 2.KEY=VALUE goes to the second.")
    ],
    params: flags.Params = None,
    options: flags.Options = None,
    data: flags.Data = None,
    concentratability: flags.Concentratability = None,
    mu: flags.Mu = None,
    behaviour: flags.Behaviour = None,
    expert_share: flags.ExpertShare = None,
    against: flags.Against = "optimal",
    truth: flags.Truth = "average",
    epsilon: flags.Epsilon = None,
    delta: flags.Delta = 0.1,
    precision: flags.Precision = 0.05,
    min_samples: flags.MinSamples = "0",
    max_samples: flags.MaxSamples = None,
    max_runs: flags.MaxRuns = None,
    at: flags.At = None,
    trials: flags.Trials = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """Measure several learners on one problem, and give each m* as a ratio to the first."""
    _answer(hardcmdp.compare, locals())


def hardest(
    env: flags.EnvName,
    learner: flags.Learner,
    vary: Annotated[
        list[str],
        Option(metavar="KEY=LOW:HIGH ...", help="A parameter and its range. For arrays: rewards=0:1, or transitions."),
    ],
    at: Annotated[str | None, Option(metavar="M", help="Seek the largest mean regret at M, and not m*.")] = None,
    budget: Annotated[
        str | None, Option(metavar="N", help="How many problems to try: 1,000·√(how many numbers vary), or fewer.")
    ] = None,
    trials: Annotated[str | None, Option(metavar="N", help="Runs for each problem: 40/δ, or fewer if slow.")] = None,
    max_concentratability: Annotated[
        float | None, Option(metavar="C", help="Pass over any problem whose data have a larger C.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.npz", help="Save the instance, to use as any ENV.")] = None,
    params: flags.Params = None,
    options: flags.Options = None,
    data: flags.Data = None,
    concentratability: flags.Concentratability = None,
    mu: flags.Mu = None,
    behaviour: flags.Behaviour = None,
    expert_share: flags.ExpertShare = None,
    against: flags.Against = "optimal",
    truth: flags.Truth = "average",
    epsilon: flags.Epsilon = None,
    delta: flags.Delta = 0.1,
    precision: flags.Precision = 0.05,
    min_samples: flags.MinSamples = "0",
    max_samples: flags.MaxSamples = None,
    max_runs: flags.MaxRuns = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """Search a problem's parameters for those at which a learner needs most samples."""
    given = flags.keywords(locals(), "vary", "at", "plot", "as_json")
    check_plot(plot)
    with flags.quiet_stdout():
        found = hardcmdp.hardest(**given, vary=flags.ranges(vary), at=flags.value(at), progress=True)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
    if plot:
        hardcmdp.plot(found.measurement, plot)


def check_plot(plot: Path | None) -> None:
    if plot is not None:
        from hardcmdp.reporting.style import check_suffix

        check_suffix(plot)


def _answer(function: Callable[..., Any], given: dict[str, Any]) -> None:
    """Print and draw the result; after Ctrl-C, as much of it as there is."""
    if given["trials"] and not given["at"]:
        raise UsageError("--trials is the number of runs at each --at. To cap a search, use --max-runs")
    check_plot(given["plot"])
    status = 0
    try:
        with flags.quiet_stdout():
            result = function(**flags.keywords(given, "plot", "as_json"), progress=True)
    except KeyboardInterrupt as stop:
        if not hasattr(stop, "found"):
            raise
        result, status = stop.found, 130
    print(json.dumps(result.to_dict(), indent=2) if given["as_json"] else result)
    if given["plot"]:
        hardcmdp.plot(getattr(result, "measurement", result), given["plot"])
    raise typer.Exit(status)
