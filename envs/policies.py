"""Policies, one for each of several runs, and their exact regret."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import MAX_ENTRIES, Floats, Ints, Values, chunks, derived, digest
from hardcmdp.envs import tables
from hardcmdp.envs.views import View

if TYPE_CHECKING:
    from hardcmdp.envs.construction import Construction

MAX_NODES = 2**22
"""The most situations, states or histories, in which a policy is evaluated at one step."""
THOROUGH = 1000
"""How many answers a policy gives, where it may be drawing its actions, before it is believed."""


class Nodes(NamedTuple):
    """The situations that policies can be in at one step."""

    run: Ints
    context: Ints
    step: int
    state: Values
    observation: Values
    """Only for a policy that has a view."""


def evaluate(
    construction: Construction,
    act: Callable[[Nodes], Values],
    run: Ints,
    context: Ints,
    variant: Ints,
    view: View | None = None,
) -> Floats:
    """[case] the exact expected return of each case, a run's policy in a context and a variant.

    Probability flows forwards through the kernel, so only what the policy can reach costs anything. Paths that meet
    are merged, unless the view remembers the way there. `act` returns [node] actions or [node, action] probabilities.
    """
    chance, start = construction.start_law()
    case = np.repeat(np.arange(len(run)), len(chance))
    first = np.tile(np.arange(len(chance)), len(run))
    weight, state, path = chance[first], start[first], digest(case, first)
    observation = view.observe(context[case], 0, state) if view else None
    total = np.zeros(len(run))
    for step in range(construction.horizon):
        action = act(Nodes(run[case], context[case], step, state, observation))
        node = np.arange(len(case))
        if action.ndim == 2:
            node, taken = np.nonzero(action)
            case, state, weight, action = case[node], state[node], weight[node] * action[node, taken], taken
        action = action.astype(int)
        outcomes = construction.outcomes(variant[case], state, action)
        total += np.bincount(case, weight * sum(chance * reward for chance, _, reward in outcomes), len(run))
        if step == construction.horizon - 1:
            break

        weights = np.concatenate([weight * chance for chance, _, _ in outcomes])
        kept = np.flatnonzero(weights > 0)
        parent = kept % len(case)
        state = np.concatenate([np.broadcast_to(following, case.shape) for _, following, _ in outcomes])[kept]
        state = state.astype(int)
        if view is not None and view.remembers:
            path, one, merged = np.unique(digest(path[node[parent]], action[parent], state), True, True)
        elif len(run) * construction.n_states < 4 * len(kept):  # dense, so that there is no need to sort
            place = case[parent] * construction.n_states + state
            last = np.full(len(run) * construction.n_states, -1)
            last[place] = np.arange(len(place))
            one, merged = last[last >= 0], (np.cumsum(last >= 0) - 1)[place]
        else:
            _, one, merged = np.unique(digest(case[parent], state), True, True)
        limit = min(MAX_NODES, MAX_ENTRIES // observation.shape[1]) if observation is not None else MAX_NODES
        remedy = "A deterministic policy, or one that sees no history, reaches fewer"
        checks.size(f"The number of situations that the policy reaches at step {step + 1}", len(one), limit, remedy)
        weight, state, parent = np.bincount(merged, weights[kept]).astype(float), state[one], parent[one]
        case = case[parent]
        if view and observation is not None:
            observation = view.observe(context[case], step + 1, state, observation[node[parent]], action[parent])
    return total


@derived
def _breadth(construction: Construction) -> int:
    """About the most outcomes that one deterministic policy meets at one step."""
    if not construction.finite:
        return 16 * len(construction.start_law()[0])
    slots, start = tables.kernel(construction).reward.shape[-1], len(construction.start_law()[0])
    states = max(map(len, tables.reachable(construction)))
    return int(8 * slots * min(states, start * slots ** min(construction.horizon, 20)))


def variants(construction: Construction, truth: Ints) -> Ints:
    """[run, context] the variants of the true models [run, factor]."""
    return tables.assignment(construction)[truth].reshape(len(truth), -1)


def average(construction: Construction, by_variant: Floats, truth: Ints) -> Floats:
    """[run] the mean over contexts of a quantity [variant]."""
    return by_variant[variants(construction, truth)] @ tables.context_weights(construction)


class Policy:
    """What a learner returns."""

    view: View | None = None

    def act(self, nodes: Nodes) -> Values:
        """[node] actions, or [node, action] probabilities."""
        raise NotImplementedError

    def regrets(self, construction: Construction, truth: Ints) -> Floats:
        """[run] each run's exact regret under its true model [run, factor]."""
        variant = variants(construction, truth)
        run, context = np.indices(variant.shape).reshape(2, -1)
        values = [
            evaluate(construction, self.act, run[part], context[part], variant.ravel()[part], self.view)
            for part in chunks(variant.size, _breadth(construction), 2**20)
        ]
        lost = construction.optimal_values()[variant] - np.concatenate(values).reshape(variant.shape)
        return np.asarray(lost @ tables.context_weights(construction) / construction.regret_unit)


@dataclass(frozen=True)
class Uniform(Policy):
    n_actions: int

    def act(self, nodes: Nodes) -> Floats:
        return np.full((len(nodes.run), self.n_actions), 1 / self.n_actions)


@dataclass(frozen=True)
class Member(Policy):
    """A member of a policy class. Its regret is a lookup for each context."""

    policies: tables.PolicyClass
    hypothesis: Ints
    """[run, factor]"""

    def act(self, nodes: Nodes) -> Ints:
        factor, context = np.divmod(nodes.context, self.policies.assignment.shape[1])
        table = self.policies.assignment[self.hypothesis[nodes.run, factor], context]
        return np.asarray(self.policies.actions[table, nodes.step, nodes.state])

    def regrets(self, construction: Construction, truth: Ints) -> Floats:
        table = self.policies.assignment[self.hypothesis].reshape(len(truth), -1)
        lost = table_regrets(construction, self.policies, variants(construction, truth), table)
        return lost @ tables.context_weights(construction)


def table_regrets(construction: Construction, policies: tables.PolicyClass, variant: Ints, table: Ints) -> Floats:
    """The regret of each of a class's tables in the matching variant. Each pair is evaluated once, when first met."""
    known = _known_regrets(construction, policies)
    pair = variant * len(policies.actions) + table
    lost = known[pair]
    if np.isnan(lost.sum()):
        missing = np.unique(pair[np.isnan(lost)])
        for part in chunks(len(missing), _breadth(construction), 2**20):
            variant, table = np.divmod(missing[part], len(policies.actions))
            values = evaluate(
                construction, lambda at: policies.actions[at.run, at.step, at.state], table, table, variant
            )
            known[missing[part]] = (construction.optimal_values()[variant] - values) / construction.regret_unit
        lost = known[pair]
    return np.asarray(lost)


@derived
def _known_regrets(construction: Construction, policies: tables.PolicyClass) -> Floats:
    entries = construction.n_variants * len(policies.actions)
    checks.size("The table of regrets (variants × policies)", entries, MAX_ENTRIES)
    return np.full(entries, np.nan)


class Outside(Policy):
    """Someone else's policy: a function of one observation, or an object whose `predict` takes many.

    For each observation it gives an action, or a probability for each action.
    """

    def __init__(self, policy: Any, view: View, n_actions: int, asks: int = 0) -> None:
        if not (hasattr(policy, "predict") or callable(policy)):
            raise checks.UsageError(
                f"a policy is a function of an observation or has a predict method, and {policy!r:.60} is neither"
            )
        self.policy, self.view, self.n_actions, self.asks = policy, view, n_actions, asks

    def regrets(self, construction: Construction, truth: Ints) -> Floats:
        self._again = self.asks / construction.horizon
        return super().regrets(construction, truth)

    def act(self, nodes: Nodes) -> Values:
        """With `asks`, it is asked until it has given about that many more answers in all, which must agree."""
        answers = self._ask(nodes)
        for _ in range(math.ceil(self._again / len(answers))):
            if np.shape(again := self._ask(nodes)) != answers.shape or abs(again - answers).max() > 1e-9:
                raise checks.UsageError(
                    "its policy answers differently when asked twice. Break ties when fitting, or return "
                    "probabilities in place of drawing an action"
                )
        return answers

    def _ask(self, nodes: Nodes) -> Values:
        seen = nodes.observation.copy()  # the policy may write on it
        answers = self.policy.predict(seen) if hasattr(self.policy, "predict") else [self.policy(one) for one in seen]
        try:
            answers = np.asarray(answers, dtype=float)
        except (TypeError, ValueError):
            raise checks.UsageError(f"the policy must return actions or probabilities, not {answers!r:.80}") from None
        if answers.shape == (len(seen), self.n_actions) and self.n_actions > 1:
            return checks.distribution("the policy's probabilities", answers)
        if answers.size != len(seen):
            raise checks.UsageError(
                f"for {len(seen)} observations the policy returned shape {answers.shape}: "
                f"it must return one action, or {self.n_actions} probabilities, for each"
            )
        wrong = np.flatnonzero(~np.isin(answers.ravel(), np.arange(self.n_actions)))
        if len(wrong):
            raise checks.UsageError(
                f"the policy returned the invalid action {answers.ravel()[wrong[0]]:g} for the observation "
                f"{nodes.observation[wrong[0]].tolist()!r:.200}: actions are the integers 0 to {self.n_actions - 1}"
            )
        return answers.ravel().astype(int)
