"""A sequential multiple assignment randomized trial, as a design file describes it."""

import dataclasses
import json
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hardcmdp import checks, files
from hardcmdp.arrays import Bools, Floats, Ints, Numbers, States, Truths, Variants, bisect, derived, tidy
from hardcmdp.data import Data
from hardcmdp.envs.defining.construction import Construction
from hardcmdp.envs.defining.solution import Fits, Solution
from hardcmdp.envs.defining.trial import Trial
from hardcmdp.envs.designs.entries import Mistake
from hardcmdp.envs.designs.features import StageFeatures
from hardcmdp.envs.designs.protocol import Protocol, Stage
from hardcmdp.envs.designs.variables import GRID, normal_points
from hardcmdp.envs.exact.dynamics import Outcome
from hardcmdp.envs.sampling.episodes import Episodes, draw
from hardcmdp.envs.sampling.sources import Explore, Source
from hardcmdp.formulas.expressions import Known, spelled

REFERENCE = 2**13
"""The participants simulated as a design is read, to find its mistakes and to scale its features."""
MAX_PATHS = 2**18
MAX_BYTES = 2**20


class Randomization(Explore):
    """Participants are randomized, and drop out, as the design says."""

    @classmethod
    def shaped(cls, construction: Construction, data: Data) -> Source:
        if data.behaviour is not None:
            raise checks.UsageError("a design's data follow the probabilities in its file: change those, not behaviour")
        return super().shaped(construction, data)

    def draw(
        self, context: Ints, variant: Ints, step: int, reached: States, rng: np.random.Generator
    ) -> tuple[States, Ints]:
        chances = self.construction.randomization(reached)
        return reached, bisect(chances.cumsum(1), np.arange(len(reached)), rng.random(len(reached)))

    def propensities(self, context: Ints, variant: Ints, step: int, state: States, action: Ints) -> Floats:
        return np.asarray(self.construction.randomization(state)[np.arange(len(action)), action])

    def stays(self, step: int, state: States, rng: np.random.Generator) -> bool | Bools:
        chance = self.construction.dropout(step, state)
        return True if chance is None else rng.random(len(state)) >= chance


class DesignSolution(Solution):
    def error(self, fits: Fits, epsilon: float) -> float | None:
        """The scatter between other scrambles, where a quasi-random set stands for the continuous variables."""
        if not (others := self.problem.rescrambled()):
            return None
        regrets = [[other.exact_solution.regrets(policy, truth) for other in others] for policy, truth in fits]
        return float(np.sqrt(np.var(regrets, axis=1, ddof=1).mean()))

    def optimum_error(self, truth: Truths) -> float:
        values = [other.exact_solution.optimal_values(truth) for other in self.problem.rescrambled()]
        return float(np.sqrt(np.var(values, axis=0, ddof=1).mean())) if values else 0.0


@dataclass(frozen=True, kw_only=True)
class Design(Trial):
    """A state is the stage and then each of the protocol's columns: 0 until it is observed, or −1 for no treatment."""

    tables: Any
    """The file's content."""
    scramble: int = 0
    """Which quasi-random set stands for the continuous variables, if there are more than two."""

    feature_sets = ("model",)
    own_sources: ClassVar[Mapping[str, Any]] = {"explore": Randomization}
    generic_solution = DesignSolution
    caveat = "The interval covers simulation error only, and takes the design's effects to be right."

    @classmethod
    def read(cls, path: Path) -> Self:
        with files.naming(path, "read"):
            checks.size(f"The size of {path}, in bytes,", path.stat().st_size, MAX_BYTES, "It is no design file")
            content = path.read_bytes()
        try:
            return cls(tables=tomllib.loads(content.decode(json.detect_encoding(content))))
        except UnicodeError:
            raise checks.UsageError(f"{path} is not Unicode text. Save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise checks.UsageError(f"{path} is not valid TOML: {error}") from None
        except checks.UsageError as error:
            raise checks.UsageError(f"in {path}, {error}") from None

    @property
    @derived
    def protocol(self) -> Protocol:
        return Protocol(self.tables)

    def check(self) -> None:
        for stage in range(self.stages):
            self._features(stage)

    def parameters(self) -> dict[str, Any]:
        return {name: float(value) for name, value in self.protocol.parameters.items()}

    def replaced(self, parameters: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, tables=self.tables | {"parameters": self.parameters() | dict(parameters)})

    def identity(self) -> str:
        return f"Design{json.dumps(self.tables | {'parameters': self.parameters()})}"

    @property
    def stages(self) -> int:
        return len(self.protocol.stages)

    @property
    def n_actions(self) -> int:
        return max(len(stage.labels) for stage in self.protocol.stages)

    @property
    def finite(self) -> bool:
        return False

    # Who may get what

    def open_actions(self, state: States) -> Bools:
        return self.randomization(state) > 0

    def randomization(self, state: Floats) -> Floats:
        """[..., action] each one's chance in the data, given the history; 0 for those that are not open."""
        law = np.zeros((math.prod(state.shape[:-1]), self.n_actions))
        law[:, 0] = 1
        for step, rows, part in self._by_stage(state.reshape(-1, state.shape[-1])):
            law[rows] = self._laws(step)[self.protocol.stages[step].locate(self.known(part), len(part))]
        return law.reshape(*state.shape[:-1], self.n_actions)

    def dropout(self, step: int, state: Floats) -> Numbers | None:
        """The chance of leaving before the step, or None if nobody does."""
        chance = self.protocol.stages[step].dropout
        return None if chance is None else chance(self.known(state))

    @derived
    def _laws(self, step: int) -> Floats:
        """[offer, action] the chances. Those who get no treatment, in the last row, have action 0 alone."""
        stage = self.protocol.stages[step]
        laws = np.zeros((len(stage.offers) + 1, self.n_actions))
        for law, offer in zip(laws, stage.offers, strict=False):
            law[list(map(stage.labels.index, offer.labels))] = offer.probabilities
        laws[-1, 0] = 1
        return laws

    def _treated(self, step: int, state: Floats, action: Ints) -> Floats:
        """The states once the stage's treatment is given. An action that is not open stands for the first that is."""
        stage, after = self.protocol.stages[step], np.array(state, float, order="F")
        offer, open_ = stage.locate(self.known(state), len(state)), self._laws(step) > 0
        given = np.where(open_, np.arange(self.n_actions), open_.argmax(1)[:, None])
        given[-1] = -1
        after[:, 0], after[:, self._place(stage.treatment)] = step + 1, given[offer, action]
        return after

    # Drawing

    def trials(self, n_trials: int, size: int, rng: np.random.Generator) -> Episodes["Design"]:
        """Draw whole trials, as `sample` and `measure` do."""
        return draw(Randomization.shaped(self, Data("explore")), lambda context: context, (n_trials, size), rng)

    def draw_start(self, size: int, rng: np.random.Generator) -> Floats:
        return self._observe(0, np.array(np.tile(self._blank(), (size, 1)), order="F"), rng)

    def draw_outcome(
        self, variant: Variants, step: int | Ints, state: States, action: Ints, rng: np.random.Generator
    ) -> tuple[States, Floats]:
        following, reward, outcome = np.array(state, order="F"), np.zeros(len(state)), self.protocol.outcome
        for stage, rows, part in self._by_stage(state):
            after = self._treated(stage, part, action[rows])
            if stage + 1 < self.stages:
                self._observe(stage + 1, after, rng)
            else:
                reward[rows] = outcome.number(outcome.draw(self.known(after), len(after), rng))
            following[rows] = after
        return following, reward

    def _observe(self, step: int, state: Floats, rng: np.random.Generator) -> Floats:
        for variable in self.protocol.stages[step].observed:
            state[:, self._place(variable.name)] = variable.draw(self.known(state), len(state), rng)
        return state

    # Evaluating

    def start(self) -> tuple[Floats, Floats]:
        chance, state = self._branches(0, self._blank()[None])
        return chance[:, 0], state[:, 0]

    def outcomes(self, variant: Variants, state: States, action: Ints) -> list[Outcome]:
        """What follows states that are all of one stage. The last stage pays the outcome's mean."""
        after = self._treated(step := int(state[0, 0]), state, action)
        if step + 1 == self.stages:
            return [Outcome(1.0, after, self.protocol.outcome.mean(self.known(after)))]
        return [Outcome(*branch, 0.0) for branch in zip(*self._branches(step + 1, after), strict=True)]

    def _branches(self, step: int, state: Floats) -> tuple[Floats, Floats]:
        """[branch, state] chances and [branch, state, column] states, over all that the stage observes."""
        z = normal_points(self._normals(), step, self.scramble)
        chance, state, axis = np.full((len(z), len(state)), 1 / len(z)), np.tile(state, (len(z), 1, 1)), 0
        for variable in self.protocol.stages[step].observed:
            if variable.kind == "normal":
                state[..., self._place(variable.name)] = variable.at(self.known(state), z[:, axis, None])
                axis += 1
                continue
            law = variable.chances(self.known(state))
            chance, z = np.concatenate([chance * p for p in law]), np.tile(z, (len(law), 1))
            state = np.tile(state, (len(law), 1, 1))
            state[..., self._place(variable.name)] = np.repeat(np.arange(len(law)), len(z) // len(law))[:, None]
        return chance, state

    @derived
    def _normals(self) -> tuple[int, ...]:
        """How many continuous variables each stage observes."""
        stages = self.protocol.stages
        counts = tuple(sum(variable.kind == "normal" for variable in stage.observed) for stage in stages)
        finite = [len(one.labels or (0, 1)) for stage in stages for one in stage.observed if one.kind != "normal"]
        paths = math.prod(finite) * math.prod(len(normal_points(counts, t, self.scramble)) for t in range(self.stages))
        checks.size("The number of histories to evaluate a regime on", paths, MAX_PATHS, "Use fewer variables")
        return counts

    @derived
    def rescrambled(self) -> list[Self]:
        """The same design on six other quasi-random sets, or on none if it has a grid."""
        others = range(1, 7) if sum(self._normals()) > max(GRID) else ()
        return [dataclasses.replace(self, scramble=self.scramble + other) for other in others]

    # What a learner sees

    def observation(self, state: States) -> Floats:
        """All that is known so far, and then the mask of actions."""
        return np.concatenate([state[..., 1:], self.randomization(state) > 0], axis=-1)

    @property
    def observation_bound(self) -> float:
        return 1000 * max(1.0, float(abs(self._reference()[-1]).max()))

    def features(self, name: str, stage: int, state: States, action: Ints) -> Floats:
        known = {**self.known(state), self.protocol.stages[stage].treatment: np.asarray(action)}
        with np.errstate(all="ignore"):
            found = self._features(stage)(known, np.broadcast_shapes(state.shape[:-1], np.shape(action)))
        if not np.isfinite(found.sum()):  # which does no harm where the model is not used
            wrong = ~np.isfinite(found).all(-1)
            if (wrong & (state[..., 0] == stage) & (np.count_nonzero(self.randomization(state), -1) > 1)).any():
                raise Mistake(self._features(stage).key, "a term is undefined for some who are randomized")
            found[wrong] = 0
        return found

    @derived
    def _features(self, step: int) -> StageFeatures:
        stage: Stage = self.protocol.stages[step]
        before, after = self._reference()[step : step + 2]
        randomized = np.count_nonzero(self.randomization(before), -1) > 1
        if not randomized.any():
            raise Mistake(f"{stage.key}.randomized", f"none of {REFERENCE:,} participants has two options there")
        return StageFeatures(stage, self.protocol.scope, self.known(after[randomized]))

    @derived
    def _reference(self) -> list[Floats]:
        """The states before each stage, and after the last. Every option that is open is as likely as any other."""
        rng = np.random.default_rng(0)
        states = [self.draw_start(REFERENCE, rng)]
        for step in range(self.stages):
            self.dropout(step, states[-1])
            action = (rng.random((REFERENCE, self.n_actions)) * (self.randomization(states[-1]) > 0)).argmax(1)
            states.append(self.draw_outcome(np.zeros(1, int), step, states[-1], action, rng)[0])
        return states

    def recorded(self, steps: Sequence[Sequence[States]], attended: Ints) -> dict[str, NDArray[Any]]:
        """The table in the design's own names and labels. A dropout's is blank from the treatment that they missed."""
        *_, outcome, final = steps[-1]
        known, table = self.known(final), {}
        for step, stage in enumerate(self.protocol.stages):
            for name in (*(one.name for one in stage.observed), stage.treatment):
                if labels := self.protocol.scope[name]:
                    texts = [files.as_text(spelled(label)) for label in labels]
                    cells = np.array([*texts, None])[np.asarray(known[name], int)]
                else:
                    cells = tidy(np.asarray(known[name])).astype(object)
                seen = attended > step if name == stage.treatment else attended >= step
                table[name] = np.where(seen, cells, np.array(None))
        stayed = attended == self.stages
        return table | {self.protocol.outcome.name: np.where(stayed, tidy(outcome).astype(object), np.array(None))}

    # The layout of a state

    def known(self, state: Floats) -> Known:
        return self.protocol.parameters | {name: state[..., self._place(name)] for name in self.protocol.columns}

    def _place(self, name: str) -> int:
        return 1 + self.protocol.columns.index(name)

    def _blank(self) -> Floats:
        treatments = [stage.treatment for stage in self.protocol.stages]
        return np.array([0.0, *(-1.0 if name in treatments else 0.0 for name in self.protocol.columns)])

    def _by_stage(self, state: Floats) -> Iterator[tuple[int, Any, Floats]]:
        """Each stage that some of the states [row, column] are at, with their rows and those states."""
        for step in range(self.stages):
            if (here := state[:, 0] == step).any():
                rows = slice(None) if here.all() else here
                yield step, rows, state[rows]
