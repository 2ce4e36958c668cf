"""What the parts share: the settings of a run, the papers' estimators, and Monte Carlo errors."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import steadyfit as sf
from steadyfit.api.fit_many import fit_groups
from steadyfit.data.groups import as_groups
from steadyfit.data.recorded import as_sample
from steadyfit.families import find_family
from steadyfit.models.variable.fitting import estimator_for, fit_column
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count

MAX_SCALE = 100
_FEWEST_REPLICATES = 40
_REPLICATES_AT_ONCE = 10_000
_JACKKNIFE_BLOCKS = 100


@dataclass(frozen=True)
class Study:
    """One run. ``scale`` multiplies every number of replicates; ``nerve`` holds those data."""

    scale: float = 1.0
    seed: int = 0
    nerve: Array | None = None

    def __post_init__(self) -> None:
        if not 0 < self.scale <= MAX_SCALE:
            raise ValueError(
                f"The scale must be above 0 and at most {MAX_SCALE}, not {self.scale}."
            )
        if self.seed < 0:
            raise ValueError(f"The seed must be 0 or more, not {self.seed}.")

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a stream of its own, so that no part's numbers depend on another's."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def replicates(self, usual: int, fewest: int = _FEWEST_REPLICATES) -> int:
        return max(round(usual * self.scale), fewest)


class Value(NamedTuple):
    """A number and its error, if it has one."""

    value: float
    error: float | None = None


def raw(q: float | str, **options: Any) -> sf.MLq:
    """Return Ferrari's estimator as printed."""
    return sf.MLq(q, corrected=False, start="mle", **options)


def fit_one(x: Array, family: str, method: Any, fixed: Mapping[str, float] | None = None) -> sf.Fit:
    """Fit one sample. The papers prescribe the model, so a doubt about it is no warning."""
    return sf.Fit.of(fit_column(as_sample(x, 1), find_family(family), method, fixed))


def fit_rows(
    samples: Array, family: str, method: Any, fixed: Mapping[str, float] | None = None
) -> sf.Fits:
    """Fit each row. One with no fit is NaN, which `measure` leaves out and `unfitted` reports."""
    estimator = estimator_for(find_family(family), method, fixed)
    return fit_groups(estimator, as_groups(samples, None, None, None, None), thread_count(None))


def simulate(count: int, trial: Callable[[int], Sequence[Array]]) -> Array:
    """Run ``trial(size)`` in blocks that fit in memory; replicates lie along the last axis."""
    firsts = range(0, count, _REPLICATES_AT_ONCE)
    blocks = [np.array(trial(min(_REPLICATES_AT_ONCE, count - first))) for first in firsts]
    return np.concatenate(blocks, axis=-1)


def measure(outcomes: Array, statistic: Callable[[Array], Any] = float) -> Value:
    """Return a function of the outcomes' means, with its Monte Carlo error by the jackknife."""
    complete = outcomes[..., np.isfinite(np.atleast_2d(outcomes)).all(axis=0)]
    count, total = complete.shape[-1], complete.sum(axis=-1)
    blocks = np.array_split(complete, min(count, _JACKKNIFE_BLOCKS), axis=-1)
    without = [statistic((total - b.sum(axis=-1)) / (count - b.shape[-1])) for b in blocks]
    error = np.std(without) * np.sqrt(len(blocks) - 1)
    return Value(float(statistic(total / count)), float(error))


def ratio(outcomes: Array) -> Value:
    """Return the mean of the first outcome over that of the second."""
    return measure(outcomes, lambda means: means[0] / means[1])


def unfitted(*outcomes: Array) -> str:
    """Return a sentence on the fits that failed; empty if none did."""
    failed = sum(int(np.isnan(part).sum()) for part in outcomes)
    total = sum(part.size for part in outcomes)
    return f" Of {total:,} fits, {failed:,} failed and are left out." if failed else ""
