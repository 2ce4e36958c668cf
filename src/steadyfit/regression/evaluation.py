"""A formula's terms evaluated on a user's columns, safe from overflow and missing values."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from steadyfit.data.columns import as_array, as_numbers
from steadyfit.errors import DataError

EVERYTHING = re.compile(r"(^|[\s~+(*:])\.($|[\s+\-)*:])")
_HANDLES_MISSING = re.compile(r"\b(fillna|[bf]fill|interpolate|nan_to_num|lag|(is|not)n\w+)\b")
# A quoted name, a string, or a word that is no attribute, function or keyword argument.
_VARIABLE = re.compile(
    r"""`([^`]*)`|Q\(['"](.*?)['"]\)|'[^']*'|"[^"]*"|(?<![\w.])(\w+)\b(?!\(|=[^=])"""
)


def _learning_from_finite(transform: Callable[..., Any]) -> Any:
    """One NaN would otherwise make the mean, and so every row, NaN."""

    def apply(data: Any, *arguments: Any, _state: dict[str, Any], **options: Any) -> Any:
        if not _state:
            transform(np.asarray(data)[np.isfinite(data)], *arguments, _state=_state, **options)
        return transform(data, *arguments, _state=_state, **options)

    return stateful_transform(apply)


FUNCTIONS = {"offset": np.asarray, "sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs} | {
    name: _learning_from_finite(TRANSFORMS[name]) for name in ("center", "scale", "standardize")
}


def mentioned(text: str, columns: Iterable[Any]) -> list[Any]:
    """Return the columns that a formula may need."""
    everything = EVERYTHING.search(text)
    return [
        name
        for name in columns
        if everything or re.search(rf"(?<!\w){re.escape(str(name))}(?![\w(])", text)
    ]


def read_by(code: str, columns: Iterable[Any]) -> list[Any]:
    """Return the columns that a factor's code reads. Formulaic's own list cuts `a.b` to a."""
    names = set(map("".join, _VARIABLE.findall(code))) - {""}
    return [name for name in columns if str(name) in names]


def factors_of(*sides: Any) -> list[Factor]:
    """Return the distinct factors in a formula's sides."""
    return list({f.expr: f for side in sides for term in side for f in term.factors}.values())


def as_pandas(columns: Mapping[Any, Any], names: list[Any]) -> Any:
    converted = {}
    for name in names:
        column = columns[name]
        if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
            converted[name] = _without_unused(pd.Categorical(column))
            continue
        if isinstance(getattr(column, "dtype", None), pd.StringDtype):
            converted[name] = pd.Categorical(column)
            continue
        array = as_array(column)
        if type(getattr(column, "dtype", None)).__name__ == "Enum":
            converted[name] = _without_unused(pd.Categorical(array, list(column.dtype.categories)))
            continue
        if array.dtype.kind in "mM":
            raise DataError(f"Column {name!r} holds dates or durations. Convert it to numbers.")
        with contextlib.suppress(DataError):
            array = as_numbers(array)
        converted[name] = pd.Categorical(array) if array.dtype.kind in "OUS" else array
    lengths = {len(column) for column in (converted or columns).values() if column is not None}
    if len(lengths) != 1:
        raise DataError("The columns must all have the same length.")
    return pd.DataFrame(converted, index=pd.RangeIndex(lengths.pop()), copy=False)


def _without_unused(factor: Any) -> Any:
    # Counting is far quicker than the sort in pandas' remove_unused_categories.
    counts = np.bincount(factor.codes.astype(np.intp) + 1, minlength=len(factor.categories) + 1)
    return factor if counts[1:].all() else factor.set_categories(factor.categories[counts[1:] > 0])


def materializer(factors: list[Factor], frame: Any, context: dict[str, Any]) -> Any:
    """Return formulaic's evaluator, with integers widened where x**2 or a * b would wrap round."""
    computed = [factor.expr for factor in factors if not factor.expr.startswith("C(")]
    kinds = {
        name: float if mentioned(" ".join(computed), [name]) else np.int64
        for name, dtype in frame.dtypes.items()
        if dtype.kind in "iu"
    }
    kinds |= {name: float for name, dtype in frame.dtypes.items() if dtype in ("f2", "f4")}
    return PandasMaterializer(frame.astype(kinds) if kinds else frame, context=FUNCTIONS | context)


def incomplete_rows(factors: list[Factor], frame: Any) -> set[int]:
    """Return the rows with a missing value that a term such as I(x > 0) would hide."""
    code = [
        factor.expr
        for factor in factors
        if factor.eval_method == Factor.EvalMethod.PYTHON
        and not _HANDLES_MISSING.search(factor.expr)
    ]
    names = read_by(" ".join(code), frame)
    return set(np.flatnonzero(frame[names].isna().any(axis=1)).tolist()) if names else set()
