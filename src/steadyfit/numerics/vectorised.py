"""Kernel versions of ``exp`` and ``log`` and of tuple arithmetic, in forms that LLVM vectorises.

A call into the C maths library stops a loop from using SIMD; these polynomials do not, and are
exact to about two units in the last place. Importing this module imports Numba.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from steadyfit.numerics import special

# Reassociation would undo the rounding tricks below, so these may only fuse multiply-adds.
_EXACT = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}
_FUSE = ("contract",)
_SUM_FLAGS = ("reassoc", "contract", "nsz")

_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_LOG2_E = 1 / math.log(2)
# Adding this rounds to an integer and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _cast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return target(source), generate


@intrinsic
def _bits(_: Any, x: Any) -> Any:
    return _cast(types.float64, types.int64)


@intrinsic
def _from_bits(_: Any, x: Any) -> Any:
    return _cast(types.int64, types.float64)


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate by Estrin's scheme, whose products can run side by side; lowest power first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        power, parts = args[0], _unpack(builder, args[1], coefficients)
        while len(parts) > 1:
            paired = [
                builder.fadd(low, builder.fmul(high, power, flags=_FUSE), flags=_FUSE)
                for low, high in zip(parts[::2], parts[1::2], strict=False)
            ]
            parts, power = paired + parts[2 * len(paired) :], builder.fmul(power, power)
        return parts[0]

    return types.float64(types.float64, coefficients), generate


@overload(special.to_bits, jit_options=_EXACT)
def _to_bits(x: Any) -> Callable[..., Any]:
    def to_bits(x: Any) -> Any:
        return _bits(x)

    return to_bits


@overload(special.select, jit_options=_EXACT)
def _select(condition: Any, chosen: Any, otherwise: Any) -> Callable[..., Any]:
    def select(condition: Any, chosen: Any, otherwise: Any) -> Any:
        return chosen if condition else otherwise

    return select


@overload(special.exp, jit_options=_EXACT)
def _exp(x: Any) -> Callable[..., Any]:
    def exp(x: Any) -> Any:
        shifted = x * _LOG2_E + _ROUNDER
        k = shifted - _ROUNDER
        reduced = (x - k * _LN2_HIGH) - k * _LN2_LOW
        value = _polynomial(reduced, _EXP_SERIES) * _from_bits((_bits(shifted) + 1023) << 52)
        value = 0.0 if x < -708.0 else value
        return np.inf if x > 709.0 else value

    return exp


@overload(special.log, jit_options=_EXACT)
def _log(x: Any) -> Callable[..., Any]:
    def log(x: Any) -> Any:
        exponent = (_bits(x) - _SQRT_HALF_BITS) >> 52
        mantissa = _from_bits(_bits(x) - (exponent << 52))
        s = (mantissa - 1.0) / (mantissa + 1.0)
        k = float(np.int32(exponent))
        value = k * _LN2_HIGH + (k * _LN2_LOW + s * _polynomial(s * s, _ATANH_SERIES))
        value = value if x < np.inf else x
        value = -np.inf if x == 0.0 else value
        return np.nan if x < 0.0 else value

    return log


@overload(special.log1p, jit_options=_EXACT)
def _log1p(x: Any) -> Callable[..., Any]:
    def log1p(x: Any) -> Any:
        rounded = 1.0 + x
        lost = (x - (rounded - 1.0)) / rounded
        return special.log(rounded) + (lost if abs(lost) < 1.0 else 0.0)

    return log1p


def _unpack(builder: Any, value: Any, kind: Any) -> list[Any]:
    return [builder.extract_value(value, i) for i in range(len(kind))]


@intrinsic
def add_scaled(_: Any, totals: Any, factor: Any, terms: Any) -> Any:
    """Return totals + factor·terms. Tuples, unlike arrays, stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(
            _unpack(builder, args[0], totals), _unpack(builder, args[2], terms), strict=True
        )
        sums = [
            builder.fadd(total, builder.fmul(args[1], term, flags=_SUM_FLAGS), flags=_SUM_FLAGS)
            for total, term in pairs
        ]
        return context.make_tuple(builder, totals, sums)

    return totals(totals, types.float64, terms), generate


@intrinsic
def pair_products(_: Any, terms: Any) -> Any:
    """Return the upper triangle of the outer product of a tuple with itself, row by row."""
    result = types.UniTuple(types.float64, len(terms) * (len(terms) + 1) // 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = _unpack(builder, args[0], terms)
        products = [builder.fmul(a, b) for i, a in enumerate(items) for b in items[i:]]
        return context.make_tuple(builder, result, products)

    return result(terms), generate


@intrinsic
def zero_unless(_: Any, keep: Any, terms: Any) -> Any:
    """Return the tuple, or zeros, without a branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = context.get_constant(types.float64, 0.0)
        kept = [builder.select(args[0], item, zero) for item in _unpack(builder, args[1], terms)]
        return context.make_tuple(builder, terms, kept)

    return terms(types.boolean, terms), generate


@intrinsic
def add_to_row(_: Any, table: Any, row: Any, terms: Any) -> Any:
    """Add a tuple to a row of a contiguous table of its own width, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), len(terms))
        vector = ir.Constant(kind, None)
        for index, term in enumerate(_unpack(builder, args[2], terms)):
            vector = builder.insert_element(vector, term, ir.IntType(32)(index))
        start = context.make_array(table)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(start, kind.as_pointer()), [args[1]])
        builder.store(builder.fadd(builder.load(address, align=8), vector), address, align=8)
        return context.get_dummy_value()

    return types.void(table, types.int64, terms), generate
