"""Reading a result that may be anyone's. Its overheads are computed again, and must be what it says."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hardcmdp import __version__
from hardcmdp.benchmarking import suite, values
from hardcmdp.benchmarking.result import FORMAT, Benchmark
from hardcmdp.benchmarking.suite import Task
from hardcmdp.common import checks, files
from hardcmdp.common.plain import plain
from hardcmdp.measuring.reusing.fingerprints import Fingerprint
from hardcmdp.measuring.searching.curve import Curve, Tally
from hardcmdp.measuring.searching.search import MAX_RUNS
from hardcmdp.measuring.searching.sharing import stored_sharing

MAX_BYTES = 2**26
FIELDS: dict[str, type] = {
    **dict.fromkeys(("suite", "digest", "version", "learner", "learner_digest"), str),
    **dict.fromkeys(("quick", "reads_class", "finished"), bool),
    **dict.fromkeys(("options", "settings"), dict),
    "seed": int,
}


class NewerFormat(checks.UsageError):
    """A later release wrote the file, which is therefore never replaced."""


def read(path: Path) -> Benchmark:
    with files.naming(path, "read"):
        checks.size(f"The size of {path} in bytes", path.stat().st_size, MAX_BYTES, "It is no result of benchmark")
        content = path.read_bytes()
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        raise checks.UsageError(f"{path} is not whole JSON, as benchmark writes. Is it cut short or damaged?") from None
    return parsed(stored, str(path))


def parsed(stored: Any, source: str) -> Benchmark:
    """The result whose `to_dict` this is. `source` names it in a refusal."""
    if not (isinstance(stored, dict) and type(stored.get("format")) is int and stored["format"] >= 1):
        raise checks.UsageError(f"{source} is no result of benchmark: it has no format's number")
    if stored["format"] > FORMAT:
        raise NewerFormat(
            f"{source} has format {stored['format']}, and version {__version__} reads up to {FORMAT}. Upgrade hard-cmdp"
        )
    if isinstance(name := stored.get("suite"), str) and name not in suite.SUITES:
        raise checks.UsageError(
            f"{source} is of another suite, {name!r:.40}. This version has {', '.join(suite.SUITES)}"
        )
    try:
        return _result(stored)
    except _Fault as fault:
        raise checks.UsageError(f"{source} cannot be used: {fault}") from None


class _Fault(Exception):
    """What is wrong with a file."""


def _result(stored: Mapping[str, Any]) -> Benchmark:
    own = {name: _entry(stored, name, kind) for name, kind in FIELDS.items()}
    frozen = suite.load(own["suite"])
    if own["digest"] != frozen.digest:
        raise _Fault(f"its digest is not that of suite {frozen.name}, so its tasks were others")
    searches = frozen.select(frozen.tracks, own["quick"])
    known, found = {task.name: task for task in searches + suite.fixed(searches)}, {}
    rows = _entry(stored, "tasks", list) + (_entry(stored, "fixed", list) if "fixed" in stored else [])
    for row in rows:
        if (name := _entry(row, "name", str)) in found or name not in known:
            raise _Fault(f"the task {name!r:.60} is repeated, or is not one of the suite's at these sizes")
        taken = row.get("measurement") is not None
        found[name] = _measurement(row, known[name]) if taken else _entry(row, "not_taken", str)
    fingerprints = {row["name"]: _fingerprint(row) for row in rows if "fingerprint" in row}
    result = Benchmark(**own, _found=found, _fingerprints=fingerprints)
    if own["finished"] and not (result.tracks or result.fixed):
        raise _Fault("it holds no whole track")
    if _entry(stored, "tracks", dict).keys() != result.tracks.keys():
        raise _Fault("its tracks are not those of which it has every task")
    _agree("its tracks", stored["tracks"], result.tracks)
    for row in rows:
        task = known[row["name"]]
        computed = result._fixed_row(task) if task.is_fixed else result._row(task)
        _agree(f"the task {task.name}", row, _without_measurement(computed))
    return result


def _entry(owner: Any, name: str, kind: type) -> Any:
    if not isinstance(owner, dict) or type(owner.get(name)) is not kind:
        raise _Fault(f"its {name} is missing, or is not of the type {kind.__name__}")
    return owner[name]


def _measurement(row: Mapping[str, Any], task: Task) -> dict[str, Any]:
    found: dict[str, Any] = _entry(row, "measurement", dict)
    if (found.get("epsilon"), found.get("delta"), found.get("data")) != (task.epsilon, task.delta, task.data["kind"]):
        raise _Fault(f"the task {task.name} was measured with another epsilon, delta or kind of data")
    _check_problem(found, task)
    (_check_point if task.is_fixed else _check_curve)(found, task)
    if task.is_real:
        _check_means(found, task)
    return found


def _check_problem(found: Mapping[str, Any], task: Task) -> None:
    """Refuse a measurement of any problem but the task's. A later release may know more parameters than it states."""
    params, settings = _entry(found, "params", dict), _entry(found, "settings", dict)
    plan = {name: settings.get(name) for name in ("precision", "min_samples", "max_runs", "max_samples")}
    plan |= {} if task.is_real and found.get("m_high") else {"max_samples": task.cap}  # see `Entrant.plan`
    plan = {"at": [task.cap], "trials": settings.get("trials")} if task.is_fixed else plan
    question = {name: value for name, value in task.grading.items() if name not in ("against", "truth")}
    shapes = {name: value for name, value in task.data.items() if name != "kind"}
    agreements = {
        "problem": found.get("env") == task.env.rpartition(":")[2],
        "optimal value": not task.is_real or task.has_optimal_value(_entry(found, "optimal_value", float)),
        "parameters": params == task.params  # which needs no package that the problem may need
        or (params.keys() >= task.params.keys() and params == _kept(task.parameters, params)),
        "settings": settings == plain(shapes | question) | plan,
        "grading": all(
            found.get(name) == task.grading.get(name, usual)
            for name, usual in (("against", "optimal"), ("truth", "average"))
        ),
    }
    for what, agrees in agreements.items():
        if not agrees:
            raise _Fault(f"in the task {task.name}, the measurement does not have the task's {what}")


def _kept(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}


def _check_point(found: Mapping[str, Any], task: Task) -> None:
    points = [(_entry(point, "m", int), _entry(point, "trials", int)) for point in _entry(found, "curve", list)]
    if points != [(task.cap, found["settings"]["trials"])] or not 2 <= points[0][1] <= MAX_RUNS:
        raise _Fault(f"the task {task.name} must have one point, at its m, with two runs or more")


def _check_means(found: Mapping[str, Any], task: Task) -> None:
    """Refuse a measurement that lacks the numbers from which the values' tables and figure are made."""
    numbers = [_entry(point, key, float) for point in found["curve"] for key in values.point_keys(task)]
    if not all(map(math.isfinite, numbers + [_entry(found, key, float) for key in values.LANDMARKS])):
        raise _Fault(f"in the task {task.name}, a mean is not a finite number")


def _check_curve(found: Mapping[str, Any], task: Task) -> None:
    """Refuse an m* that does not follow from the runs. Another processor may round it differently."""
    low, star, high = (found.get(key, "") for key in ("m_low", "m_star", "m_high"))
    sizes = [0, low, *(m for m in (star, high) if m is not None), task.cap + 1]
    if not all(type(m) is int for m in sizes) or sizes != sorted(sizes):
        raise _Fault(f"in the task {task.name}, m_low, m_star and m_high are not sizes in order, within the cap")
    curve: Curve = {}
    for point in _entry(found, "curve", list):
        m, successes, trials = (_entry(point, name, int) for name in ("m", "successes", "trials"))
        if not (max(curve, default=-1) < m <= task.cap and 0 <= successes <= trials and 0 < trials <= MAX_RUNS):
            raise _Fault(f"in the task {task.name}, the curve's point at m = {m!r:.20} is impossible")
        curve[m] = Tally(trials, successes)
    precision = found["settings"]["precision"]
    if not (curve and type(precision) is float and 0 < precision < 1):
        raise _Fault(f"the task {task.name} has no curve, or no precision")
    estimate = stored_sharing(_entry(found, "lockstep", bool)).estimate({0: curve}, task.delta, precision)
    for name in ("m_star", "m_low", "m_high"):
        stated, computed = found[name], getattr(estimate, name)
        if stated != computed and (None in (stated, computed) or abs(stated - computed) > max(1, computed / 100)):
            raise _Fault(f"in the task {task.name}, {name} is {stated}, where its curve gives {computed}")


def _fingerprint(row: Mapping[str, Any]) -> Fingerprint:
    stated = _entry(row, "fingerprint", dict)
    probes = None if stated.get("probes") is None else _entry(stated, "probes", str)
    return Fingerprint(_entry(stated, "versions", str), _entry(stated, "source", str), probes)


def _without_measurement(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key != "measurement"}


def _agree(what: str, stated: Any, computed: Any) -> None:
    """Refuse figures that do not follow from the measurements. Another processor may round them differently."""
    if isinstance(computed, dict) and isinstance(stated, dict):
        for key, value in computed.items():
            if key in stated or key != "lower_limit":  # which release 1.2 did not write
                _agree(f"{key} in {what}", stated.get(key), value)
    elif not (stated == computed or (_numbers(stated, computed) and math.isclose(stated, computed, rel_tol=1e-6))):
        raise _Fault(f"{what} is {stated!r:.40}, where the suite and its measurements give {computed!r:.40}")


def _numbers(*values: Any) -> bool:
    return all(type(value) is float for value in values)
