"""What the learners on trials share: a batch as one regression for each stage, and the policy that Q gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import expressible
from hardcmdp.algorithms.learner import Learner
from hardcmdp.algorithms.regression import Linear, Predictor, Stage
from hardcmdp.arrays import ROUNDING, TIE, Floats, Ints, Values, derived
from hardcmdp.envs import tables
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.counts import Cells, Counts
from hardcmdp.envs.episodes import Episodes
from hardcmdp.envs.policies import Nodes, Policy
from hardcmdp.envs.trial import Trial

MAX_FEATURES = 2**11


@dataclass(frozen=True, kw_only=True)
class TrialLearner(Learner):
    features: str | None = None
    """One of the trial's feature sets; by default its first."""

    problems: ClassVar[type[Construction]] = Trial
    kinds: ClassVar[tuple[str, ...]] = ("explore",)

    def check(self, construction: Trial) -> None:
        construction.refuse_hidden_state()
        checks.size("The number of features", width(construction, self.feature_set(construction)), MAX_FEATURES)
        for stage in range(construction.horizon * construction.finite):
            construction.options(self.feature_set(construction), stage)

    def resolution(self, construction: Trial) -> float:
        """Features that overlap spread the rounding of the largest reward over all of Q."""
        stages = range(construction.horizon * construction.finite)
        rows = (row for t in stages for row in construction.options(self.feature_set(construction), t))
        overlap = any(np.count_nonzero(row, axis=-1).max() > 1 for row in rows)
        return ROUNDING * float(abs(tables.kernel(construction).reward).max()) if overlap else 0.0

    def feature_set(self, trial: Trial) -> str:
        return trial.feature_set(self.features)

    def cost(self, construction: Trial) -> int:
        features = width(construction, self.feature_set(construction))
        if self.needs_rows(construction):
            return features * (1 + (construction.horizon - 1) * (1 + construction.n_actions))
        return max(features * features, construction.n_states * construction.n_actions)

    def class_regrets(self, construction: Trial) -> Floats:
        return expressible.least_regrets(construction, self.feature_set(construction))


@derived
def width(trial: Trial, name: str) -> int:
    """The most features of any stage."""
    states = tables.reachable(trial) if trial.finite else [trial.draw_start(1, np.random.default_rng(0))]
    return max(len(trial.features(name, t, states[t][:1], np.zeros(1, int))[0]) for t in range(trial.horizon))


def regressions(batch: Counts | Episodes, name: str) -> list[Stage]:
    """Each stage's rows. Counts give one row for each cell, shared by all runs, and episodes one for each episode."""
    trial = batch.construction
    assert isinstance(trial, Trial)
    if isinstance(batch, Counts):
        return [
            Stage(features, batch.n[:, 0, rows], batch.mean_reward[:, 0, rows], successor, trial.options(name, t))
            for t, (rows, features, successor) in enumerate(_shared_rows(batch.cells, name))
        ]
    return [
        Stage(
            features=trial.features(name, t, state, action),
            weight=np.ones(reward.shape),
            reward=reward,
            successor=np.arange(reward.shape[1]),
            options=_options(trial, name, t, state) if t else (),  # nothing leads to the first stage
        )
        for t, (state, action, reward, _) in enumerate(batch.steps)
    ]


@derived
def _shared_rows(cells: Cells, name: str) -> Sequence[tuple[Ints, Floats, Ints]]:
    trial, parts = cells.construction, []
    assert isinstance(trial, Trial)
    for t, following in enumerate(tables.reachable(trial)[1:]):
        rows = np.flatnonzero(cells.step == t)
        features = trial.features(name, t, cells.state[rows], cells.action[rows])
        parts.append((rows, features[None], np.searchsorted(following, cells.following[rows])))
    return parts


def _options(trial: Trial, name: str, stage: int, state: Values) -> list[Floats]:
    return [trial.features(name, stage, state, np.array(action)) for action in range(trial.n_actions)]


def greedy(fit: Predictor, options: Sequence[Floats], priority: Ints) -> Ints:
    """[run, node] the best action under the fit, with ties going to the highest priority [run, action]."""
    q = np.stack([fit(features) for features in options], axis=-1)
    top = tables.largest(q)[..., None]
    margin = ROUNDING * abs(top)
    if isinstance(fit, Linear) and fit.error is not None:
        error = np.stack([Linear(fit.error)(abs(features)) for features in options], axis=-1)
        error += np.take_along_axis(error, q.argmax(-1)[..., None], -1)
        margin = np.minimum(error, TIE * abs(q).max((1, 2), keepdims=True))
    return np.asarray(np.argmax((q >= top - margin) * (1 + priority[:, None]), axis=-1))


class Regime(Policy):
    """Greedy in each stage's fitted Q. One random order of the actions for each stage breaks its ties."""

    def __init__(self, trial: Trial, name: str, fits: Sequence[Predictor], runs: int, rng: np.random.Generator) -> None:
        self.trial, self.name, self.fits = trial, name, fits
        self.priority = rng.random((trial.horizon, runs, trial.n_actions)).argsort(-1)

    def act(self, nodes: Nodes) -> Ints:
        if self.trial.finite:
            options = self.trial.options(self.name, nodes.step)
            place: Any = np.searchsorted(tables.reachable(self.trial)[nodes.step], nodes.state)
        else:
            options = _options(self.trial, self.name, nodes.step, nodes.state[None])
            place = np.arange(len(nodes.run))
        return np.asarray(greedy(self.fits[nodes.step], options, self.priority[nodes.step])[nodes.run, place])

    def regrets(self, construction: Construction, truth: Ints) -> Floats:
        first = self.fits[0]
        exact = self.trial.linear_regrets(self.name, first.coefficients) if isinstance(first, Linear) else None
        return super().regrets(construction, truth) if exact is None else exact
