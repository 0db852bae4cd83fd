"""A stage's design matrix: for the treatments that were given, and for each one that could have been."""

# formulaic ships no types.
# mypy: disable-error-code="import-untyped"

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from hardcmdp import checks
from hardcmdp.analysis.formulas import NUMPY, Model, Variable
from hardcmdp.analysis.reading.cells import LARGEST, Column, Labels, name_rows
from hardcmdp.arrays import Bools, Floats, chunks
from hardcmdp.checks import UsageError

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

    def matrix(self, action: int | None = None, basis: Floats | None = None) -> Floats:
        """[participant, feature] with the treatments given, or with `action` for everyone; times `basis`, if any."""
        matrix = np.zeros((len(self.treated), len(self.features)))
        positions = np.flatnonzero(self.treated)
        for chunk in chunks(len(positions), len(self.features), budget=2**21):
            block, _ = self._evaluate(self._spec, chunk, action)
            matrix[positions[chunk]] = block if basis is None else block @ basis
        return matrix

    def restore(self, feature: str) -> str:
        """A feature's name in the user's own columns and labels."""

        def original(match: re.Match[str]) -> str:
            label = f"[{match[2] or ''}{self.labels[match[1]].names[int(match[3])]}]" if match[3] else ""
            return f"{self.model.variables[match[1]]}{label}"

        return PART.sub(original, feature)

    def odd_labels(self) -> list[str]:
        """A typing slip, or an unusual word for a blank, would otherwise pass unseen for one more category."""
        notes = []
        for labels in self.labels.values():
            has_numbers = isinstance(labels.keys[0], float)
            for code, (key, count) in enumerate(zip(labels.keys, np.bincount(labels.codes), strict=True)):
                is_stray_word = key == "none" or (has_numbers and isinstance(key, str))
                if count <= RARE or (labels is self.treatment and is_stray_word):
                    rows = name_rows(self._rows[labels.codes == code])
                    notes.append(f"In {labels.column}, read {labels.names[code]!r} in {rows} as a label of its own.")
        return notes[:10]

    def _read(self, variable: Variable, columns: Mapping[str, Column]) -> Floats | Labels:
        if variable.column == self.treatment.column:
            return self.treatment
        column = columns[variable.column][self.treated]
        if variable.use == "number":
            return column.numbers()
        values = column.numbers_or_labels() if variable.use == "plain" else column.labels()
        if isinstance(values, Labels) and len(values.names) < 2:
            raise UsageError(
                f"{column.name} is {values.names[0]!r} for everyone treated at {self.treatment.column}, so it is "
                "collinear with the intercept. Take it out of that stage's model"
            )
        return values

    def _frame(self, chunk: slice, action: int | None) -> pd.DataFrame:
        frame: dict[str, Any] = {}
        for name, values in self._values.items():
            if not isinstance(values, Labels):
                frame[name] = values[chunk]
                continue
            codes = values.codes[chunk]
            if values is self.treatment and action is not None:
                codes = np.full_like(codes, action)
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

    def _evaluate(self, spec: ModelSpec, chunk: slice, action: int | None = None) -> tuple[Floats, ModelSpec]:
        frame = self._frame(chunk, action)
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
