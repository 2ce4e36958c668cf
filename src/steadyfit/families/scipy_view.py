"""One member of a continuous family that SciPy lacks, as a frozen ``scipy.stats`` distribution."""

from typing import Any

import numpy as np
from scipy import stats

from steadyfit.families.base import Family
from steadyfit.numerics import Array

_quietly = np.errstate(all="ignore")


class _Member(stats.rv_continuous):  # type: ignore[misc]
    def __init__(self, member: tuple[Family, Array], **options: Any) -> None:
        self._member = member
        self._family, self._theta = member[0], member[1][:, None]
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing rebuilds a distribution from these.
        return {**super()._updated_ctor_param(), "member": self._member}

    @_quietly
    def _at(self, method: str, x: Array) -> Array:
        y = self._family.support.to_working(np.ravel(x).astype(float))
        return getattr(self._family, method)(y, self._theta).reshape(np.shape(x))

    @_quietly
    def _quantile(self, method: str, p: Array) -> Array:
        y = getattr(self._family, method)(np.ravel(p), self._theta)
        return self._family.support.from_working(y).reshape(np.shape(p))

    @_quietly
    def _logpdf(self, x: Array) -> Array:
        support = self._family.support
        slope = 0.0 if support.log_slope is None else support.log_slope(support.to_working(x))
        return np.fmax(self._at("log_density", x) + slope, -np.inf)

    def _pdf(self, x: Array) -> Array:
        return np.exp(self._logpdf(x))

    def _cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def _sf(self, x: Array) -> Array:
        return self._at("sf", x)

    def _ppf(self, p: Array) -> Array:
        return self._quantile("ppf", p)

    def _isf(self, p: Array) -> Array:
        return self._quantile("isf", p)

    @_quietly
    def _munp(self, order: int) -> float:
        y, weights = self._family.nodes(self._theta, np.zeros(1))
        terms = weights[0] * self._family.support.from_working(y[0]) ** order
        # A moment that the outermost nodes still feed does not exist.
        exists = np.abs(terms[[0, -1]]).sum() <= 1e-6 * np.abs(terms).sum()
        return float(terms.sum()) if exists else np.inf


@_quietly
def distribution(family: Family, theta: Array) -> Any:
    low, high = family.support.from_working(np.array([-np.inf, np.inf]))
    return _Member((family, theta), a=low, b=high, name=family.name)()
