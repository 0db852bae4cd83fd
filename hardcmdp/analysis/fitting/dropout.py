"""Weights that let those who stay in a trial stand for those like them who left.

A participant may leave at any *point*: point t lies before stage t's treatment, and the last lies before the outcome.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

from hardcmdp.analysis.fitting.matrices import covariates
from hardcmdp.analysis.fitting.options import Columns
from hardcmdp.analysis.reading.cells import Column, Labels, listing, name_rows
from hardcmdp.arrays import Bools, Floats, Ints
from hardcmdp.checks import UsageError
from hardcmdp.formulas.model import Model, quoted
from hardcmdp.formulas.whitening import orthonormal_basis, triangle_of

NOTED = 0.01
"""The chance, at one point, of a note that leaving depends on some column when it does not."""
RARELY = 0.05
"""A chance of staying below this is pointed out."""


@dataclass(frozen=True)
class Stated:
    """The chance of leaving that a design states. It is needed only for those who stayed."""

    text: str
    columns: Sequence[str]
    chance: Callable[[Columns], Floats]

    def staying(self, columns: Columns, stayed: Bools) -> tuple[Floats, Floats]:
        """[row] each one's chance of staying, and no features, since nothing is fitted."""
        chance = np.ones(len(stayed))
        chance[stayed] = 1 - self.chance({name: column[stayed] for name, column in columns.items()})
        return chance, np.zeros((len(stayed), 0))


@dataclass(frozen=True)
class Logistic:
    """A logistic regression of staying on a model's features, by maximum likelihood."""

    model: Model

    @property
    def text(self) -> str:
        return f"a logistic model in {self.model.text}"

    @property
    def columns(self) -> Sequence[str]:
        return self.model.columns

    def staying(self, columns: Columns, stayed: Bools) -> tuple[Floats, Floats]:
        """[row] each one's chance of staying, and [row, coefficient] the features on which it was fitted."""
        matrix = covariates(self.model, columns, len(stayed))
        features = matrix @ orthonormal_basis(triangle_of([matrix], matrix.shape[1]))
        sign = np.where(stayed, 1, -1)
        fitted = optimize.minimize(  # type: ignore[call-overload]
            lambda theta: -special.log_expit(sign * (features @ theta)).sum(),
            np.zeros(features.shape[1]),
            jac=lambda theta: (special.expit(features @ theta) - stayed) @ features,
            hess=lambda theta: _information(features, special.expit(features @ theta)),
            method="trust-exact",
            options={"gtol": 1e-10, "max_trust_radius": 1e6},
        )
        # The likelihood of a group that nobody leaves has no maximum: its chance of staying goes to 1.
        chance = special.expit(features @ fitted.x)
        return np.where(chance > 1 - 1e-6, 1.0, chance), features


Leaving = Stated | Logistic
"""What is known of the chance of leaving at one point: its `text`, the `columns` that it reads, and `staying`."""


@dataclass(frozen=True)
class Dropout:
    """Who stayed how long, and their weights."""

    attended: Ints
    """[participant] how many points each one passed."""
    weights: Floats
    """[point, participant] one over the chance of passing that point and all before; 0 for those who did not."""
    scores: Sequence[tuple[Floats, Floats]] = ()
    """For each logistic regression, its score [participant, coefficient] and the inverse of its information."""

    def corrected(self, influence: Floats) -> Floats:
        """A value's influence [..., participant], less the part that estimating the chances of staying takes away."""
        return influence - sum(influence @ score @ inverse @ score.T for score, inverse in self.scores)


def weigh(
    laws: Mapping[int, Leaving], names: Sequence[str], columns: Columns, attended: Ints, suspects: Sequence["Suspect"]
) -> tuple[Dropout, list[str]]:
    """The weights, and notes on them. `names` has the treatment or the outcome that follows each point."""
    weights, scores, notes = np.broadcast_to(1.0, (len(names), len(attended))), [], []
    for point, law in sorted(laws.items()):
        at_risk, name = attended >= point, names[point]
        stayed, rows = attended[at_risk] > point, columns[name].rows[at_risk]
        if stayed.all():
            notes.append(f"Nobody left before {name}, so nobody is weighted for that.")
            continue
        if not stayed.any():
            raise UsageError(f"everyone left before {name}, so nobody has an outcome. Name another column")
        try:
            chance, features = law.staying({each: columns[each][at_risk] for each in law.columns}, stayed)
        except UsageError as error:
            raise UsageError(f"for the chance of leaving before {name}, {error}") from None
        if (impossible := stayed & (chance < 1e-9)).any():
            raise UsageError(
                f"by {law.text}, nobody like {name_rows(rows[impossible])} stays until {name}, but they did. Correct "
                f"the design, or pass --dropout-model {name}=FORMULA"
            )
        weights = weights.copy()
        weights[point:, at_risk] *= np.divide(1, chance, out=np.zeros(len(chance)), where=stayed)
        score = np.zeros((len(attended), features.shape[1]))
        score[at_risk] = (stayed - chance)[:, None] * features
        scores.append((score, np.linalg.pinv(_information(features, chance), rcond=1e-10, hermitian=True)))
        notes.append(
            f"{(~stayed).sum():,} of {len(stayed):,} left before {name}. Those who stayed are weighted by one over "
            f"their chance of staying, from {law.text}. The largest weight is {1 / chance[stayed].min():.3g}."
        )
        if (rare := chance < RARELY).any():
            notes.append(
                f"Few or none like {name_rows(rows[rare])} stayed until {name}, so the weighted values rest on too few "
                "of them, or leave them out."
            )
        if found := unbalanced(suspects, at_risk, stayed, chance):
            notes.append(
                f"Once weighted, those who stayed until {name} still differ from all who were there before, in "
                f"{listing(found)}, so {law.text} may be wrong. {_remedy(name, [*law.columns, *found])}"
            )
    return Dropout(attended, weights, scores), notes


@dataclass(frozen=True)
class Suspect:
    """A column on which leaving may depend."""

    name: str
    recorded: Bools
    """[participant] whose cell is filled."""
    values: Floats
    """[recorded participant, column] an indicator of each label, or the numbers' ranks."""

    @classmethod
    def of_labels(cls, labels: Labels) -> "Suspect":
        codes = labels.codes[labels.codes >= 0]
        return cls(labels.column, labels.codes >= 0, 1.0 * (codes[:, None] == np.arange(len(labels.names))))

    @classmethod
    def all_of(cls, columns: Sequence[Column], treatments: Sequence[Column]) -> list["Suspect"]:
        """Those of the columns and treatments that can be read. A dropout's cells may hold anything."""
        found = []
        for column in [*treatments, *columns]:
            with suppress(UsageError):
                filled = column[recorded := ~column.blank()]
                values = filled.labels() if any(column is one for one in treatments) else filled.numbers_or_labels()
                if isinstance(values, Labels):
                    found.append(cls.of_labels(column.labels_or_blanks()))
                else:
                    found.append(cls(column.name, recorded, pd.Series(values).rank().to_numpy()[:, None]))
        return found


def dependence(names: Sequence[str], attended: Ints, suspects: Sequence[Suspect]) -> list[str]:
    """Notes on the points at which leaving depends on a column, where the dropouts are simply left out."""
    notes = []
    for point in np.unique(attended[attended < len(names)]):
        if found := unbalanced(suspects, attended >= point, attended[attended >= point] > point):
            notes.append(
                f"Leaving before {names[point]} depends on {listing(found)}, beyond chance, so leaving out the "
                f"dropouts can bias the fit and the values. {_remedy(names[point], found)}"
            )
    return notes


def unbalanced(suspects: Sequence[Suspect], at_risk: Bools, stayed: Bools, chance: Floats | None = None) -> list[str]:
    """The columns in which those who `stayed` [at risk], weighted, differ beyond chance from all who were at risk.

    With no `chance` [at risk] of staying, it is the same for all. Each test is of Σ g·(stayed / chance − 1) = 0.
    """
    statistics = {}
    for suspect in suspects:
        recorded, values = suspect.recorded[at_risk], suspect.values[at_risk[suspect.recorded]]
        stays = stayed[recorded]
        if stays.all() or not stays.any() or (chance is not None and not recorded.all()):
            continue
        chances = np.full(len(stays), stays.mean()) if chance is None else chance
        values = values - values.mean(0) if chance is None else values
        weights = np.divide(1, chances, out=np.zeros(len(stays)), where=stays)
        # The larger of two estimates of the variance, since either can be far too small in a small group.
        variance = np.maximum((weights - 1) ** 2 @ values**2, (1 / chances.clip(RARELY) - 1) @ values**2)
        statistics[suspect.name] = abs((weights - 1) @ values) / np.sqrt(variance.clip(1e-9))
    threshold = -special.ndtri(NOTED / 2 / max(sum(map(len, statistics.values())), 1))
    return [name for name, each in statistics.items() if each.max() > threshold]


def _remedy(name: str, columns: Sequence[str]) -> str:
    formula = " + ".join(map(quoted, dict.fromkeys(columns)))
    return f"To weight for what was known by then, pass --dropout-model {shlex.quote(name)}={shlex.quote(formula)}."


def _information(features: Floats, chance: Floats) -> Floats:
    return (features.T * chance * (1 - chance)) @ features
