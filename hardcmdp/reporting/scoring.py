"""Learners across a suite of problems, beside our best learner and the lower bound."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hardcmdp import checks
from hardcmdp.algorithms import catalogue
from hardcmdp.bounds import nair
from hardcmdp.envs.data import Data
from hardcmdp.measuring import measure
from hardcmdp.measuring.experiment import Setting
from hardcmdp.measuring.workers import Workers
from hardcmdp.reporting import figures, style
from hardcmdp.studykit import Panel, Rate, Study, Sweep, running, verdicts
from hardcmdp.studykit.record import Line, Record


class Problem(NamedTuple):
    variable: str
    values: list[float]
    params: Mapping[str, Any]
    floors: Mapping[str, Rate] = {}
    """The lower bound on each kind of data that has one."""
    exponential: bool = False


def _floor(kinds: str, *claim: Any, **keywords: Any) -> dict[str, Rate]:
    return dict.fromkeys(kinds.split(), Rate(claim[0], "lower", *claim[1:], **keywords))


def _imitation(n_contexts: int, horizon: int, epsilon: float, delta: float) -> float:
    return nair.theorem_4_3(dimension=n_contexts, horizon=horizon, epsilon=epsilon, delta=delta)


SUITE = {
    "PermutationBandit-v0": Problem(
        "n_arms",
        [4, 8, 16],
        {"epsilon": 0.2},
        _floor(
            "iid explore active online",
            "A.2.2, without an expert",
            1,
            partial(nair.permutation_bandit, sharp=True, any_learner=True),
            constants=True,
        ),
    ),
    "FirstRoundBandit-v0": Problem(
        "n_arms",
        [4, 8, 16],
        {"epsilon": 0.2, "horizon": 2},
        _floor(
            "iid explore online",
            "A.2.1, without an expert",
            1,
            partial(nair.first_round_bandit, sharp=True, any_learner=True),
            constants=True,
        ),
    ),
    "NeedleTree-v0": Problem(
        "horizon",
        [2, 3, 4],
        {"epsilon": 0.2},
        _floor("iid explore active online", "Theorem 5.2, without an expert", None, nair.theorem_5_2_depth),
        exponential=True,
    ),
    "Shattered-v0": Problem("n_contexts", [6, 11, 21], {"horizon": 3}, _floor("expert", "Theorem 4.3", 1, _imitation)),
    "Cliff-v0": Problem("n_contexts", [4, 8, 16], {"horizon": 4}),
    "Cue-v0": Problem("stages", [2, 4, 8], {}),
    "Lock-v0": Problem("stages", [2, 3, 4], {}, exponential=True),
    "Amplifier-v0": Problem("stages", [2, 3, 4], {}, exponential=True),
}
AS_IT_STANDS = Problem("delta", [0.1], {})
OURS = " (ours)"


@dataclass(frozen=True)
class Scores:
    """`rows` has, for each problem and learner, m* at the problem's largest size and its rate of growth."""

    rows: tuple[dict[str, Any], ...]
    skipped: tuple[str, ...]
    _record: Record = dataclasses.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"rows": list(self.rows), "skipped": list(self.skipped)}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw m* against each problem's size, to a .pdf, .png or .svg file."""
        with style.theme():
            style.save(figures.study_figure(self._record), Path(path))

    def __str__(self) -> str:
        table = [["Problem, size x", "Learner", "Data", "m* (95% interval)", "Growth", "Lower bound", "Beside ours"]]
        table += map(_cells, self.rows)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        whose = "the worst model's" if self.rows[0]["truth"] == "worst" else "averaged over the models"
        return "\n".join([*lines, f"Success is {whose}.", *(f"Skipped {reason}" for reason in self.skipped)])


def _cells(row: dict[str, Any]) -> list[str]:
    def growth(rate: str) -> str:
        return f"x^({rate})" if row["growth"] == "power" else f"exp(({rate})·x)"

    size = f"> {row['largest_m']:,}"
    if not row["censored"]:
        size = f"{row['m_star']:,} ({row['m_low']:,} to {'∞' if row['m_high'] is None else format(row['m_high'], ',')})"
    rate = (
        "" if row["rate"] is None else growth(f"{style.decimals(row['rate'])} ± {row['rate_high'] - row['rate']:.2f}")
    )
    floor = "" if row["lower_rate"] is None else growth(style.decimals(row["lower_rate"]))
    floor = floor if row["lower_bound"] is None else style.number(row["lower_bound"])
    return [f"{row['env']}, {row['size']}", row["learner"], row["data"], size, rate, floor, row["comparison"]]


def score(
    learners: Any,
    *,
    envs: Iterable[str] | None = None,
    options: Mapping[str, Any] | None = None,
    data: str | None = None,
    truth: str = "average",
    precision: float = 0.25,
    min_samples: int = 0,
    max_samples: int = 4096,
    max_runs: int = 400,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Scores:
    """Measure one learner, or a list of them, at three sizes of each problem of the suite, or of those in `envs`.

    Each is set beside the best of ours on the same data; on `online` data, beside the best on `explore` data.
    `max_samples` and `max_runs` cap each of its measurements, the second for each model if `truth` is "worst". A
    problem that is not in the suite is measured as it stands, at one size.
    """
    given = list(learners) if isinstance(learners, list | tuple) else [learners]
    names = [env.split("/")[-1] if env.split("/")[-1] in SUITE else env for env in envs or SUITE]
    seed, precision = checks.seed("seed", seed), checks.real("precision", precision, 0, 1)
    if data is not None:
        Data(data)
    panels, skipped = [], []
    for env in dict.fromkeys(names):
        problem, series = SUITE.get(env, AS_IT_STANDS), []
        for learner in given:
            setting = Setting(env, learner, problem.params, options or {}, data, truth=truth)
            try:
                series.append(
                    _sweep(setting, precision, min_samples=min_samples, max_samples=max_samples, max_runs=max_runs)
                )
            except catalogue.Misfit as reason:
                skipped.append(f"{env}: {reason}")
        for kind in dict.fromkeys(
            "explore" if one.setting.data == "online" else one.setting.data for one in list(series)
        ):
            series += _ours(env, kind, truth, precision)
        if series:
            panels.append(
                Panel(env, problem.variable, series, scales=("linear" if problem.exponential else "log", "log"))
            )
    if not panels:
        raise checks.UsageError(f"nothing can be scored. {' '.join(f'{reason}.' for reason in skipped[:2])}")

    study = Study("score", "How many samples does each learner need?", panels)
    with Workers(jobs, scheduler) as workers:
        done = running.perform(running.tasks(study, seed, precision), workers, progress)
        counts = {(task.key, str(task.value)): rows for task, rows in done}
    record = _keep_best(Record(study.describe(), seed, precision, counts))
    for line in record.lines:
        for value, censored in zip(line.values, line.points("m*").censored, strict=True):
            if censored and not line.label.endswith(OURS):
                skipped.append(
                    f"{line.construction}, {line.variable} = {value}: {line.label} "
                    f"beyond m = {max_samples:,}, or {max_runs:,} runs"
                )
    rows = tuple(_row(line, lines, study.series()[line.key]) for lines in record.panels for line in lines)
    return Scores(rows, tuple(skipped), record)


def _sweep(setting: Setting, precision: float, suffix: str = "", **caps: Any) -> Sweep:
    problem = SUITE.get(setting.env, AS_IT_STANDS)
    experiment = Sweep(setting, problem.variable, problem.values).at(problem.values[-1])[0].experiment()
    if "max_runs" in caps:
        caps["max_runs"] = checks.integer("max_runs", caps["max_runs"], 1) * len(experiment.models())
    measure.goal(experiment, 0.1, precision, **caps)  # which refuses bad caps now, rather than in a worker
    kind = experiment.data.kind
    claims = [problem.floors[kind]] if kind in problem.floors else []
    label = f"{experiment.learner.label}, {kind}{suffix}"
    return Sweep(dataclasses.replace(setting, data=kind), problem.variable, problem.values, claims, label=label, **caps)


def _ours(env: str, kind: str | None, truth: str, precision: float) -> list[Sweep]:
    found = []
    for name in ("dpl", "model-based", "posterior", "fqi", "halving", "batch-q"):
        with contextlib.suppress(catalogue.Misfit):
            sweep = _sweep(
                Setting(env, name, SUITE.get(env, AS_IT_STANDS).params, data=kind, truth=truth), precision, OURS
            )
            found.append(dataclasses.replace(sweep, precision=0.2))  # they are cheap, so the doubt is the guest's
    return found


def _keep_best(record: Record) -> Record:
    """Of our learners on each kind of data, only the one that needs least at the largest size."""
    panels = []
    for panel, lines in zip(record.study["panels"], record.panels, strict=True):
        ours = sorted(
            (line for line in lines if line.label.endswith(OURS)), key=lambda line: -line.points("m*").value[-1]
        )
        kept = {line.key for line in {line.data: line for line in ours}.values()}
        kept |= {line.key for line in lines if line not in ours}
        panels.append(panel | {"series": [series for series in panel["series"] if series["key"] in kept]})
    return dataclasses.replace(record, study=record.study | {"panels": panels})


def _row(line: Line, lines: list[Line], sweep: Any) -> dict[str, Any]:
    value, low, high, censored = (part[-1] for part in line.points("m*"))
    rate, floor = line.rate(), next(iter(line.claims), None)
    comparison = ""
    for other in lines:
        if (
            other.label.endswith(OURS)
            and not line.label.endswith(OURS)
            and other.data == line.data.replace("online", "explore")
        ):
            _, below, above, _ = (part[-1] for part in other.points("m*"))
            comparison = "needs more" if low > above else "needs fewer" if high < below else "no clear difference"
            comparison = "not measured: raise the caps" if censored and low <= above else comparison
    models = sweep.at(sweep.values[-1])[0].experiment().models() if line.truth == "worst" else None
    worst = models and models[line.estimates[-1].worst]
    constants = isinstance(floor, Rate) and floor.constants
    return {
        "env": line.construction,
        "size": f"{line.variable} = {line.values[-1]}" if len(line.values) > 1 else "as it stands",
        "learner": line.learner + OURS * line.label.endswith(OURS),
        "data": line.data,
        "m_star": None if censored else int(value),
        "m_low": int(low),
        "m_high": int(high) if math.isfinite(high) else None,
        "censored": bool(censored),
        "largest_m": max(map(max, line.curves()[-1].values())),
        "truth": line.truth,
        "worst_model": worst,
        "growth": line.growth,
        **dict(zip(("rate", "rate_low", "rate_high"), rate or [None] * 3, strict=True)),
        "lower_bound": float(line.points(str(floor.bound)).value[-1]) if floor and constants else None,
        "lower_rate": verdicts.predicted(line, floor) if isinstance(floor, Rate) and rate else None,
        "comparison": comparison,
    }
