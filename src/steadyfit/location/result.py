"""The result of a test of location."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.display import Summary, finite_or_none, interval, number, rough
from steadyfit.inference.covariance import check_level
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.location.procedure import LikelihoodRatio
from steadyfit.location.ratio import Arm, gap_at, root_at
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.results.base import Result
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.fit import Fit

_TAILS = (Status.LONG_TAIL.label, Status.TAIL_SET_ASIDE.label)
_RELATIONS = {"two-sided": "differs from", "less": "is below", "greater": "is above"}


@dataclass(frozen=True, repr=False, eq=False)
class LocationTest(Result):
    """An Lq-likelihood-ratio test. Print it for a summary.

    Attributes
    ----------
    kind : str
        ``"one-sample"``, ``"paired"`` or ``"two-sample"``.
    mu, alternative, equal_var
        As they were given.
    fits : dict
        The normal fit to each sample, under ``"x"`` and ``"y"``, or ``"x - y"`` if paired.

    Examples
    --------
    >>> import steadyfit as sf
    >>> test = sf.location_test(sf.datasets.newcomb(), mu=33)
    >>> test.status, test.pvalue < 0.001, int(test.outliers.sum())
    ('ok', True, 2)
    """

    kind: str
    mu: float
    alternative: str
    equal_var: bool
    fits: dict[str, Fit]
    _ratio: LikelihoodRatio

    @property
    def se(self) -> float:
        """The standard error of ``estimate``."""
        return self._ratio.se

    @property
    def df(self) -> float:
        """The degrees of freedom of ``se``."""
        return self._ratio.df

    @property
    def status(self) -> str:
        """The status of the first sample that has a doubt, or ``"ok"``."""
        return next((fit.status for fit in self.fits.values() if fit.status != "ok"), "ok")

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:  # type: ignore[override]
        """Each sample's doubts, under the code ``"in sample"``."""
        return tuple(
            Diagnostic.of("in sample", name=name, diagnostic=_for_a_test(doubt))
            for name, fit in self.fits.items()
            for doubt in fit.diagnostics
        )

    @property
    def estimate(self) -> float:
        """The mean of the bulk of x, or of x − y if paired, or that of x less that of y."""
        first, *others = (fit.params["mean"] for fit in self.fits.values())
        return first - sum(others)

    @property
    def q(self) -> float:
        """The q of the fits. A sample that cannot bear it has a higher one; see ``fits``."""
        return min(fit.q for fit in self.fits.values())

    @property
    def outliers(self) -> Array | tuple[Array, ...]:
        """A flag for each input row; for two independent samples, a pair of such arrays."""
        return _one_or_both([fit.outliers for fit in self.fits.values()])

    @property
    def weights(self) -> Array | tuple[Array, ...]:
        """Each input row's say, from 0 to 1; for two independent samples, a pair of such arrays."""
        return _one_or_both([fit.weights for fit in self.fits.values()])

    @stage("Resampling")
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows that each sample's fit rests on, at its q.

        Parameters
        ----------
        replicates : int
            How many resamples to draw.
        rng : int or numpy.random.Generator
            Seeds them.
        n_jobs : int, optional
            Threads. It never changes the result.

        Returns
        -------
        Bootstrap
            The draws of ``"estimate"``, with their error and interval.
        """
        generators = np.random.default_rng(rng).spawn(len(self.fits))
        means = [
            fit.bootstrap(replicates, rng=generator, n_jobs=n_jobs).draws["mean"]
            for fit, generator in zip(self.fits.values(), generators, strict=True)
        ]
        fitted = min(map(len, means))
        draws = means[0][:fitted] - sum(other[:fitted] for other in means[1:])
        # To first order, Efron's acceleration is a sixth of the skewness of the draws.
        gaps = (draws - draws.mean()) / self.se
        speed = {"estimate": float(np.mean(gaps**3) / (6 * gaps.std() ** 3))}
        return Bootstrap(
            {"estimate": self.estimate}, {"estimate": draws}, replicates - fitted, speed
        )

    def _toward(self, *, above: bool) -> list[Arm]:
        # The difference rises as x moves up and y moves down.
        return [pair[above != bool(place)] for place, pair in enumerate(self._ratio.arms)]

    @functools.cached_property
    def statistic(self) -> float:
        """The signed root of the scaled Lq-likelihood ratio. It reads as a t statistic."""
        gap = self.estimate - self.mu
        return math.copysign(root_at(abs(gap), self._toward(above=gap < 0)), gap)

    @property
    def pvalue(self) -> float:
        """The probability of a statistic this extreme if the hypothesis is true."""
        if self.alternative == "two-sided":
            return 2 * self._ratio.null.tail(abs(self.statistic))
        return self._ratio.null.tail(self.statistic * (1 if self.alternative == "greater" else -1))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Return the range of ``mu`` that the test does not reject; one-sided if the test is.

        Parameters
        ----------
        level : float
            The chance that the interval covers.

        Returns
        -------
        tuple
            The lower and the upper limit.
        """
        check_level(level)
        root = self._ratio.null.critical(
            (1 - level) / (2 if self.alternative == "two-sided" else 1)
        )
        low = -math.inf if self.alternative == "less" else self._limit(-root)
        return low, math.inf if self.alternative == "greater" else self._limit(root)

    def _limit(self, root: float) -> float:
        if math.isinf(root):
            return root
        return self.estimate + math.copysign(gap_at(abs(root), self._toward(above=root > 0)), root)

    def snapshot(self) -> Any:
        from steadyfit.results.saved.choices import SavedLocationTest

        return SavedLocationTest.of(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold; an open limit is None.

        Returns
        -------
        dict
            The test, its interval, each sample's fit, the status and the notes.
        """
        samples = {
            name: {
                **fit.params,
                "q": fit.q,
                "n": fit.n,
                "n_missing": fit.n_missing,
                "n_outliers": fit.n_outliers,
            }
            for name, fit in self.fits.items()
        }
        given = "kind", "mu", "alternative", "equal_var", "status"
        found = "statistic", "pvalue", "df", "estimate", "se", "q"
        return {
            **{name: getattr(self, name) for name in given},
            **{name: finite_or_none(getattr(self, name)) for name in found},
            "conf_int": list(map(finite_or_none, self.conf_int())),
            "reference": self._ratio.null.describe(),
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
            outliers = fit.describe_outliers()
            remarks.append(f"{name}: {fit.n:,} values{missing}, mean {mean}, sd {sd}. {outliers}")
        pooling = "; equal variances" if self.equal_var else "; unequal variances"
        pooling *= len(self.fits) > 1
        levels = " and ".join(dict.fromkeys(f"{fit.q:.4g}" for fit in self.fits.values()))
        remarks.append(f"Method: q = {levels}{pooling}; {self._ratio.null.describe()}.")
        remarks += self._remarks_on_notes()
        header = ["", "estimate", "95% interval", "statistic", "p-value"]
        title = self._titled(f"{self.kind} Lq-likelihood-ratio test")
        return Summary(title, header, [row], remarks)


def _for_a_test(doubt: Diagnostic) -> Diagnostic:
    """A fit's advice on a tail is to change the family, which a test cannot."""
    return doubt._replace(code="tail in a test") if doubt.code in _TAILS else doubt


def _one_or_both(arrays: list[Array]) -> Array | tuple[Array, ...]:
    return tuple(arrays) if len(arrays) > 1 else arrays[0]
