"""How many samples does a learner need on a provably hard problem, and is the theorem's rate right?"""

import importlib
from typing import TYPE_CHECKING, Any

from hardcmdp.registry import CONSTRUCTIONS, NAMESPACE, register

__version__ = "1.1.0"

for _name, _construction in CONSTRUCTIONS.items():
    register(f"{NAMESPACE}/{_name}", _construction)

# Importing the package only registers the ids. The rest loads on first use, since SciPy alone would double the time.
_HOMES = {
    "completeness_error": "algorithms.fqi",
    "Population": "algorithms.population",
    "UsageError": "checks",
    "main": "cli.app",
    "construct": "envs.catalogue",
    "CMDP": "envs.cmdp",
    "ArrayCMDP": "envs.cmdps.arrays",
    "Outcome": "envs.construction",
    "Batch": "envs.episodes",
    "sample": "envs.export",
    "Env": "envs.single",
    "Trial": "envs.trial",
    "ArrayTrial": "envs.trials.enumerated",
    "VectorEnv": "envs.vector",
    "check_learner": "measuring.contract",
    "LearnerError": "measuring.guard",
    "guarantees": "measuring.guarantees",
    "measure": "measuring.measure",
    "Measurement": "measuring.result",
    "plot": "reporting.figures",
    "inventory": "reporting.inventory",
    "report": "reporting.report",
    "run": "reporting.report",
    "score": "reporting.scoring",
    "fit_table": "tables.fit",
}
__all__ = [
    "CMDP",
    "ArrayCMDP",
    "ArrayTrial",
    "Batch",
    "Env",
    "LearnerError",
    "Measurement",
    "Outcome",
    "Population",
    "Trial",
    "UsageError",
    "VectorEnv",
    "check_learner",
    "completeness_error",
    "construct",
    "fit_table",
    "guarantees",
    "inventory",
    "main",
    "measure",
    "plot",
    "register",
    "report",
    "run",
    "sample",
    "score",
]

if TYPE_CHECKING:
    from hardcmdp.algorithms.fqi import completeness_error
    from hardcmdp.algorithms.population import Population
    from hardcmdp.checks import UsageError
    from hardcmdp.cli.app import main
    from hardcmdp.envs.catalogue import construct
    from hardcmdp.envs.cmdp import CMDP
    from hardcmdp.envs.cmdps.arrays import ArrayCMDP
    from hardcmdp.envs.construction import Outcome
    from hardcmdp.envs.episodes import Batch
    from hardcmdp.envs.export import sample
    from hardcmdp.envs.single import Env
    from hardcmdp.envs.trial import Trial
    from hardcmdp.envs.trials.enumerated import ArrayTrial
    from hardcmdp.envs.vector import VectorEnv
    from hardcmdp.measuring.contract import check_learner
    from hardcmdp.measuring.guarantees import guarantees
    from hardcmdp.measuring.guard import LearnerError
    from hardcmdp.measuring.measure import measure
    from hardcmdp.measuring.result import Measurement
    from hardcmdp.reporting.figures import plot
    from hardcmdp.reporting.inventory import inventory
    from hardcmdp.reporting.report import report, run
    from hardcmdp.reporting.scoring import score
    from hardcmdp.tables.fit import fit_table
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'hardcmdp' has no attribute {name!r}")
        return getattr(importlib.import_module(f"hardcmdp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
