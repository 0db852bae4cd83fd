"""The learners that score models by the likelihood of the outcomes seen (Nair & Doshi-Velez, section 5)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from hardcmdp.algorithms import ties
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import Floats, Hashes, Ints, derived
from hardcmdp.envs import tables
from hardcmdp.envs.cmdp import CMDP
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Cells, Counts
from hardcmdp.envs.hypotheses import Sums, signature, spread, typical
from hardcmdp.envs.policies import Member, Policy
from hardcmdp.envs.simulator import Simulator

IMPOSSIBLE = -1e200
"""log 0, finite so that a count of 0 times it is 0."""


def log_ratios(construction: Construction, pairs: Ints) -> Floats:
    """[variant, ..., slot] each outcome's log-probability, less the typical variant's, so that most are 0."""
    ratios = tables.kernel(construction).probability[:, *np.divmod(pairs, construction.n_actions)]
    base = typical(ratios)
    base = np.where(base > 0, base, ratios.max(0))
    agree, never = np.isclose(ratios, base, rtol=1e-14, atol=0), ratios <= 0
    with np.errstate(divide="ignore", invalid="ignore"):
        np.log(np.divide(ratios, base, out=ratios), out=ratios)
    ratios[never] = IMPOSSIBLE
    ratios[agree] = 0
    return ratios


@derived
def log_likelihood(cells: Cells) -> Sums:
    """counts [..., cell] -> [..., hypothesis] log-likelihoods, up to a term that all share."""
    construction = cells.construction
    pairs, place = np.unique(cells.state * construction.n_actions + cells.action, return_inverse=True)
    ratios = log_ratios(construction, pairs)
    return Sums(spread(ratios, tables.assignment(construction), cells.context, place, cells.slot))


@dataclass(frozen=True, kw_only=True)
class ModelBased(Learner):
    """Maximum likelihood over the class, then PLAN in the chosen model."""

    name: ClassVar[str] = "model-based"
    problems: ClassVar[type[Construction]] = CMDP
    kinds: ClassVar[tuple[str, ...]] = ("iid", "explore", "expert")
    sees_steps: ClassVar[bool] = False

    def fit(self, batch: Counts, rng: np.random.Generator) -> Policy:
        return Member(tables.plans(batch.construction), ties.best(log_likelihood(batch.cells)(batch.n), rng))

    def fingerprint(self, construction: CMDP, step: int, pairs: Ints) -> Hashes:
        return signature(log_ratios(construction, pairs), tables.assignment(construction))

    def cost(self, construction: CMDP) -> int:
        return max(construction.n_contexts, construction.n_factors * construction.n_models)


@dataclass(frozen=True, kw_only=True)
class Posterior(ModelBased):
    """PLAN in the posterior-mean model, from a uniform prior. Its policy need be no single model's."""

    name: ClassVar[str] = "posterior"

    def fit(self, batch: Counts, rng: np.random.Generator) -> Policy:
        construction, kernel = batch.construction, tables.kernel(batch.construction)
        scores = log_likelihood(batch.cells)(batch.n)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        by_variant = weights.reshape(-1, construction.n_models) @ _holders(construction)
        mean_model = np.tensordot(by_variant.reshape(len(scores), -1, construction.n_variants), kernel.probability, 1)
        q = list(kernel.backups(mean_model, construction.horizon))[::-1]
        return ties.Greedy(lambda at: q[at.step][at.run, at.context, at.state], len(scores), rng)

    def cost(self, construction: CMDP) -> int:
        return construction.n_contexts * max(construction.n_variants, tables.planning_cost(construction))


@derived
def _holders(construction: Construction) -> sparse.csr_array:
    """[hypothesis, context·variant] 1 where the hypothesis gives the context that variant."""
    assignment = tables.assignment(construction)
    hypothesis, context = np.indices(assignment.shape).reshape(2, -1)
    where = hypothesis, context * construction.n_variants + assignment.ravel()
    shape = len(assignment), assignment.shape[1] * construction.n_variants
    return sparse.csr_array((np.ones(assignment.size), where), shape)


@dataclass(frozen=True, kw_only=True)
class Halving(ModelBased):
    """Sequential halving: sample where the surviving models differ, keep the likelier half, and PLAN in the last."""

    name: ClassVar[str] = "halving"
    kinds: ClassVar[tuple[str, ...]] = ("active",)

    def query(self, simulator: Simulator, m: int, rng: np.random.Generator) -> Policy:
        construction = simulator.cells.construction
        survivors = construction.n_models
        rounds = (survivors - 1).bit_length()
        scores = np.zeros((*simulator.shape, survivors))
        alive = np.ones(scores.shape, bool)
        for index in range(rounds):
            budget = simulator.contexts((m + rounds - 1 - index) // rounds)
            if budget.any():
                scores += log_likelihood(simulator.cells)(simulator.ask(_in_turn(budget, simulator.differ(alive), rng)))
            survivors = (survivors + 1) // 2
            alive = ties.best_few(np.where(alive, scores, -np.inf), survivors, rng)
        return Member(tables.plans(construction), alive.argmax(-1))


def _in_turn(budget: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
    """[..., pair] deal each budget [...] out to the wanted pairs in turn, from a random one on."""
    count = np.maximum(wanted.sum(-1, keepdims=True), 1)
    turn = np.cumsum(wanted, axis=-1) - 1 - rng.integers(count)
    each, spare = np.divmod(budget[..., None], count)
    return np.asarray(wanted * (each + (turn + count * (turn < 0) < spare)))
