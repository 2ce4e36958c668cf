"""Whether a regression's rows can bear a fit, and whether the others may be set aside."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, Kind, RowCounts
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.models.linear.response import Response
from steadyfit.numerics import Array
from steadyfit.voice import option, say

_SHOWN = 3


def check_rows(source: Source[Block], rows: RowCounts, response: Response, *, robust: bool) -> None:
    """Raise a ``DataError`` unless a fit can rest on the usable rows."""
    width = rows.width
    if rows.impossible:
        fractions, successes, failures = source.total(_count).tolist()
        few = max(policy.FEW_FRACTIONS, policy.FRACTION_SHARE * rows.n)
        if response.family.support.discrete and fractions > few:
            raise _fractions_error(response, round(fractions), rows.n)
        one_class = response.has_trials and not (successes and failures)
        if rows.impossible >= rows.kept or one_class or not robust:
            raise _impossible_error(source, response, rows, one_class)
    if width == 0:
        raise DataError("The model has no columns. Give it a predictor or an intercept.")
    if not rows.n + rows.missing:
        raise DataError("The input is empty, so there is nothing to fit.")
    if rows.kept <= width:
        skipped = f" ({rows.missing:,} more have a missing value)" if rows.missing else ""
        raise DataError(
            f"Too few rows: there are {rows.kept:,} usable ones{skipped} for {width:,} columns, "
            "and it takes more rows than columns. Use fewer predictors or levels."
        )


class Censoring(NamedTuple):
    """How many of the usable rows are of each kind."""

    exact: int
    right: int
    left: int
    interval: int
    late: int  # of any kind, with an entry time

    @classmethod
    def of(cls, source: Source[Block]) -> "Censoring":
        return cls(*map(round, source.total(_kinds).tolist()))

    def describe(self) -> str:
        sides = {"right": self.right, "left": self.left, "interval": self.interval}
        parts = [f"{count:,} {side}-censored" for side, count in sides.items() if count]
        late = f" {self.late:,} entered late." * bool(self.late)
        return f"Rows: {self.exact:,} failed (exact), {', '.join(parts) or '0 censored'}.{late}"


def _kinds(block: Block) -> Array:
    low, high, entry = block.limits
    right, left, exact = high == np.inf, low == -np.inf, low == high
    kinds = np.array([exact, right, left, ~(exact | right | left), entry > -np.inf])
    return kinds @ (block.counts * block.usable * (block.weights > 0))


def check_censoring(found: Censoring, response: Response) -> None:
    if response.inflated:
        raise DataError("A regression with extra zeros takes no censoring or entry times.")
    if not response.continuous:
        raise DataError(
            f"Censoring and entry times need a continuous family, and {response.family.name} is "
            "for counts. For lifetimes, use weibull, lognormal or loglogistic."
        )
    if not (found.exact or found.interval or (found.left and found.right)):
        raise DataError(
            f"There are no events: all {found.left + found.right:,} rows are censored on one side, "
            "so the likelihood has no maximum. In Surv(time, event), 1 marks a failure."
        )


def check_response(source: Source[Block], response: Response, some: Block) -> None:
    """Raise a ``DataError`` if the response is constant."""
    if some.offset.any() or some.censored.any() or -_range(some)[0] < _range(some)[1]:
        return
    low, high = source.total(_range, np.maximum)
    if -low == high:
        raise DataError(
            f"All values of the response are equal (to {some.observed[0]:.12g}), so there is "
            "nothing to explain. Check that this is the right column."
        )


def _range(block: Block) -> Array:
    values = (block.observed / block.trials)[block.mass > 0]
    return np.array([-values, values]).max(axis=1, initial=-np.inf)


def _count(block: Block) -> Array:
    odd, kept = block.observed * (block.kind == Kind.IMPOSSIBLE), block.kind == Kind.KEPT
    kinds = (odd > 0) & (odd != np.floor(odd)), block.y > 0, kept & (block.y < block.trials)
    return np.array(kinds) @ block.counts


def _fractions_error(response: Response, fractions: int, n: int) -> DataError:
    way_out = f"For rates, fit the counts, with {say('offset=', 'an offset of')} the log exposure."
    if response.has_trials:
        way_out = f"For proportions, fit the numbers of successes, with {option('trials')}."
    return DataError(
        f"The {response.family.name} family needs whole numbers, but {fractions:,} of {n:,} "
        f"responses are fractions, and setting so many aside would bias the fit. {way_out} If they "
        "are errors, remove them."
    )


def _impossible_error(
    source: Source[Block], response: Response, rows: RowCounts, one_class: bool
) -> DataError:
    needed, way_out = response.family.support.description, "Choose a family that allows them."
    if response.has_trials:
        needed = f"0 or 1, or whole numbers up to {option('trials')},"
        way_out = f"Code two classes as 0 and 1, or give {option('trials')}."
    if rows.impossible < rows.kept and not one_class:
        way_out = "Remove them, or use the default method, which sets them aside."
    values = source.fold(_impossible_values, _first_distinct)
    shown = ", ".join(f"{value:.6g}" for value in values[:_SHOWN])
    return DataError(
        f"The {response.family.name} family needs {needed} and finite predictors, but "
        f"{rows.impossible:,} of {rows.n:,} rows are not such (their response is "
        f"{shown}{', ...' * (len(values) > _SHOWN)}). {way_out}"
    )


def _impossible_values(block: Block) -> Array:
    return _first_distinct([block.observed[block.kind == Kind.IMPOSSIBLE]])


def _first_distinct(parts: Iterable[Array]) -> Array:
    return np.unique(np.concatenate(list(parts)))[: _SHOWN + 1]
