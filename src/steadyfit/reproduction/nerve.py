"""Ferrari's Example 6.1 and Table 1: intervals between pulses along a nerve fibre."""

import functools

import numpy as np

import steadyfit as sf
from steadyfit import theory
from steadyfit.numerics import Array
from steadyfit.reproduction.exhibits import Exhibit, Row, Skipped, Table, sizes
from steadyfit.reproduction.study import (
    Study,
    Value,
    fit_one,
    fit_rows,
    measure,
    raw,
    simulate,
    unfitted,
)

_COUNT, _TOTAL_SECONDS = 799, 174.64
_SIZES = (10, 15, 25, 50, 100, 200, 400)


def check(intervals: Array) -> None:
    """Refuse other data, beside which the printed values would mean nothing."""
    if len(intervals) != _COUNT or not abs(intervals.sum() - _TOTAL_SECONDS) < 0.005:
        raise sf.DataError(
            f"The nerve data are {_COUNT} intervals that add up to {_TOTAL_SECONDS} seconds, but "
            f"these are {len(intervals):,} values that add up to {intervals.sum():g}. Give data "
            "set 160 of Hand et al. (1994), in seconds."
        )


def example_and_table_1(study: Study) -> list[Exhibit]:
    if study.nerve is None:
        reason = "These need the nerve pulse data; give their file with --nerve."
        return [Skipped("Ferrari, Example 6.1 and Table 1", reason)]
    return [_example(study.nerve), _table_1(study, study.nerve)]


def _example(intervals: Array) -> Table:
    fits = [fit_one(intervals, "exponential", raw(q)) for q in (1, 1.05, "efficiency")]
    rates = [Value(fit.params["rate"], fit.se["rate"]) for fit in fits]
    return Table(
        "Ferrari, Example 6.1: the rate of nerve pulses",
        "Brackets hold sandwich standard errors; the printed ones are model-based. **The printed "
        "optimal q is wrong:** the paper's estimate is that at q = 1.05, which does not maximise "
        "its equation (4.18) at this sample size.",
        ["MLE", "q = 1.05", "optimal q"],
        [
            Row("q", "1 1.05 1.05", [Value(fit.q) for fit in fits], 4),
            Row("rate", "4.58(.16) 4.37(.16) 4.37(.16)", rates, 4),
        ],
    )


def _table_1(study: Study, intervals: Array) -> Table:
    rng, count = study.rng("nerve"), study.replicates(20_000)
    whole = fit_one(intervals, "exponential", raw(1)).params
    best = theory.best_q("exponential", whole, _SIZES)

    def trial(n: int, q: float, size: int) -> list[Array]:
        x = rng.permuted(np.tile(intervals, (size, 1)), axis=1)[:, :n]
        rates = (fit_rows(x, "exponential", raw(level)).params["rate"] for level in (1, q))
        return [(rate - whole["rate"]) ** 2 for rate in rates]

    errors = [simulate(count, functools.partial(trial, *c)) for c in zip(_SIZES, best, strict=True)]
    gains = [measure(e, lambda means: 100 * (1 - means[1] / means[0])) for e in errors]
    plain, distorted = ([measure(e[which]) for e in errors] for which in (0, 1))
    return Table(
        "Ferrari, Table 1: subsamples of the nerve data",
        f"Squared distance from the whole sample's rate, in {count:,} subsamples drawn without "
        f"replacement.{unfitted(*errors)} **The printed errors are wrong:** they level off near "
        "2.5, though a subsample's rate must approach the whole sample's. The gain is real, but "
        "smaller than printed.",
        sizes(_SIZES),
        [
            Row("MLE", "7.66 7.14 5.13 3.35 2.99 2.76 2.52", plain),
            Row("MLqE", "6.32 5.88 4.39 2.99 2.81 2.66 2.51", distorted),
            Row("q", "1.071 1.051 1.036 1.021 1.011 1.006 1.001", list(map(Value, best))),
            Row("gain, %", "17.47 17.72 14.41 10.78 6.13 3.66 0.64", gains, 2),
        ],
    )
