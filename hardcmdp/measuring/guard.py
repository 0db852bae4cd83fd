"""One run of someone else's learner, with its faults named. This catches honest mistakes, and is no sandbox."""

import traceback
from pathlib import Path
from typing import Protocol

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import isolation
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import Floats, Ints
from hardcmdp.envs import policies

AUDITED = 4
"""In this many runs at each m, the policy is asked again."""


class LearnerError(checks.UsageError):
    """Someone else's learner raised, or returned an invalid policy. The message says how to repeat the run."""


class Runs(Protocol):
    @property
    def learner(self) -> Learner: ...
    def truths(self, runs: int, rng: np.random.Generator, model: None = None) -> Ints: ...
    def fit(self, truth: Ints, m: int, rng: np.random.Generator) -> policies.Policy: ...
    def grade(self, policy: policies.Policy, truth: Ints) -> Floats: ...


def regret(runs: Runs, truth: Ints, m: int, seed: list[int], number: int) -> Floats:
    """[1] the regret of the run with this number at this m."""
    before = runs.learner.shared() if not number else {}
    found = _run(runs, truth, m, seed, number < AUDITED)
    changed = [name for name, now in runs.learner.shared().items() if now != before.get(name, now)] if before else []
    for other in range(3 if changed else 0):  # a log or a cache is harmless, so see whether it learns from other runs
        _run(runs, runs.truths(1, np.random.default_rng([*seed, other])), max(m, 32), [*seed, other, 1], False)
        if _run(runs, truth, m, seed, False) != found:
            raise checks.UsageError(
                f"it keeps {changed[0]!r} from one run to the next, and so learns from more than its m samples. "
                "Make that in fit or learn, or in __init__"
            )
    return found


def _run(runs: Runs, truth: Ints, m: int, seed: list[int], audited: bool) -> Floats:
    rng = np.random.default_rng(seed)
    with isolation.isolated(rng):
        policy = runs.fit(truth, m, rng)
        if not (audited and isinstance(policy, policies.Outside)):
            return runs.grade(policy, truth)
        policy.asks, before = runs.learner.asks, isolation.generators(rng)
        found = runs.grade(policy, truth)
        if isolation.generators(rng) != before:
            policy.asks = policies.THOROUGH
            runs.grade(policy, truth)
        return found


def fault(error: BaseException) -> str:
    """What went wrong, and where."""
    if isinstance(error, checks.UsageError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    last = frames[-1 - (frames[-1].filename == isolation.__file__)]
    where = f"(in {last.name}, line {last.lineno} of {Path(last.filename).name})"
    if isinstance(error, SystemExit):
        return f"it ended the process, with SystemExit: {error} {where}"
    hint = ". The problem is not the learner's to change: work on a copy" * ("read-only" in str(error))
    return f"{type(error).__name__}: {error} {where}{hint}"
