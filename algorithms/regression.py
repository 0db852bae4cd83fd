"""Backward induction by regression: Murphy's equations (3) and (4), and Algorithm 1 of Nair & Doshi-Velez."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hardcmdp.arrays import ROUNDING, Floats, Ints, Values

Predictor = Callable[[Floats], Floats]
"""A fitted Q-function: features [run or 1, row, feature] -> values [run, row]."""
Fitted = TypeVar("Fitted", bound=Predictor)


@dataclass(frozen=True)
class Stage:
    """The weighted rows of one stage's regression, for several runs at once. A run axis of 1 is shared by all."""

    features: Floats
    """[run, row, feature] of each row's history and the action taken there."""
    weight: Values
    """[run, row] how many trajectories each row stands for."""
    reward: Floats
    """[run, row] their mean reward."""
    successor: Ints
    """[row] which of the next stage's nodes the row leads to, or -1 where nothing follows."""
    options: Sequence[Floats]
    """For each action, the features [run, node, feature] that it would have at each of this stage's nodes."""

    def q(self, fitted: Predictor) -> Floats:
        """[run, node, action] the fitted value of each action at each node."""
        return np.stack([fitted(features) for features in self.options], axis=-1)


@dataclass(frozen=True)
class Linear:
    """Q = θ·q(history, action), with coefficients θ [run, feature]."""

    coefficients: Floats
    error: Floats | None = None
    """[run, feature] how far rounding can have moved each."""

    def __call__(self, features: Floats) -> Floats:
        if len(features) == 1:
            return np.asarray(self.coefficients @ features[0].T)
        return (features @ self.coefficients[..., None])[..., 0]


def target(stage: Stage, following: Stage | None, fitted: Predictor | None) -> Floats:
    """[run, row] R_t + max_a Q_{t+1}, where Q_{t+1} was fitted on the following stage, and is 0 after the last."""
    if following is None or fitted is None:
        return stage.reward
    best = np.maximum.reduce([fitted(features) for features in following.options])
    ended = np.zeros((len(best), 1))
    return stage.reward + np.hstack([best, ended])[:, stage.successor]


def backward(stages: Sequence[Stage], regress: Callable[[Floats, Floats, Floats], Fitted]) -> list[Fitted]:
    """Equation (3): from the last stage to the first, regress(features, target, weight). Returns each stage's Q."""
    fits: list[Fitted] = []
    following, fitted = None, None
    for stage in reversed(stages):
        following, fitted = stage, regress(stage.features, target(stage, following, fitted), stage.weight)
        fits.append(fitted)
    return fits[::-1]


def residuals(stages: Sequence[Stage], fits: Sequence[Predictor]) -> list[Floats]:
    """For each stage, [run, row] R_t + max_a Q_{t+1} − Q_t."""
    later = zip([*stages[1:], None], [*fits[1:], None], strict=True)
    return [target(stage, *after) - fit(stage.features) for stage, fit, after in zip(stages, fits, later, strict=True)]


def least_squares(features: Floats, targets: Floats, weight: Floats) -> Linear:
    """Equation (4), from each run's sufficient statistics; the minimum-norm solution where features are dependent.

    The normal equations square the condition number, so features should be of comparable scale.
    """
    n_rows, width = features.shape[1:]
    if len(features) == 1 and np.count_nonzero(features[0], axis=1).max(initial=0) <= 1:  # a table: no system to solve
        squares = weight @ features[0] ** 2
        squares, gross = np.where(squares > 0, squares, 1), (weight * abs(targets)) @ abs(features[0])
        return Linear((weight * targets) @ features[0] / squares, ROUNDING * gross / squares)
    if len(features) == 1 and len(weight) > width:  # shared rows: one product serves every run
        outer = features[0, :, :, None] * features[0, :, None, :]
        gram = (weight @ outer.reshape(n_rows, width * width)).reshape(-1, width, width)
        moment = (weight * targets) @ features[0]
    else:
        weighted = (features * weight[..., None]).mT
        gram, moment = weighted @ features, (weighted @ targets[..., None])[..., 0]
    inverse = _pseudo_inverse(gram)
    theta = np.vecdot(inverse, moment[:, None])
    # Skeel's bound, with |q|·|y| summed by Cauchy and Schwarz.
    gross = np.sqrt(np.diagonal(gram, 0, 1, 2) * np.vecdot(weight * targets, targets)[:, None])
    return Linear(
        theta, ROUNDING * np.vecdot(abs(inverse), (np.vecdot(abs(gram), abs(theta)[:, None]) + gross)[:, None])
    )


def _pseudo_inverse(gram: Floats) -> Floats:
    """A plain inverse is several times faster, and serves wherever it is provably as good."""
    index = np.arange(gram.shape[-1])
    diagonal = gram[:, index, index]
    used = diagonal > 0  # a feature that is 0 on every row stands apart, whatever is put on its diagonal
    gram = gram.copy()
    gram[:, index, index] = diagonal = np.where(used, diagonal, np.maximum(diagonal.max(-1, keepdims=True), 1e-300))
    # Scaled to a unit diagonal, the smallest eigenvalue is at least the determinant over e.
    singular = np.linalg.slogdet(gram)[1] - np.log(diagonal).sum(-1) < np.log(1e-5)
    inverse = np.empty_like(gram)
    inverse[~singular] = np.linalg.inv(gram[~singular])
    inverse[singular] = np.linalg.pinv(gram[singular], rcond=1e-13, hermitian=True)
    return np.asarray(inverse * used[:, None])
