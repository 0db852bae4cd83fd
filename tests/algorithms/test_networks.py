"""The studies' networks, against the scikit-learn classes that they stand for."""

import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network

from hardcmdp.algorithms import networks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TARGETS = {
    "a number": ("MLPRegressor", lambda rows, rng: rng.normal(size=rows)),
    "three numbers": ("MLPRegressor", lambda rows, rng: rng.normal(size=(rows, 3))),
    "two classes": ("MLPClassifier", lambda rows, rng: np.arange(rows) % 2),
    "five classes": ("MLPClassifier", lambda rows, rng: 3 * (np.arange(rows) % 5)),
    "three labels": ("MLPClassifier", lambda rows, rng: rng.integers(2, size=(rows, 3))),
}


def both(name, x, y, fitting=None, **options):
    """Fit our class of this name, and scikit-learn's."""
    options = {"solver": "lbfgs", "max_iter": 3, "random_state": 0, "hidden_layer_sizes": [5]} | options
    return [getattr(module, name)(**options).fit(x, y, **fitting or {}) for module in (networks, neural_network)]


def weights(network):
    return np.concatenate([part.ravel() for part in network.coefs_ + network.intercepts_])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3)])
@pytest.mark.parametrize("target", TARGETS)
def test_the_first_steps_of_a_fit_are_scikit_learns(target, dtype, tolerance, seed):
    """Later steps drift apart, as two processors' do, since L-BFGS amplifies rounding."""
    rng, (name, draw) = np.random.default_rng(seed), TARGETS[target]
    rows, inputs, units = rng.integers(11, 300), rng.integers(1, 14), int(rng.integers(1, 40))
    x, y = rng.normal(size=(rows, inputs)).astype(dtype), draw(rows, rng)
    ours, theirs = both(name, x, y, hidden_layer_sizes=[units], alpha=10 ** rng.uniform(-4, 1), random_state=seed)
    assert weights(ours) == pytest.approx(weights(theirs), abs=tolerance)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=tolerance)


@pytest.mark.parametrize("target", ["two classes", "five classes"])
def test_a_confident_mistake_costs_what_it_does_in_scikit_learn(target):
    """Inputs this large saturate the first weights' outputs, and a tolerance this loose keeps those weights."""
    rng, (name, draw) = np.random.default_rng(0), TARGETS[target]
    ours, theirs = both(name, 1e6 * rng.normal(size=(50, 3)), draw(50, rng), tol=1e9)
    assert ours.loss_ > 5
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-9)


@pytest.mark.parametrize("target", TARGETS)
def test_the_gradient_in_use_is_ours(target, monkeypatch):
    """If scikit-learn renamed its private methods, the fits would stay right and only become slow."""
    rng, (name, draw) = np.random.default_rng(0), TARGETS[target]
    monkeypatch.setattr(getattr(networks, name), "_backprop", None)
    assert both(name, rng.normal(size=(40, 2)), draw(40, rng))[0].n_iter_ == 3


@pytest.mark.parametrize("options", [{"hidden_layer_sizes": [3, 4]}, {"activation": "tanh"}, {"solver": "adam"}])
def test_other_networks_are_left_to_scikit_learn(options):
    x = np.random.default_rng(0).normal(size=(30, 3))
    assert np.array_equal(*map(weights, both("MLPRegressor", x, x[:, 0] ** 2, **options)))


def test_sparse_and_weighted_rows_are_left_to_scikit_learn():
    x = np.random.default_rng(0).random((30, 3))
    assert np.array_equal(*map(weights, both("MLPRegressor", sparse.csr_array(x), x[:, 0])))
    if "sample_weight" in inspect.signature(neural_network.MLPRegressor.fit).parameters:
        assert np.array_equal(*map(weights, both("MLPRegressor", x, x[:, 0], {"sample_weight": x[:, 1]})))
