"""What measuring asks of a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import Floats, Hashes, Ints
from hardcmdp.envs import counts
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.policies import Policy
from hardcmdp.envs.simulator import Simulator


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A learner's fields are its options. It gets the public class and a batch, and never the truth."""

    name: ClassVar[str]
    problems: ClassVar[type[Construction]]
    kinds: ClassVar[tuple[str, ...]]
    """The kinds of data that it can use, the one that it is made for first."""
    sees_steps: ClassVar[bool] = True
    """Whether it matters to it at which step a transition was made."""
    asks: ClassVar[int] = 1
    """How many more answers a foreign policy gives in the first runs at each m, to show that it does not draw them."""

    def fit(self, batch: Any, rng: np.random.Generator) -> Policy:
        """One policy for each run. The batch is Counts, or Episodes if it needs rows."""
        raise NotImplementedError

    def query(self, simulator: Simulator, m: int, rng: np.random.Generator) -> Policy:
        """The same, from `active` data."""
        raise NotImplementedError

    def learn(self, env: Callable[..., Any], construction: Construction, m: int, rng: np.random.Generator) -> Policy:
        """The same, from `online` data. env(**view) makes the true model's environment."""
        raise NotImplementedError

    def check(self, construction: Any) -> None:
        """Refuse a construction that the learner cannot take."""

    def fingerprint(self, construction: Any, step: int, pairs: Ints) -> Hashes:
        """Which cells it tells apart: see `counts.Fingerprint`."""
        return counts.distinct(construction, step, pairs)

    def needs_rows(self, construction: Any) -> bool:
        """Whether counts will not do."""
        return not construction.finite

    def cost(self, construction: Any) -> int:
        """Its largest array's entries for each run, or for each episode of each run if it needs rows."""
        return int(construction.n_contexts)

    def resolution(self, construction: Any) -> float:
        """The error that rounding adds to its action values, beyond that of any sum of rewards."""
        return 0.0

    def shared(self) -> dict[str, bytes]:
        """What it could carry from one run to the next."""
        return {}

    def class_regrets(self, construction: Any) -> Floats:
        """[variant] the regret of the best policy that it could return."""
        return np.zeros(construction.n_variants)

    @property
    def label(self) -> str:
        return self.name

    @property
    def foreign(self) -> bool:
        """Whether it runs other people's code. It is then fitted one run at a time, and its faults are reported."""
        return False

    def refuse_class(self) -> checks.UsageError:
        return checks.UsageError(f"the class of {self.label}'s policies is not known: measure it against optimal")
