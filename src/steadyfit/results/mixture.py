"""The result of fitting a mixture, or a family with point masses, to one sample."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyfit.data.recorded import Sample
from steadyfit.data.rows import RecordedRows
from steadyfit.errors import DataError
from steadyfit.families.composite import Inflated, Mixture
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.fitted import FittedMixture, Sieve
from steadyfit.models.mixture.fitting import fit_mixture
from steadyfit.models.mixture.gaps import junk_ranges
from steadyfit.models.variable.judging import Judge
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.results.base import quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.component import POINT_MASS, Component
from steadyfit.results.fit import Fit
from steadyfit.results.goodness import GoodnessOfFit
from steadyfit.results.resampling import bootstrap_mixture


@dataclass(frozen=True, repr=False, eq=False)
class MixtureFit(Fit):
    """A `Fit` whose distribution has several components, or point masses.

    ``params`` has ``share_1``, then the first component's parameters with the suffix ``_1``, and
    so on from the largest component down; then a ``share_at_`` for each point mass. A lone
    component has no suffix. The shares are those among the rows that are not junk.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit([0] * 30 + [1, 2, 2, 3, 3, 3, 4, 4, 5, 6] * 7, sf.Inflated("poisson"))
    >>> fit.family, round(fit.params["share_at_0"], 2), round(fit.params["mean"], 2)
    ('poisson + mass at 0', 0.27, 3.16)
    """

    core: FittedMixture

    @classmethod
    def fitted(
        cls, sample: Sample, asked: Mixture | Inflated, method: Any, fixed: Any
    ) -> "MixtureFit":
        return cls.of(fit_mixture(sample, asked, method, fixed))

    @staticmethod
    def _tuning_and_doubts(core: Any) -> tuple[dict[str, float], tuple[Diagnostic, ...]]:
        sieve, n = core.sieve, round(core.data.n[0])
        tied = [(value, core.cells.ties[core.cells.x == value].sum()) for value in sieve.ties]
        doubts = tuple(
            Diagnostic.of("tie in a mixture", value=value, count=round(count), n=n)
            for value, count in tied
        )
        step = {"resolution": sieve.step} if sieve.step else {}
        return {"q": float(core.estimates.tuning[0, 0])} | step, doubts

    @functools.cached_property
    def _parts(self) -> tuple[list[Component], Array]:
        draft = self.core.estimator.draft
        own = [
            (spec.family.name, dict(zip(spec.family.parameters, values, strict=True)))
            for spec, theta in zip(draft.specs, draft.parts.thetas, strict=True)
            for values in [spec.params(theta)[:, 0].tolist()]
        ] + [(POINT_MASS, {"at": at}) for at in draft.at]
        shares = draft.real.parts.shares
        order = np.argsort(-shares.round(9), kind="stable")
        return [Component(float(shares[j]), *own[j]) for j in order], order

    @property
    def components(self) -> tuple[Component, ...]:
        """The components and point masses, largest first."""
        return tuple(self._parts[0])

    @functools.cached_property
    @quietly
    def membership(self) -> Array:
        """Rows by `components`: the chance of belonging to each. It is 0 for an outlier."""
        core, order = self.core, self._parts[1]
        sieve = replace(core.sieve, draft=core.estimator.draft)
        record = core.rows.record if isinstance(core.rows, RecordedRows) else None
        if record is not None and record.low is not None and record.high is not None:
            cells = replace(Cells.at(record.values), ends=np.array([record.low, record.high]))
            chances = np.where(self.outliers[:, None], 0.0, sieve.membership(cells)[:, order])
            return np.where(np.isnan(record.values)[:, None], np.nan, chances)
        core.rows.check_unchanged()
        each = functools.partial(_membership, sieve, core.sieve, order)
        return np.concatenate(list(core.rows.map(each)))

    @quietly
    @stage("Resampling")
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows, from this fit, so that the components keep their names.

        Parameters
        ----------
        replicates : int
            How many resamples to draw.
        rng : int or numpy.random.Generator
            Seeds them.
        n_jobs : int, optional
            Has no effect: threads only slow such small refits down.

        Returns
        -------
        Bootstrap
            The estimates from each resample, with their errors and intervals.
        """
        return bootstrap_mixture(self.core, self.params, replicates, rng)

    @functools.cached_property
    @quietly
    def judge(self) -> Judge:
        limits = self.family_limits
        return Judge(self.laws, limits, junk_ranges(self.core, limits[:, 0]))

    def snapshot(self) -> Any:
        from steadyfit.results.saved.fits import SavedMixtureFit

        return SavedMixtureFit.of(self)

    def goodness_of_fit(self) -> GoodnessOfFit:
        """Test whether the bulk of the sample comes from this mixture; see `Fit`."""
        if math.inf in self.core.estimator.draft.at:
            raise DataError("The test of fit needs finite values, and some units never fail.")
        return super().goodness_of_fit()

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            What `Fit.to_dict` has, and the ``components``.
        """
        return super().to_dict() | {"components": [part.to_dict() for part in self.components]}


@quietly
def _membership(fitted: Sieve, judge: Sieve, order: Array, values: Array) -> Array:
    chances = fitted.membership(Cells.at(values, fitted.step))[:, order]
    chances[judge.flags(values)] = 0.0
    chances[np.isnan(values)] = np.nan
    return chances
