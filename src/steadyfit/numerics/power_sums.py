"""The one loop over rows: sums of a density's derivatives, weighted by a power of the density.

A ``terms`` formula maps a value and some constants to the log kernel (the log density less a
constant that keeps it near zero at the mode), the score U, and the upper triangle of −∇U.
With w = count · kernel^gamma and v = (1, U), the sums for one entry are, in order: Σw·vvᵀ (upper
triangle), Σw·(−∇U), Σw·log kernel, and Σw·kernel^gamma·vvᵀ. Sums of parts add up to the whole's.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import compile_kernel
from steadyfit.numerics.special import exp
from steadyfit.numerics.threads import slices

Terms: TypeAlias = tuple[Real, tuple[Real, ...], tuple[Real, ...]]
TermsFormula: TypeAlias = Callable[[Real, Any], Terms]

# Rows with a lower log weight are skipped, since their score may have overflowed.
LOG_NEGLIGIBLE = -300.0
# NumPy works on this many values at a time, so that its temporaries stay in cache.
_BLOCK = 8192


class Moments(NamedTuple):
    """Averages under the weights w, with entries along the last axis."""

    mass: Array  # Σw
    log_kernel: Array
    score: Array
    score_cov: Array
    negative_hessian: Array  # of the log density: −∇U
    sampling_cov: Array  # variance of ``score`` from sampling the rows

    def take(self, entries: Array) -> "Moments":
        return Moments(*(field.take(entries, axis=-1) for field in self))


class _Layout(NamedTuple):
    score_pairs: Array  # where each element of UUᵀ stands among the sums
    negative_hessian: Array
    log_kernel: int
    squared_pairs: Array
    length: int
    from_product: Array  # where each sum stands in the flattened product that NumPy computes


@functools.cache
def triangle(size: int) -> Array:
    """Return where each element of a symmetric matrix stands in its upper triangle."""
    index = np.zeros((size, size), dtype=np.intp)
    index[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(index, index.T)


@functools.cache
def _layout(size: int) -> _Layout:
    pairs = triangle(size + 1)
    n_pairs, n_curvature = pairs.max() + 1, size * (size + 1) // 2
    log_kernel = int(n_pairs + n_curvature)
    width = size + 2 + n_curvature
    row, column = np.triu_indices(size + 1)
    from_product = np.r_[row * width + column, size + 1 : width, (row + size + 1) * width + column]
    negative_hessian, squared_pairs = n_pairs + triangle(size), log_kernel + 1 + pairs
    return _Layout(
        pairs[1:, 1:].copy(),
        negative_hessian,
        log_kernel,
        squared_pairs,
        len(from_product),
        from_product,
    )


def sums_length(size: int) -> int:
    """Return how many sums a model with ``size`` parameters has."""
    return _layout(size).length


def to_moments(sums: Array, size: int, squared: Array | None = None) -> Moments:
    """Turn the sums for a model with ``size`` parameters into averages.

    With sampling weights, ``squared`` has the same sums under the weights' squares.
    """
    layout = _layout(size)
    if squared is not None:
        sums = np.vstack((sums[: layout.log_kernel + 1], squared[layout.log_kernel + 1 :]))
    mass = sums[0]
    means = sums / mass
    score = means[1 : size + 1]
    column = score[:, None]
    twice = means.take(layout.squared_pairs, axis=0)
    centred = twice[:, 1:] - twice[:, :1] * score
    sampling_cov = (centred[1:] - column * centred[0]) / mass
    score_cov = means.take(layout.score_pairs, axis=0) - column * score
    negative_hessian = means.take(layout.negative_hessian, axis=0)
    return Moments(mass, means[layout.log_kernel], score, score_cov, negative_hessian, sampling_cov)


def power_sums(
    terms: TermsFormula,
    size: int,
    constants: Array,
    gamma: Array,
    values: Array,
    counts: Array | None,
    samples: Array,
    *,
    kernel_name: str | None = None,
) -> Array:
    """Return the sums of each entry, one entry a column.

    Entry ``e`` has ``constants[:, e]``, ``gamma[e]`` and row ``samples[e]`` of ``values`` and
    ``counts``. With a ``kernel_name`` the loop is compiled, and cached under that name.
    """
    entries, width = len(samples), values.shape[1]
    if kernel_name is not None:
        sums = np.empty((_layout(size).length, entries))
        kernel = _kernel(terms, size, kernel_name, counts is not None)
        values = frozen(values)
        counts = values if counts is None else frozen(counts)
        kernel(frozen(constants.T), frozen(gamma), values, counts, frozen(samples), sums)
        return sums
    if entries * width <= _BLOCK:
        return _block_sums(terms, size, constants, gamma, values, counts, samples)
    sums = np.zeros((_layout(size).length, entries))
    for part in slices(entries, max(1, _BLOCK // width)):
        for rows in slices(width, _BLOCK):
            block = values[:, rows], None if counts is None else counts[:, rows], samples[part]
            sums[:, part] += _block_sums(terms, size, constants[:, part], gamma[part], *block)
    return sums


def value_sums(terms: TermsFormula, size: int, constants: Array, *rows: Any) -> Array:
    """Return ``power_sums`` with only those filled in that an objective's value needs."""
    found = power_sums(lambda y, shared: (terms(y, shared)[0], (), ()), 0, constants, *rows)
    sums = np.zeros((_layout(size).length, found.shape[1]))
    sums[[0, _layout(size).log_kernel]] = found[:2]
    return sums


def frozen(array: Array) -> Array:
    """Return a contiguous read-only view: Numba compiles anew for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _block_sums(
    terms: TermsFormula,
    size: int,
    constants: Array,
    gamma: Array,
    values: Array,
    counts: Array | None,
    samples: Array,
) -> Array:
    if len(values) > 1:
        values, counts = values[samples], None if counts is None else counts[samples]
    log_kernel, score, negative_hessian = terms(values, constants[:, :, None])
    log_weight = log_kernel * gamma[:, None]
    columns = (1.0, *score, *negative_hessian, log_kernel)
    table = np.empty((len(columns), *log_weight.shape))
    for index, column in enumerate(columns):
        table[index] = column
    weight = np.exp(log_weight)
    if not np.minimum.reduce(log_weight, axis=None) > LOG_NEGLIGIBLE:
        skipped = ~(log_weight > LOG_NEGLIGIBLE)
        table[:, skipped] = weight[skipped] = 0.0
    once = table[: size + 1] * (weight if counts is None else weight * counts)
    weighted = np.concatenate((once, once * weight))
    product = weighted.transpose(1, 0, 2) @ table.transpose(1, 2, 0)
    return product.reshape(len(gamma), -1).T.take(_layout(size).from_product, axis=0)


@functools.cache
def _kernel(terms: TermsFormula, size: int, name: str, counted: bool) -> Callable[..., None]:
    from steadyfit.numerics import vectorised

    n_once = _layout(size).log_kernel + 1
    zeros_once, zeros_twice = (0.0,) * n_once, (0.0,) * (_layout(size).length - n_once)

    def sum_rows(
        constants: Array, gamma: Array, values: Array, counts: Array, samples: Array, sums: Array
    ) -> None:
        for entry in range(samples.size):
            sample, shared, exponent = samples[entry], constants[entry], gamma[entry]
            once, twice = zeros_once, zeros_twice
            for row in range(values.shape[1]):
                log_kernel, score, negative_hessian = terms(values[sample, row], shared)
                log_weight = exponent * log_kernel
                keep = log_weight > LOG_NEGLIGIBLE
                weight = exp(log_weight) if keep else 0.0
                mass = weight * counts[sample, row] if counted else weight
                pairs = vectorised.pair_products((1.0,) + vectorised.zero_unless(keep, score))  # noqa: RUF005
                rest = vectorised.zero_unless(keep, negative_hessian + (log_kernel,))  # noqa: RUF005
                once = vectorised.add_scaled(once, mass, pairs + rest)
                twice = vectorised.add_scaled(twice, mass * weight, pairs)
            for index, total in enumerate(once + twice):
                sums[index, entry] = total

    return compile_kernel(sum_rows, f"{name}_{counted}")
