"""A stage's design matrix: for the treatments that were given, and for each one that could have been."""

# formulaic ships no types.
# mypy: disable-error-code="import-untyped"

import copy
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from hardcmdp import checks
from hardcmdp.analysis.reading.cells import LARGEST, Column, Labels, name_rows
from hardcmdp.analysis.reading.codes import far_out
from hardcmdp.arrays import Bools, Floats, Ints, chunks
from hardcmdp.checks import UsageError
from hardcmdp.formulas import NUMPY, Model, Variable

MAX_COEFFICIENTS = 1_000
"""Of one stage."""
RARE = 2
"""A label in this many rows or fewer is pointed out."""
PART = re.compile(r"(_v\d+_)(?:\[(T\.)?(\d+)\])?")
"""In formulaic's name for a feature: a placeholder, and perhaps the position of one of its labels."""


class ModelMatrix:
    """The features of one stage. Participants who were not `treated` there have rows of zeros."""

    def __init__(self, model: Model, treatment: str, columns: Mapping[str, Column], treated: Bools) -> None:
        self.model, self.treated = model, treated
        self.treatment = columns[treatment][treated].labels()
        self._rows = columns[treatment].rows[treated]
        if len(self.treatment.names) < 2:
            raise UsageError(
                f"{treatment} is {self.treatment.names[0]!r} for everyone. A stage needs two treatments or more"
            )
        self._values = {name: self._read(variable, columns) for name, variable in model.variables.items()}
        self.labels = {name: values for name, values in self._values.items() if isinstance(values, Labels)}
        self._spec = self._specify()
        self.features: list[str] = list(self._spec.column_names)
        """Their names, in placeholders."""
        self.names = [self.restore(feature) for feature in self.features]

    def matrix(self, action: int | Ints | None = None, basis: Floats | None = None) -> Floats:
        """[participant, feature] with the treatments given, or with `action`: one for all, or [participant].

        Times `basis` [feature, direction], if there is one.
        """
        matrix = np.zeros((len(self.treated), len(self.features) if basis is None else basis.shape[1]))
        positions = np.flatnonzero(self.treated)
        codes = self.treatment.codes if action is None else np.broadcast_to(action, self.treated.shape)[positions]
        for chunk in chunks(len(positions), len(self.features), budget=2**21):
            block, _ = self._evaluate(self._spec, chunk, codes)
            matrix[positions[chunk]] = block if basis is None else block @ basis
        return matrix

    def on(self, columns: Mapping[str, Column], treated: Bools, rows: "pd.Index[Any]") -> Self:
        """The same features, with the same labels, centres and knots, for other patients who are yet to be treated."""
        other = copy.copy(self)
        other.treated, other._rows, other._values = treated, rows[treated], dict(self._values)
        for name, known in self._values.items():
            if known is self.treatment:
                continue
            column = columns[self.model.variables[name].column][treated]
            if isinstance(known, Labels):
                found = column.labels()
                codes = np.array([known.find(value) for value in found.values], int)
                other._values[name] = replace(known, codes=codes[found.codes])
            else:
                other._values[name] = column.numbers()
        return other

    def extrapolations(self, fitted: Self) -> list[str]:
        """Notes on the numbers that lie beyond those that the model was fitted on."""
        notes = []
        for name, values in self._values.items():
            known = fitted._values[name]
            if isinstance(values, Labels) or isinstance(known, Labels):
                continue
            if (beyond := (values < known.min()) | (values > known.max())).any():
                notes.append(
                    f"{self.model.variables[name].column} is outside the trial's range, {known.min():g} to "
                    f"{known.max():g}, in {name_rows(self._rows[beyond])}, so the rule is extrapolated there."
                )
        return notes

    def constants(self, columns: Collection[str], among: Bools) -> dict[str, float]:
        """By placeholder, the number or the label's position that these participants share, in any of these columns."""
        shared: dict[str, float] = {}
        for name, values in self._values.items():
            if self.model.variables[name].column in columns:
                cells = (values.codes if isinstance(values, Labels) else values)[among[self.treated]]
                shared |= {name: float(cells[0])} if cells.min() == cells.max() else {}
        return shared

    def restore(self, feature: str) -> str:
        """A feature's name in the user's own columns and labels."""

        def original(match: re.Match[str]) -> str:
            label = f"[{match[2] or ''}{self.labels[match[1]].names[int(match[3])]}]" if match[3] else ""
            return f"{self.model.variables[match[1]]}{label}"

        return PART.sub(original, feature)

    def notes(self) -> list[str]:
        """What was merged or looks odd in the columns that the model uses."""
        notes = []
        for name, values in self._values.items():
            column = self.model.variables[name].column
            notes += values.notes if isinstance(values, Labels) else far_out(column, values, self._rows)
        return notes + self.odd_labels()

    def odd_labels(self) -> list[str]:
        """A typing slip, or an unusual word for a blank, would otherwise pass unseen for one more category."""
        notes = []
        for labels in self.labels.values():
            has_numbers = any(isinstance(key, float) for key in labels.keys)
            for code, (key, count) in enumerate(zip(labels.keys, np.bincount(labels.codes), strict=True)):
                is_stray_word = key == "none" or (has_numbers and isinstance(key, str))
                if count <= RARE or (labels is self.treatment and is_stray_word):
                    rows = name_rows(self._rows[labels.codes == code])
                    note = f"In {labels.column}, read {labels.names[code]!r} in {rows} as a label of its own."
                    notes.append(note + " If it is none, pass --missing or --not-randomized." * is_stray_word)
        return notes[:10]

    def _read(self, variable: Variable, columns: Mapping[str, Column]) -> Floats | Labels:
        if variable.column == self.treatment.column:
            return self.treatment
        column = columns[variable.column][self.treated]
        if variable.use == "number":
            return column.numbers()
        if variable.use == "treatment":
            values: Floats | Labels = column.labels_or_blanks().filled("not randomized")
        else:
            values = column.numbers_or_labels() if variable.use == "plain" else column.labels()
        if isinstance(values, Labels) and len(values.names) < 2:
            raise UsageError(
                f"{column.name} is {values.names[0]!r} for everyone treated at {self.treatment.column}, so it is "
                "collinear with the intercept. Take it out of that stage's model"
            )
        return values

    def _frame(self, chunk: slice, actions: Ints | None) -> pd.DataFrame:
        frame: dict[str, Any] = {}
        for name, values in self._values.items():
            if not isinstance(values, Labels):
                frame[name] = values[chunk]
                continue
            codes = (actions if values is self.treatment and actions is not None else values.codes)[chunk]
            frame[name] = pd.Categorical.from_codes(codes, pd.RangeIndex(len(values.names)))
        return pd.DataFrame(frame, copy=False)

    def _specify(self) -> ModelSpec:
        """Fix the features, and refuse too many, without building the whole matrix."""
        what = f"the number of coefficients for {self.treatment.column}"
        most = max(self.labels.values(), key=lambda labels: len(labels.names))
        remedy = f"Use fewer terms or categories ({most.column} has {len(most.names):,} labels)"
        widths = {name: len(labels.names) - 1 for name, labels in self.labels.items()}
        at_least = sum(math.prod(widths.get(factor.expr, 1) for factor in term.factors) for term in self.model.terms)
        checks.size(what, at_least, MAX_COEFFICIENTS, remedy)
        state: dict[str, Any] = {}
        for factor in dict.fromkeys(factor for term in self.model.terms for factor in term.factors):
            if factor.eval_method is Factor.EvalMethod.PYTHON:  # centres and knots come from all of the rows
                state |= self._evaluate(_spec([Term([factor])], {}), slice(None))[1].transform_state
        _, spec = self._evaluate(_spec(self.model.terms, state), slice(1))
        if len(spec.column_names) > len(self._rows):
            raise UsageError(
                f"{what} is {len(spec.column_names):,}, but only {len(self._rows):,} participants are treated there. "
                + remedy
            )
        return spec

    def _evaluate(self, spec: ModelSpec, chunk: slice, actions: Ints | None = None) -> tuple[Floats, ModelSpec]:
        frame = self._frame(chunk, actions)
        try:
            with np.errstate(all="ignore"):
                matrix: Any = spec.get_model_matrix(frame, context=NUMPY)
                block = np.asarray(matrix, float)
        except (FormulaicError, ArithmeticError, ValueError, TypeError) as error:
            reason = self.restore(str(error).partition("\n")[0]).rstrip(".")
            raise UsageError(f"cannot compute the model {self.model.text!r}: {reason}. Correct that term") from None
        wrong = ~(abs(block) < LARGEST)
        if wrong.any():
            feature = wrong.any(0).argmax()
            raise UsageError(
                f"{self.restore(matrix.model_spec.column_names[feature])} is undefined or too large in "
                f"{name_rows(self._rows[chunk][wrong[:, feature]])}. Change that term, or those cells"
            )
        return block, matrix.model_spec


def _spec(terms: list[Term], state: dict[str, Any]) -> ModelSpec:
    # formulaic would otherwise drop the rows where a term is undefined.
    return ModelSpec.from_spec(Formula(terms), na_action="ignore", output="numpy", transform_state=state)
