"""Murphy's Q-learning: in a batch (equations 3 and 4), and one trajectory at a time (section 3)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import estimators
from hardcmdp.algorithms.regression import Linear, Predictor, backward, least_squares
from hardcmdp.algorithms.stages import Regime, TrialLearner, regressions
from hardcmdp.arrays import Floats
from hardcmdp.envs.counts import Counts
from hardcmdp.envs.episodes import Episodes
from hardcmdp.envs.trial import Trial


@dataclass(frozen=True, kw_only=True)
class BatchQ(TrialLearner):
    """Backwards in time, regress R_t + max Q_{t+1} on the features: by least squares, or with any regressor."""

    regressor: Any = None
    """A scikit-learn regressor, as "module:Class", a class or an instance."""
    regressor_options: Mapping[str, Any] = field(default_factory=dict)

    name: ClassVar[str] = "batch-q"

    def __post_init__(self) -> None:
        if not isinstance(self.regressor_options, Mapping) or (self.regressor_options and self.regressor is None):
            raise checks.UsageError("regressor_options must be a mapping of keywords, and needs a regressor")
        if self.regressor is not None:
            from sklearn.base import is_regressor

            object.__setattr__(self, "regressor", estimators.build(self.regressor, self.regressor_options))
            if not is_regressor(self.regressor):
                raise checks.UsageError(f"regressor must be a regressor, and {type(self.regressor).__name__} is not")

    def fit(self, batch: Counts | Episodes, rng: np.random.Generator) -> Regime:
        def regress(features: Floats, targets: Floats, weight: Floats) -> Predictor:
            if self.regressor is None:
                return least_squares(features, targets, weight)
            fitted = estimators.fit(self.regressor, features[0], targets[0].copy(), rng)
            return lambda rows: np.reshape(fitted.predict(rows[0].copy()) if rows.size else [], (1, -1))

        trial = batch.construction
        assert isinstance(trial, Trial)
        name = self.feature_set(trial)
        stages = regressions(batch, name)
        return Regime(trial, name, backward(stages, regress), len(stages[0].weight), rng)

    def needs_rows(self, construction: Trial) -> bool:
        return self.foreign or super().needs_rows(construction)

    def class_regrets(self, construction: Trial) -> Floats:
        if self.foreign:
            raise self.refuse_class()
        return super().class_regrets(construction)

    @property
    def foreign(self) -> bool:
        return self.regressor is not None

    @property
    def label(self) -> str:
        return f"{self.name} with {type(self.regressor).__name__}" if self.foreign else self.name


@dataclass(frozen=True, kw_only=True)
class IncrementalQ(TrialLearner):
    """One pass from θ = 0: after each trajectory, last stage first, θ_t += α·(R_t + max Q_{t+1} − Q_t)·q_t."""

    decay: float = 0.7
    """The k-th step α is (1 + k/10)^−decay over the stage's largest ‖q‖² so far."""

    name: ClassVar[str] = "incremental-q"

    def __post_init__(self) -> None:
        checks.real("decay", self.decay, 0, 1, "[]")

    def fit(self, batch: Episodes, rng: np.random.Generator) -> Regime:
        trial = batch.construction
        assert isinstance(trial, Trial)
        name, (runs, m) = self.feature_set(trial), batch.context.shape
        # θ_t never affects a later stage, so a whole pass over each stage, last first, makes the same updates.
        future = np.zeros((runs, m))
        fits = []
        for stage in reversed(regressions(batch, name)):
            largest = np.maximum.accumulate((stage.features**2).sum(-1), axis=1)
            step = (1 + np.arange(m) / 10) ** -self.decay / np.where(largest > 0, largest, 1)
            target = stage.reward + future
            theta = np.zeros((m + 1, runs, stage.features.shape[-1]))  # before any trajectory, and after each
            for k, q in enumerate(stage.features.swapaxes(0, 1)):
                theta[k + 1] = theta[k] + (step[:, k] * (target[:, k] - np.vecdot(theta[k], q)))[:, None] * q
            if stage.options:
                future = np.max([np.vecdot(theta[1:].swapaxes(0, 1), option) for option in stage.options], axis=0)
            fits.append(Linear(theta[-1]))
        return Regime(trial, name, fits[::-1], runs, rng)

    def needs_rows(self, construction: Trial) -> bool:
        return True
