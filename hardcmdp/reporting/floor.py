"""What `floor` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hardcmdp.reporting.measurement import Measurement, Point

SHOWN = 4
"""How many of a prior's models are printed."""


@dataclass(frozen=True, kw_only=True)
class Ceiling(Point):
    """The floor's runs at one m."""

    ceiling: float
    """The mean posterior mass of their sets. It estimates what `successes / trials` does, with less noise."""
    ceiling_error: float
    """Its standard error."""


@dataclass(frozen=True, repr=False)
class FloorMeasurement(Measurement):
    """The floor as m*, with its 95% interval. Its `curve` is the ceiling: no learner succeeds more often.

    The runs return no policy, so each point has a `ceiling`, and its `mean_regret` is None. The other attributes are a
    `Measurement`'s.

    Attributes
    ----------
    attained : bool
        Whether every set of models that a run counted is served by some policy. `bayes` then succeeds as often, and
        the floor is the sample complexity itself, under this prior.
    proper : bool
        Whether it holds only for learners that return PLAN in a member of the class.
    prior : list or None
        The law of the true model, unless it is the default: [model], or [context, variant] in a product class.
    """

    attained: bool = False
    proper: bool = False
    prior: list[Any] | None = None

    def _notes(self) -> list[str]:
        who = "learner that returns PLAN in a model of the class" if self.proper else "learner"
        bayes = "bayes --option proper=true" if self.proper else "bayes"
        if self.attained:
            under = "" if self.prior is None or self.alike else " under this prior"
            reach = f"It is attained: {bayes} does as well{under}."
        else:
            reach = f"It may not be attained: {bayes} shows what is enough."
        return [f"No {who} does better. {reach}", *super()._notes()]

    def _truth(self) -> str:
        if self.alike:
            return f"This is the {self.truth} over models, and all are alike."
        if self.prior is None:
            return "This is the average over models: the worst may need more (--truth worst)."
        prior = np.array(self.prior)
        if not np.ptp(prior):
            law = "uniform"
        elif prior.ndim > 1:
            law = "uneven in each context (see --json)"
        else:
            heaviest = [model for model in np.argsort(-prior, kind="stable")[:SHOWN] if prior[model] > 0]
            law = ", ".join(f"{prior[model]:.2g} on model {model}" for model in heaviest)
            law += " and so on" if np.count_nonzero(prior) > SHOWN else ""
        if self.truth == "worst":
            return f"This holds for the worst model. The hardest prior found is {law}."
        return f"This is the average under a prior that is {law}."
