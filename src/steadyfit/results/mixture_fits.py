"""The result of fitting a mixture, or an inflated family, to many samples."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.groups import Groups
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.composite import Inflated, Mixture
from steadyfit.inference.status import Status
from steadyfit.models.mixture.fitting import checked_method, checked_specs
from steadyfit.numerics import Array
from steadyfit.progress import counted
from steadyfit.results.estimate import Estimate
from steadyfit.results.fits import Fits
from steadyfit.results.mixture import MixtureFit
from steadyfit.voice import say

# The logit of a share too small to matter.
_NO_SHARE = -100.0


@dataclass(frozen=True, repr=False, eq=False)
class MixtureFits(Fits):
    """`Fits` whose groups may have different numbers of components; those one lacks are NaN."""

    outcomes: tuple[MixtureFit | Exception, ...] = ()

    @classmethod
    def fitted(
        cls, groups: Groups, asked: Mixture | Inflated, method: Any, fixed: Any
    ) -> "MixtureFits":
        checked_method(method)
        checked_specs(asked.body if isinstance(asked, Inflated) else asked, fixed)
        outcomes: list[MixtureFit | Exception] = []
        for place in counted(range(len(groups)), "groups"):
            try:
                outcomes.append(MixtureFit.fitted(groups.sample_at(place), asked, method, fixed))
            except (DataError, FitError) as error:
                outcomes.append(error)
        fits = [fit for fit in outcomes if isinstance(fit, MixtureFit)]
        if not fits:
            raise DataError(f"No group could be fitted. {outcomes[0] if outcomes else ''}".strip())
        widest = max(fits, key=lambda fit: len(fit.params))
        status = np.array(list(map(_status, outcomes)), dtype=np.int8)
        estimates = Estimates.blank(len(widest.params), widest.core.spec.size, 1, status)
        counts = np.zeros((3, len(groups)), dtype=int)
        for place, fit in enumerate(outcomes):
            if isinstance(fit, MixtureFit):
                estimates.put(np.array([place]), _padded(fit, widest))
                counts[::2, place] = fit.n, fit.n_missing
            else:
                counts[0, place] = np.isfinite(groups.sample_at(place).rows.collect()).sum()
        plain = Fits.of(widest.core.estimator, groups, estimates, counts, 1)
        result = cls(**vars(plain), outcomes=tuple(outcomes))
        result.params.update(result._gathered(lambda fit: fit.params, np.nan))
        result.se.update(result._gathered(lambda fit: fit.se, np.nan))
        return result

    def _gathered(self, ask: Any, lacking: Any) -> dict[str, Array]:
        found: list[dict[str, Any]] = [
            ask(fit) if isinstance(fit, MixtureFit) else {} for fit in self.outcomes
        ]
        # A lone component's names have no suffix.
        return {
            name: np.array(
                [own.get(name, own.get(name.removesuffix("_1"), lacking)) for own in found]
            )
            for name in self.params
        }

    def __getitem__(self, key: Any) -> MixtureFit:
        """Return one group's fit, or raise the error that says why it has none."""
        if isinstance(outcome := self.outcomes[self._place(key)], Exception):
            raise outcome
        return outcome

    def _stacked(self, ask: Callable[[MixtureFit], Estimate]) -> Estimate:
        found = [
            np.array(ask(fit)) if isinstance(fit, MixtureFit) else None for fit in self.outcomes
        ]
        lacking = next(own for own in found if own is not None) * np.nan
        return Estimate(*np.stack([lacking if own is None else own for own in found], axis=1))

    def quantile(self, p: Any, level: float = 0.95, *, side: str = "both") -> Estimate:
        """Return each group's `Fit.quantile`."""
        return self._stacked(lambda fit: fit.quantile(p, level, side=side))

    def tail(self, x: Any, level: float = 0.95) -> Estimate:
        """Return each group's `Fit.tail`."""
        return self._stacked(lambda fit: fit.tail(x, level))

    def mean(self, level: float = 0.95) -> Estimate:
        """Return each group's `Fit.mean`."""
        return self._stacked(lambda fit: fit.mean(level))

    def tail_mean(self, p: Any, level: float = 0.95) -> Estimate:
        """Return each group's `Fit.tail_mean`."""
        return self._stacked(lambda fit: fit.tail_mean(p, level))

    def _per_group(self, measure: Any, *given: Array) -> Array:
        raise ValueError(
            "The mixtures of groups differ in their components, so they do this one at a time. "
            + say(
                "Take each with fits[key], as in fits[key].is_outlier(new) or .save(path).",
                "Leave out --by, and fit a file for each group.",
            )
        )

    def _limits(self, level: float) -> Array:
        pairs = self._gathered(lambda fit: fit.conf_int(level), (np.nan, np.nan))
        return np.array(list(pairs.values())).transpose(2, 0, 1)

    def _by_row(self, name: str, lacking: Any) -> Any:
        tables = []
        for place, fit in enumerate(self.outcomes):
            chunk = np.array([place])
            none = np.full(self.groups.table(chunk).values.size, lacking)
            tables.append(
                (chunk, (getattr(fit, name) if isinstance(fit, MixtureFit) else none)[None])
            )
        return self._per_row(tables)

    @functools.cached_property
    def weights(self) -> Any:
        """Each input row's say in its group's fit, arranged as the input was."""
        return self._by_row("weights", np.nan)

    @functools.cached_property
    def _flags(self) -> tuple[Any, Array, Array]:
        counts = np.array([getattr(fit, "n_outliers", 0) for fit in self.outcomes])
        shares = np.array([getattr(fit, "contamination", np.nan) for fit in self.outcomes])
        return self._by_row("outliers", False), counts, shares


def _padded(fit: MixtureFit, widest: MixtureFit) -> Estimates:
    """Return a fit as one with the widest's components, of which those it lacks have no share."""
    own, names = fit.core.estimates, list(widest.params)
    rows = np.array([names.index(name if name in names else f"{name}_1") for name in fit.params])
    theta, cov = widest.core.estimates.theta.copy(), np.zeros((len(names), len(names), 1))
    theta[widest.core.estimator.draft.blend.share_rows] = _NO_SHARE
    theta[rows], free = own.theta, rows[fit.core.spec.free]
    cov[free[:, None], free] = own.cov
    return own._replace(theta=theta, cov=widest.core.spec.matrix(cov))


def _status(outcome: MixtureFit | Exception) -> int:
    if isinstance(outcome, MixtureFit):
        return int(outcome.core.estimates.status[0])
    return Status.TOO_FEW_VALUES if isinstance(outcome, DataError) else Status.NOT_CONVERGED
