"""Stable-Baselines3's algorithms as online learners."""

import contextlib
import inspect
import math
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from hardcmdp.algorithms.adapters.budget import Budget, BudgetSpent
from hardcmdp.algorithms.adapters.users import Adapter


@dataclass(frozen=True, kw_only=True)
class StableBaselines(Adapter):
    """A Stable-Baselines3 algorithm, trained for exactly m episodes, and judged by its deterministic policy."""

    options: Mapping[str, Any]
    kinds = ("online",)

    def settings(self) -> dict[str, Any]:
        return dict(self.options)

    def play(self, env: Budget, m: int, rng: np.random.Generator) -> Any:
        from stable_baselines3.common.logger import HumanOutputFormat, Logger
        from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

        horizon, defaults = env.construction.horizon, inspect.signature(self.learner).parameters
        steps = m * horizon
        options = {"policy": "MlpPolicy", "device": "cpu", "seed": int(rng.integers(2**31))} | dict(self.options)
        if not issubclass(self.learner, OnPolicyAlgorithm):
            # A reward moves back one step with each update of the target, so the budget must hold many for each step.
            scaled = {
                "buffer_size": steps,
                "learning_starts": steps // 10,
                "target_update_interval": steps // (8 * horizon),
            }
            options = {
                key: max(min(n, defaults[key].default), 1) for key, n in scaled.items() if key in defaults
            } | options
        elif "n_steps" not in options:  # whole rollouts must fit the budget, or the last steps would teach nothing
            rollout = defaults["n_steps"].default
            options["n_steps"] = max(2, steps // max(1, math.ceil(steps / rollout)))
        with warnings.catch_warnings(), contextlib.suppress(BudgetSpent):
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            agent = self.learner(env=env, **options)
            if not options.get("tensorboard_log"):  # its own logger would leave an empty folder behind for each run
                agent.set_logger(Logger(None, [HumanOutputFormat(sys.stdout)] if options.get("verbose") else []))
            agent.learn(steps)
        return SimpleNamespace(predict=lambda seen: agent.predict(seen, deterministic=True)[0])
