"""From a table to the stages of a trial: who takes part where, and what each model may know."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hardcmdp.analysis import weighting
from hardcmdp.analysis.formulas import Model
from hardcmdp.analysis.matrices import ModelMatrix
from hardcmdp.analysis.reading.cells import Column, name_rows, tidy
from hardcmdp.analysis.reading.table import Table
from hardcmdp.analysis.weighting import Probability
from hardcmdp.arrays import Bools, Floats
from hardcmdp.checks import UsageError


@dataclass(frozen=True)
class Plan:
    """What the user says about one stage."""

    treatment: str
    model: Model
    outcome: str | None
    probability: Probability | None

    @property
    def results(self) -> list[str]:
        """The columns that are known only once the treatment is chosen."""
        return [name for name in (self.outcome, self.probability) if isinstance(name, str)]


@dataclass(frozen=True)
class Cohort:
    """Arrays are over the participants: the rows that are `kept`."""

    identities: pd.DataFrame
    """Every row's name as the index, and its identifier if there is one."""
    kept: Bools
    designs: list[ModelMatrix]
    rewards: list[Floats]
    chance: Floats | None
    """The probability of all the treatments that a participant received."""
    notes: list[str]


def plan_stages(
    treatments: Sequence[str], models: Sequence[str], outcomes: Sequence[str], probabilities: Sequence[Probability]
) -> list[Plan]:
    """Check what can be checked before the table is read."""
    n_stages = len(treatments)
    if not n_stages or len(models) != n_stages:
        raise UsageError(f"each stage needs one treatment and one model, but there are {n_stages} and {len(models)}")
    if len(outcomes) not in (1, n_stages):
        raise UsageError(f"give one final outcome, or one for each of the {n_stages} stages, not {len(outcomes)}")
    if len(probabilities) not in (0, 1, n_stages):
        raise UsageError(f"give one probability for all stages, or one for each of the {n_stages}")
    for name, count in Counter([*treatments, *outcomes]).items():
        if count > 1:
            raise UsageError(f"{name} is named {count} times as a treatment or an outcome. Each needs its own column")
    chances: list[Any] = [weighting.parse_probability(given) for given in probabilities] or [None]
    plans = [
        Plan(treatment, Model(model, treatments), outcome, chance)
        for treatment, model, outcome, chance in zip(
            treatments,
            models,
            [*[None] * (n_stages - len(outcomes)), *outcomes],
            chances * (n_stages // len(chances)),
            strict=True,
        )
    ]
    for stage in range(n_stages):
        _check_model(plans[stage], plans[stage + 1 :], outcomes)
    return plans


def _check_model(plan: Plan, later: Sequence[Plan], outcomes: Sequence[str]) -> None:
    future = {other.treatment: "a later treatment" for other in later}
    for other in (plan, *later):
        future |= {name: "the outcome" if name in outcomes else "the probability" for name in other.results}
    for name in plan.model.columns:
        if name in future:
            raise UsageError(
                f"the model for {plan.treatment} uses {name}, {future[name]}, which is not known when "
                f"{plan.treatment} is chosen. Take it out, and check that the stages are in order of time"
            )
    if plan.treatment not in plan.model.columns:
        raise UsageError(
            f"the model {plan.model.text!r} leaves out its own treatment, {plan.treatment}, so it cannot tell the "
            "treatments apart. Add it, and check that the models are in the order of the treatments"
        )


def assemble(table: Table, plans: Sequence[Plan], blank_treatment: str | None, identifier: str | None) -> Cohort:
    """Turn the cells that the fit needs into numbers and labels. The others may hold anything."""
    first = table.columns[plans[0].treatment]
    if not len(first.rows):
        raise UsageError("the table has a header but no rows. It needs one row for each participant")
    identities = pd.DataFrame({identifier: _identifiers(table.columns[identifier])} if identifier else {}, first.rows)
    treated, notes = _treated([table.columns[plan.treatment] for plan in plans], blank_treatment)
    kept: Bools = np.logical_and.reduce(treated) if blank_treatment == "drop" else treated[0]
    if not kept.any():
        raise UsageError("every row has a blank treatment, so dropping them leaves nobody. Are they responders?")
    columns = {name: column[kept] for name, column in table.columns.items()}
    designs, rewards, chance = [], [], np.ones(kept.sum())
    for plan, is_treated in zip(plans, treated[:, kept], strict=True):
        design = ModelMatrix(plan.model, plan.treatment, columns, is_treated)
        designs.append(design)
        rewards.append(columns[plan.outcome].numbers() if plan.outcome else np.zeros(kept.sum()))
        notes += [note for labels in design.labels.values() for note in labels.notes] + design.odd_labels()
        if plan.probability is not None:
            given = columns[plan.probability][is_treated] if isinstance(plan.probability, str) else plan.probability
            probability = weighting.received(given, design.treatment)
            chance[is_treated] *= probability
            notes += weighting.doubts(probability, design.treatment)
    notes = list(dict.fromkeys(table.notes + notes))
    return Cohort(identities, kept, designs, rewards, None if plans[0].probability is None else chance, notes)


def _treated(treatments: Sequence[Column], blank_treatment: str | None) -> tuple[Bools, list[str]]:
    """[stage, row] who was treated. At the first stage everyone must be: a blank there is refused like any other."""
    treatments[0].refuse_blanks()
    treated, notes = np.ones((len(treatments), len(treatments[0].rows)), bool), []
    for stage, column in enumerate(treatments[1:], 1):
        blank = column.blank()
        if blank.all():
            raise UsageError(f"{column.name} is blank in every row. Name another column, or leave out its stage")
        if not blank.any():
            continue
        treated[stage] = ~blank
        where = f"{column.name} is blank in {name_rows(column.rows[blank])}"
        if blank_treatment is None:
            raise UsageError(
                f"{where}. If these are responders who were not randomized again, pass --blank-treatment carry, and "
                "their own outcome counts for the stage before. If they dropped out, pass --blank-treatment drop, "
                "and they are left out of every stage. In Python, the argument is blank_treatment"
            )
        done = "dropped from every stage" if blank_treatment == "drop" else "carried past that stage"
        notes.append(f"{where}: {blank.sum():,} {done}.")
    return treated, notes


def _identifiers(column: Column) -> Any:
    values = pd.Index([tidy(cell) for cell in column.cells] if column.cells.dtype.kind == "T" else column.cells)
    if values.has_duplicates:
        raise UsageError(
            f"{column.name} repeats in {name_rows(column.rows[values.duplicated(keep=False)])}. "
            "The table must have one row for each participant, with a column for each stage"
        )
    return values.to_numpy()
