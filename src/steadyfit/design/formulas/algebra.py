"""The right side of a formula, in safe names, expanded into terms by formulaic."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from steadyfit.design.width import MAX_COLUMNS, check_width


class _BarePower(Exception):
    """A single term was raised to a power, which leaves it as it is."""


def expand(
    text: str, skeleton: str, others: list[str], labels: Mapping[str, str]
) -> tuple[Term, ...]:
    """Return the terms, lowest degree first. ``others`` are the names that a dot stands for."""
    try:
        return _terms(skeleton, tuple(others))
    except _BarePower as power:
        term, exponent = power.args
        base = " * ".join(labels.get(factor.expr, factor.expr) for factor in term.factors)
        base = base if base.isidentifier() or base.endswith(")") else f"({base})"
        raise ValueError(
            f"In a formula, {base}**{exponent} is only {base} itself. For a power, write "
            f"I({base}**{exponent})."
        ) from None
    except FormulaicError as error:
        # The lines after the first repeat the skeleton.
        reason = str(error).splitlines()[0]
        for name, label in labels.items():
            reason = reason.replace(name, label)
        raise ValueError(f"The formula {text!r} cannot be used: {reason}") from None


@functools.lru_cache(maxsize=256)
def _terms(skeleton: str, others: tuple[str, ...]) -> tuple[Term, ...]:
    terms = _PARSER.get_terms(skeleton, context={"__formulaic_variables_available__": [*others]})
    return tuple(sorted(terms.root, key=lambda term: term.degree))


def _crossed(left: Any, right: Any) -> Any:
    """Return every product, unless there are so many that listing them would fill the memory."""
    products: dict[Term, None] = {}
    for one, other in itertools.product(left, right):
        products[one * other] = None
        if len(products) > MAX_COLUMNS:
            check_width(len(products), " or more")
    return OrderedSet(products)


def _power(base: Any, exponent: Any) -> Any:
    digits = "+".join(map(str, exponent))
    if len(base) == 1 and digits.replace(".", "", 1).isdecimal():
        raise _BarePower(*base, digits)
    if not digits.isdecimal():
        raise FormulaicError("The power of a sum of terms must be a whole number.")
    # No product has more factors than there are terms.
    return functools.reduce(_crossed, [base] * min(int(digits), len(base)))


def _with_both_sides(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if not (left and right):
        raise FormulaicError("One side of a product or a power has no terms, as in a:(b - b).")
    return operation(left, right)


_PRODUCTS: dict[str, Callable[[Any, Any], Any]] = {
    ":": _crossed,
    "*": lambda left, right: left | right | _crossed(left, right),
    "**": _power,
    "^": _power,
}


def _guarded(operator: Operator) -> Operator:
    if operator.symbol not in (*_PRODUCTS, "/", "in"):
        return operator
    operation = _PRODUCTS.get(operator.symbol, operator.to_terms)
    return Operator(
        operator.symbol,
        arity=2,
        precedence=operator.precedence,
        associativity=operator.associativity,
        to_terms=functools.partial(_with_both_sides, operation),
    )


class _Operators(DefaultOperatorResolver):  # type: ignore[misc]
    @property
    def operators(self) -> list[Any]:
        return list(map(_guarded, super().operators))


_PARSER = DefaultFormulaParser(operator_resolver=_Operators())
