"""How a learner learns. Each way is a method or two, and ours are written against the same ones as anyone's.

A method returns one policy for each run, or action values [run, context, step, state, action]. An `Evaluator`'s
returns `Estimates`.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hardcmdp.algorithms.learner import Learner
from hardcmdp.common import checks
from hardcmdp.common.arrays import Bools, Floats, Hashes, Ints
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.defining.targets import Target
from hardcmdp.envs.exact import Greedy, Policy, planning_cost
from hardcmdp.envs.sampling import ActionValues, Counts, Episodes, Simulator, distinct


class Estimates(NamedTuple):
    values: Floats
    """[run] the estimate of the target's expected return."""


Answer = Policy | Estimates


@dataclass(frozen=True, kw_only=True)
class Evaluator(Learner):
    """A learner that estimates the value of a target policy. Its protocol's method returns `Estimates`."""

    questions: ClassVar[tuple[str, ...]] = ("value",)

    def given(self, target: Target) -> Self:
        other = copy.copy(self)
        vars(other)["_target"] = target
        return other

    @property
    def target(self) -> Target:
        target: Target = vars(self)["_target"]
        return target


@dataclass(frozen=True, kw_only=True)
class OnRows(Learner):
    """A learner that is fitted on whole episodes."""

    def fit_episodes(self, episodes: Episodes[Any], rng: np.random.Generator) -> Answer:
        raise NotImplementedError

    def episode_cost(self, construction: Any) -> int:
        """About how many numbers it keeps for each episode of each run. This sets how many runs are made at once."""
        raise NotImplementedError

    def episode_entries(self, construction: Any) -> int:
        """The entries that one more episode adds to its arrays. This sets the largest m."""
        return self.episode_cost(construction)

    def informative_pairs(self, construction: Any) -> Bools | None:
        """Mark the only pairs [state, action] from which it learns, so that `iid` samples elsewhere are not drawn."""
        return None


@dataclass(frozen=True, kw_only=True)
class OnCounts(Learner):
    """A learner that is fitted on counts of transitions, at a cost that does not grow with m."""

    sees_steps: ClassVar[bool] = True
    """Whether the learner uses the step at which each transition was made."""

    def fit_counts(self, counts: Counts[Any], rng: np.random.Generator) -> Answer | Floats:
        raise NotImplementedError

    def fingerprint(self, construction: Any, step: int, pairs: Ints) -> Hashes:
        """Say which cells it tells apart, so that the others can be pooled. See `pooling.Fingerprint`."""
        return distinct(construction, step, pairs)

    def cost(self, construction: Any) -> int:
        """About how many numbers it works through in each run. This sets how many runs are made at once."""
        return int(construction.n_contexts * planning_cost(construction))

    def largest_array(self, construction: Any) -> int:
        """The entries of its largest array, for each run."""
        return self.cost(construction)

    def takes_counts(self, construction: Any) -> bool:
        """Whether counts serve it here. A learner that is also `OnRows` gets rows where they do not."""
        return bool(construction.planner.tabular)

    def check(self, construction: Any) -> None:
        construction.planner.need_table(f"{self.label} needs counts")


@dataclass(frozen=True, kw_only=True)
class Querying(OnCounts):
    """A learner that picks the pairs to sample, on `active` data."""

    def query(self, simulator: Simulator, m: int, rng: np.random.Generator) -> Policy | Floats:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Planning(OnCounts):
    """An online learner that plans each episode from the counts so far. `fit_counts` gives what it recommends."""

    def plan_episode(self, counts: Counts[Any], rng: np.random.Generator) -> ActionValues | Floats | Ints:
        raise NotImplementedError

    def replan(self, plan: Any, counts: Counts[Any], context: Ints, rng: np.random.Generator) -> Any:
        """Give what `plan_episode` would, after one episode that followed `plan`, in each run's `context` [run]."""
        return self.plan_episode(counts, rng)


@dataclass(frozen=True, kw_only=True)
class Playing(Learner):
    """An online learner that plays m episodes of one run in a Gymnasium environment, which env(**view) makes."""

    def learn(self, env: Callable[..., Any], construction: Construction, m: int, rng: np.random.Generator) -> Policy:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Staged(Playing):
    """An online learner that is trained once, and yields a policy after each number of episodes in `sizes`."""

    def learn_in_stages(
        self, env: Callable[..., Any], construction: Construction, sizes: Sequence[int], rng: np.random.Generator
    ) -> Iterator[Policy]:
        raise NotImplementedError


def takes_counts(learner: Learner, construction: Construction) -> bool:
    return isinstance(learner, OnCounts) and learner.takes_counts(construction)


def as_policy(answer: Answer | Floats, rng: np.random.Generator) -> Any:
    """Action values stand for the policy that is greedy in them. Any other answer stands for itself."""
    if isinstance(answer, Answer):
        return answer
    if np.ndim(answer) != 5 or np.isnan(answer).any():
        raise checks.UsageError("action values must be [run, context, step, state, action], with no NaN")
    return Greedy(lambda at: answer[at.run, at.context, at.step, at.state], len(answer), rng)
