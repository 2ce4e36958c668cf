"""The result of a test of location."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from steadyfit.display import Printable, Summary, finite_or_none, interval, number, rough
from steadyfit.inference.covariance import check_level
from steadyfit.location.ratio import Arm, gap_at, root_at
from steadyfit.location.reference import ResampledReference, StudentReference
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit

_RELATIONS = {"two-sided": "differs from", "less": "is below", "greater": "is above"}


@dataclass(frozen=True, repr=False, eq=False)
class LocationTest(Printable):
    """An Lq-likelihood-ratio test. Print it for a summary.

    Attributes
    ----------
    kind : str
        ``"one-sample"``, ``"paired"`` or ``"two-sample"``.
    mu, alternative, equal_var
        As they were given.
    se, df : float
        The standard error of ``estimate``, and its degrees of freedom.
    fits : dict
        The normal fit to each sample, under ``"x"`` and ``"y"``, or ``"x - y"`` if paired.
    notes : tuple of str
        Doubts about the result; each was also issued as a ``FitWarning``.
    """

    kind: str
    mu: float
    alternative: str
    equal_var: bool
    se: float
    df: float
    fits: dict[str, Fit]
    notes: tuple[str, ...]
    _arms: list[tuple[Arm, Arm]]
    _null: StudentReference | ResampledReference

    @property
    def estimate(self) -> float:
        """The mean of the bulk of x, or of x − y if paired, or that of x less that of y."""
        first, *others = (fit.params["mean"] for fit in self.fits.values())
        return first - sum(others)

    @property
    def q(self) -> float:
        """The q of the fits. A very small sample may have a higher one; see ``fits``."""
        return min(fit.q for fit in self.fits.values())

    @property
    def outliers(self) -> Array | tuple[Array, ...]:
        """A flag for each input row; for two independent samples, a pair of such arrays."""
        flags = tuple(fit.outliers for fit in self.fits.values())
        return flags if len(flags) > 1 else flags[0]

    def _toward(self, *, above: bool) -> list[Arm]:
        # The difference rises as x moves up and y moves down.
        return [pair[above != bool(place)] for place, pair in enumerate(self._arms)]

    @functools.cached_property
    def statistic(self) -> float:
        """The signed root of the scaled Lq-likelihood ratio. It reads as a t statistic."""
        gap = self.estimate - self.mu
        return math.copysign(root_at(abs(gap), self._toward(above=gap < 0)), gap)

    @property
    def pvalue(self) -> float:
        """The probability of a statistic this extreme if the hypothesis is true."""
        if self.alternative == "two-sided":
            return 2 * self._null.tail(abs(self.statistic))
        return self._null.tail(self.statistic * (1 if self.alternative == "greater" else -1))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Return the range of ``mu`` that the test does not reject; one-sided if the test is."""
        check_level(level)
        root = self._null.critical((1 - level) / (2 if self.alternative == "two-sided" else 1))
        low = -math.inf if self.alternative == "less" else self._limit(-root)
        return low, math.inf if self.alternative == "greater" else self._limit(root)

    def _limit(self, root: float) -> float:
        if math.isinf(root):
            return root
        return self.estimate + math.copysign(gap_at(abs(root), self._toward(above=root > 0)), root)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold; an open limit is None."""
        samples = {
            name: {
                **fit.params,
                "q": fit.q,
                "n": fit.n,
                "n_missing": fit.n_missing,
                "n_outliers": fit._set_aside[0],
            }
            for name, fit in self.fits.items()
        }
        given = "kind", "mu", "alternative", "equal_var"
        found = "statistic", "pvalue", "df", "estimate", "se", "q"
        return {
            **{name: getattr(self, name) for name in given},
            **{name: finite_or_none(getattr(self, name)) for name in found},
            "conf_int": list(map(finite_or_none, self.conf_int())),
            "reference": self._null.describe(),
            "samples": samples,
            "notes": list(self.notes),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        subject, limits = f"mean of {' - '.join(self.fits)}", interval(*self.conf_int(), self.se)
        p = "< 1e-300" if self.pvalue < 1e-300 else rough(self.pvalue)
        row = [subject, number(self.estimate, self.se), limits, number(self.statistic), p]
        remarks = [f"Alternative: the {subject} {_RELATIONS[self.alternative]} {self.mu:.12g}."]
        for name, fit in self.fits.items():
            missing = f" ({fit.n_missing:,} missing skipped)" if fit.n_missing else ""
            mean, sd = (number(fit.params[key], fit.se[key]) for key in ("mean", "sd"))
            outliers = fit._describe_outliers()
            remarks.append(f"{name}: {fit.n:,} values{missing}, mean {mean}, sd {sd}. {outliers}")
        pooling = "; equal variances" if self.equal_var else "; unequal variances"
        pooling *= len(self.fits) > 1
        levels = " and ".join(dict.fromkeys(f"{fit.q:.4g}" for fit in self.fits.values()))
        remarks.append(f"Method: q = {levels}{pooling}; {self._null.describe()}.")
        remarks += [f"Note: {note}" for note in self.notes]
        header = ["", "estimate", "95% interval", "statistic", "p-value"]
        return Summary(f"{self.kind} Lq-likelihood-ratio test", header, [row], remarks)
