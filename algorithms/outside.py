"""Other people's learners: what every adapter shares, and the one for a class with `fit` or `learn`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import gymnasium
import numpy as np

from hardcmdp import checks
from hardcmdp.algorithms import isolation
from hardcmdp.algorithms.learner import Learner
from hardcmdp.arrays import Floats
from hardcmdp.envs.cmdp import CMDP
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.episodes import Batch, Episodes
from hardcmdp.envs.policies import Outside, Policy
from hardcmdp.envs.single import Env
from hardcmdp.envs.views import View


class BudgetSpent(Exception):
    """Raised by an environment whose learner steps on after its last episode."""


class Budget(gymnasium.Env[Any, Any]):
    """Allows m episodes. One counts from its first step, so that a library's automatic last reset is free.

    It is no wrapper, since `unwrapped` would then lead round the budget.
    """

    def __init__(self, env: Env, episodes: int) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.construction = env.construction.public()
        self._env, self._episodes, self._left = env, episodes, episodes
        self._waiting: Any = None
        """The first observation of an episode that has had no step yet."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options:
            raise checks.UsageError("a learner may not pick its contexts: call reset without options")
        if self._waiting is None:  # else resetting would shop for a context, at no cost
            self._waiting = self._env.reset()[0]  # a learner's own seed would give every run the same episodes
        return self._waiting.copy(), {}

    def step(self, action: Any) -> Any:
        if self._waiting is not None:
            if not self._left:
                raise BudgetSpent(f"it began more than its {self._episodes} episodes")
            self._left, self._waiting = self._left - 1, None
        return self._env.step(action)

    def __getstate__(self) -> NoReturn:
        raise checks.UsageError("a learner may not copy its environment, since the copy's episodes would not count")


@dataclass(frozen=True, kw_only=True)
class Adapter(Learner):
    """Fits someone else's learner to one run's data. Its policy is evaluated exactly, on what its view shows."""

    learner: Any
    problems: ClassVar[type[Construction]] = Construction
    encoding: ClassVar[str] = "features"

    def view_options(self, construction: Construction) -> dict[str, Any]:
        if isinstance(construction, CMDP):
            return {"encoding": getattr(self.learner, "encoding", self.encoding)}
        return {"history": getattr(self.learner, "history", True)}

    def view(self, construction: Construction) -> View:
        return construction.view(**self.view_options(construction))

    def fit(self, batch: Episodes, rng: np.random.Generator) -> Policy:
        view = self.view(batch.construction)
        return Outside(self.train(batch.batch(view), rng), view, batch.construction.n_actions)

    def learn(self, env: Callable[..., Any], construction: Construction, m: int, rng: np.random.Generator) -> Policy:
        real = env(**self.view_options(construction))
        limited = Budget(real, m)
        real.np_random, limited.np_random = rng.spawn(2)
        limited.action_space.seed(int(rng.integers(2**63)))
        return Outside(self.play(limited, m, rng), self.view(construction), construction.n_actions)

    def train(self, batch: Batch, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def play(self, env: Budget, m: int, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def check(self, construction: Construction) -> None:
        self.view(construction)

    def needs_rows(self, construction: Construction) -> bool:
        return True

    def cost(self, construction: Construction) -> int:
        return construction.horizon * self.view(construction).width

    def class_regrets(self, construction: Construction) -> Floats:
        raise self.refuse_class()

    @property
    def foreign(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return str((self.learner if isinstance(self.learner, type) else type(self.learner)).__name__)


@dataclass(frozen=True, kw_only=True)
class Own(Adapter):
    """An object with fit(batch, rng) or learn(env, m, rng). Each run gets a copy, so nothing carries over."""

    encoding: ClassVar[str] = "discrete"
    asks: ClassVar[int] = 64

    def shared(self) -> dict[str, bytes]:
        return isolation.shared(self.learner)

    def train(self, batch: Batch, rng: np.random.Generator) -> Any:
        return isolation.fresh(self.learner).fit(batch, rng)

    def play(self, env: Budget, m: int, rng: np.random.Generator) -> Any:
        return isolation.fresh(self.learner).learn(env, m, rng)

    @property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        """What the learner says in its `data`, else all that its methods allow."""
        possible = ("explore", "iid", "expert") * hasattr(self.learner, "fit") + ("online",) * hasattr(
            self.learner, "learn"
        )
        stated = getattr(self.learner, "data", None) or possible
        kinds = [stated] if isinstance(stated, str) else stated
        return tuple(checks.choice(f"kind of data for {self.label}'s methods", kind, possible) for kind in kinds)
