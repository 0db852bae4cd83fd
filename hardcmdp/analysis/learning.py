"""Batch Q-learning on the stages' designs: Murphy's equations (3) and (4), by the code that the studies run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms.backward import backward
from hardcmdp.algorithms.trial.least_squares import Linear, Stage, least_squares
from hardcmdp.analysis.matrices import ModelMatrix
from hardcmdp.analysis.whitening import whiten
from hardcmdp.arrays import Bools, Floats, Ints
from hardcmdp.envs.exact import best, largest

MAX_ENTRIES = 100_000_000
"""Of the participants times the coefficients of all stages."""
MAX_VALUES = 50_000_000
"""Of the participants times one stage's treatments times the runs."""
ERROR = 5e-12
"""How far rounding can move a fitted value, as a share of the largest."""


@dataclass(frozen=True)
class Learned:
    """What one stage learned. All but `actions` describe the first run."""

    coefficients: Floats
    value: float
    """The mean over participants of the largest Q."""
    actions: Ints
    """[run, participant] the best action, the lowest of those tied; -1 for those not treated at this stage."""
    tied: int


def learn(designs: Sequence[ModelMatrix], rewards: Sequence[Floats], training: Bools) -> list[Learned]:
    """Fit once for each row of training [run, participant]. The first run must train on everyone."""
    n_runs, n_participants = training.shape
    entries = n_participants * sum(len(design.names) for design in designs)
    checks.size("the number of rows times coefficients", entries, MAX_ENTRIES, "Use fewer rows or smaller models")
    values = n_participants * n_runs * max(len(design.treatment.names) for design in designs)
    checks.size("the number of rows times treatments times fits", values, MAX_VALUES, "Use fewer rows or folds")
    features = [design.matrix() for design in designs]
    options = [_Options(design, whiten(matrix, design)) for design, matrix in zip(designs, features, strict=True)]
    stages = [  # weights as booleans take an eighth of the memory, and a participant's next row is their own
        Stage(matrix[None], training & design.treated, reward[None], slice(None), later)
        for design, matrix, reward, later in zip(designs, features, rewards, [*options[1:], ()], strict=True)
    ]
    return list(map(_read_off, options, backward(stages[::-1], _regress)))


@dataclass(frozen=True)
class _Options(Sequence[Floats]):
    """Each action's features, built when asked for, so that memory does not grow with the number of actions."""

    design: ModelMatrix
    basis: Floats

    def __len__(self) -> int:
        return len(self.design.treatment.names)

    def __getitem__(self, action: Any) -> Any:
        return self.design.matrix(range(len(self))[action], self.basis)[None]


@dataclass(frozen=True)
class _Q:
    """Linear for those treated at the stage. The others have no choice there, and carry back their own target."""

    linear: Linear
    untreated: Bools
    carried: Floats

    def __call__(self, features: Floats) -> Floats:
        values = self.linear(features)
        values[:, self.untreated] = self.carried
        return values


def _regress(stage: Stage, targets: Floats) -> _Q:
    """Least squares, one run at a time: together, they would each hold a copy of the features."""
    features, weight = stage.features, stage.weight
    targets = np.broadcast_to(targets, weight.shape)
    fits = [least_squares(features, targets[[run]], weight[[run]]).coefficients for run in range(len(weight))]
    untreated = weight[0] == 0
    return _Q(Linear(np.vstack(fits)), untreated, targets[:, untreated])


def _read_off(options: _Options, fitted: _Q) -> Learned:
    q, treated = np.stack([fitted(features) for features in options], axis=-1), options.design.treated
    error = ERROR * abs(largest(q)).max(1)[:, None, None]
    lowest, highest = best(q, error), q.shape[-1] - 1 - best(q[:1, :, ::-1], error[:1])
    return Learned(
        coefficients=options.basis @ fitted.linear.coefficients[0],
        value=float(largest(q[0]).mean()),
        actions=np.where(treated, lowest, -1).astype(np.int16),
        tied=int((lowest[0] != highest[0])[treated].sum()),
    )
