"""The code that a saved formula may hold: arithmetic on columns, and the built-in transforms."""

import ast
from collections.abc import Collection

import numpy as np

from steadyfit.design.formulas.expression import WATCH, Expression
from steadyfit.design.formulas.functions import FUNCTIONS

_MEMBERS = {
    "np": {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    | {"where", "clip", "round", "isin", "nan_to_num", "digitize", "pi", "e", "inf", "nan"},
    "contr": {"treatment", "SAS", "sum", "helmert", "diff", "poly", "custom"},
}
_OF_A_COLUMN = {
    *("abs", "astype", "between", "clip", "fillna", "isin", "isna", "notna", "round"),
    *("dt", "year", "quarter", "month", "day", "dayofweek", "dayofyear", "weekday", "hour"),
    *("minute", "str", "lower", "upper", "strip", "startswith", "endswith"),
}
_NAMES = {*FUNCTIONS, WATCH, "bool", "float", "int", "round", "str"} - set(_MEMBERS)
_PLAIN = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Call, ast.keyword, ast.Compare, ast.BoolOp),
    *(ast.UnaryOp, ast.cmpop, ast.boolop, ast.unaryop, ast.operator, ast.expr_context),
)
_LARGEST_POWER = 64


def is_safe(expression: Expression, given: Collection[str]) -> bool:
    """Return whether an expression uses nothing else, but for the names that the user has given."""
    if not expression.source:
        return bool(expression.uses)
    columns = set(expression.uses)
    return _allowed(ast.parse(expression.source, mode="eval").body, columns, {*_NAMES, *given})


def _allowed(node: ast.AST, columns: set[str], names: set[str]) -> bool:
    match node:
        case ast.Name(name):
            return name in columns or name in names
        case ast.Attribute(ast.Name(module), member) if module in _MEMBERS:
            return member in _MEMBERS[module]
        case ast.Attribute(owner, member):
            known = member in _OF_A_COLUMN and _reads(owner, columns)
        case ast.BinOp():
            known = _is_bounded(node, columns)
        case _:
            known = isinstance(node, _PLAIN)
    return known and all(_allowed(child, columns, names) for child in ast.iter_child_nodes(node))


def _reads(node: ast.AST, columns: set[str]) -> bool:
    return any(isinstance(part, ast.Name) and part.id in columns for part in ast.walk(node))


def _is_bounded(node: ast.BinOp, columns: set[str]) -> bool:
    """Python's own integers and sequences grow without limit; columns of floats do not."""
    sides = node.left, node.right
    if isinstance(node.op, ast.LShift) or any(map(_is_sequence, sides)):
        return False
    if not isinstance(node.op, ast.Pow) or _reads(node, columns):
        return True
    power = getattr(getattr(node.right, "operand", node.right), "value", None)
    small = isinstance(power, int | float) and abs(power) <= _LARGEST_POWER
    return small and not any(isinstance(part, ast.Pow) for part in ast.walk(node.left))


def _is_sequence(node: ast.AST) -> bool:
    text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return text or isinstance(node, ast.List | ast.Tuple)
