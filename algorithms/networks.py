"""scikit-learn's networks, with a faster gradient for the kind that the studies fit many thousands of times.

That kind has one hidden layer of rectified units, and is fitted by L-BFGS to unweighted rows. The first weights, the
loss, the optimiser and the predictions are scikit-learn's, and any other kind of fit is left to it entirely. Two of its
private methods are overridden, so tests hold the first steps of a fit to scikit-learn's own.
"""

from typing import Any

import numpy as np
from sklearn import neural_network

from hardcmdp.arrays import Floats


def squared_error(output: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Give the loss and the error of each output [output, row]. As in scikit-learn, only the loss is their mean."""
    error = output - target
    return error**2 / (2 * len(error)), error


def logistic_loss(output: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Do the same for outputs that are log-odds."""
    losses = np.log1p(np.exp(-abs(output))) + np.maximum(output, 0) - output * target
    return _capped(losses), (1 + np.tanh(output / 2)) / 2 - target


def softmax_loss(output: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Do the same for outputs that are log-probabilities, up to a term for each row."""
    output = output - output.max(0)
    odds = np.exp(output)
    total = odds.sum(0)
    return _capped(np.log(total) - output) * target, odds / total - target


def _capped(losses: Floats) -> Floats:
    """scikit-learn counts no probability as less than the machine's epsilon."""
    return np.asarray(np.minimum(losses, -np.log(np.finfo(losses.dtype).eps)))


LOSSES = {"identity": squared_error, "logistic": logistic_loss, "softmax": softmax_loss}
"""By scikit-learn's name for the activation of the last layer."""


class _RowsLast:
    """Rows are the last axis of each array here. scikit-learn has the few units last, on which NumPy is slow."""

    _rows: tuple[Floats, Floats] | None = None
    """During a fit, the inputs [input, row] with a last input of 1, and the targets [output, row]."""

    def _fit_lbfgs(self: Any, x: Any, y: Any, *rest: Any) -> None:
        """Since its version 1.7, scikit-learn passes the rows' weights first among the rest."""
        one_layer = self.n_layers_ == 3 and self.activation == "relu" and self.out_activation_ in LOSSES
        dense, weighted = isinstance(x, np.ndarray), isinstance(rest[0], np.ndarray)
        if one_layer and dense and not weighted:
            self._rows = np.array([*x.T, np.ones(len(x))], x.dtype), np.array(y.T, x.dtype, order="C")
        try:
            super()._fit_lbfgs(x, y, *rest)  # type: ignore[misc]
        finally:
            self._rows = None

    def _loss_grad_lbfgs(self: Any, weights: Floats, *rest: Any) -> Any:
        """Give the penalised mean loss and its gradient, in which the coefficients come before the intercepts."""
        if self._rows is None:
            return super()._loss_grad_lbfgs(weights, *rest)  # type: ignore[misc]
        inputs, target = self._rows
        self._unpack(weights.astype(inputs.dtype, copy=False))
        (first, second), (first_intercept, second_intercept) = self.coefs_, self.intercepts_

        hidden = np.concatenate([first, first_intercept[None]]).T @ inputs
        np.maximum(hidden, np.zeros_like(inputs[0]), out=hidden)  # which is twice as fast against a row as against 0
        losses, error = LOSSES[self.out_activation_](second.T @ hidden + second_intercept[:, None], target)

        hidden_error = np.dot(second, error)
        hidden_error *= hidden > 0
        of_first, of_second = inputs @ hidden_error.T, hidden @ error.T
        gradient = np.concatenate([of_first[:-1].ravel(), of_second.ravel(), of_first[-1], error.sum(1)])
        coefficients = weights[: first.size + second.size]
        gradient[: len(coefficients)] += self.alpha * coefficients
        loss = losses.sum(dtype=float) + self.alpha / 2 * (coefficients @ coefficients)
        return loss / target.shape[1], gradient / target.shape[1]


class MLPClassifier(_RowsLast, neural_network.MLPClassifier):  # type: ignore[misc]
    """scikit-learn's classifier of this name."""


class MLPRegressor(_RowsLast, neural_network.MLPRegressor):  # type: ignore[misc]
    """scikit-learn's regressor of this name."""
