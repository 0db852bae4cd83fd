"""Arithmetic in a design file. Each expression is walked as a tree, so nothing that it holds is ever run."""

import ast
import functools
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hardcmdp import checks
from hardcmdp.arrays import Values
from hardcmdp.formulas import NUMPY

Label = str | float
Scope = Mapping[str, tuple[Label, ...] | None]
"""The names that may be used, each with its labels, or with None if it is a number."""
Known = Mapping[str, Values]
"""Their values. A label is given by its position, and −1 stands for no treatment."""
Function = Callable[[Known], Values]

MAX_LENGTH = 2000
FUNCTIONS = NUMPY | {"I": np.positive}
OPERATORS: dict[type, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.UAdd: np.positive, ast.USub: np.negative, ast.Not: np.logical_not},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Eq: np.equal, ast.NotEq: np.not_equal},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
}


class Mistake(checks.UsageError):
    """In a design, with the key that holds it."""

    def __init__(self, key: str, fault: str = "") -> None:
        super().__init__(f"{key}: {fault}" if fault else key)


def numbers(labels: tuple[Label, ...], position: Values) -> Values:
    """Labels that are numbers, as those numbers. No treatment counts as 0."""
    return np.array([*labels, 0], float)[np.asarray(position, int)]


def is_numeric(labels: tuple[Label, ...] | None) -> bool:
    return not any(isinstance(label, str) for label in labels or ())


class Expression:
    def __init__(self, key: str, given: Any, scope: Scope, ends: tuple[float, float] = (-1e100, 1e100)) -> None:
        if not isinstance(given, str | int | float) or len(str(given)) > MAX_LENGTH:
            fault = f"must be a number, or an expression in quotes of up to {MAX_LENGTH:,} characters"
            raise Mistake(key, f"{fault}, not {reprlib.repr(given)}")
        self.key, self.text, self.ends, self._scope = key, " ".join(str(given).split()), ends, scope
        self.names: dict[str, None] = {}
        try:
            self._function = self._walk(ast.parse(self.text, mode="eval").body)
        except checks.UsageError as error:
            raise Mistake(key, str(error)) from None
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            hint = " To compare, write ==" * ("=" in self.text)
            raise Mistake(key, f"cannot read {self.text!r:.100} as arithmetic.{hint}") from None

    def __call__(self, known: Known) -> Values:
        with np.errstate(all="ignore"):
            value = self._function(known)
        low, high = self.ends
        if not np.all(fine := (low <= value) & (value <= high)):
            wrong = np.asarray(value)[~fine].flat[0]
            fault = "is undefined" if np.isnan(wrong) else f"is {wrong:g}, outside {low:g} to {high:g},"
            where = (f"{name} = {np.broadcast_to(known[name], fine.shape)[~fine].flat[0]:.4g}" for name in self.names)
            raise Mistake(self.key, f"{self.text} {fault} where {', '.join(where)}".removesuffix(", where "))
        return value

    def _walk(self, node: ast.expr) -> Function:
        match node:
            case ast.Constant(int() | float() as value):
                constant = np.float64(value)
                return lambda known: constant
            case ast.Name(name):
                if not is_numeric(labels := self._labels(name)):
                    raise checks.UsageError(f"{name} has labels. Compare it, as in ({name} == {(labels or [0])[0]!r})")
                return (lambda known: numbers(labels, known[name])) if labels else lambda known: known[name]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return _applied(OPERATORS[type(sign)], self._walk(operand))
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return _applied(OPERATORS[type(sign)], self._walk(left), self._walk(right))
            case ast.BoolOp(sign, parts):
                return functools.reduce(functools.partial(_applied, OPERATORS[type(sign)]), map(self._walk, parts))
            case ast.Compare(first, signs, others):
                each = map(self._compare, [first, *others], signs, others)
                return functools.reduce(functools.partial(_applied, np.logical_and), each)
            case ast.Call(function, [argument], []) if ast.unparse(function).removeprefix("np.") in FUNCTIONS:
                return _applied(FUNCTIONS[ast.unparse(function).removeprefix("np.")], self._walk(argument))
        raise checks.UsageError(
            f"{ast.unparse(node):.100} is not allowed. An expression may use + - * / **, comparisons, in, and, or, "
            f"not, and {', '.join(FUNCTIONS)}"
        )

    def _compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Function:
        match left, sign, right:
            case _, ast.In(), ast.Tuple(items) | ast.List(items) if items:
                each = (self._compare(left, ast.Eq(), item) for item in items)
                return functools.reduce(functools.partial(_applied, np.logical_or), each)
            case _, ast.NotIn(), _:
                return _applied(np.logical_not, self._compare(left, ast.In(), right))
            case ast.Constant(str()), ast.Eq() | ast.NotEq(), ast.Name():
                return self._compare(right, sign, left)
            case ast.Name(name), ast.Eq() | ast.NotEq(), ast.Constant(str() as label):
                labels = [f"{one:g}" if not isinstance(one, str) else one for one in self._labels(name) or ()]
                position = labels.index(checks.choice(f"label of {name}", label, labels))
                return _applied(OPERATORS[type(sign)], lambda known: known[name], lambda known: position)
        if type(sign) not in OPERATORS:
            raise checks.UsageError("compare with == != < <= > >=, or as in A1 in ['a', 'b']")
        return _applied(OPERATORS[type(sign)], self._walk(left), self._walk(right))

    def _labels(self, name: str) -> tuple[Label, ...] | None:
        self.names[checks.choice("name, or one that is not yet observed,", name, self._scope)] = None
        return self._scope[name]


def _applied(operator: Callable[..., Values], *parts: Function) -> Function:
    """Truth values are 0 and 1. An undefined number stays undefined, where NumPy would compare it as false."""
    if operator(*[1.0] * len(parts)).dtype != bool:
        return lambda known: operator(*(part(known) for part in parts))

    def truth(known: Known) -> Values:
        values = [part(known) for part in parts]
        return operator(*values) + 0.0 * sum(values)

    return truth
