"""Parse a stage's formula, and put a placeholder in place of each column.

formulaic runs the Python in a formula, and builds its names from headers and labels. It sees only placeholders,
arithmetic and the functions listed here, so no text of the table can run, or be mistaken for a function.
"""

# formulaic ships no types.
# mypy: disable-error-code="import-untyped"

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from hardcmdp.checks import UsageError

NUMPY = {name: getattr(np, name) for name in ("abs", "exp", "log", "log2", "log10", "log1p", "sqrt")}
TRANSFORMS = ("center", "scale", "poly", "bs")
"""formulaic's own, which take constants as settings."""
MAX_BASIS = 20
"""Of a basis's degree or degrees of freedom."""


@dataclass(frozen=True)
class Variable:
    """One use of a column: as it is, as a treatment, as C(column), or in arithmetic."""

    column: str
    use: Literal["plain", "treatment", "labels", "number"]

    def __str__(self) -> str:
        return f"C({quoted(self.column)})" if self.use == "labels" else quoted(self.column)


class Model:
    """A formula's `terms` in placeholders, and the `variables` that these stand for."""

    def __init__(self, text: str, treatments: Collection[str]) -> None:
        self.text = text
        self.variables: dict[str, Variable] = {}
        self._treatments = treatments
        self._backticked: dict[str, str] = {}
        try:
            parsed = Formula(re.sub(r"`([^`]+)`", self._hide, text))
            if not isinstance(parsed, SimpleFormula):
                raise self._mistake("give a right-hand side alone, such as 'A1 * age', with no outcome, ~ or |")
            self.terms = [Term([self._factor(factor) for factor in term.factors]) for term in parsed]
        except (FormulaicError, SyntaxError, RecursionError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise self._mistake(f"{reason}. A model looks like 'A1 * (age + `body mass`)'") from None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables.values()))

    def _hide(self, match: re.Match[str]) -> str:
        return self._backticked.setdefault(match[1], f"_backticked{len(self._backticked)}_")

    def _column(self, name: str) -> str:
        return next((column for column, hidden in self._backticked.items() if hidden == name), name)

    def _placeholder(self, variable: Variable) -> str:
        known = (name for name, other in self.variables.items() if other == variable)
        name = next(known, f"_v{len(self.variables)}_")
        self.variables[name] = variable
        return name

    def _factor(self, factor: Factor) -> Factor:
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            if factor.expr != "1":
                raise self._mistake(f"{factor.expr} is no column. Put arithmetic inside I(), as in I(2 * age)")
            return factor
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            column = self._column(factor.expr)
            return Factor(self._placeholder(Variable(column, "treatment" if column in self._treatments else "plain")))
        match node := ast.parse(factor.expr, mode="eval").body:
            case ast.Call(ast.Name("C"), [ast.Name() | ast.Attribute() as name], []):
                return Factor(self._placeholder(Variable(self._column(ast.unparse(name)), "labels")))
            # A comparison stands alone: pandas would add truth values as logic, and take an undefined one as false.
            case ast.Call(ast.Name("I"), [ast.Compare(ast.Name() | ast.Attribute() as name, [sign], [bound])], []) if (
                re.fullmatch(r"[-+]?\d[\d.]*(e[-+]?\d+)?", ast.unparse(bound))
            ):
                node.args = [ast.Compare(self._number(name), [sign], [bound])]
            case ast.Call():
                node = self._number(node)
            case _:  # {x + z} is named I(x + z), so that a rule that multiplies it reads correctly
                node = ast.Call(ast.Name("I"), [self._number(node)], [])
        return Factor(ast.unparse(node), eval_method="python")

    def _number(self, node: ast.expr) -> ast.expr:
        """The expression with its columns replaced. Whatever is not listed here is refused."""
        match node:
            case ast.Constant(int() | float()):
                return node
            case ast.Name() | ast.Attribute():  # R's names have dots
                column = self._column(ast.unparse(node))
                if column in self._treatments:
                    raise self._mistake(f"{column} is a treatment, not a number. Multiply as in {column}:age")
                return ast.Name(self._placeholder(Variable(column, "number")))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return ast.UnaryOp(sign, self._number(operand))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow() as operator, right):
                return ast.BinOp(self._number(left), operator, self._number(right))
            case ast.Call(function, [first, *rest], keywords):
                name = ast.unparse(function).removeprefix("np.")
                settings = [*rest, *(keyword.value for keyword in keywords)]
                if name in (TRANSFORMS if settings else ("I", *NUMPY, *TRANSFORMS)) and all(map(_is_small, settings)):
                    return ast.Call(ast.Name(name), [self._number(first), *rest], keywords)
        raise self._mistake(
            f"{ast.unparse(node)} is not allowed. A term may be a column, C(column), I(x > 0), or use + - * / ** and "
            f"I, {', '.join([*NUMPY, *TRANSFORMS])}, with a degree or df up to {MAX_BASIS}. "
            "If this is a column's name, put `backticks` around it"
        )

    def _mistake(self, reason: str) -> UsageError:
        for column, hidden in self._backticked.items():
            reason = reason.replace(hidden, f"`{column}`")
        return UsageError(f"cannot use the model {self.text!r}: {reason}")


def quoted(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.replace(".", "_").isidentifier() and name != "Intercept" else f"`{name}`"


def _is_small(setting: ast.expr) -> bool:
    return isinstance(setting, ast.Constant) and isinstance(setting.value, int) and setting.value <= MAX_BASIS
