"""A design from a formula, by formulaic."""

import contextlib
import functools
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
from formulaic import ModelSpecs
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS

from steadyfit.data.block import Table
from steadyfit.data.columns import frame_columns, holds_dask
from steadyfit.design.width import check_width
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.regression.evaluation import (
    EVERYTHING,
    FUNCTIONS,
    as_pandas,
    factors_of,
    incomplete_rows,
    materializer,
    mentioned,
)
from steadyfit.regression.reductions import reads_other_rows

_WITNESSES = 8
_AVAILABLE = "__formulaic_variables_available__"
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Formula:
    description: str
    spec: Any
    context: dict[str, Any]  # the caller's own functions and values that the formula names
    columns: list[Any]
    is_offset: Array
    response_spec: Any
    # A few of the fit's rows with their columns, if a term might depend on the other rows.
    witnesses: tuple[Any, Array] | None
    # The levels that are left of each factor that had others in incomplete rows.
    fewer_levels: dict[str, Any]

    @classmethod
    def of(
        cls, text: str, data: Any, scope: Mapping[str, Any], binary: bool
    ) -> tuple["Formula", Table]:
        columns = _columns(data)
        parsed, used, context = parse(text, list(columns), scope)
        frame, factors = as_pandas(columns, used), factors_of(parsed.lhs, parsed.rhs)
        needed = mentioned(text.split("~")[1], columns)
        with explained(columns):
            _check_levels(parsed.rhs, frame)
            sides, dropped = _evaluate(parsed, factors, frame, context)
            if fewer := _levels_left(frame, needed, dropped):
                frame = _with_levels(frame, fewer)
                sides, dropped = _evaluate(parsed, factors, frame, context)
        spec = sides.rhs.model_spec
        is_offset = np.array([name.startswith("offset(") for name in spec.column_names], dtype=bool)
        whole = _spread(sides.rhs, dropped)
        witnesses = _witnesses(spec, frame, whole, context)
        recipe = cls(text, spec, context, needed, is_offset, sides.lhs.model_spec, witnesses, fewer)
        check_width(len(recipe.names))
        x, offset = recipe._split(whole)
        y, trials = _response(_spread(sides.lhs, dropped), sides.lhs.model_spec, binary)
        return recipe, Table(x, y, offset, trials)

    @property
    def names(self) -> list[str]:
        return np.array(self.spec.column_names, dtype=object)[~self.is_offset].tolist()

    @property
    def success(self) -> str:
        """The label that counts as a success, if the response has labels."""
        return str(self.response_spec.column_names[-1]) if _has_labels(self.response_spec) else ""

    @property
    def terms(self) -> dict[str, list[int]]:
        places = np.cumsum(~self.is_offset) - 1
        return {
            "Intercept" if str(term) == "1" else str(term): places[columns].tolist()
            for term, columns in self.spec.term_indices.items()
            if columns and not self.is_offset[columns].any()
        }

    def predictors(self, data: Any) -> tuple[Array, Array | None]:
        if self._depends_on_other_rows:
            raise DataError(
                "A term of the formula, such as I(x - x.mean()), depends on the other rows, so it "
                "would mean something else for new ones. Use center(x) or scale(x), which keep "
                "their constants, or write the constants out."
            )
        columns = _columns(data)
        if columns and not any(map(np.ndim, columns.values())):
            columns = {name: [value] for name, value in columns.items()}
        with explained(columns):
            return self._predictors(as_pandas(columns, [n for n in self.columns if n in columns]))

    def _predictors(self, frame: Any) -> tuple[Array, Array | None]:
        return self._split(_spread(*_evaluate(self.spec, self._factors, frame, self.context)))

    @property
    def _factors(self) -> list[Any]:
        return factors_of(self.spec.terms)

    @functools.cached_property
    def _depends_on_other_rows(self) -> bool:
        if any(reads_other_rows(factor.expr, self.columns) for factor in self._factors):
            return True
        if self.witnesses is None:
            return False
        frame, then = self.witnesses
        with explained(frame):
            now = _spread(*_evaluate(self.spec, self._factors, frame, self.context))
        known = np.isfinite(now + then)
        return not np.allclose(now[known], then[known], rtol=1e-9, atol=1e-12)

    def table(self, frame: Any, binary: bool) -> Table:
        """Return more rows, from ``as_pandas``, with the fit's own levels and columns."""
        specs = ModelSpecs(lhs=self.response_spec, rhs=self.spec)
        factors = factors_of(self.response_spec.terms, self.spec.terms)
        sides, dropped = _evaluate(
            specs, factors, _with_levels(frame, self.fewer_levels), self.context
        )
        x, offset = self._split(_spread(sides.rhs, dropped))
        y, trials = _response(_spread(sides.lhs, dropped), self.response_spec, binary)
        return Table(x, y, offset, trials)

    def _split(self, x: Array) -> tuple[Array, Array | None]:
        if not self.is_offset.any():
            return x, None
        return x[~self.is_offset], x[self.is_offset].sum(axis=0)


def parse(
    text: str, columns: list[Any], scope: Mapping[str, Any]
) -> tuple[Any, list[Any], dict[str, Any]]:
    """Return a formula's terms, the columns that it may need, and what it names in ``scope``."""
    if text.count("~") != 1 or not text.split("~")[0].strip() or "|" in _unquoted(text):
        raise ValueError(f"A formula has the form 'y ~ x + C(group)', not {text!r}.")
    if power := re.search(r"(?<![\w.`])([^\W\d]\w*)\s*(?:\^|\*\*)\s*(\d+)", _unquoted(text)):
        raise ValueError(
            f"In a formula, {power[0]} is only {power[1]} itself. For a power, write "
            f"I({power[1]}**{power[2]})."
        )
    _check_r_habits(re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "_", text))
    used = mentioned(text, columns)
    odd = [name for name in used if not isinstance(name, str) or name in ("0", "1")]
    if odd and EVERYTHING.search(text):
        raise DataError(
            f"A formula's . cannot stand for the column {odd[0]!r}. Rename the columns, as with "
            "frame.add_prefix('x'), or pass arrays."
        )
    words = set(_WORD.findall(text)) - set(columns) - set(TRANSFORMS)
    context = {word: scope[word] for word in words - set(FUNCTIONS) if word in scope}
    with explained(columns):
        parsed = formulaic.Formula(_quoted(text, used), _context={_AVAILABLE: used})
    _check_offsets(text, parsed.rhs)
    for factor in factors_of(parsed.lhs, parsed.rhs):
        for name in map(str, factor.required_variables):
            if holds_dask(context.get(name.partition(".")[0])):
                raise DataError(
                    f"The formula names {name!r}, a Dask collection outside the data. Make it a "
                    "column of a Dask frame, and pass that as the data."
                )
    return parsed, used, context


def _check_r_habits(text: str) -> None:
    """Refuse what looks like arithmetic and is not."""
    response = text.partition("~")[0]
    if "cbind(" in response or "-" in re.sub(r"\w\s*\(.*\)|\{.*\}", "", response):
        raise ValueError(
            "In a formula, - leaves a term out and does not subtract, and there is no cbind. Write "
            "I(a - b) for a difference, and successes + I(trials - successes) for binomial counts."
        )
    if re.search(r"\bI\([^()]*\^\s*\d", text):
        raise ValueError("Within I(), a power is written x**2, and not x^2.")


def _check_offsets(text: str, terms: Any) -> None:
    """Refuse an offset that formulaic would drop, or take for a part of another term."""
    written = re.findall(r"(?<![\w.])offset\s*\(", re.sub(r"`[^`]*`", "", text))
    sizes = [len(t.factors) for t in terms for f in t.factors if f.expr.startswith("offset(")]
    if len(written) > len(sizes) or max(sizes, default=1) > 1:
        raise ValueError(
            "An offset can only be added, as a term of its own. To subtract e, write + offset(-e); "
            "to multiply it by x, + offset(e * x)."
        )


def _levels_left(frame: Any, names: list[Any], dropped: set[int]) -> dict[str, Any]:
    """Return the other levels of each factor that has some level in dropped rows alone."""
    fewer = {}
    for name in names if 0 < len(dropped) < len(frame) else []:
        if frame[name].dtype == "category":
            factor = frame[name].array
            left = np.isin(np.arange(len(factor.categories)), np.delete(factor.codes, [*dropped]))
            if left.any() and not left.all():
                fewer[name] = factor.categories[left]
    return fewer


def _with_levels(frame: Any, levels: dict[str, Any]) -> Any:
    changed = {name: frame[name].cat.set_categories(kept) for name, kept in levels.items()}
    return frame.assign(**changed) if changed else frame


def _evaluate(
    spec: Any, factors: list[Any], frame: Any, context: dict[str, Any]
) -> tuple[Any, set[int]]:
    """Return formulaic's matrices, and the rows that it left out."""
    dropped, maker = incomplete_rows(factors, frame), materializer(factors, frame, context)
    return maker.get_model_matrix(spec, drop_rows=dropped, output="numpy"), dropped


def _witnesses(
    spec: Any, frame: Any, whole: Array, context: dict[str, Any]
) -> tuple[Any, Array] | None:
    code = any("(" in factor.expr for factor in factors_of(spec.terms))
    # With the caller's own arrays among the terms, a part of the rows cannot be evaluated.
    if not code or any(isinstance(v, Sized) and len(v) == len(frame) for v in context.values()):
        return None
    rows = np.flatnonzero(np.isfinite(whole).all(axis=0))[: min(_WITNESSES, len(frame) // 2)]
    return frame.iloc[rows].reset_index(drop=True).copy(), whole[:, rows].copy()


def _columns(data: Any) -> Mapping[Any, Any]:
    columns = data if isinstance(data, Mapping) else frame_columns(data)
    if columns is None:
        raise DataError(
            f"A formula needs a data frame or a dict of columns, not {type(data).__name__}."
        )
    return columns


def _unquoted(text: str) -> str:
    return re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"|\([^()]*\)|\{[^{}]*\}", "", text)


def _quoted(text: str, names: list[Any]) -> str:
    """Put backticks round names with dots, as R users write them, where they stand in a call."""
    for name in names:
        if "." in str(name):
            text = re.sub(rf"(?<![\w.`'\"]){re.escape(name)}(?![\w.`(])", f"`{name}`", text)
    return text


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


def _has_labels(response_spec: Any) -> bool:
    return len(response_spec.terms) == 1 and "[" in response_spec.column_names[0]


def _response(columns: Array, spec: Any, binary: bool) -> tuple[Array, Array | None]:
    levels = _has_labels(spec)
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
