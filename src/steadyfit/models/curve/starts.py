"""Guesses that survive junk and a poor start."""

import functools

import numpy as np

from steadyfit import policy
from steadyfit.models.curve.misfit import longest_gap, serial_score
from steadyfit.models.curve.noise import support, typical_size
from steadyfit.models.curve.solver import Information, Problem, least_squares
from steadyfit.numerics import Array

_LOOSE, _CALLS, _FEW_CALLS = 1e-4, 200, 40
_MOST_ROWS = 400
_SUBSETS, _TRIMMINGS = 64, 6
_LEFT_OUT, _CLEARLY = 3, 0.9
_SCATTERED, _FOLLOWED = 400, 12
_NEAR_THE_START = 4.0  # the factor within which every parameter lies


def find_starts(problem: Problem, guesses: Array) -> Array:
    """Return rival fits, one a row, from ``guesses``. The rows must be in the order of x."""
    if len(problem.y) > _MOST_ROWS:
        first = least_squares(problem, guesses[0], _LOOSE, _FEW_CALLS)
        few = problem.take(np.linspace(0, len(problem.y) - 1, _MOST_ROWS).astype(np.intp))
        rivals = find_starts(few, np.vstack((guesses, first)))
        # A narrow feature may slip between so few rows.
        better = _merit(problem, first) > _merit(problem, rivals[0])
        return np.vstack((first, rivals)) if better else rivals
    found, doubtful = _descend(problem, guesses[0], _CALLS)
    if doubtful:
        best = max(found, key=functools.partial(_merit, problem))
        guess = guesses[0]
        for theta in _ignoring_far_rows(problem, guess), *_from_few_rows(problem, guess):
            found += _trim(problem, guess, theta, _FEW_CALLS)[0]
        for start in [*guesses[1:], *_scattered(problem, guess)]:
            found += _descend(problem, start, _FEW_CALLS)[0]
        return np.array(_best(problem, found, best, guesses[0]))
    return np.array(found)


def _best(problem: Problem, found: list[Array], first: Array, guess: Array) -> list[Array]:
    """Curves often have twins, with terms swapped or signs changed: stay near the user's guess."""
    merits = np.array([_merit(problem, theta) for theta in found])
    good = merits.max() - policy.AS_GOOD_A_CURVE
    best = first
    if _merit(problem, first) < good:
        near = [theta for theta, merit in zip(found, merits, strict=True) if merit >= good]
        units = 0.01 * np.where(guess == 0, 1.0, np.abs(guess))
        best = min(
            near, key=lambda t: np.abs(np.arcsinh(t / units) - np.arcsinh(guess / units)).sum()
        )
    plain = [found[0], least_squares(problem, best, _LOOSE, _CALLS)]
    return [best, min(plain, key=functools.partial(sum_of_squares, problem))]


def _sizes(problem: Problem, theta: Array) -> Array:
    return np.fmin(np.abs(problem.residuals(problem.curve(problem.x, theta))), 1e150)


def sum_of_squares(problem: Problem, theta: Array) -> float:
    return float(problem.mass @ np.square(_sizes(problem, theta)))


def _merit(problem: Problem, theta: Array) -> float:
    return float(_support(problem, _sizes(problem, theta))[0])


def _support(problem: Problem, sizes: Array) -> tuple[Array, Array]:
    shown = sizes[..., problem.untied]
    values, scales = support(shown, len(problem.curve.free), problem.least_scale)
    return np.where(sizes.max(axis=-1) < 1e150, values, -np.inf), scales


def _descend(problem: Problem, start: Array, calls: int) -> tuple[list[Array], bool]:
    """Return the plain fit and any trimmed one, and whether a better curve may lie elsewhere."""
    return _trim(problem, start, least_squares(problem, start, _LOOSE, calls), calls)


def _trim(problem: Problem, start: Array, theta: Array, calls: int) -> tuple[list[Array], bool]:
    """Refit to the rows that are near, until those no longer change."""
    curve, fitted = problem.curve, len(start)
    found, kept = [theta], np.ones(len(problem.y), dtype=bool)
    for _ in range(_TRIMMINGS):
        heights = curve(problem.x, theta)
        residuals = problem.residuals(heights)
        if not np.isfinite(residuals).all():
            return found, True
        slopes = curve.linearised(problem.x, theta, heights)[0] / problem.spread(heights)
        information = Information.of((slopes * kept) @ slopes.T)
        whitened = slopes.T @ (information.axes / np.sqrt(information.values))
        near, expected = _near_a_tangent(problem, residuals, whitened)
        if (near >= kept).all() and np.count_nonzero(near > kept) <= len(kept) // 10:
            break
        # Far from the user's start, junk may have led the fit to a twin of that curve.
        is_home = (np.abs(np.log(theta / start)) < np.log(_NEAR_THE_START)).all()
        first, second = (theta, start) if is_home else (start, theta)
        some = problem.take(np.flatnonzero(near))
        trimmed = least_squares(some, first, _LOOSE, calls)
        if (cost := sum_of_squares(some, trimmed)) > expected:
            other = least_squares(some, second, _LOOSE, calls)
            trimmed = other if sum_of_squares(some, other) < _CLEARLY * cost else trimmed
        after = problem.residuals(curve(problem.x, trimmed))
        (value, before), (scale, _) = _support(problem, np.abs([after, residuals]))
        if not value > before - policy.AS_GOOD_A_CURVE:
            break
        theta, kept, residuals, found = trimmed, near, after, [found[0], trimmed]
        if cost <= expected and ((np.abs(after) <= policy.NEAR_A_CURVE * scale) == near).all():
            break
    leverages = np.vecdot(whitened, whitened) * kept
    if leverages.max() > policy.LEVERAGE_TO_BEND and np.count_nonzero(kept) > fitted + 3:
        # A curve can bend so far toward such a row that no tangent shows the way back.
        for row in np.argsort(
            -leverages - np.abs(residuals * kept) / np.abs(residuals[kept]).max() / 2
        )[:_LEFT_OUT]:
            others = problem.take(np.flatnonzero(kept & (np.arange(len(kept)) != row)))
            trimmed = least_squares(others, start, _LOOSE, _FEW_CALLS)
            if _merit(problem, trimmed) > _merit(problem, found[-1]):
                found = [found[0], trimmed]
    doubtful = information.lost.any() or _misfits(problem, residuals, kept, fitted)
    return found, bool(doubtful)


def _near_a_tangent(problem: Problem, residuals: Array, slopes: Array) -> tuple[Array, float]:
    """Return the rows near the best of many linearised fits to a few rows, and their squares."""
    n, fitted = slopes.shape
    sizes = np.abs(residuals)[None]
    if n > fitted + 2:
        rows = _subsets(n, fitted + 1)
        some = slopes.take(rows, axis=0)
        products = some.mT @ some + 1e-13 * np.eye(fitted)
        try:
            moves = np.linalg.solve(products, some.mT @ residuals.take(rows)[..., None])[..., 0]
        except np.linalg.LinAlgError:
            moves = np.zeros((1, fitted))
        sizes = np.concatenate((sizes, np.fmin(np.abs(residuals - moves @ slopes.T), 1e150)))
    shown = sizes[:, problem.untied]
    likely = np.argsort(typical_size(shown, fitted))[: _SUBSETS // 8]
    values, scales = support(shown[likely], fitted, problem.least_scale)
    best = values.argmax()
    sizes = sizes[likely[best]]
    near = sizes <= policy.NEAR_A_CURVE * scales[best]
    return near, float(problem.mass @ np.square(sizes * near))


@functools.lru_cache(64)
def _subsets(n: int, size: int) -> Array:
    """Return sets of rows that each spread along the curve, so that they pin all of it."""
    rng, edges = np.random.default_rng(0), np.linspace(0, n, size + 1).astype(np.intp)
    return rng.integers(edges[:-1], edges[1:], (_SUBSETS, size))


def _misfits(problem: Problem, residuals: Array, kept: Array, fitted: int) -> bool:
    """Whether the curve explains little, or leaves a pattern or a run of far rows."""
    y = problem.y[kept]
    level = problem.residuals(np.full(len(kept), y.sum() / len(y)))[kept]
    little = residuals[kept] @ residuals[kept] > policy.UNEXPLAINED * (level @ level)
    n, longest = len(kept), longest_gap(kept)
    run = longest > 2 and n * (1 - len(y) / n) ** longest < policy.FALSE_DISCOVERY_RATE
    few = len(y) < policy.FEW_ROWS_PER_COLUMN * fitted and len(y) < n
    pattern = min(policy.MISFIT_CORRELATION * np.sqrt(n), policy.PATTERN_TO_SEARCH)
    return little or few or run or serial_score(residuals[kept]) > pattern


def _ignoring_far_rows(problem: Problem, theta: Array) -> Array:
    """Descend by Cauchy's loss, since junk can lead a plain fit to where there is no way back."""
    for _ in range(_TRIMMINGS):
        sizes = _sizes(problem, theta)
        scale = max(typical_size(sizes, len(theta)), problem.least_scale)
        weights = 1 / (1 + np.square(sizes / scale))
        theta = least_squares(problem.weighted(weights), theta, 1e-2, _FEW_CALLS)
    return theta


def _from_few_rows(problem: Problem, guess: Array) -> list[Array]:
    """Return the best of the plain fits to small sets of rows, some of which hold no junk."""
    n = len(problem.y)
    sets = _subsets(n, max(min(3 * len(guess), n // 2), min(len(guess) + 1, n)))[:_FOLLOWED]
    found = [least_squares(problem.take(rows), guess, _LOOSE, _FEW_CALLS) for rows in sets]
    return sorted(found, key=functools.partial(_merit, problem))[-2:]


def _scattered(problem: Problem, guess: Array) -> Array:
    """Return the likeliest of many starts: around the guess, and of the data's own sizes."""
    rng, curve, shape = np.random.default_rng(0), problem.curve, (_SCATTERED, len(guess))
    x, y = (np.quantile(v, np.linspace(0.02, 0.98, 9), axis=-1) for v in (problem.x, problem.y))
    spans = np.ravel((x[-1] - x[0]) * np.array([[1.0], [0.3], [0.1], [0.03]]))
    natural = np.r_[x.ravel(), y, y[-1] - y[0], y[0] - y[-1], spans, 1 / spans, -1 / spans[:2]]
    around = guess * np.exp(rng.normal(size=shape) * rng.choice([0.3, 1.0, 2.5], (_SCATTERED, 1)))
    borrowed = rng.random(shape) < rng.choice([0.0, 0.3, 0.9], (_SCATTERED, 1))
    starts = np.where(borrowed, rng.choice(natural[np.isfinite(natural)], shape), around)
    outside = (starts < curve.low) | (starts > curve.high)
    within = curve.low + rng.random(shape) * (curve.high - curve.low)
    starts = np.where(outside, np.where(np.isfinite(within), within, guess), starts)
    # A curve of the right shape is a good start whatever its height, so rank by correlation too.
    heights = np.array([curve(problem.x, start) for start in starts])
    level = problem.y.clip(y[0], y[-1])
    errors = np.fmin(np.abs(heights - level).sum(axis=1), np.inf)
    heights -= heights.mean(axis=1, keepdims=True)
    likeness = np.nan_to_num(heights @ (level - level.mean()) / np.linalg.norm(heights, axis=1))
    ranks = np.c_[errors.argsort(), np.argsort(-likeness)][: _FOLLOWED // 2]
    return starts[ranks.ravel()]
