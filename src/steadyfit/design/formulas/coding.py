"""The values of expressions as the columns of a design, coded by formulaic."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.materializers.types import FactorValues
from formulaic.transforms import C

from steadyfit.design.formulas.functions import Labels
from steadyfit.design.formulas.syntax import Sides, labels_of
from steadyfit.design.formulas.values import Numbers, Value
from steadyfit.design.width import check_width
from steadyfit.errors import DataError
from steadyfit.numerics import Array

_LEVELS_SHOWN = 5


class Coding(NamedTuple):
    """A factor's levels in the fit."""

    levels: list[Any]
    contrasts: Any
    spans_intercept: bool

    @classmethod
    def of(cls, label: str, labels: Labels, missing: Array) -> "Coding":
        levels = labels.declared
        if levels is None:
            counts = np.bincount(labels.codes[~missing], minlength=len(labels.levels))
            levels = list(itertools.compress(labels.levels, counts))
        if not levels:
            raise DataError(f"Every row has a missing value, so {label} has no levels to fit.")
        if len(set(map(str, levels))) < len(levels):
            raise DataError(
                f"Two levels of {label} read alike, as 1 and '1' do. Make them all text, or all "
                "numbers."
            )
        return cls(levels, labels.contrasts, labels.spans_intercept)

    def codes(self, label: str, labels: Labels, missing: Array) -> Array:
        """Return each row's place among the fit's levels; 0 for a missing row."""
        if labels.levels == self.levels:
            return np.where(missing, 0, labels.codes)
        # Python compares whole numbers with floats exactly, which NumPy and pandas do not.
        places = dict(zip(self.levels, itertools.count()))
        codes = np.array([*(places.get(level, -1) for level in labels.levels), 0])[labels.codes]
        codes[missing] = 0
        if (codes < 0).any():
            unseen = np.unique(labels.codes[codes < 0])[:_LEVELS_SHOWN]
            raise DataError(
                f"The rows hold a level of {label} that the fit has not seen: "
                f"{', '.join(repr(labels.levels[code]) for code in unseen)}. It has no "
                "coefficient, so leave those rows out."
            )
        return codes


def check_size(sides: Sides, values: Mapping[str, Value], codings: Mapping[str, Coding]) -> None:
    """Refuse a design with too many columns, before any is made."""
    widths, reducible = {}, set()
    for label in sides.predictors:
        if isinstance(data := values[label].data, Numbers):
            widths[label] = len(data.columns)
        else:
            widths[label] = len(codings[label].levels)
            if data.spans_intercept:
                reducible.add(label)
    # With its margins, a term spans a block of columns for each subset of its factors.
    blocks = {}
    for term in itertools.filterfalse(sides.is_offset, sides.rhs):
        labels = labels_of(term)
        most = math.prod(max(widths[label], 2 * (label in reducible)) for label in labels)
        check_width(most - 1, f" or more for {':'.join(labels)}")
        choices = [(label, None) if label in reducible else (label,) for label in labels]
        for choice in itertools.product(*choices):
            block = frozenset(label for label in choice if label is not None)
            blocks[block] = math.prod(widths[label] - (label in reducible) for label in block)
    check_width(sum(blocks.values()))


def design(
    spec: Any, values: Mapping[str, Value], codings: Mapping[str, Coding], missing: Array
) -> tuple[Array, Any]:
    """Return the columns, one a row and NaN where ``missing``, and the ``spec`` that names them."""
    known = {
        label: _for_formulaic(label, value, codings.get(label), missing)
        for label, value in values.items()
    }
    maker = PandasMaterializer(pd.DataFrame(index=pd.RangeIndex(len(missing))), context=known)
    try:
        with np.errstate(all="ignore"):
            matrix = maker.get_model_matrix(spec)
    except (FormulaicError, TypeError, ValueError) as error:
        raise ValueError(f"The formula cannot be used: {error}") from error
    x = np.array(np.asarray(matrix).T, dtype=float, order="C")
    if missing.any():
        x[:, missing] = np.nan
    return x, matrix.model_spec


def _for_formulaic(label: str, value: Value, coding: Coding | None, missing: Array) -> Any:
    if isinstance(data := value.data, Numbers):
        if None in data.columns:
            return data.columns[None]
        return FactorValues(data.columns, **{"metadata": data.metadata} if data.metadata else {})
    if coding is None:
        if not value.missing.all():
            raise DataError(f"{label} held numbers in the fit, but these rows hold text.")
        return np.full(len(missing), np.nan)
    levels = pd.Index(coding.levels, tupleize_cols=False)
    factor = pd.Categorical.from_codes(coding.codes(label, data, missing), levels, validate=False)
    if coding.contrasts is None and coding.spans_intercept:
        return pd.Series(factor, copy=False)  # the same columns, sooner
    return C(factor, coding.contrasts, spans_intercept=coding.spans_intercept)
