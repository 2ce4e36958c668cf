"""From a user's function and columns to a fitted curve, refusing what cannot be fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.source import InMemory
from steadyfit.display import plural
from steadyfit.errors import DataError, FitError
from steadyfit.estimation import driver
from steadyfit.methods import MLq
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.model import CurveModel, Options
from steadyfit.models.curve.request import Request
from steadyfit.models.curve.rows import Rows
from steadyfit.models.fitted_table import FittedTable
from steadyfit.numerics import Array
from steadyfit.voice import option

_MISTAKES = ArithmeticError, AttributeError, LookupError, NameError, RuntimeError, TypeError
_ROWS_TRIED = 50


def fit_curve(
    request: Request, rows: Rows, method: MLq, options: Options
) -> FittedTable[CurveModel]:
    """Return the fit, or raise the error that says why there is none."""
    block, n = rows.block(options.family == "poisson"), len(rows.y)
    curve = replace(request.curve, flat=rows.flat, width=len(block.x), predictor=rows.predictor)
    usable = np.flatnonzero(block.kind == 0)
    _check_rows(curve, block, len(usable), options)
    if len(usable) < n:
        # The function must not meet a stand-in at which it has no value.
        block.x[:, block.kind > 0] = block.x[:, usable[:1]]
    guesses = _guesses(request, block, usable, rows)
    argument = rows.given if rows.x is None else block.x[0] if rows.flat else block.x
    heights = _first_call(curve, argument, guesses[0], n)
    if heights.dtype.kind == "f" and heights.itemsize < 8:
        curve = replace(curve, epsilon=float(np.finfo(heights.dtype).eps))
    if rows.x is None or not (request.named or _is_rowwise(curve, block.x, guesses[0], heights)):
        curve = replace(curve, whole=(rows.argument,))
        block = block._replace(x=np.arange(float(n))[None])
    if request.guessed.all() or request.named:
        _check_heights(curve, guesses[0], heights, block)
    model = CurveModel.of(InMemory([block]), method)
    model.curve, model.guesses = curve, guesses
    model.options = options._replace(correlations=rows.correlations)
    try:
        return FittedTable(*driver.estimate(model))
    except FitError:
        # With no start from the user, the search had its chance to find one that works.
        _check_heights(curve, guesses[0], heights, block)
        raise


def _check_rows(curve: Curve, block: Block, usable: int, options: Options) -> None:
    impossible, size = np.flatnonzero(block.flagged), len(curve.free)
    if options.family == "poisson" and len(impossible) > max(
        policy.FEW_FRACTIONS, policy.LEAST_INLIERS * usable
    ):
        raise DataError(
            f"The poisson family needs counts, but {len(impossible):,} values of y are not (first: "
            f"{block.observed[impossible[0]]:g}). Leave out {option('family')}."
        )
    if usable < size + (not options.absolute_sigma):
        raise DataError(
            f"{plural(size, 'parameter')} and the noise need at least {size + 1} complete rows, "
            f"but there are {usable}. Give more, or hold a parameter with {option('fixed')}."
        )


def _guesses(request: Request, block: Block, usable: Array, rows: Rows) -> Array:
    curve, named = request.curve, request.named
    if named is None:
        return curve.given[None, curve.free]
    if rows.x is None or not rows.flat:
        raise DataError(f"The {curve.label} curve takes one column of numbers as x.")
    x, y = block.x[0, usable], block.y[usable]
    if x.min() < named.least_x:
        raise DataError(
            f"The {curve.label} curve needs x of {named.least_x:g} or more, but x goes down to "
            f"{x.min():g}. If x is a logarithm, undo it; or choose another curve."
        )
    known = {n: v for n, v, g in zip(curve.names, curve.given, request.guessed, strict=True) if g}
    fixed = {name: value for name, value in known.items() if name not in curve.free_names}
    found = named.guesses(x, y, curve.names, fixed)
    if len(known) > len(fixed):
        found = np.vstack((named.guesses(x, y, curve.names, known)[:1], found))
    return found[:, curve.free].clip(curve.low, curve.high)


def _first_call(curve: Curve, x: Any, theta: Array, n: int) -> Array:
    """Return the heights at the start, having checked what f and jac give there."""
    calls: list[tuple[Any, str, list[tuple[int, ...]]]]
    calls = [(curve.jac, "jac", [(n, len(curve.names))]), (curve.f, curve.label, [(n,), ()])]
    for function, label, shapes in calls:
        if function is None:
            continue
        try:
            found = np.asarray(function(x, *curve.full(theta)))
        except (*_MISTAKES, ValueError) as error:
            raise FitError(
                f"{label} raised {type(error).__name__} at the start, {curve.describe(theta)}: "
                f"{error}. It is called with all of x at once, so it must work on arrays."
            ) from error
        if found.dtype.kind not in "biuf":
            kind = "None" if found.ndim == 0 and found.item() is None else f"{found.dtype} values"
            raise DataError(f"{label} must return real numbers, but it returned {kind}.")
        if found.shape not in shapes:
            raise DataError(
                f"{label} returned shape {found.shape}, but {n:,} values of y need {shapes[0]}. "
                "With several predictors, x has one row for each."
            )
    return found if found.ndim else np.full(n, found)


def _is_rowwise(curve: Curve, x: Array, theta: Array, heights: Array) -> bool:
    """Whether f gives some of the rows, out of order, the heights that they have among all."""
    rows = np.arange(x.shape[1] - 2, 0, -max(x.shape[1] // _ROWS_TRIED, 2))
    try:
        if (heights == heights[0]).all():
            # A level start would hide how the rows are tied.
            theta = (theta + 0.1).clip(curve.low, curve.high)
            heights = curve(x, theta)
        found, expected = curve(x[:, rows], theta), heights[rows]
    except _MISTAKES:
        return False
    if found.shape != expected.shape:
        return False
    close = (np.abs(found - expected) <= max(1e-12, 8 * curve.epsilon) * np.abs(expected)) | (
        found == expected
    )
    return bool((close | ~np.isfinite(expected)).all())


def _check_heights(curve: Curve, theta: Array, heights: Array, block: Block) -> None:
    bad = np.flatnonzero(~np.isfinite(heights) & (block.kind == 0))
    if len(bad):
        where = "" if curve.whole else f", x = {', '.join(f'{v:g}' for v in block.x[:, bad[0]])}"
        raise FitError(
            f"{curve.label} returned {'NaN' if np.isnan(heights[bad[0]]) else 'infinity'} for "
            f"{plural(len(bad), 'row')} (first: index {bad[0]}{where}) at the start, "
            f"{curve.describe(theta)}. Give a {option('p0')} at which it is finite, or leave those "
            "rows out."
        )
