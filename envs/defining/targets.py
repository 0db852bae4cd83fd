"""The policy whose value is to be estimated, for each of a block of runs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import MAX_ENTRIES, Bools, Contexts, Floats, Ints, States, Truths, Variants
from hardcmdp.envs.defining.contexts import ContextLaw
from hardcmdp.envs.defining.solution import Solution
from hardcmdp.envs.defining.tables import policy_table
from hardcmdp.envs.exact import Nodes, Policy


@dataclass(frozen=True, eq=False)
class Target(Policy):
    solution: Solution
    """The exact values, under the law of contexts for which the value is asked."""
    _truth: Truths
    name: ClassVar[str]

    def probabilities(self, run: Ints, context: Contexts, step: int, state: States) -> Floats:
        """[node, action] the chance that it takes each action."""
        raise NotImplementedError

    def table(self) -> Floats:
        """[run, context, step, state, action] the same on a finite problem, read-only."""
        raise NotImplementedError

    def exact_values(self) -> Floats:
        """[run] its expected return in the run's true model. This is for the grader."""
        raise NotImplementedError

    def possible_models(self) -> Bools | bool:
        """[run, factor, model] which models of a finite class would have given this very target."""
        return True

    def differs(self) -> bool:
        """Whether it may differ between models."""
        return False

    def act(self, nodes: Nodes) -> Floats:
        return self.probabilities(nodes.run, nodes.context, nodes.step, nodes.state)

    def over(self, run: Ints, context: Contexts, step: int, state: States) -> Floats:
        """[run, episode, action] its chances at nodes that have two axes."""
        runs, contexts, states = (one.reshape(run.size, *one.shape[2:]) for one in (run, context, state))
        return self.probabilities(runs, contexts, step, states).reshape(*run.shape, self.problem.n_actions)

    def along(self, context: Contexts, steps: Sequence[Any]) -> Floats:
        """[run, episode, step, action] its chances at each step of the episodes."""
        run = np.indices(context.shape[:2])[0]
        return np.stack([self.over(run, context, number, step.state) for number, step in enumerate(steps)], axis=2)

    def logged(self, context: Contexts, steps: Sequence[Any]) -> Floats:
        """[run, episode, step] its chance of the action that was taken, which need not be its own."""
        taken = np.stack([step.action for step in steps], axis=-1)
        return np.take_along_axis(self.along(context, steps), taken[..., None], -1)[..., 0]

    @property
    def problem(self) -> Any:
        return self.solution.problem

    @property
    def law(self) -> ContextLaw:
        """The law of the contexts that the target sees."""
        return self.solution.law

    @property
    def by_context(self) -> bool:
        """Whether it may differ between two contexts of one variant."""
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        problem = self.problem
        problem.planner.need_table("the target is no table unless contexts and states are numbered")
        return len(self._truth), problem.n_contexts, problem.horizon, problem.n_states, problem.n_actions


@dataclass(frozen=True, eq=False)
class Given(Target):
    """The same policy in every model. Its chance of an action that is not open goes to the first that is."""

    chances: Floats
    """[context or 1, step or 1, state or 1, action]"""
    name = "given"

    def probabilities(self, run: Ints, context: Contexts, step: int, state: States) -> Floats:
        place: Any = tuple(
            at if length > 1 else 0 for at, length in zip((context, step, state), self.chances.shape, strict=False)
        )
        chances = np.broadcast_to(self.chances[place], (len(run), self.chances.shape[-1]))
        if (mask := self.problem.open_actions(state)) is None:
            return chances
        kept = chances * mask
        kept[np.arange(len(kept)), mask.argmax(1)] += (chances * ~mask).sum(1)
        return np.asarray(kept)

    @property
    def by_context(self) -> bool:
        return len(self.chances) > 1

    def table(self) -> Floats:
        shape, table = self.shape, self.chances
        if self.problem.open_actions(np.arange(self.problem.n_states)) is not None:
            context, state = np.indices((shape[1], shape[3]))
            table = np.stack([self.over(context, context, step, state) for step in range(shape[2])], axis=1)
        return np.broadcast_to(table, shape)

    def exact_values(self) -> Floats:
        models, place = np.unique(self._truth, axis=0, return_inverse=True)
        lost = self.solution.regrets(self, models) * self.problem.regret_unit
        return np.asarray((self.solution.optimal_values(models) - lost)[place.ravel()])


class Optimal(Target):
    """PLAN in each run's true model."""

    name = "optimal"

    def actions(self, variant: Variants, step: int | Ints, state: States) -> Ints:
        return self.problem.exact_solution.plan(variant, step, state)  # type: ignore[no-any-return]

    def probabilities(self, run: Ints, context: Contexts, step: int, state: States) -> Floats:
        variant = self.problem.model_class.variants_at(self._truth, run, context)
        return self._one_hot(self.actions(variant, step, state))

    def table(self) -> Floats:
        checks.size("The target's table", int(np.prod(self.shape)), 4 * MAX_ENTRIES)
        table = self._one_hot(self._by_variant()[self.problem.model_class.table(self._truth)])
        table.flags.writeable = False
        return table

    def exact_values(self) -> Floats:
        return self.solution.optimal_values(self._truth)

    def possible_models(self) -> Bools:
        of_model = self.problem.model_class.numbered_by(self._by_variant())
        return np.asarray(of_model[self._truth][..., None] == of_model)

    def differs(self) -> bool:
        return bool(self.problem.model_class.may_differ_in(self._by_variant))

    def _by_variant(self) -> Ints:
        """[variant, step, state] actions."""
        problem = self.problem
        return self.actions(*np.ix_(*map(np.arange, (problem.n_variants, problem.horizon, problem.n_states))))

    def _one_hot(self, action: Ints) -> Floats:
        return np.asarray(action[..., None] == np.arange(self.problem.n_actions), float)


class ExpertTarget(Optimal):
    """The expert of each run's true model."""

    name = "expert"

    def actions(self, variant: Variants, step: int | Ints, state: States) -> Ints:
        return np.asarray(self.problem.expert_actions(variant, step, state))

    def exact_values(self) -> Floats:
        lost = self.solution.expert_regrets(self._truth) * self.problem.regret_unit
        return np.asarray(super().exact_values() - lost)


def checked_target(problem: Any, given: Any) -> Any:
    """From what a user names as `target`, what makes it from a solution and the truths."""
    if isinstance(given, str) and not given.endswith(".npy"):
        if not problem.named_targets:
            raise checks.UsageError(f"on {type(problem).__name__}, give target as the probability of each action")
        return {"optimal": Optimal, "expert": ExpertTarget}[
            checks.choice(f"target on {type(problem).__name__}, other than an array,", given, problem.named_targets)
        ]
    return functools.partial(Given, chances=policy_table(problem, "target", given))
