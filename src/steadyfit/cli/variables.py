"""A file's columns as the variables of a formula: numbers, or factors."""

import contextlib
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.cli.censoring import EXACT, RIGHT, read_status
from steadyfit.design.evaluation import factors_of, read_by
from steadyfit.design.formula import parse
from steadyfit.errors import DataError
from steadyfit.io import Table
from steadyfit.io.spelling import as_text, fold, holds_dates, natural, number, quoted
from steadyfit.io.units import shared_unit, split_unit
from steadyfit.numerics import Array

_FACTOR = re.compile(r"C\(\s*(?:`([^`]*)`|([\w.]+))\s*[,)]")
_LOGICAL = ({"false", "true"}, {"f", "t"}, {"no", "yes"}, {"n", "y"})
_FEW_LEVELS = 12
# A name in backticks; text in quotes; or a word that is neither a function nor a keyword argument.
_TOKEN = re.compile(
    r"""`([^`]*)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*(?:\(|=[^=]))"""
)


def respelt(formula: str, table: Table) -> str:
    """Spell each column in a formula as the file does."""

    known = set(map(fold, table.columns))

    def respell(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        if not name or name in table.columns or fold(name) not in known:
            return token[0]
        return in_formula(table.find(name))

    return _TOKEN.sub(respell, formula)


def sides(text: str, name: str, table: Table) -> tuple[str, str]:
    """Return what stands left of ~, or else ``name``; and the rest, from the ~ on."""
    left, _, right = text.rpartition("~")
    return left.strip() or name, respelt(f"~ {right.strip()}", table)


def read_variables(formula: str, table: Table) -> dict[str, Any]:
    """Return the columns of the model, the response first."""
    parsed, used, _ = parse(formula, list(table.columns), {})
    # The code in which each column stands, other than a plain C().
    uses: dict[str, list[str]] = defaultdict(list)
    for factor in factors_of(parsed.lhs, parsed.rhs):
        if factor.eval_method.value == "literal":
            continue
        code, within = factor.expr, _FACTOR.match(factor.expr)
        labelled = within and (within[1] or within[2])
        for name in [code] if code in used else read_by(code, used):
            uses[name] += [code] * (name != labelled)
    predictors = {factor.expr for factor in factors_of(parsed.rhs)}
    return {name: _column(table, name, codes, name in predictors) for name, codes in uses.items()}


def for_display(column: Any) -> Array:
    if isinstance(column, pd.Categorical):
        return np.array([*column.categories.tolist(), None], dtype=object)[column.codes]
    return np.asarray(column)


def in_formula(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def _column(table: Table, name: str, codes: list[str], is_predictor: bool) -> Any:
    """A column that is mostly numbers must be all numbers; a typing error makes no factor."""
    dates = holds_dates(*table.first_values(name)) and not table.holds_numbers(name)
    if dates and not all(code.startswith("C(") for code in codes):
        raise DataError(
            f"{table.name}: column {name!r} holds dates or times. For a trend, add a "
            "column of numbers to the file, such as days since the first date, and use "
            f"that. For a separate effect of each one, write C({in_formula(name)})."
        )
    if (events := read_events(table, name, " ".join(codes))) is not None:
        return events
    if dates or not codes or not table.holds_numbers(name):
        return _factor(table, name)
    if not is_predictor:
        return table.numbers(name)
    try:
        values = table.numbers(name)
    except DataError as error:
        raise DataError(f"{error} If the cells are labels, write C({in_formula(name)}).") from None
    if len(pd.unique(values[~np.isnan(values)])) <= _FEW_LEVELS:
        _refuse_likely_labels(table, name)
    return values


def read_events(table: Table, name: str, formula: str) -> Array | None:
    """Return 1 for each failure, if this column is the flag of a ``Surv`` and holds words."""
    if re.search(rf"Surv\(.*,\s*`?{re.escape(name)}`?\s*\)", formula):
        name, every = table.find(name), np.ones(table.size, dtype=bool)
        if not table.holds_numbers(name):
            with contextlib.suppress(DataError):
                return 1.0 * (read_status(table, name, None, (EXACT, RIGHT), every) == EXACT)
    return None


def read_labels(table: Table, name: str) -> Any:
    return _factor(table, table.find(name))


def read_place(text: str, variables: dict[str, Any], table: Table) -> dict[str, Any]:
    """Return one new row from text such as ``temp=130,supplier=a``."""
    row: dict[str, Any] = {}
    for part in re.split(r",(?=[^,=]*=)", text):
        name, sign, value = (piece.strip() for piece in part.partition("="))
        if not sign:
            raise ValueError(
                f"--at takes values such as 'temp=130,supplier=a', not {quoted(text)}."
            )
        name = table.find(name)
        if isinstance(column := variables.get(name), pd.Categorical):
            row[name] = [{str(level): level for level in column.categories}.get(value, value)]
        elif (found := number(value, ".")) is not None:
            row[name] = [found]
        else:
            raise ValueError(f"--at needs a number for {quoted(name)}, not {quoted(value)}.")
    return row


def _refuse_likely_labels(table: Table, name: str) -> None:
    texts = [text for text in table.categories(name)[0] if not table.skips(text)]
    unit = shared_unit(texts)
    if unit.isalpha() and all(text.rstrip(unit)[-1:].isdigit() for text in texts):
        raise DataError(
            f"{table.name}: column {quoted(name)} is ambiguous: cells such as {quoted(texts[0])} "
            f"may be labels, or numbers in {unit}. Write C({in_formula(name)}) for labels, or "
            f"I({in_formula(name)}) for numbers."
        )


def _factor(table: Table, name: str) -> Any:
    """Return a column's labels in their natural order; the first is the baseline."""
    texts, codes = table.categories(name)
    given = [text for text in dict.fromkeys(texts) if not table.skips(text)]
    values = [number(split_unit(text)[0], table.decimal_mark) for text in given]
    levels: dict[str, Any]
    if {text.casefold() for text in given} in _LOGICAL:
        spelling = {text.casefold(): text for text in reversed(given)}
        levels = {text: spelling[text.casefold()] for text in sorted(given, key=str.casefold)}
    elif given and None not in values:
        # 1.1 beside 1.10 shows that they are not decimals.
        keys: list[Any] = values if len(set(values)) == len(given) else list(map(natural, given))
        levels = _as_numbers([text for _, text in sorted(zip(keys, given, strict=True))])
    else:
        # NA may be the name of a level, except among numbers.
        named = given if table.holds_numbers(name) else sorted(set(texts) - {""})
        levels = {text: text for text in sorted(named, key=natural)}
    places = {level: place for place, level in enumerate(dict.fromkeys(levels.values()))}
    recoded = np.array([places[levels[text]] if text in levels else -1 for text in texts])
    return pd.Categorical.from_codes(recoded[codes], list(places))


def _as_numbers(texts: list[str]) -> dict[str, Any]:
    """Make the levels numbers, as Treatment(2) expects, if that keeps how each is written."""
    for convert in (int, float):
        with contextlib.suppress(ValueError):
            levels = {text: convert(text) for text in texts}
            kept = all(text in (str(level), as_text(level)) for text, level in levels.items())
            if kept and len(set(levels.values())) == len(texts):
                return levels
    return {text: text for text in texts}
