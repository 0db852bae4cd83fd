"""Structural risk minimisation for Q-learning (Murphy, remark 2 after Theorem 1)."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import expressible, population, ties
from hardcmdp.algorithms.regression import Linear, Stage, backward, least_squares, residuals
from hardcmdp.algorithms.stages import Regime, TrialLearner, regressions, width
from hardcmdp.arrays import TIE, Floats, Ints
from hardcmdp.bounds import murphy
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Counts
from hardcmdp.envs.episodes import Episodes
from hardcmdp.envs.policies import Policy
from hardcmdp.envs.trial import Trial

FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class StructuralRiskQ(TrialLearner):
    """Batch Q-learning with each of the trial's feature sets, keeping the one with the least penalised error."""

    penalty: str = "bound"
    """"bound" for the right-hand side of remark 2, at δ = 0.1, or "cv" for five-fold cross-validation."""

    name: ClassVar[str] = "srm-q"

    def __post_init__(self) -> None:
        checks.choice("penalty", self.penalty, ["bound", "cv"])
        if self.features is not None:
            raise checks.UsageError("srm-q chooses the feature set itself: leave features out, or use batch-q")

    def check(self, construction: Trial) -> None:
        super().check(construction)
        if len(construction.feature_sets) < 2:
            raise checks.UsageError(
                f"srm-q chooses among feature sets, and {type(construction).__name__} has one. Use batch-q"
            )
        for name in construction.feature_sets if self.penalty == "bound" else ():
            if not population.bounded(construction, name):
                raise checks.UsageError(
                    f"the bound needs bounded rewards and features, which {name} lacks. Use penalty=cv"
                )

    def fit(self, batch: Counts | Episodes, rng: np.random.Generator) -> "Chosen":
        trial = batch.construction
        assert isinstance(trial, Trial)
        regimes, risks = [], []
        for name in trial.feature_sets:
            stages = regressions(batch, name)
            fits = backward(stages, least_squares)
            regimes.append(Regime(trial, name, fits, len(stages[0].weight), rng))
            risks.append(_held_out(stages) if self.penalty == "cv" else _bound(trial, name, stages, fits))
        risk = np.stack(risks, axis=-1)
        return Chosen(regimes, ties.best(-risk, rng, error=TIE * risk))

    def needs_rows(self, construction: Trial) -> bool:
        return self.penalty == "cv" or super().needs_rows(construction)

    def feature_set(self, trial: Trial) -> str:
        """The widest, which decides the cost."""
        return max(trial.feature_sets, key=lambda name: width(trial, name))

    def class_regrets(self, construction: Trial) -> Floats:
        return np.asarray(
            np.min([expressible.least_regrets(construction, name) for name in construction.feature_sets], 0)
        )


@dataclass(frozen=True)
class Chosen(Policy):
    """Each run's choice among regimes."""

    regimes: Sequence[Regime]
    choice: Ints

    def regrets(self, construction: Construction, truth: Ints) -> Floats:
        return np.asarray(np.choose(self.choice, [regime.regrets(construction, truth) for regime in self.regimes]))


def _squared_errors(stages: Sequence[Stage], fits: Sequence[Linear]) -> Floats:
    """[run, stage] Σ (R_t + max Q_{t+1} − Q_t)² over the rows."""
    return np.stack([(s.weight * gap**2).sum(-1) for s, gap in zip(stages, residuals(stages, fits), strict=True)], -1)


def _bound(trial: Trial, name: str, stages: Sequence[Stage], fits: Sequence[Linear]) -> Floats:
    n = max(1, int(stages[0].weight[0].sum()))
    terms = murphy.remark_2_terms(population.constants(trial, name), _squared_errors(stages, fits) / n, n=n, delta=0.1)
    return np.asarray(10**terms.estimation + 10**terms.complexity)


def _held_out(stages: Sequence[Stage]) -> Floats:
    """[run] the squared error on each fold of a fit to the others. Episodes are independent, so any split is random."""
    fold = np.arange(stages[0].weight.shape[1]) % FOLDS

    def only(rows: Ints) -> list[Stage]:
        return [dataclasses.replace(stage, weight=stage.weight * rows) for stage in stages]

    errors = [_squared_errors(only(fold == k), backward(only(fold != k), least_squares)) for k in range(FOLDS)]
    return np.asarray(np.sum(errors, axis=(0, 2)))
