"""Murphy's batch Q-learning on a table with one row for each participant."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hardcmdp import checks
from hardcmdp.analysis.cohort import Cohort, assemble, plan_stages
from hardcmdp.analysis.learning import Learned, learn
from hardcmdp.analysis.matrices import ModelMatrix
from hardcmdp.analysis.reading.table import Table, read_file, read_frame
from hardcmdp.analysis.result import StageFit, TableFit
from hardcmdp.analysis.rules import rule
from hardcmdp.analysis.weighting import HeldOut, Probability, held_out_value
from hardcmdp.arrays import Ints
from hardcmdp.checks import UsageError

__all__ = ["TableFit", "fit_table"]


def fit_table(
    table: str | PathLike[str] | pd.DataFrame,
    *,
    outcome: str | Sequence[str],
    treatments: str | Sequence[str],
    models: str | Sequence[str],
    blank_treatment: str | None = None,
    probabilities: Probability | Sequence[Probability] | None = None,
    folds: int = 5,
    seed: int = 0,
    identifier: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> TableFit:
    """Learn a decision rule for each stage of a trial, by least squares from the last stage back (Murphy, eq. 4).

    Args:
        table: A DataFrame, or the path of a CSV or .xlsx file, with one row for each participant.
        outcome: The column of the final outcome, or one column for each stage, which are summed. Larger is better.
        treatments: Each stage's treatment column, in order of time. Its values are categories.
        models: Each stage's formula, such as "A1 * (age + weight)".
        blank_treatment: What a blank treatment after the first stage means: "carry" for a responder, whose own
            outcome counts for the stage before, or "drop" for a dropout, who is left out of every stage.
        probabilities: Of the randomization, for each stage or once for all: a number that every label shares, a
            mapping from label to number, or a column with the probability of the treatment received. They add a
            held-out, importance-weighted value.
        folds: How many folds that value is held out over.
        seed: Of the split into folds.
        identifier: A column that names the participants, to copy into the recommendations.
        sheet: Of a workbook; by default, the one that has the columns.
        decimal: The decimal mark, "." or ","; by default, the one that the cells use.
        encoding: Of a text file; by default, Unicode or else Windows-1252.

    Raises:
        UsageError: For any mistake in the arguments or the table, with the columns and rows at fault.
    """
    plans = plan_stages(
        _texts("treatments", treatments), _texts("models", models), _texts("outcome", outcome), _each(probabilities)
    )
    if blank_treatment is not None:
        checks.choice("meaning of a blank treatment", blank_treatment, ["carry", "drop"])
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    folds = checks.integer("folds", folds, 2, 20)
    rng = np.random.default_rng(checks.integer("seed", seed, 0))
    names = [name for plan in plans for name in (plan.treatment, *plan.results, *plan.model.columns)]
    names = list(dict.fromkeys(names + _texts("identifier", identifier)))
    # No name holds the table, so that its text is freed before the designs are built.
    trial = assemble(_read(table, names, decimal, encoding, sheet), plans, blank_treatment, identifier)

    n_participants = int(trial.kept.sum())
    fold = rng.permutation(n_participants) % folds
    everyone = np.ones(n_participants, bool)
    without_one_fold = [] if trial.chance is None else [fold != left_out for left_out in range(folds)]
    learned = learn(trial.designs, trial.rewards, np.array([everyone, *without_one_fold]))
    return TableFit(
        value=learned[0].value,
        held_out=_held_out(trial, learned, fold),
        participants=n_participants,
        dropped=len(trial.kept) - n_participants,
        stages=list(map(_stage_fit, trial.designs, learned)),
        notes=trial.notes,
        recommendations=_recommendations(trial, learned),
        source=None if isinstance(table, pd.DataFrame) else Path(table).absolute(),
    )


def _read(table: object, names: list[str], decimal: str | None, encoding: str | None, sheet: str | None) -> Table:
    if isinstance(table, pd.DataFrame):
        return read_frame(table, names, decimal)
    if isinstance(table, str | PathLike):
        return read_file(Path(table), names, decimal, encoding, sheet)
    raise UsageError(f"the table must be a path or a pandas DataFrame, not a {type(table).__name__}")


def _each(given: object) -> list[Any]:
    """One item for each stage, where a single one needs no list."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def _texts(what: str, given: object) -> list[str]:
    texts = _each(given)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise UsageError(f"{what} must be given as text that is not empty, not {reprlib.repr(given)}")
    return texts


def _held_out(trial: Cohort, learned: Sequence[Learned], fold: Ints) -> HeldOut | None:
    if trial.chance is None:
        return None
    follows = np.ones(learned[0].actions.shape, bool)
    for design, stage in zip(trial.designs, learned, strict=True):
        follows[:, design.treated] &= stage.actions[:, design.treated] == design.treatment.codes
    return held_out_value(follows, trial.chance, np.sum(trial.rewards, axis=0), fold)


def _stage_fit(design: ModelMatrix, learned: Learned) -> StageFit:
    labels = design.treatment.names

    def counts(codes: Ints) -> dict[str, int]:
        return dict(zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True))

    return StageFit(
        treatment=design.treatment.column,
        model=design.model.text,
        participants=int(design.treated.sum()),
        reference=labels[0],
        coefficients=dict(zip(design.names, learned.coefficients.tolist(), strict=True)),
        rule=rule(design, learned),
        received=counts(design.treatment.codes),
        recommended=counts(learned.actions[0, design.treated]),
        tied=learned.tied,
    )


def _recommendations(trial: Cohort, learned: Sequence[Learned]) -> pd.DataFrame:
    frame = trial.identities.copy()
    for design, stage in zip(trial.designs, learned, strict=True):
        codes = np.full(len(frame), -1)
        codes[trial.kept] = stage.actions[0]
        labels = pd.Index(design.treatment.values, dtype=object)
        frame[f"recommended_{design.treatment.column}"] = pd.Categorical.from_codes(codes, labels)
    return frame
