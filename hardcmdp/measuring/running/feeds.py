"""Feeds: the ways in which a source's data reach a learner, and what a run then costs.

The true model is used to draw the data, and is never passed on to the learner.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp.algorithms.bayes.posterior import propensities_tell
from hardcmdp.algorithms.learner import Learner
from hardcmdp.algorithms.protocols import as_policy
from hardcmdp.common import checks
from hardcmdp.common.arrays import MAX_ENTRIES, Bools, Deriving, Floats, Truths, derived
from hardcmdp.envs.exact import kernel_of
from hardcmdp.envs.sampling import CountSampler, Lockstep, Simulator, Source, counting, episodes
from hardcmdp.envs.sampling.lockstep import Corrected
from hardcmdp.envs.sampling.sources import Iid
from hardcmdp.measuring.running.questions import Question
from hardcmdp.measuring.searching.curve import Curves, Tally
from hardcmdp.measuring.searching.plans import Fixed, FixedPasses, Plan, Run, Search, SearchByPasses
from hardcmdp.measuring.searching.search import MAX_SAMPLES

BLOCK_ENTRIES = 2**19
"""A block holds as many runs as keep its arrays about this size."""


@dataclass(frozen=True, eq=False)
class Feed(Deriving):
    """The data reach the learner as counts, at a cost that hardly grows with m."""

    source: Source
    learner: Any
    """A `Learner` with the protocol that this kind of feed calls."""
    question: Question
    search: ClassVar[type[Search]] = Search
    fixed: ClassVar[type[Fixed]] = Fixed
    beyond_limit: ClassVar[str] = "One run would take too long. Ask for less"
    """The end of the message that refuses too large an m: why there is a limit, and what to do."""

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        """Draw m samples in each of the true models [run, factor], and return the learner's answers to them."""
        return as_policy(self.briefed(truth).fit_counts(self.sampler().draw(truth, m, rng), rng), rng)

    def policies(self, truth: Truths, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[Any, Floats]]:
        """For each size, yield the policies, and the cumulative regrets [run] of any episodes that were played."""
        return ((self.fit(truth, m, rng), np.zeros(len(truth))) for m in sizes)

    def carry_out(self, plan: Plan, run: Run) -> Curves:
        """Carry out the plan with `run`, and return its curves. A computed floor overrides this, and makes no runs."""
        return plan.carry_out(run)

    def briefed(self, truth: Truths) -> Any:
        """Return a fresh learner for these runs. It is told only what the question says, such as each run's target."""
        return self.question.briefed(self.learner.fresh(), truth)

    def learner_cost(self) -> int:
        """About how many numbers the learner works through, for each run on counts and for each episode on rows."""
        return int(self.learner.cost(self.source.construction))

    def largest_array(self) -> int:
        """The entries of the learner's largest array, for each run on counts and for each episode on rows."""
        return int(self.learner.largest_array(self.source.construction))

    def block(self, m: int) -> int:
        """How many runs are made at once."""
        return BLOCK_ENTRIES // int(max(self.sampler().cost, self.learner_cost()))

    def caps(self) -> tuple[int, int, float]:
        """Return a search's default `max_samples`, its default `max_runs` times δ, and its `Goal.beyond`."""
        return 10**9, 10**5, 16 if self.sampler().cost > counting.DENSE else math.inf

    def limit(self) -> int:
        """The largest m that can be asked for."""
        return MAX_SAMPLES

    def checked_size(self, name: str, m: Any, least: int) -> int:
        """Return an m that a user asks for, or refuse it if it is past the limit."""
        size = checks.integer(name, m, least, MAX_SAMPLES)
        checks.size(f"For this problem and learner, {name}", size, self.limit(), self.beyond_limit)
        return size

    def probe(self, m: int) -> int:
        """The size at which a learner's runs are checked for independence, before those at m."""
        return m

    def cumulative(self, tally: Tally) -> Tally | None:
        """The runs' cumulative regrets, if they have any."""
        return None

    def facts(self, largest: int) -> dict[str, Any]:
        """Return the fields of a `Measurement` that depend on the feed, given the largest m that may be tried."""
        return {}

    def using(self, learner: Learner) -> "Feed":
        """Return this feed for another learner, sharing its tables. The two learners must have the same fingerprint."""
        other = type(self)(self.source, learner, self.question)
        vars(other)["_derived"] = vars(self).setdefault("_derived", {})
        return other

    @derived
    def sampler(self) -> CountSampler:
        return CountSampler(self.source, self.learner.fingerprint)


class Queries(Feed):
    """The learner picks its own pairs."""

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        return as_policy(self.learner.fresh().query(Simulator(self.sampler(), truth, m, rng), m, rng), rng)


class Rows(Feed):
    """The learner is given whole episodes."""

    beyond_limit = (
        "One run's rows must fit in memory. Ask for less, or use a learner on counts, which has no such limit"
    )

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        variants = functools.partial(self.source.construction.model_class.variants, truth)
        drawn = episodes.draw(self.source, variants, (len(truth), m), rng)
        # Propensities may show the true model's expert. An evaluator needs them all the same, and its floor uses them.
        withheld = self.question.asks == "policy" and propensities_tell(self.source)
        return self.briefed(truth).fit_episodes(dataclasses.replace(drawn, propensities_withheld=withheld), rng)

    def learner_cost(self) -> int:
        return int(self.learner.episode_cost(self.source.construction))

    def largest_array(self) -> int:
        return int(self.learner.episode_entries(self.source.construction))

    def block(self, m: int) -> int:
        each = self._with_rows(self.learner_cost()) * max(m, 64)
        return 4 * BLOCK_ENTRIES // each if self.learner.vectorised else 4

    def caps(self) -> tuple[int, int, float]:
        samples, runs = (10**5, 10**4) if self.learner.vectorised else (10**4, 2000)
        return min(samples, self.limit()), runs, 16

    def limit(self) -> int:
        return MAX_ENTRIES // self._with_rows(self.largest_array())

    @derived
    def _with_rows(self, learners: int) -> int:
        """Add an episode's own entries to the learner's. They follow the steps that are really taken, on average."""
        problem = self.source.construction
        whole = episodes.entries(problem) + 4 * problem.horizon + learners
        return math.ceil(float(whole * (self.source.mean_steps() / problem.horizon)))


class InformativeRows(Rows):
    """The learner is given only those `iid` samples from which it can learn."""

    source: Iid

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        variants = functools.partial(self.source.construction.model_class.variants, truth)
        drawn = episodes.draw_at(self._pairs(), self.source, variants, (len(truth), m), rng)
        return self.briefed(truth).fit_episodes(drawn, rng)

    def block(self, m: int) -> int:
        return super().block(math.ceil(m * self.source.construction.horizon * self.source.mu()[self._pairs()].sum()))

    @derived
    def _pairs(self) -> Bools:
        return np.asarray(self.learner.informative_pairs(self.source.construction))


class Passes(Feed):
    """The learner plays all runs in lockstep. One pass gives the policies at every size on its way."""

    search, fixed = SearchByPasses, FixedPasses
    game: ClassVar[type[Lockstep]] = Lockstep

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        return next(self.policies(truth, [m], rng))[0]

    def policies(self, truth: Truths, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[tuple[Any, Floats]]:
        game, learner = self.game(self.source.construction, truth, rng), self.learner.fresh()
        lost, played, regrets = np.zeros(len(truth)), 0, _play(game, learner, rng)
        for m in sizes:
            for _ in range(m - played):
                lost = lost + next(regrets)
            played = m
            yield as_policy(learner.fit_counts(game.counts(), rng), rng), lost

    def largest_array(self) -> int:
        """Each episode's action values are kept for every step, and the counts for every move."""
        problem, kernel = self.source.construction, kernel_of(self.source.construction)
        return int(problem.n_contexts * max(problem.horizon * kernel.row.size, kernel.n_moves))

    def block(self, m: int) -> int:
        return min(BLOCK_ENTRIES // self.learner_cost(), 2**10)

    def caps(self) -> tuple[int, int, float]:
        return 10**5, 2000, 4

    def limit(self) -> int:
        return 10**8

    def cumulative(self, tally: Tally) -> Tally:
        return tally.cumulative

    def probe(self, m: int) -> int:
        """Keep the check for independence short, since it keeps the counts after every episode."""
        return min(m, 32)


def _play(game: Lockstep, learner: Any, rng: np.random.Generator) -> Iterator[Floats]:
    """Play one episode after another, and yield the regrets [run] of each."""
    plan = learner.plan_episode(game.counts(), rng)
    while True:
        regrets, context = game.play(plan)
        yield regrets
        plan = learner.replan(plan, game.counts(), context, rng)


class CorrectedPasses(Passes):
    """Passes in which an expert corrects the learner. An episode touches few labels, so blocks can be larger."""

    game = Corrected

    def block(self, m: int) -> int:
        return min(16 * BLOCK_ENTRIES // self.learner_cost(), 2**10)


class SparseCounts(Feed):
    """There are so many transitions that only those which occur are counted."""

    def fit(self, truth: Truths, m: int, rng: np.random.Generator) -> Any:
        counts = counting.draw(self.source, truth, m, self.learner.sees_steps, rng)
        return as_policy(self.briefed(truth).fit_counts(counts, rng), rng)

    def block(self, m: int) -> int:
        """Each run counts the transitions that any run has made, so a block's arrays can grow as its square."""
        problem, rows = self.source.construction, math.ceil(5 * self.source.mean_steps() * max(m, 1))
        crossed = math.isqrt(64 * BLOCK_ENTRIES // (rows * problem.model_class.n_factors))
        return min(8 * BLOCK_ENTRIES // max(self.learner_cost(), rows), crossed)

    def caps(self) -> tuple[int, int, float]:
        return 10**9, 2000, 16
