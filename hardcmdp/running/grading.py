"""Whether a run succeeds, given its loss. A single answer has one grader, and the floor's sets another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms.bayes.aim import Aim
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import Deriving, Floats, Truths, derived
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.defining.solution import Solution
from hardcmdp.estimating.curve import Tally
from hardcmdp.running.questions import Question

MARGIN = 100
"""ε must be this many times what rounding can do to a loss."""


@dataclass(frozen=True, eq=False)
class Grader(Deriving):
    """A run succeeds if its loss is at most ε, up to rounding."""

    question: Question
    learner: Learner
    epsilon: float

    @property
    def construction(self) -> Construction:
        return self.question.construction

    @property
    def solution(self) -> Solution:
        return self.question.solution

    def losses(self, answer: Any, truth: Truths) -> Floats:
        """[run] how far each run's answer falls short in its true model."""
        return self.question.losses(answer, truth, self.learner)

    @derived
    def aim(self) -> Aim:
        return self.question.aim(self.epsilon, self.learner)

    def tally(self, losses: Floats, played: Floats, runs: slice) -> Tally:
        """Tally some of the runs, given each one's loss and its cumulative regret."""
        found = Tally.of(losses[runs], np.count_nonzero(losses[runs] <= self.epsilon + self.question.rounding()))
        cumulative = Tally.of(played[runs])
        return found._replace(played=cumulative.total, played_squares=cumulative.squares)

    def check(self) -> None:
        """Refuse an ε that rounding could decide. At ε = 0, the least gap between two actions stands for it."""
        error = self.question.rounding() + self.learner.resolution(self.construction)
        needed, what = self.epsilon, f"epsilon, unless it is 0, must be at least {MARGIN * error:.2g}"
        if not needed:
            needed = self.construction.planner.least_gap(1e-4) if MARGIN * error > 1e-4 else np.inf
            what = f"two actions differ by only {needed:.2g}"
        if needed < MARGIN * error:
            raise checks.UsageError(
                f"{what} here, where rounding in double precision can move a value by {error:.2g}. "
                "Subtract a constant from the rewards, or make the largest penalty smaller"
            )


class Membership(Grader):
    """The floor's run succeeds if the truth is in its set. In place of a loss, it tallies its chance of failing."""

    def losses(self, answer: Any, truth: Truths) -> Floats:
        """[run, 3] whether the set holds the truth, the posterior mass outside it, and whether an answer serves it."""
        return np.column_stack([answer.holds(truth), (1 - answer.mass).clip(0), answer.served])

    def tally(self, losses: Floats, played: Floats, runs: slice) -> Tally:
        holds, outside, served = losses[runs].T
        return Tally.of(outside, holds.sum())._replace(unserved=int(np.sum(served == 0)))


GRADERS: dict[str, type[Grader]] = {"single": Grader, "set": Membership}
"""The grader for each `answer` that a learner may give."""
