"""The columns that a formula reads, for callers that choose columns before they load any."""

from collections.abc import Iterable
from typing import Any

from steadyfit.design.formulas.expression import of_code
from steadyfit.design.formulas.syntax import columns_read, read


def mentioned(text: str, columns: Iterable[Any]) -> list[Any]:
    """Return the columns that a formula reads."""
    names = list(columns)
    return columns_read(read(text, names, {}).expressions.values(), names)


def read_by(code: str, columns: Iterable[Any]) -> list[Any]:
    """Return the columns that one factor's code reads."""
    named = {str(name): name for name in columns}
    return columns_read([of_code(code, named, {})], named.values())


def factors_of(*sides: Any) -> list[Any]:
    """Return the distinct factors in a formula's sides."""
    return list({f.expr: f for side in sides for term in side for f in term.factors}.values())
