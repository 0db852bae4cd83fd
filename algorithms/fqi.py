"""CMDP-FQI (Nair & Doshi-Velez, Algorithm 1), and the completeness error of its class of functions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import ties
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import MAX_ENTRIES, ROUNDING, TIE, Floats, Hashes, Ints, derived
from hardcmdp.envs import tables
from hardcmdp.envs.cmdp import CMDP, checked_mu
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Cells, Counts
from hardcmdp.envs.hypotheses import Sums, signature, spread, typical
from hardcmdp.envs.policies import Nodes, Policy


@dataclass(frozen=True, kw_only=True)
class FittedQIteration(Learner):
    """Algorithm 1: for l = 1 … L steps to go, regress every sample's r + max Q(s′, ·, θ, l − 1) on F."""

    functions: str = "class"
    """"class" for the models' optimal Q-functions, or "tabular" for every table, with unseen pairs at 0."""

    name: ClassVar[str] = "fqi"
    problems: ClassVar[type[Construction]] = CMDP
    kinds: ClassVar[tuple[str, ...]] = ("iid", "explore", "expert")
    sees_steps: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.choice("functions", self.functions, ["class", "tabular"])

    def fit(self, batch: Counts, rng: np.random.Generator) -> Policy:
        return _over_class(batch, rng) if self.functions == "class" else _over_tables(batch, rng)

    def fingerprint(self, construction: CMDP, step: int, pairs: Ints) -> Hashes:
        cells = super().fingerprint(construction, step, pairs)
        if self.functions == "tabular":
            return cells
        return np.asarray(cells * _functions_differ(construction)[:, pairs, None])

    def cost(self, construction: CMDP) -> int:
        if self.functions == "tabular":
            return construction.n_contexts * tables.planning_cost(construction)
        return max(construction.n_contexts * construction.n_actions, construction.n_factors * construction.n_models)


def _over_tables(batch: Counts, rng: np.random.Generator) -> Policy:
    """The least-squares table is each pair's mean target, so this is PLAN in the empirical model."""
    kernel, cells = tables.kernel(batch.construction), batch.cells
    seen = batch.tally(kernel.reward.shape, cells.state, cells.action, cells.slot)
    q = list(kernel.backups(seen / np.maximum(seen.sum(-1, keepdims=True), 1), batch.construction.horizon))[::-1]
    return ties.Greedy(lambda at: q[at.step][at.run, at.context, at.state], len(seen), rng)


def _over_class(batch: Counts, rng: np.random.Generator) -> Policy:
    """With f = base + d and target y, the squared loss is Σ n·(d² + 2d·(base − y)), up to a term that all f share."""
    chosen = [np.zeros(batch.n.shape[:2], int)]  # with no steps to go, every function is 0
    for level in _regressions(batch.cells):
        residual = level.residual[chosen[-1]]
        squares = level.squares(batch.n)
        loss, error = squares + 2 * level.departures(batch.n * residual), TIE * squares
        if level.uneven is not None:  # compare with the leader, so that a large departure that both share cancels
            leader = level.uneven[loss.argmin(-1)]
            for f, departure in enumerate(level.uneven):
                squares[..., f] = (batch.n * (departure - leader) ** 2).sum(-1)
                loss[..., f] = squares[..., f] + 2 * (batch.n * (departure - leader) * (leader + residual)).sum(-1)
            error = TIE * squares
        chosen.append(ties.best(-loss, rng, error))

    q, assignment = tables.optimal_q(batch.construction), tables.assignment(batch.construction)

    def values(at: Nodes) -> Floats:
        to_go = batch.construction.horizon - at.step
        factor, context = np.divmod(at.context, assignment.shape[1])
        return np.asarray(q[to_go - 1, assignment[chosen[to_go][at.run, factor], context], at.state])

    return ties.Greedy(values, len(batch.n), rng)


class _Regression(NamedTuple):
    departures: Sums
    squares: Sums
    residual: Floats
    """[hypothesis, cell] base − y, where the target y uses that hypothesis's function for one step fewer."""
    uneven: Floats | None
    """[hypothesis, cell] the departures, where they span so many powers of ten that the large would drown the small."""


def _regressions(cells: Cells) -> Iterable[_Regression]:
    """One for each number of steps to go. They are kept for the next batch if they are small enough."""
    small = cells.construction.horizon * cells.construction.n_models * len(cells.step) <= MAX_ENTRIES
    return _kept(cells) if small else _levels(cells)


@derived
def _kept(cells: Cells) -> list[_Regression]:
    return list(_levels(cells))


def _levels(cells: Cells) -> Iterator[_Regression]:
    q, assignment = tables.optimal_q(cells.construction), tables.assignment(cells.construction)
    value = np.zeros(q.shape[1:3])
    for functions in q:
        departures = spread(_departures(functions), assignment, cells.context, cells.state, cells.action)
        target = cells.reward + spread(value, assignment, cells.context, cells.following)
        base = typical(functions)[cells.state, cells.action]
        sizes = abs(departures[departures != 0])
        uneven = (
            departures
            if sizes.max(initial=0) > 1000 * max(sizes.min(initial=np.inf), 1e-3 * min(1, abs(functions).max()))
            else None
        )
        yield _Regression(Sums(departures), Sums(departures**2), base - target, uneven)
        value = tables.largest(functions)


def _departures(functions: Floats) -> Floats:
    """[variant, state, action] each function less the typical one, with rounding error taken for 0."""
    departures = functions - typical(functions)
    return np.where(abs(departures) > ROUNDING * abs(functions), departures, 0)


@derived
def _functions_differ(construction: CMDP) -> Any:
    """[context of a factor, pair] whether any function departs from the typical one, at any level."""
    departs = np.any([_departures(functions) != 0 for functions in tables.optimal_q(construction)], axis=0)
    return signature(departs.reshape(len(departs), -1), tables.assignment(construction)) != 0


def completeness_error(construction: CMDP, model: Any = 0, mu: Any = None, functions: Any = None) -> float:
    """Definition A.1.2's ε_{F,F}: the largest, over l and f in F, of min_g ‖g(·, l + 1) − T_l f(·, l)‖² under μ × P.

    F is the models' optimal Q-functions, or `functions` [f, context, steps to go − 1, state, action]. `mu` is
    [state, action], and uniform by default.
    """
    kernel, weights = tables.kernel(construction), tables.context_weights(construction)
    shape = kernel.reward.shape[:2]
    law = checked_mu(construction, mu)
    truth = construction.variants(model, np.arange(len(weights)))
    factors = np.arange(len(weights)).reshape(construction.n_factors, -1)
    if functions is None:
        q, assignment = tables.optimal_q(construction), tables.assignment(construction)
        checks.size(
            "The class of functions (functions × contexts × its table)", assignment.size * q[:, 0].size, MAX_ENTRIES
        )
        members = q[:, assignment]  # [level, f, context of a factor, state, action]
    else:
        members = checks.array("functions", functions)
        members = checks.array("functions", members, (len(members), len(weights), construction.horizon, *shape))
        members, factors = np.moveaxis(members, 2, 0), factors.reshape(1, -1)

    errors = np.zeros(construction.horizon)
    for contexts in factors:  # a product's errors add up over its factors
        root = np.sqrt(weights[contexts, None, None] * law)
        value = np.zeros(members.shape[1:4])
        for level, candidates in enumerate(members):
            backed = (kernel.probability[truth[contexts]] * (kernel.reward + value[..., kernel.successor])).sum(-1)
            errors[level] += max((((candidates - image) * root) ** 2).sum((1, 2, 3)).min() for image in backed)
            value = candidates.max(-1)
    return float(errors.max())
