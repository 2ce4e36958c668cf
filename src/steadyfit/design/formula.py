"""A design from a formula."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic import ModelSpec, SimpleFormula

from steadyfit.data.block import Table
from steadyfit.data.labels import look_alikes
from steadyfit.design.censoring import LIMITS, stand_ins
from steadyfit.design.columns import formula_columns
from steadyfit.design.formulas.coding import Coding, check_size, design
from steadyfit.design.formulas.expression import Expression
from steadyfit.design.formulas.functions import Labels
from steadyfit.design.formulas.syntax import Parsed, Sides, columns_read, labels_of, parse
from steadyfit.design.formulas.values import Numbers, State, Value, evaluate
from steadyfit.design.formulas.variables import as_pandas
from steadyfit.design.formulas.witnesses import Witnesses
from steadyfit.design.new_rows import frame_of
from steadyfit.design.width import check_width
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.voice import option

__all__ = ["Formula", "parse"]


@dataclass(frozen=True)
class Formula:
    description: str
    sides: Sides
    context: dict[str, Any]  # the caller's own functions and values that the formula names
    columns: list[Any]  # those that the predictors read
    states: dict[str, State]
    codings: dict[str, Coding]
    spec: Any  # formulaic's, of the right side
    witnesses: list[Witnesses]

    @classmethod
    def of(
        cls, text: str, data: Any, scope: Mapping[str, Any], binary: bool
    ) -> tuple["Formula", Table]:
        columns = formula_columns(data)
        parsed = parse(text, list(columns), scope)
        return cls.bound(text, parsed, as_pandas(columns, parsed.columns), binary)

    @classmethod
    def bound(cls, text: str, parsed: Parsed, frame: Any, binary: bool) -> tuple["Formula", Table]:
        """Learn levels and constants from a frame made by ``as_pandas``."""
        sides, used, context = parsed
        states: dict[str, State] = {label: {} for label in sides.expressions}
        values = _first_values(sides, frame, context, states)
        missing = _missing(values, len(frame))
        codings = {
            label: Coding.of(label, value.data, missing)
            for label, value in values.items()
            if isinstance(value.data, Labels)
        }
        response = _response(sides, values, codings, missing, binary)
        check_size(sides, values, codings)
        spec = ModelSpec(SimpleFormula(sides.rhs), output="numpy", na_action="ignore")
        predictors = {label: sides.expressions[label] for label in sides.predictors}
        x, spec = design(spec, {label: values[label] for label in predictors}, codings, missing)
        witnesses = [
            Witnesses.of(expression, frame, values[label])
            for label, expression in predictors.items()
            if _needs_witnesses(expression, context, len(frame))
        ]
        columns = columns_read(predictors.values(), used)
        formula = cls(text, sides, context, columns, states, codings, spec, witnesses)
        return formula, formula._table(x, *response)

    @functools.cached_property
    def _is_offset(self) -> Array:
        marks = np.zeros(len(self.spec.column_names), dtype=bool)
        for term, columns in self.spec.term_indices.items():
            if self.sides.is_offset(term):
                if labels_of(term)[0] in self.codings:
                    raise DataError(f"{labels_of(term)[0]} must hold numbers, and not labels.")
                marks[columns] = True
        return marks

    @property
    def names(self) -> list[str]:
        return np.array(self.spec.column_names, dtype=object)[~self._is_offset].tolist()

    @property
    def look_alikes(self) -> list[list[str]]:
        return [alike for coding in self.codings.values() for alike in look_alikes(coding.levels)]

    @property
    def all_columns(self) -> list[Any]:
        """Those that the response and the predictors read."""
        own = (
            name for label in self.sides.responses for name in self.sides.expressions[label].columns
        )
        return list(dict.fromkeys([*self.columns, *own]))

    @property
    def success(self) -> str:
        """The label that counts as a success, if the response has labels."""
        label = self.sides.responses[0]
        return f"{label}[{self.codings[label].levels[-1]}]" if label in self.codings else ""

    @property
    def terms(self) -> dict[str, list[int]]:
        places = np.cumsum(~self._is_offset) - 1
        return {
            self._name_of(term): places[columns].tolist()
            for term, columns in self.spec.term_indices.items()
            if columns and not self.sides.is_offset(term)
        }

    def _name_of(self, term: Any) -> str:
        # A colon in a column's own name must not look like an interaction.
        names = [
            f"`{label}`" if ":" in label and not self.sides.expressions[label].source else label
            for label in labels_of(term)
        ]
        return ":".join(names) or "Intercept"

    def predictors(self, data: Any) -> tuple[Array, Array | None]:
        if self.dependent_term:
            raise DataError(
                f"The term {self.dependent_term} depends on the other rows, so it would mean "
                "something else for new ones. Use center(x) or scale(x), which keep their "
                "constants, or write the constants out."
            )
        frame = frame_of(data, self.columns)
        values = self._values(self.sides.predictors, frame)
        return self._split(design(self.spec, values, self.codings, _missing(values, len(frame)))[0])

    @functools.cached_property
    def dependent_term(self) -> str:
        for witnesses in self.witnesses:
            label = witnesses.expression.label
            # A lag means the same among new rows, if they are in order too.
            if "lag" in witnesses.expression.calls and not witnesses.summarises:
                continue
            if witnesses.depend_on_others(self.context, self.states[label]):
                return label
        return ""

    def table(self, frame: Any, binary: bool) -> Table:
        """Return more rows, from ``as_pandas``, with the fit's own levels and columns."""
        values = self._values(list(self.sides.expressions), frame)
        missing = _missing(values, len(frame))
        predictors = {label: values[label] for label in self.sides.predictors}
        x = design(self.spec, predictors, self.codings, missing)[0]
        return self._table(x, *_response(self.sides, values, self.codings, missing, binary))

    def _values(self, labels: list[str], frame: Any) -> dict[str, Value]:
        known, context, states = self.sides.expressions, self.context, self.states
        return {
            label: evaluate(known[label], frame, context, states[label], label in self.codings)
            for label in labels
        }

    def _table(self, whole: Array, y: Array, trials: Array | None, limits: Array | None) -> Table:
        x, offset = self._split(whole)
        return Table(x, y, offset, trials, limits=limits)

    def _split(self, x: Array) -> tuple[Array, Array | None]:
        if not self._is_offset.any():
            return x, None
        return x[~self._is_offset], x[self._is_offset].sum(axis=0)


def _first_values(
    sides: Sides, frame: Any, context: dict[str, Any], states: dict[str, State]
) -> dict[str, Value]:
    values, width = {}, 0
    for label, expression in sides.expressions.items():
        values[label] = value = evaluate(expression, frame, context, states[label])
        # Many wide bases would fill the memory before the terms are counted.
        if isinstance(value.data, Numbers) and len(value.data.columns) > 1:
            check_width(width := width + len(value.data.columns), " or more")
    return values


def _missing(values: Mapping[str, Value], length: int) -> Array:
    missing = np.zeros(length, dtype=bool)
    for value in values.values():
        missing |= value.missing
    return missing


def _needs_witnesses(expression: Expression, context: dict[str, Any], length: int) -> bool:
    # With the caller's own arrays among its inputs, a part of the rows cannot be evaluated.
    others = (context.get(name) for name in expression.outside)
    has_arrays = any(_has_rows(value, length) for value in others)
    return not (expression.is_row_wise or has_arrays)


def _has_rows(value: Any, length: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return isinstance(shape, tuple) and shape[:1] == (length,)


def _response(
    sides: Sides,
    values: Mapping[str, Value],
    codings: Mapping[str, Coding],
    missing: Array,
    binary: bool,
) -> tuple[Array, Array | None, Array | None]:
    """Return the response, the trials if it is successes + failures, and any limits."""
    first, columns = values[sides.responses[0]].data, []
    if isinstance(first, Numbers) and tuple(first.columns) == LIMITS and len(sides.responses) == 1:
        limits = np.where(missing, np.nan, list(first.columns.values()))
        return stand_ins(limits), None, limits
    for label in sides.responses:
        if isinstance(data := values[label].data, Numbers):
            columns += [np.where(missing, np.nan, column) for column in data.columns.values()]
            continue
        count = len(codings[label].levels if label in codings else data.levels)
        if not (binary and count == 2 and len(sides.responses) == 1 and label in codings):
            raise _no_response(f"text with {count:,} different values")
        # The later of the two labels is a success.
        columns.append(np.where(missing, np.nan, codings[label].codes(label, data, missing)))
    if len(columns) == 1:
        return columns[0], None, None
    if binary and len(columns) == 2:
        return columns[0], columns[0] + columns[1], None
    raise _no_response(f"{len(columns)} columns")


def _no_response(found: str) -> DataError:
    return DataError(
        f"The response must be one column of numbers, but it is {found}. With "
        f"{option('family', 'binomial')} it may also be two labels, or successes + failures."
    )
