"""One learner on one problem with one kind of data: what a run is."""

import functools
import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import catalogue as learners
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import MAX_ENTRIES, Deriving, Floats, Ints, derived
from hardcmdp.envs import catalogue, counting, episodes, policies, tables
from hardcmdp.envs.cmdp import CMDP
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Flow
from hardcmdp.envs.data import Data
from hardcmdp.envs.simulator import Simulator
from hardcmdp.envs.single import Env
from hardcmdp.measuring import guard, truths
from hardcmdp.measuring.curve import Curves, Requests, Tally
from hardcmdp.measuring.search import MAX_SAMPLES

BLOCK_ENTRIES = 2**19
"""A block holds as many runs as keep its arrays about this size."""
MARGIN = 100
"""ε must be this many times what rounding can do to a regret."""


class Part(NamedTuple):
    """Runs `first` onwards, of one of the experiment's models."""

    model: int
    first: int
    runs: int


class Unit(NamedTuple):
    """A block of runs at one m. Its randomness comes from the seed, the experiment and these numbers alone."""

    m: int
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Setting:
    """An experiment as a user names it."""

    env: Any
    learner: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    data: str | None = None
    concentratability: float | None = None
    against: str = "optimal"
    epsilon: float | None = None
    truth: str = "average"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"env": catalogue.portable(self.env)}

    def alike(self) -> bool:
        """Whether success is known to be the same in every model."""
        return truths.alike(*self._parts()[:2])

    def experiment(self) -> "Experiment":
        construction, learner, data, epsilon, model = self._parts()
        checks.choice("truth", self.truth, ["average", "worst"])
        return Experiment(
            construction, learner, data, self.against, epsilon, model, self.truth if model is None else "pinned"
        )

    def _parts(self) -> tuple[Construction, Learner, Data, float, Any]:
        found, params = catalogue.find(self.env), dict(self.params)
        if self.epsilon is not None and catalogue.accepts(found, "epsilon"):
            params.setdefault("epsilon", self.epsilon)
        construction, model = catalogue.instantiate(found, params)
        learner = learners.build(self.learner, self.options, construction)
        epsilon = getattr(construction, "epsilon", 0.1) if self.epsilon is None else self.epsilon
        epsilon = checks.real("epsilon", epsilon, 0, ends="[)")
        possible = construction.kinds if self.concentratability is None else ("iid",)
        kind = self.data or next((kind for kind in learner.kinds if kind in possible), learner.kinds[0])
        return construction, learner, Data(kind, self.concentratability), epsilon, model


@dataclass(frozen=True, eq=False)
class Experiment(Deriving):
    construction: Construction
    learner: Learner
    data: Data
    against: str
    epsilon: float
    model: Any
    """The true model, if it is pinned."""
    truth: str
    """"average", "worst" or "pinned"."""

    def __post_init__(self) -> None:
        checks.choice("yardstick", self.against, ["optimal", "expert", "class"])
        learners.refuse_misfit(self.learner, self.construction, self.data)
        tables.assignment(self.construction)
        if self.model is not None:
            self.construction.truth(self.model)
        if self.construction.finite:
            tables.kernel(self.construction)
        checks.size("The learner's largest array for one run", self.learner.cost(self.construction), MAX_ENTRIES)
        self._yardstick()
        self._refuse_rounding()

    @property
    def alike(self) -> bool:
        return truths.alike(self.construction, self.learner)

    @derived
    def models(self) -> list[Any]:
        """The true model of each curve, or None where it is drawn for each run."""
        if self.truth != "worst":
            return [self.model]
        return [0] if self.alike else truths.candidates(self.construction)

    @property
    def rows(self) -> bool:
        """Whether data are drawn row by row, at a cost that grows with m."""
        return self.learner.needs_rows(self.construction) or self._dense

    @property
    def row_limit(self) -> int:
        """The largest m at which one run's rows stay within the limit."""
        return MAX_ENTRIES // self._row_cost()

    @property
    def sample_limit(self) -> int:
        counts = not self.learner.needs_rows(self.construction)
        if counts and self._dense:
            counts = (
                counting.transitions(self.construction, self.data) * (5 + self.construction.n_models) <= 2 * MAX_ENTRIES
            )
        return MAX_SAMPLES if counts else self.row_limit

    def optimal_value(self, curve: int = 0) -> float:
        """V* in the units of regret, averaged over the models that the curve's runs may draw."""
        construction = self.construction
        if (model := self.models()[curve]) is not None:
            return construction.optimal_value(model) / construction.regret_unit
        every = np.repeat(np.arange(construction.n_models)[:, None], construction.n_factors, axis=1)
        return float(
            policies.average(construction, construction.optimal_values(), every).mean() / construction.regret_unit
        )

    def units(self, asked: Requests, curves: Curves) -> Iterator[Unit]:
        """The runs that follow those made, in blocks whose size depends on the experiment and on m alone."""
        by_size: dict[int, list[tuple[int, int]]] = {}
        for (model, m), runs in asked.items():
            by_size.setdefault(m, []).append((model, runs))
        for m, wishes in by_size.items():
            parts, room = [], self._block(m)
            for model, runs in wishes:
                first = curves.get(model, {}).get(m, Tally()).trials
                while runs:
                    parts.append(Part(model, first, taken := min(runs, room)))
                    first, runs, room = first + taken, runs - taken, room - taken
                    if not room:
                        yield Unit(m, tuple(parts))
                        parts, room = [], self._block(m)
            if parts:
                yield Unit(m, tuple(parts))

    def tallies(self, seed: int, unit: Unit) -> list[Tally]:
        """One for each of the unit's parts."""
        m, parts = unit
        if self.learner.foreign:
            runs = [(part.model, part.first + run) for part in parts for run in range(part.runs)]
            regrets = np.hstack([self._guarded(seed, m, *run) for run in runs])
        else:
            rng = np.random.default_rng([self._key(), seed, m, parts[0].first, parts[0].model])
            truth = np.vstack([self.truths(part.runs, rng, self.models()[part.model]) for part in parts])
            regrets = self.grade(self.fit(truth, m, rng), truth)
        pieces = np.split(regrets, np.cumsum([part.runs for part in parts])[:-1])
        return [Tally.of(piece, np.count_nonzero(piece <= self.epsilon + self._rounding)) for piece in pieces]

    def grade(self, policy: policies.Policy, truth: Ints) -> Floats:
        """[run] the policies' exact regret, against the yardstick."""
        regrets = policy.regrets(self.construction, truth)
        if not (regrets >= -self._rounding).all():
            raise checks.UsageError(
                f"a policy has regret {regrets.min():.3g} against the optimum, which is impossible. The problem has "
                "changed since it was made, or its hooks answer differently each time, or its optimal value is wrong"
            )
        yardstick = self._yardstick()
        return regrets if yardstick is None else regrets - policies.average(self.construction, yardstick, truth)

    def truths(self, runs: int, rng: np.random.Generator, model: Any = None) -> Ints:
        """[run, factor] the model, or for None one drawn for each run."""
        if model is None:
            return rng.integers(self.construction.n_models, size=(runs, self.construction.n_factors))
        return np.repeat(self.construction.truth(model), runs, axis=0)

    def fit(self, truth: Ints, m: int, rng: np.random.Generator) -> policies.Policy:
        """The truth shapes the data, and goes no further."""
        if self.data.kind == "active":
            return self.learner.query(Simulator(self.flow(), truth, m, rng), m, rng)
        if self.data.kind == "online":
            model = truth[0].tolist() if self.construction.product else int(truth[0, 0])
            return self.learner.learn(functools.partial(Env, self.construction, model=model), self.construction, m, rng)
        return self.learner.fit(self.batch(truth, m, rng), rng)

    def batch(self, truth: Ints, m: int, rng: np.random.Generator) -> Any:
        if self._on_counts(m):
            return self.flow().draw(truth, m, rng)
        if self._dense:
            return counting.draw(self.construction, self.data, truth, m, self.learner.sees_steps, rng)
        variants = functools.partial(np.take_along_axis, policies.variants(self.construction, truth), axis=1)
        return episodes.draw(self.construction, self.data, variants, (len(truth), m), rng)

    @derived
    def flow(self) -> Flow:
        return Flow(self.construction, self.data, self.learner.fingerprint)

    @functools.cached_property
    def _dense(self) -> bool:
        """Whether a learner on counts is better served by counting rows."""
        passive = isinstance(self.construction, CMDP) and self.data.kind != "active" and not self.learner.foreign
        return passive and counting.transitions(self.construction, self.data) > counting.DENSE

    def _on_counts(self, m: int) -> bool:
        return not self.rows or (self._dense and m > self.row_limit)

    def _block(self, m: int) -> int:
        """How many runs are made at once."""
        if self.learner.foreign:
            return 1 if self.data.kind == "online" else 4
        cost = self.learner.cost(self.construction)
        if self._on_counts(m):
            size = BLOCK_ENTRIES // max(self.flow().cost, cost)
        elif self._dense:  # every run has a count for each transition that any of them made
            rows = self._row_cost() * max(m, 1)
            size = min(
                8 * BLOCK_ENTRIES // max(cost, rows),
                math.isqrt(256 * BLOCK_ENTRIES // (rows * self.construction.n_factors)),
            )
        else:
            size = 4 * BLOCK_ENTRIES // (self._row_cost() * max(m, 64))
        return min(max(size, 1), 2**13)

    @derived
    def _row_cost(self) -> int:
        own = 0 if self._dense else self.learner.cost(self.construction)
        return episodes.entries(self.construction) + 4 * self.construction.horizon + own

    @functools.cached_property
    def _rounding(self) -> float:
        return tables.resolution(self.construction) / self.construction.regret_unit

    def _refuse_rounding(self) -> None:
        """At ε = 0 the least gap between two actions stands for ε, where it is too large to be rounding itself."""
        error = self._rounding + self.learner.resolution(self.construction)
        needed = self.epsilon
        if not needed:
            needed = (
                tables.least_gap(self.construction, 1e-4)
                if MARGIN * error > 1e-4 and self.construction.finite
                else np.inf
            )
        if needed < MARGIN * error:
            what = (
                f"epsilon, unless it is 0, must be at least {MARGIN * error:.2g}"
                if self.epsilon
                else f"two actions differ by only {needed:.2g}"
            )
            raise checks.UsageError(
                f"{what} here, where rounding in double precision can move a value by {error:.2g}. "
                "Subtract a constant from the rewards, or make the largest penalty smaller"
            )

    @derived
    def _key(self) -> int:
        learner = self.learner.label if self.learner.foreign else repr(self.learner)
        concentratability = self.data.concentratability and float(self.data.concentratability)
        identity = f"{self.construction.identity()} {learner} {self.data.kind} {concentratability}"
        return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:16])

    def _guarded(self, seed: int, m: int, curve: int, run: int) -> Floats:
        entropy, model = [self._key(), seed, m, run], self.models()[curve]
        try:
            return guard.regret(
                self, self.truths(1, np.random.default_rng([*entropy, 1, 1, 1]), model), m, entropy, run
            )
        except (Exception, SystemExit) as error:
            early = m < 64 and not isinstance(error, checks.UsageError | SystemExit)
            pin = f" --set model={model}".replace(", ", ",") * (self.truth == "worst")
            raise guard.LearnerError(
                f"{self.learner.label} failed at m = {m} with seed {seed}, in run {run + 1}: {guard.fault(error)}. "
                f"To repeat it, measure with --at {m} --seed {seed} --trials {run + 1}{pin}"
                + ". If it needs more data to run at all, set --min-samples"
                * early
            ) from error

    @derived
    def _yardstick(self) -> Floats | None:
        """[variant] the regret that is forgiven."""
        construction = self.construction
        if self.against == "optimal":
            return None
        if self.against == "class":
            return self.learner.class_regrets(construction)
        if not isinstance(construction, CMDP):
            raise checks.UsageError("a trial has no expert: measure against optimal or class")
        variant = np.arange(construction.n_variants)
        values = policies.evaluate(
            construction, lambda at: construction.expert_actions(at.run, at.step, at.state), variant, variant, variant
        )
        return (construction.optimal_values() - values) / construction.regret_unit
