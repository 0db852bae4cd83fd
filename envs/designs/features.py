"""A stage's model as features of simulated participants, which span what `hardcmdp fit` would regress on."""

# formulaic ships no types.
# mypy: disable-error-code="import-untyped"

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from scipy import linalg

from hardcmdp import checks
from hardcmdp.arrays import Floats, Values, derived
from hardcmdp.envs.designs.expressions import Known, Mistake, Scope, is_numeric, numbers
from hardcmdp.envs.designs.protocol import Stage
from hardcmdp.formulas import NUMPY, Variable

MAX_COLUMNS = 1000


class Features:
    """Each term's product of every label's indicator, less the redundant ones, made orthonormal.

    That, and any centres and knots, are fixed on a `reference` sample of those who are randomized at the stage.
    """

    def __init__(self, stage: Stage, scope: Scope, reference: Known) -> None:
        self.key, self._model, self._scope, self._reference = f"{stage.key}.model", stage.model, scope, reference
        self._specs: dict[str, ModelSpec] = {}
        self._factors = list(dict.fromkeys(factor for term in stage.model.terms for factor in term.factors))
        parts = {factor: self._columns(factor, reference) for factor in self._factors}
        count = sum(math.prod(len(parts[factor]) for factor in term.factors) for term in stage.model.terms)
        checks.size(f"{self.key}: the number of columns", count, MAX_COLUMNS, "Use fewer terms or labels")
        self._products = [
            product
            for term in stage.model.terms
            for product in itertools.product(*([(f, at) for at in range(len(parts[f]))] for f in term.factors))
        ]
        matrix = self._raw(reference, reference[stage.treatment].shape)
        if not (abs(matrix) < 1e100).all():
            raise Mistake(self.key, "a term is undefined or too large for some who are randomized")
        triangle, order = linalg.qr(matrix / np.linalg.norm(matrix, axis=0).clip(1e-100), mode="r", pivoting=True)
        kept = np.sort(order[: np.count_nonzero(abs(triangle.diagonal()) > 1e-9)])
        self._products = [self._products[at] for at in kept]
        self._basis = np.linalg.inv(np.linalg.qr(matrix[:, kept], mode="r")) * len(matrix) ** 0.5

    def __call__(self, known: Known, shape: tuple[int, ...]) -> Floats:
        """[*shape, feature]"""
        return np.asarray(self._raw(known, shape) @ self._basis).reshape(*shape, len(self._basis))

    def _raw(self, known: Known, shape: tuple[int, ...]) -> Floats:
        parts = {factor: self._columns(factor, known) for factor in self._factors}
        matrix = np.empty((len(self._products), *shape))
        for column, product in zip(matrix, self._products, strict=True):
            column[...] = functools.reduce(np.multiply, [parts[factor][at] for factor, at in product])
        return matrix.reshape(len(matrix), -1).T

    def _columns(self, factor: Factor, known: Known) -> list[Values]:
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            return [1.0]
        if factor.eval_method is Factor.EvalMethod.PYTHON:
            return self._computed(factor, known)
        variable = self._model.variables[factor.expr]
        if variable.use == "plain" and is_numeric(self._scope[variable.column]):
            return [self._number(variable, known)]
        return [known[variable.column] == level for level in self._levels(variable.column)]

    @derived
    def _levels(self, column: str) -> Floats:
        levels = np.unique(self._reference[column])
        if len(levels) > 101:
            raise Mistake(self.key, f"{column} is continuous, so C({column}) would have no end of labels")
        return levels

    def _number(self, variable: Variable, known: Known) -> Values:
        if not is_numeric(labels := self._scope[variable.column]):
            raise Mistake(self.key, f"{variable.column} has labels, so it cannot be used in arithmetic")
        return numbers(labels, known[variable.column]) if labels else known[variable.column]

    def _computed(self, factor: Factor, known: Known) -> list[Values]:
        """By formulaic, as in `fit`. A spline ends where the reference sample does, and is flat beyond."""
        used = {name: variable for name, variable in self._model.variables.items() if name in factor.expr}
        values = {name: self._number(variable, known) for name, variable in used.items()}
        for name in used if "bs(" in factor.expr else ():
            seen = self._number(used[name], self._reference)
            values[name] = values[name].clip(seen.min(), seen.max())
        if not values:
            raise Mistake(self.key, f"{factor.expr} uses no column")
        spec = self._specs.get(factor.expr) or ModelSpec.from_spec(Formula([Term([factor])]), na_action="ignore")
        frame = pd.DataFrame({name: value.ravel() for name, value in values.items()})
        try:
            with np.errstate(all="ignore"):
                matrix: Any = spec.get_model_matrix(frame if len(frame) else frame.reindex([0]), context=NUMPY)
        except (FormulaicError, ArithmeticError, ValueError, TypeError) as error:
            raise Mistake(self.key, str(error).partition("\n")[0]) from None
        self._specs[factor.expr], shape = matrix.model_spec, next(iter(values.values())).shape
        return [column.reshape(shape) for column in np.asarray(matrix, float)[: len(frame)].T]
