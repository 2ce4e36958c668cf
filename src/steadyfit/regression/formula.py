"""A design from a formula, by formulaic."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic import ModelSpecs
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.transforms import TRANSFORMS

from steadyfit.data.columns import as_array, as_numbers, frame_columns, holds_dask
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.regression.design import Table, check_width

_FUNCTIONS = {"offset": np.asarray, "sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs}
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Formula:
    description: str
    spec: Any
    context: dict[str, Any]  # the caller's own functions and values that the formula names
    columns: list[Any]
    is_offset: Array
    response_spec: Any

    @classmethod
    def of(
        cls, text: str, data: Any, scope: Mapping[str, Any], binary: bool
    ) -> tuple["Formula", Table]:
        columns = _columns(data)
        parsed, used, context = parse(text, list(columns), scope)
        frame, dropped = as_pandas(columns, used), set[int]()
        with explained(columns):
            _check_levels(parsed.rhs, frame)
            maker = materializer(frame, context)
            sides: Any = maker.get_model_matrix(parsed, drop_rows=dropped, output="numpy")
        spec = sides.rhs.model_spec
        is_offset = np.array([name.startswith("offset(") for name in spec.column_names], dtype=bool)
        needed = mentioned(text.split("~")[1], columns)
        recipe = cls(text, spec, context, needed, is_offset, sides.lhs.model_spec)
        check_width(len(recipe.names))
        x, offset = recipe._split(_spread(sides.rhs, dropped))
        y, trials = _response(_spread(sides.lhs, dropped), sides.lhs.model_spec, binary)
        return recipe, Table(x, y, offset, trials)

    @property
    def names(self) -> list[str]:
        return np.array(self.spec.column_names, dtype=object)[~self.is_offset].tolist()

    @property
    def terms(self) -> dict[str, list[int]]:
        places = np.cumsum(~self.is_offset) - 1
        return {
            "Intercept" if str(term) == "1" else str(term): places[columns].tolist()
            for term, columns in self.spec.term_indices.items()
            if columns and not self.is_offset[columns].any()
        }

    def predictors(self, data: Any) -> tuple[Array, Array | None]:
        columns, dropped = _columns(data), set[int]()
        frame = as_pandas(columns, [name for name in self.columns if name in columns])
        with explained(columns):
            maker = materializer(frame, self.context)
            matrix = maker.get_model_matrix(self.spec, drop_rows=dropped)
        return self._split(_spread(matrix, dropped))

    def table(self, frame: Any, binary: bool) -> Table:
        """Return more rows, from ``as_pandas``, with the fit's own levels and columns."""
        specs, dropped = ModelSpecs(lhs=self.response_spec, rhs=self.spec), set[int]()
        sides = materializer(frame, self.context).get_model_matrix(specs, drop_rows=dropped)
        x, offset = self._split(_spread(sides.rhs, dropped))
        y, trials = _response(_spread(sides.lhs, dropped), self.response_spec, binary)
        return Table(x, y, offset, trials)

    def _split(self, x: Array) -> tuple[Array, Array | None]:
        if not self.is_offset.any():
            return x, None
        return x[~self.is_offset], x[self.is_offset].sum(axis=0)


_AVAILABLE = "__formulaic_variables_available__"


def parse(
    text: str, columns: list[Any], scope: Mapping[str, Any]
) -> tuple[Any, list[Any], dict[str, Any]]:
    """Return a formula's terms, the columns that it may need, and what it names in ``scope``."""
    if text.count("~") != 1 or not text.split("~")[0].strip() or "|" in _unquoted(text):
        raise ValueError(f"A formula has the form 'y ~ x + C(group)', not {text!r}.")
    used = mentioned(text, columns)
    words = set(_WORD.findall(text)) - set(columns) - set(TRANSFORMS)
    context = {word: scope[word] for word in words - set(_FUNCTIONS) if word in scope}
    with explained(columns):
        parsed = formulaic.Formula(_quoted(text, used), _context={_AVAILABLE: used})
    for term in (*parsed.lhs, *parsed.rhs):
        for factor in term.factors:
            for name in map(str, factor.required_variables):
                if holds_dask(context.get(name.partition(".")[0])):
                    raise DataError(
                        f"The formula names {name!r}, a Dask collection outside the data. Make "
                        "it a column of a Dask frame, and pass that as the data."
                    )
    return parsed, used, context


def materializer(frame: Any, context: dict[str, Any]) -> Any:
    return PandasMaterializer(frame, context=_FUNCTIONS | context)


def _columns(data: Any) -> Mapping[Any, Any]:
    columns = data if isinstance(data, Mapping) else frame_columns(data)
    if columns is None:
        raise DataError(
            f"A formula needs a data frame or a dict of columns, not {type(data).__name__}."
        )
    return columns


def _unquoted(text: str) -> str:
    return re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"|\([^()]*\)|\{[^{}]*\}", "", text)


def mentioned(text: str, columns: Iterable[Any]) -> list[Any]:
    """Return the columns that a formula may need."""
    everything = re.search(r"(^|[\s~+(*:])\.($|[\s+\-)*:])", text)
    return [
        name
        for name in columns
        if everything or re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", text)
    ]


def _quoted(text: str, names: list[Any]) -> str:
    """Put backticks round names with dots, as R users write them, where they stand in a call."""
    for name in names:
        if "." in str(name):
            text = re.sub(rf"(?<![\w.`'\"]){re.escape(name)}(?![\w.`(])", f"`{name}`", text)
    return text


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


def _check_levels(terms: Any, frame: Any) -> None:
    """Refuse a factor with a great many levels before its columns fill the memory."""
    for term in terms:
        levels = [
            frame[name].nunique()
            for factor in term.factors
            for name in mentioned(factor.expr, frame)
            if re.match(rf"C\(\s*`?{re.escape(str(name))}`?\s*[,)]", factor.expr)
            or (factor.expr == name and frame[name].dtype == "category")
        ]
        check_width(math.prod(max(count - 1, 1) for count in levels), f" for the levels of {term}")


@contextlib.contextmanager
def explained(columns: Iterable[Any]) -> Iterator[None]:
    """Turn formulaic's failures into errors that name the cause."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as warning:
        unseen = str(warning).partition("): ")[2].partition(". They")[0]
        raise DataError(
            f"The rows hold a level that the fit has not seen: {unseen}. It has no coefficient, so "
            "leave those rows out."
        ) from None
    except (FormulaicError, SyntaxError) as error:
        message = re.sub(r"\x1b\[[\d;]*m|[⧛⧚]", "", str(error))
        if lacking := re.search(r"`([^`]+)` is not present|name '([^']+)' is not defined", message):
            name = lacking[1] or lacking[2]
            raise DataError(unknown_name("column", name, map(str, columns))) from None
        raise ValueError(f"The formula cannot be used: {' '.join(message.split())}") from None


def _spread(matrix: Any, dropped: set[int]) -> Array:
    """Return the matrix with one column a row, and NaN where formulaic dropped a row."""
    values = np.asarray(matrix, dtype=float)
    if not dropped:
        return np.array(values.T, order="C")
    whole = np.full((values.shape[1], len(values) + len(dropped)), np.nan)
    whole[:, np.delete(np.arange(whole.shape[1]), list(dropped))] = values.T
    return whole


def _response(columns: Array, spec: Any, binary: bool) -> tuple[Array, Array | None]:
    levels = len(spec.terms) == 1 and "[" in spec.column_names[0]
    if len(columns) == 1 and not levels:
        return columns[0], None
    if binary and len(columns) == 2:
        # Two labels, of which the later is a success; or successes + failures.
        return (columns[1], None) if levels else (columns[0], columns.sum(axis=0))
    found = f"text with {len(columns):,} different values" if levels else f"{len(columns)} columns"
    raise DataError(
        f"The response must be one column of numbers, but it is {found}. With "
        "family='binomial' it may also be two labels, or successes + failures."
    )
