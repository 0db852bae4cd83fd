"""A suite is a file of tasks in the package, which never changes once it is released."""

import functools
import hashlib
import json
import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import numpy as np

from hardcmdp.benchmarking.disguise import Disguised
from hardcmdp.common import checks
from hardcmdp.common.arrays import Floats
from hardcmdp.common.data import Data
from hardcmdp.common.plain import plain
from hardcmdp.envs import catalogue, exact
from hardcmdp.measuring.running.experiment import Experiment
from hardcmdp.measuring.running.setting import Setting

SUITES = ("v1", "real-v1")


@dataclass(frozen=True)
class Task:
    """One problem at one size, with its data, and the number of samples that a learner's m* is divided by."""

    track: str
    difficulty: str
    """The one that its family isolates."""
    variable: str
    """What the family's three sizes are values of: a parameter, unless the task states its `level`."""
    env: str
    params: Mapping[str, Any]
    data: Mapping[str, Any]
    """The fields of `Data`."""
    grading: Mapping[str, Any]
    """The other arguments of `measure` that say how an answer is graded. See `improved` for a target's `share`."""
    epsilon: float
    delta: float
    cap: int
    """The largest m that is tried."""
    reference: int
    reference_interval: list[int]
    """Its own 95% interval on the day of freezing. Overheads take the reference as exact."""
    reference_learner: str
    """"floor", or else the learner whose m* was the best known."""
    attained: bool
    """Whether the reference is a floor that `bayes` meets."""
    level: float | None = None
    most_shift: float | None = None
    """It is given for a real problem, whose runs are disguised. See `Disguised`."""
    optimal_value: float | None = None
    """It is given for a real problem, whose table may be another package's, and so may change."""
    fixed_m: int | None = None
    """The m at which a learner's mean value, or its mean error, is measured too."""
    is_fixed: bool = False
    """Whether this stands for that measurement, and not for the search. See `fixed`."""

    @property
    def family(self) -> str:
        return f"{self.track}/{self.difficulty.removeprefix('a ').replace(' ', '-')}"

    @property
    def size(self) -> float:
        size: float = self.params[self.variable] if self.level is None else self.level
        return size

    @property
    def name(self) -> str:
        return f"{self.subject} at {self.fixed_m}" if self.is_fixed else f"{self.family}/{self.size:g}"

    @property
    def subject(self) -> str:
        """The name of what is learned. A family's sizes ask for one policy, or each for another target's value."""
        return f"{self.family}/{self.size:g}" if self.asks_value else self.family

    @property
    def asks_value(self) -> bool:
        return "target" in self.grading

    @property
    def is_real(self) -> bool:
        return self.most_shift is not None

    @property
    def is_floor(self) -> bool:
        return self.reference_learner == "floor"

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """All the parameters of its problem, as a measurement states them."""
        stated: dict[str, Any] = plain(catalogue.construct(self.env, **self.params).parameters())
        return stated

    def has_optimal_value(self, value: float) -> bool:
        """Whether a problem whose best policy has this value can be the task's."""
        return self.optimal_value is None or math.isclose(value, self.optimal_value, abs_tol=1e-6)

    def check_problem(self) -> None:
        """Refuse a problem that needs a package which is not installed, or that its package has changed."""
        value = catalogue.construct(self.env, **self.params).optimal_value()
        if not self.has_optimal_value(value):
            raise checks.UsageError(
                f"the installed {self.env} is not the suite's: its best policy is worth {value:.7g}, and not "
                f"{self.optimal_value}. The suite was frozen with Gymnasium 1.4.0 and icu-sepsis 2.0.1: install those"
            )

    def setting(self, learner: Any, options: Mapping[str, Any]) -> Setting:
        grading: dict[str, Any] = dict(self.grading) | ({} if "gain" in self.grading else {"epsilon": self.epsilon})
        if isinstance(target := grading.get("target"), Mapping):
            grading["target"] = improved(catalogue.construct(self.env, **self.params), target["share"])
        return Setting(self.env, learner, self.params, options, Data(**self.data), **grading)

    def experiment(self, learner: Any, options: Mapping[str, Any]) -> Experiment:
        """Give the runs in which the learner is not shown the class of models, unless it says that it reads it."""
        experiment = self.setting(learner, options).experiment()
        experiment = replace(experiment, learner=experiment.learner.without_class())
        return experiment if self.most_shift is None else Disguised.of(experiment, self.most_shift)


def improved(problem: Any, share: float) -> Floats:
    """[context, 1, state, action] the logging policy, with this share moved to the best of the actions that it takes.

    The best is judged by Q* at the first step. The problem has one model, and a variant for each context.
    """
    kernel, logging = exact.kernel_of(problem), problem.logging_policy()[:, 0]
    (q,) = deque(kernel.backups(kernel.probability, problem.horizon), 1)
    best = exact.best(np.where(logging > 0, q, -np.inf), error=np.asarray(1e-9))
    return np.asarray((1 - share) * logging + share * np.eye(problem.n_actions)[best])[:, None]


def fixed(tasks: Iterable[Task]) -> list[Task]:
    """List the measurements at a fixed m that go with these tasks. Tasks with one subject share that of the first."""
    found: dict[str, Task] = {}
    for task in tasks:
        if task.fixed_m is not None:
            found.setdefault(task.subject, replace(task, is_fixed=True, cap=task.fixed_m))
    return list(found.values())


@dataclass(frozen=True)
class Suite:
    name: str
    digest: str
    """The SHA-256 of the file's content, whatever its spacing and its line ends."""
    tasks: tuple[Task, ...]
    """Track by track, and each family from its smallest size up."""

    @property
    def tracks(self) -> list[str]:
        return list(dict.fromkeys(task.track for task in self.tasks))

    @functools.cached_property
    def by_name(self) -> dict[str, Task]:
        """Its tasks, and then their measurements at a fixed m."""
        return {task.name: task for task in (*self.tasks, *fixed(self.tasks))}

    def named_tracks(self, tracks: str | Iterable[str] | None) -> list[str]:
        """One track or several, checked and in the suite's order. None stands for all."""
        asked = (
            [] if tracks is None else [checks.choice("track", track, self.tracks) for track in checks.several(tracks)]
        )
        return [track for track in self.tracks if track in asked or not asked]

    def select(self, tracks: Iterable[str], quick: bool) -> list[Task]:
        """The tasks of these tracks; if `quick`, only the smallest of each family."""
        chosen = [task for track in tracks for task in self.tasks if task.track == track]
        return [sizes[0] for sizes in families(chosen).values()] if quick else chosen


def families(tasks: Iterable[Task]) -> dict[str, list[Task]]:
    grouped: dict[str, list[Task]] = {}
    for task in tasks:
        grouped.setdefault(task.family, []).append(task)
    return grouped


def load(name: str) -> Suite:
    return _read(checks.choice("suite", name, SUITES))


@functools.cache
def _read(name: str) -> Suite:
    tasks = json.loads((resources.files("hardcmdp.benchmarking") / f"{name}.json").read_bytes())
    digest = hashlib.sha256(json.dumps(tasks, sort_keys=True).encode()).hexdigest()
    return Suite(name, digest, tuple(Task(**task) for task in tasks))
