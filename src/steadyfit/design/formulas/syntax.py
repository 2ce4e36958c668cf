"""A formula's text as a response and terms, each made of expressions."""

import builtins
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from formulaic.parser.types import Factor, Term

from steadyfit.data.columns import holds_dask
from steadyfit.design.formulas.algebra import expand
from steadyfit.design.formulas.expression import TOKEN, Expression, of_code, of_name
from steadyfit.design.formulas.functions import FUNCTIONS
from steadyfit.errors import DataError, unknown_name

_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_SIGNS = {*"~+-*/:^().", "%in%"}
_OPENERS, _CLOSERS = set("([{"), set(")]}")


class Sides(NamedTuple):
    """The terms. Each factor is a number, or the label of one of the expressions."""

    lhs: list[Term]
    rhs: list[Term]
    expressions: dict[str, Expression]
    written: list[Expression]  # all that the text has, whether or not a term keeps them

    @property
    def responses(self) -> list[str]:
        return [term.factors[0].expr for term in self.lhs]

    @property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(label for term in self.rhs for label in labels_of(term)))

    def is_offset(self, term: Term) -> bool:
        return any(self.expressions[label].outermost == "offset" for label in labels_of(term))


class Parsed(NamedTuple):
    sides: Sides
    columns: list[Any]  # those that the terms read
    context: dict[str, Any]  # the caller's own functions and values that they name


def labels_of(term: Term) -> list[str]:
    return [f.expr for f in term.factors if f.eval_method is not Factor.EvalMethod.LITERAL]


def parse(text: str, columns: list[Any], scope: Mapping[str, Any]) -> Parsed:
    """Read a formula, and check that each name in it is a column, a function or in ``scope``."""
    sides = read(text, columns, scope)
    context: dict[str, Any] = {}
    for expression in sides.written:
        context |= _from_scope(expression, columns, scope)
    _check_offsets(sides)
    return Parsed(sides, columns_read(sides.expressions.values(), columns), context)


def columns_read(expressions: Iterable[Expression], columns: Iterable[Any]) -> list[Any]:
    names = {name for expression in expressions for name in expression.columns}
    return [name for name in columns if name in names]


def read(text: str, columns: list[Any], scope: Mapping[str, Any]) -> Sides:
    named = {str(name): name for name in columns}
    if len(named) < len(columns):
        raise DataError("Two columns have names that read alike, as 1 and '1' do. Rename one.")
    pieces = [_classified(piece, named, scope) for piece in _pieces(text)]
    signs = {piece for piece in pieces if isinstance(piece, str) and not _NUMBER.fullmatch(piece)}
    if pieces.count("~") != 1 or pieces[0] == "~" or not signs <= _SIGNS:
        raise ValueError(
            f"A formula has the form 'y ~ x + C(group)', not {text!r}. Put arithmetic in I(), and "
            "a name that has spaces or signs in backticks."
        )
    left, right = pieces[: pieces.index("~")], pieces[pieces.index("~") + 1 :]
    responses = _responses(left)
    taken = {name for expression in responses for name in expression.columns}
    others = [of_name(name, named) for name in named if "." in signs and named[name] not in taken]
    written = [piece for piece in pieces if isinstance(piece, Expression)]
    known = _by_label([*written, *others])
    safe = {label: f"_{place}_" for place, label in enumerate(known)}
    skeleton = " ".join(p if isinstance(p, str) else safe[p.label] for p in right)
    labels = {name: label for label, name in safe.items()}
    terms = expand(text, skeleton, [safe[other.label] for other in others], labels)
    lhs = [Term([Factor(expression.label)]) for expression in responses]
    rhs = [Term(_restored(factor, labels, safe) for factor in term.factors) for term in terms]
    kept = {label: known[label] for term in lhs + rhs for label in labels_of(term)}
    return Sides(lhs, rhs, kept, written)


def _pieces(text: str) -> Iterator[str]:
    """Cut a formula into signs and operands; an operand takes in all that touches it."""
    start, end, depth = None, 0, 0
    for token in TOKEN.finditer(text):
        begins = bool(token["word"] or token["quoted"]) or token[0] == "{"
        goes_on = token.start() == end and (begins or token[0] in _OPENERS)
        if start is not None and not (depth or goes_on):
            yield text[start:end]
            start = None
        if start is None and not begins:
            yield token[0]
            continue
        start, end = token.start() if start is None else start, token.end()
        depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
    if start is not None:
        yield text[start:]


def _classified(piece: str, named: dict[str, Any], scope: Mapping[str, Any]) -> Expression | str:
    """Return a sign or a number as it is, and anything else as an expression."""
    if (token := TOKEN.fullmatch(piece)) is None:
        braced = piece[0] + piece[-1] == "{}"
        return of_code(piece[1:-1] if braced else piece, named, scope)
    if token["quoted"]:
        return of_name(piece[1:-1], named)
    is_name = token["word"] and piece != "." and not _NUMBER.fullmatch(piece)
    return of_name(piece, named) if is_name else piece


def _responses(pieces: list[Expression | str]) -> list[Expression]:
    operands = [piece for piece in pieces if piece not in ("(", ")")]
    responses = [piece for piece in operands[::2] if isinstance(piece, Expression)]
    is_sum = operands[1::2] == ["+"] * (len(responses) - 1) and len(operands) % 2
    if not is_sum or 2 * len(responses) < len(operands):
        raise ValueError(
            "Left of ~ stands one response, or successes + failures: there - does not subtract, "
            "nor / divide. Write I(a - b) for a difference, and put a name that has spaces or "
            "signs, or is a number, in backticks."
        )
    return responses


def _by_label(expressions: list[Expression]) -> dict[str, Expression]:
    known: dict[str, Expression] = {}
    for expression in expressions:
        if bool(known.setdefault(expression.label, expression).source) != bool(expression.source):
            raise DataError(
                f"The formula has both a column and a call named {expression.label!r}. Rename "
                "that column."
            )
    return known


def _restored(factor: Factor, labels: dict[str, str], taken: Mapping[str, str]) -> Factor:
    """Return a factor that formulaic only looks up by its label."""
    if factor.expr in labels:
        return Factor(labels[factor.expr])
    # Formulaic tells factors apart by their text, and a column may be called 1.
    number = factor.expr
    while number in taken:
        number += " "
    return Factor(number, eval_method="literal")


def _from_scope(
    expression: Expression, columns: list[Any], scope: Mapping[str, Any]
) -> dict[str, Any]:
    found = {}
    for name in (*expression.calls, *expression.outside):
        if name in scope and name not in FUNCTIONS:
            found[name] = scope[name]
        elif not (expression.source and (name in FUNCTIONS or hasattr(builtins, name))):
            raise _unknown(name, expression, columns)
        if holds_dask(found.get(name)):
            raise DataError(
                f"The formula names {name!r}, a Dask collection outside the data. Make it a "
                "column of a Dask frame, and pass that as the data."
            )
    return found


def _unknown(name: str, expression: Expression, columns: list[Any]) -> ValueError:
    if expression.label in map(str, columns):
        return DataError(f"For the column {expression.label!r}, write `{expression.label}`.")
    if name == "cbind":
        return ValueError(
            "There is no cbind. For binomial counts, write successes + failures ~ x, or "
            "successes + I(trials - successes) ~ x."
        )
    if name in expression.calls:
        return DataError(unknown_name("function", name, sorted(FUNCTIONS, key=str.lower)))
    return DataError(unknown_name("column", name, map(str, columns)))


def _check_offsets(sides: Sides) -> None:
    """Refuse an offset that would be dropped, or taken for a part of another term."""
    sizes = [len(term.factors) for term in sides.rhs if sides.is_offset(term)]
    count = sum(expression.calls.count("offset") for expression in sides.written)
    if count > len(sizes) or max(sizes, default=1) > 1:
        raise ValueError(
            "An offset can only be added, as a term of its own. To subtract e, write + offset(-e); "
            "to multiply it by x, + offset(e * x)."
        )
