"""Classes of Q-functions that regression fits: every table, and linear functions; on counts, and on rows."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from hardcmdp.algorithms.trial.least_squares import pseudo_inverse
from hardcmdp.common.arrays import ROUNDING, Bools, Contexts, Floats, Ints, States
from hardcmdp.envs import exact
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.defining.features import design_matrix, feature_table, features_at, n_features, own_features
from hardcmdp.envs.exact import Nodes, Policy, settled
from hardcmdp.envs.sampling import Episodes

LARGEST_TARGET = 1e100
"""Linear fits can diverge over a long horizon. A target is cut off here, far beyond any use and short of overflow."""


class LeastSquares:
    """Weighted least squares of least norm, with a ridge if asked, on features [run or 1, row, feature]."""

    def __init__(self, features: Floats, weights: Floats, ridge: float) -> None:
        self.features, self.weights = features, weights
        gram = (features * weights[..., None]).mT @ features
        self.inverse = pseudo_inverse(gram + ridge * np.eye(features.shape[-1]))
        self._feature_sizes, self._inverse_sizes = abs(features), abs(self.inverse)

    def solve(self, target: Floats) -> tuple[Floats, Floats]:
        """Find θ [run, feature] from the targets [run, row], and how far rounding can have moved each entry."""
        weighted = (self.weights * target.clip(-LARGEST_TARGET, LARGEST_TARGET))[..., None]
        theta = self.inverse @ (self.features.mT @ weighted)
        gross = self._inverse_sizes @ (self._feature_sizes.mT @ abs(weighted))
        return theta[..., 0], ROUNDING * gross[..., 0]

    def widths(self, features: Floats) -> Floats:
        """[run, row] √(φᵀΛ⁻¹φ) at features [run or 1, row, feature]."""
        return np.asarray(np.sqrt(np.vecdot(features @ self.inverse, features).clip(0)))


def _zeroed(value: Floats, error: Floats) -> Floats:
    """What only rounding keeps from 0 is 0, so that terms which cancel leave a tie."""
    return np.where(abs(value) > error, value, 0)


# On counts, a Q is a table [run, context, state, action]. A row is a pair, and its target is the mean of its samples'.


class Empirical(Protocol):
    """The empirical model of each run's data, as `Counts` has it."""

    @property
    def construction(self) -> Any: ...
    @property
    def visits(self) -> Floats: ...
    @property
    def mean_reward(self) -> Floats: ...
    def next_mean(self, value: Floats) -> Floats: ...


class Tables:
    """Every table, with unseen pairs at 0."""

    def __init__(self, counts: Empirical) -> None:
        self.counts, self.reward = counts, counts.mean_reward
        self._masked = exact.kernel_of(counts.construction).masked
        self._valued: tuple[Floats, Floats] | None = None

    def best_next(self, q: Floats, to_go: int) -> Floats:
        return self.counts.next_mean(self._value(q))

    def best_actions(self, q: Floats) -> Bools:
        """[run, context, state, action] mark the available actions whose values are the largest, to within rounding."""
        return exact.tied(self._masked(q), self._value(q))

    def regress(self, target: Floats, to_go: int) -> Floats:
        return target

    def regresses_alike_from(self, to_go: int) -> bool:
        """Whether `regress` does the same with these steps to go as with any more."""
        return True

    def _value(self, q: Floats) -> Floats:
        """[run, context, state] the largest value of an available action. That of the last table is kept."""
        if self._valued is None or self._valued[0] is not q:
            self._valued = q, exact.largest(self._masked(q))
        return self._valued[1]


def unit_of(construction: Construction) -> float:
    """Give the factor on a bonus or a penalty that is written for rewards in [0, 1]: their range, if that is over 1."""
    least, most = construction.reward_range
    return float(max(1.0, most - least))


class OneHotTables(Tables):
    """Linear functions of one-hot features, whose Λ is diagonal."""

    def __init__(self, counts: Empirical, ridge: float, scale: float) -> None:
        super().__init__(counts)
        diagonal = np.maximum(counts.visits + ridge, 1)
        self._shrinkage, self._penalty = counts.visits / diagonal, scale / np.sqrt(diagonal)

    def regress(self, target: Floats, to_go: int) -> Floats:
        return np.asarray(target * self._shrinkage - self._penalty)


class LinearTables(Tables):
    """φᵀθ, less `scale`·√(φᵀΛ⁻¹φ), with Λ = `ridge`·I + Σφφᵀ."""

    def __init__(self, counts: Empirical, ridge: float, scale: float) -> None:
        super().__init__(counts)
        self._features = design_matrix(counts.construction)
        self._sizes = abs(self._features)
        self._fit = LeastSquares(self._features[None], self._by_fit(counts.visits), ridge)
        self._penalty = scale and scale * self._fit.widths(self._features[None])

    def regress(self, target: Floats, to_go: int) -> Floats:
        theta, error = self._fit.solve(self._by_fit(target))
        q = _zeroed(theta @ self._features.T, error @ self._sizes.T) - self._penalty
        return np.asarray(q.reshape(len(target), -1, len(self._features)).mT.reshape(target.shape))

    def _by_fit(self, table: Floats) -> Floats:
        """Lay a table out as [fit, row]. Each run has one fit, or one for each action."""
        n_rows = len(self._features)
        return table.reshape(len(table), n_rows, -1).mT.reshape(-1, n_rows)


def linear_tables(counts: Empirical, ridge: float = 0.0, scale: float = 0.0) -> Tables:
    return (LinearTables if own_features(counts.construction) else OneHotTables)(counts, ridge, scale)


def linear_cost(problem: Construction) -> int:
    """The entries of the largest array that linear functions add, for each run on counts."""
    return feature_table(problem).size + n_features(problem) ** 2 if own_features(problem) else 0


# On rows, a Q is a function of nodes. A row is a sample [run, episode·step].

QFunction = Callable[[Ints, Contexts, States], Floats]
"""(run [...], context [...], state [...]) -> [..., action]"""


class LinearSamples:
    """φᵀθ, less `scale`·√(φᵀΛ⁻¹φ), with Λ = `ridge`·I + Σφφᵀ, on the rows of some of each run's episodes."""

    def __init__(self, episodes: Episodes[Any], part: slice = slice(None), ridge: float = 0, scale: float = 0) -> None:
        self.problem = episodes.construction
        self.state, self.action, self.reward, self.following = (
            np.concatenate([one[:, part] for one in field], axis=1) for field in zip(*episodes.steps, strict=True)
        )
        self.context = np.concatenate([episodes.context[:, part]] * len(episodes.steps), axis=1)
        self.run = np.indices(self.action.shape)[0]
        features = features_at(self.problem, self.context, self.state, self.action)
        self._fit, self._scale = LeastSquares(features, np.ones(self.action.shape), ridge), scale

    def best_next(self, q: QFunction, to_go: int) -> Floats:
        return exact.largest(q(self.run, self.context, self.following))

    def regress(self, target: Floats, to_go: int) -> QFunction:
        theta, error = self._fit.solve(target)

        def value(run: Ints, context: Contexts, state: States, action: int) -> Floats:
            features = features_at(self.problem, context, state, np.full(state.shape, action))
            mean = _zeroed(np.vecdot(features, theta[run]), np.vecdot(abs(features), error[run]))
            return np.asarray(mean - self._scale * self._widths(run, features) if self._scale else mean)

        actions = range(self.problem.n_actions)
        return lambda run, context, state: np.stack([value(run, context, state, action) for action in actions], -1)

    def _widths(self, run: Ints, features: Floats) -> Floats:
        """One entry of φ at a time, so that no node needs a copy of its run's Λ⁻¹."""
        inverse, entries = self._fit.inverse, range(features.shape[-1])
        squares = sum(features[..., k] * np.vecdot(inverse[run, k], features) for k in entries)
        return np.asarray(np.sqrt(np.maximum(squares, 0)))


class GreedyInFunctions(Policy):
    """Greedy in a function for each step. A seed settles each run's ties, in the same way for all its contexts."""

    def __init__(self, q: list[QFunction], runs: int, rng: np.random.Generator) -> None:
        self.q, self.seeds = q, rng.integers(2**62, size=runs)

    def act(self, nodes: Nodes) -> Ints:
        values = self.q[nodes.step](nodes.run, nodes.context, nodes.state)
        return settled(values, self.seeds[nodes.run], nodes.step, nodes.state)
