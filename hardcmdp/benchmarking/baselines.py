"""The learners whose results are shipped. `python -m hardcmdp.benchmarking.make_baselines` measures them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hardcmdp.benchmarking import reading, suite
from hardcmdp.benchmarking.entrant import Tuned
from hardcmdp.benchmarking.result import Benchmark

FOLDER = Path(__file__).parent / "stored"
TREES = {"n_estimators": 10}


class Baseline(NamedTuple):
    name: str
    learner: str
    options: Mapping[str, Any] = {}
    quick: bool = False
    track: str | None = None
    max_runs: int | None = None
    fixed: bool = False

    def path(self, suite: str, folder: Path = FOLDER) -> Path:
        return folder / suite / f"{self.name.replace(' ', '-')}.json"


BASELINES = (
    *(Baseline(name, name) for name in ("bayes", "model-based", "posterior", "fqi", "dpl", "psrl")),
    Baseline("tabular fqi", "fqi", {"functions": "tabular"}),
    Baseline("linear fqi", "fqi", {"functions": "linear"}),
    Baseline("lcb", "lcb"),
    Baseline("linear lcb", "lcb", {"functions": "linear"}),
    *(Baseline(name, name) for name in ("spibb", "shrinkage")),
    Baseline("tabular dpl", "dpl", {"policies": "tabular"}),
    Baseline("stationary dpl", "dpl", {"policies": "stationary"}),
    *(Baseline(name, name) for name in ("ucbvi", "batch-q", "srm-q")),
    *(Baseline(name, name, quick=True) for name in ("incremental-q", "policy-search", "dr")),
    *(Baseline(name, name) for name in ("is", "wis", "fqe")),
    Baseline("linear fqe", "fqe", {"functions": "linear"}),
    Baseline("ExtraTreesRegressor", "sklearn.ensemble:ExtraTreesRegressor", TREES, quick=True, track="offline"),
    Baseline("ExtraTreesClassifier", "sklearn.ensemble:ExtraTreesClassifier", TREES, quick=True),
    Baseline("LinearRegression", "sklearn.linear_model:LinearRegression", quick=True),
    Baseline("LogisticRegression", "sklearn.linear_model:LogisticRegression", {"C": 1000}, quick=True),
    Baseline("DQN", "stable_baselines3:DQN", quick=True, track="online", max_runs=40),
    Baseline("PPO", "stable_baselines3:PPO", quick=True, track="online", max_runs=8),
)


def _tuned(by_family: Mapping[str, tuple[Any, Any, Any, Any]]) -> Tuned:
    """Name an option's values on real-v1: an offline family has one for its fixed m, and then one for each task."""
    families = suite.families(suite.load("real-v1").select(["offline"], quick=False))
    return Tuned(
        (task.name, value)
        for family, tasks in families.items()
        for task, value in zip(suite.fixed(tasks) + tasks, by_family[family], strict=True)
    )


# These are what docs/tuning.py chooses.
LCB_SCALE = {
    "offline/icu-sepsis": (0.1, 0.2, 0.1, 0.2),
    "offline/sepsis-skilled": (0.2, 0.2, 0.2, 0.2),
    "offline/sepsis-uniform": (0.01, 0.1, 0.1, 0.01),
    "offline/frozen-lake": (0.001, 0.001, 0.001, 0.001),
    "offline/rainy-taxi": (0.001, 0.3, 0.3, 0.001),
}
LCB_FUNCTIONS = {
    **dict.fromkeys(LCB_SCALE, ("tabular", "tabular", "tabular", "tabular")),
    "offline/sepsis-uniform": ("linear", "tabular", "linear", "linear"),
}
SPIBB_LEAST = {
    "offline/icu-sepsis": (10, 10, 30, 50),  # not the script's 20, which fails again near the cap
    "offline/sepsis-skilled": (5, 10, 10, 10),
    "offline/sepsis-uniform": (3, 5, 3, 2),
    "offline/frozen-lake": (5, 3, 1, 1),
    "offline/rainy-taxi": (1, 1, 1, 1),
}

REAL_BASELINES = (
    *(Baseline(name, name) for name in ("shrinkage", "fqi", "dpl", "lcb", "spibb")),
    Baseline("tuned lcb", "lcb", {"scale": _tuned(LCB_SCALE), "functions": _tuned(LCB_FUNCTIONS)}, track="offline"),
    Baseline("tuned spibb", "spibb", {"least": _tuned(SPIBB_LEAST)}, track="offline"),
    *(Baseline(name, name) for name in ("is", "wis", "dr", "fqe")),
    *(Baseline(f"linear {name}", name, {"functions": "linear"}) for name in ("fqi", "lcb", "fqe")),
    Baseline("BatchConstrained", "hardcmdp.benchmarking.examples:BatchConstrained"),
    Baseline("ForestQ", "hardcmdp.benchmarking.examples:ForestQ", quick=True),
    Baseline("ConservativeQ", "hardcmdp.benchmarking.examples:ConservativeQ", fixed=True),
)
BY_SUITE = {"v1": BASELINES, "real-v1": REAL_BASELINES}


@functools.cache
def stored(name: str) -> tuple[Benchmark, ...]:
    return tuple(reading.read(baseline.path(name)) for baseline in BY_SUITE[name])
