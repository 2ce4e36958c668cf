"""Linear combinations of a regression's coefficients, from text or from a matrix."""

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.numerics import Array


class Hypotheses(NamedTuple):
    """Each row of ``matrix`` times the coefficients is to equal its entry of ``values``."""

    labels: list[str]
    matrix: Array
    values: Array

    @classmethod
    def of(cls, given: Any, names: Sequence[str]) -> "Hypotheses":
        """Read text such as ``"a = b, 2*c = 1"``, a list of such texts, or a matrix."""
        if isinstance(given, str):
            labels, rows = _parsed(given, names)
            return cls(labels, rows[:, :-1], -rows[:, -1])
        if isinstance(given, list | tuple) and given and all(isinstance(t, str) for t in given):
            return cls.of(", ".join(given), names)
        matrix = np.atleast_2d(np.asarray(given, dtype=float))
        if matrix.shape[1:] != (len(names),) or not (matrix.size and np.isfinite(matrix).all()):
            raise ValueError(
                f"A contrast needs a finite number for each of the {len(names)} coefficients, in "
                f"the order of params, but this has the shape {matrix.shape}."
            )
        return cls([_label(row, names) for row in matrix], matrix, np.zeros(len(matrix)))


def _label(row: Array, names: Sequence[str]) -> str:
    pairs = [(size, name) for size, name in zip(row, names, strict=True) if size]
    parts = [f"{'+-'[int(k < 0)]} {f'{abs(k):g}*' * int(abs(k) != 1)}{name}" for k, name in pairs]
    return " ".join(parts).removeprefix("+ ") or "0"


def _parsed(text: str, names: Sequence[str]) -> tuple[list[str], Array]:
    """Return each statement, and its factors followed by its constant."""
    longest = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    places = {name: place for place, name in enumerate(names)}
    pattern = rf"`({longest})`|(?<![\w.])({longest})(?![\w.\[(])"
    safe = re.sub(pattern, lambda name: f"_{places[name[1] or name[2]]}_", text)

    def restored(code: str) -> str:
        return re.sub(r"\b_(\d+)_\b", lambda place: names[int(place[1])], code).strip()

    labels: list[str] = []
    rows: list[Array] = []
    for statement in safe.split(","):
        sides = re.split("==?", statement)
        for side in sides:
            words = re.findall(r"(?<![\w.])[^\W\d][^\s+*/=]*", re.sub(r"\b_\d+_\b", " ", side))
            if words:
                raise ValueError(unknown_name("coefficient", words[0], names))
        try:
            forms = [
                _linear(ast.parse(side.strip(), mode="eval").body, len(names)) for side in sides
            ]
        except (SyntaxError, ArithmeticError):
            raise ValueError(
                f"{text!r} is not linear in the coefficients. Write, say, 'a = b' or '2*a - b = 1'."
            ) from None
        if len(sides) == 1:
            labels, rows = [*labels, restored(statement)], [*rows, forms[0]]
        for k in range(1, len(sides)):
            labels.append(f"{restored(sides[k - 1])} = {restored(sides[k])}")
            rows.append(forms[k - 1] - forms[k])
    if not all(row[:-1].any() for row in rows):
        raise ValueError(f"A part of {text!r} says nothing of any coefficient.")
    return labels, np.array(rows)


def _linear(node: ast.expr, size: int) -> Array:
    match node:
        case ast.Name(name):
            return np.eye(1, size + 1, int(name.strip("_")))[0]
        case ast.Constant(int() | float() as value):
            return value * np.eye(1, size + 1, size)[0]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _linear(operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(first, operator, second):
            left, right = _linear(first, size), _linear(second, size)
            match operator:
                case ast.Add():
                    return left + right
                case ast.Sub():
                    return left - right
                case ast.Mult() if not (left[:-1].any() and right[:-1].any()):
                    return left * right[-1] if left[:-1].any() else left[-1] * right
                case ast.Div() if right[-1] and not right[:-1].any():
                    return left / right[-1]
    raise ArithmeticError
