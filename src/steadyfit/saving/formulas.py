"""A formula with all that it learnt from the fit's rows: levels, centres and knots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from formulaic import ModelSpec, SimpleFormula

from steadyfit.data.block import Table
from steadyfit.design.formula import Formula
from steadyfit.design.formulas.coding import Coding, design
from steadyfit.design.formulas.functions import Labels
from steadyfit.design.formulas.syntax import columns_read, parse
from steadyfit.design.formulas.values import evaluate
from steadyfit.design.new_rows import frame_of
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.saving.document import Damaged, Fields
from steadyfit.saving.labels import read_label, write_label
from steadyfit.saving.safe_code import is_safe

_MOST_CONSTANTS = 100


def write_formula(formula: Formula) -> dict[str, Any]:
    """Return a formula's fields, or refuse one that would not mean the same when it is read."""
    expressions = formula.sides.expressions
    if formula.dependent_term:
        raise ValueError(
            f"The term {formula.dependent_term} depends on the other rows, so it cannot be saved. "
            "Use center(x) or scale(x), which keep their constants, or write the constants out."
        )
    for label, expression in expressions.items():
        if not (is_safe(expression, formula.context) and (expression.uses or not formula.context)):
            raise ValueError(
                f"The term {label} cannot be saved: a saved formula holds only columns, arithmetic "
                "and the built-in transforms. Make it a column of the data, or put its code in a "
                "function, which is then passed to load as context."
            )
    constants = {name: value for name, value in formula.context.items() if _is_constant(value)}
    # A column that is only subtracted must still be known as one.
    written = (name for expression in formula.sides.written for name in expression.columns)
    return {
        "formula": formula.description,
        "columns": list(map(write_label, dict.fromkeys([*formula.all_columns, *written]))),
        "names": formula.names,
        "terms": formula.terms,
        "success": formula.success,
        "levels": {k: list(map(write_label, own.levels)) for k, own in formula.codings.items()},
        "transforms": {
            label: [_write_state(calls[place]) for place in sorted(calls)]
            for label, calls in formula.states.items()
            if calls
        },
        "constants": {name: _write_state(value) for name, value in constants.items()},
        "context": [name for name in formula.context if name not in constants],
    }


class SavedFormula:
    """A recipe from a file. It meets its columns' types, and so its contrasts, with new rows."""

    def __init__(self, fields: Fields, given: Mapping[str, Any]) -> None:
        self.description, self.success = fields.get("formula", str), fields.get("success", str)
        self.names, terms = fields.texts("names"), fields.part("terms")
        self.terms = {name: terms.array(name, -1).astype(int).tolist() for name in terms.values}
        if absent := [name for name in fields.texts("context") if name not in given]:
            raise DataError(
                f"The formula names your own {absent[0]!r}, which a saved file does not hold. Pass "
                f"it again, as in load(path, context={{{absent[0]!r}: ...}})."
            )
        scope = {name: _read_state(value) for name, value in fields.get("constants", dict).items()}
        scope |= {name: given[name] for name in fields.texts("context")}
        columns = list(map(read_label, fields.get("columns", list)))
        try:
            self._sides, self.all_columns, self.context = parse(self.description, columns, scope)
        except ValueError as error:
            raise Damaged(f"its formula cannot be read ({error})") from None
        for label, expression in self._sides.expressions.items():
            if not is_safe(expression, self.context):
                raise Damaged(f"its formula holds {label!r:.80}, which is no built-in transform")
        levels, transforms = fields.part("levels"), fields.part("transforms")
        self._levels = {k: list(map(read_label, levels.get(k, list))) for k in levels.values}
        self._states: dict[str, Any] = {label: {} for label in self._sides.expressions}
        for label in transforms.values:
            self._states[label] = dict(enumerate(map(_read_state, transforms.get(label, list))))
        self._formula: Formula | None = None
        self.text_columns = [
            column
            for label, own in self._sides.expressions.items()
            if own.is_row_wise
            and any(isinstance(level, str) for level in self._levels.get(label, []))
            for column in own.columns
        ]

    def predictors(self, data: Any) -> tuple[Array, Array | None]:
        return self._bound(data).predictors(data)

    def table(self, frame: Any, binary: bool) -> Table:
        return self._bound(frame).table(frame, binary)

    def _bound(self, data: Any) -> Formula:
        if self._formula is not None:
            return self._formula
        sides, states = self._sides, self._states
        expressions = {label: sides.expressions[label] for label in sides.predictors}
        frame = frame_of(data, columns := columns_read(expressions.values(), self.all_columns))
        values = {
            label: evaluate(own, frame, self.context, states[label], label in self._levels)
            for label, own in expressions.items()
        }
        codings = {label: Coding(levels, None, True) for label, levels in self._levels.items()}
        for label, value in values.items():
            if label in codings and isinstance(found := value.data, Labels):
                codings[label] = Coding(self._levels[label], found.contrasts, found.spans_intercept)
        spec = ModelSpec(SimpleFormula(sides.rhs), output="numpy", na_action="ignore")
        spec = design(spec, values, codings, np.ones(len(frame), dtype=bool))[1]
        formula = Formula(self.description, sides, self.context, columns, states, codings, spec, [])
        if formula.names != self.names:
            raise DataError(
                f"These rows give the columns {formula.names}, and the saved fit has {self.names}. "
                "Check that each column has the type that it had in the fit."
            )
        self._formula = formula
        return formula


def _is_constant(value: Any) -> bool:
    items = value.tolist() if isinstance(value, np.ndarray) and value.ndim == 1 else value
    items = items if isinstance(items, list | tuple) else [items]
    plain = str | int | float | np.number
    return len(items) <= _MOST_CONSTANTS and all(isinstance(item, plain) for item in items)


def _write_state(value: Any) -> Any:
    match value:
        case np.ndarray():
            return {"array": _write_state(value.tolist())}
        case list() | tuple():
            return list(map(_write_state, value))
        case dict() if all(isinstance(key, str) for key in value):
            return {"named": {key: _write_state(item) for key, item in value.items()}}
        case dict():
            return {"numbered": [[int(key), _write_state(item)] for key, item in value.items()]}
    return write_label(value)


def _read_state(written: Any) -> Any:
    try:
        match written:
            case list():
                return list(map(_read_state, written))
            case {"array": items}:
                return np.array(_read_state(items))
            case {"named": dict(items)}:
                return {key: _read_state(item) for key, item in items.items()}
            case {"numbered": items}:
                return {key: _read_state(item) for key, item in items}
    except (TypeError, ValueError):
        raise Damaged("the constants of a transform cannot be read") from None
    return read_label(written)
