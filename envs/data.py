"""The kinds of data: what one unit of m is."""

from dataclasses import dataclass

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import Floats
from hardcmdp.envs.cmdp import CMDP, checked_mu
from hardcmdp.envs.construction import Construction

KINDS = {
    "expert": "one trajectory of the expert",
    "explore": "one trajectory of the exploration policy",
    "iid": "one context, and L pairs drawn from μ",
    "active": "one context, and L pairs that the learner picks",
    "online": "one episode that the learner plays",
}


@dataclass(frozen=True)
class Data:
    kind: str
    concentratability: float | None = None

    def __post_init__(self) -> None:
        checks.choice("kind of data", self.kind, KINDS)
        if self.concentratability is not None and self.kind != "iid":
            raise checks.UsageError(f"concentratability shapes μ, so it needs iid data, not {self.kind}")

    @property
    def trajectories(self) -> bool:
        """Whether each step follows from the last, rather than being a sample of its own."""
        return self.kind not in ("iid", "active")

    def check(self, construction: Construction) -> None:
        if self.kind not in construction.kinds:
            known = " and ".join(construction.kinds)
            raise checks.UsageError(f"{type(construction).__name__} has no {self.kind} data, only {known}")
        if self.kind == "iid" and not self.is_uniform(construction):
            self.mu(construction)

    def is_uniform(self, construction: Construction) -> bool:
        return self.concentratability is None and getattr(type(construction), "mu", None) is CMDP.mu

    def mu(self, construction: Construction) -> Floats:
        """[pair] μ over state·A + action."""
        assert isinstance(construction, CMDP)
        return np.ravel(checked_mu(construction, construction.mu(self.concentratability)))
