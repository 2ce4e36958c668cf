"""Minimum Hellinger distance, from a batch to its estimates."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from steadyfit.data.rounding import Notice, default_notice
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.solver import maximise
from steadyfit.inference.covariance import at_least, sandwich_cov
from steadyfit.inference.status import Status
from steadyfit.methods import Hellinger, MLq
from steadyfit.models.variable.estimator import blank
from steadyfit.models.variable.hellinger.affinity import Affinity, Noise
from steadyfit.models.variable.hellinger.densities import Densities, estimate_densities
from steadyfit.models.variable.hellinger.lattice import Bulk
from steadyfit.models.variable.hellinger.widths import (
    Widths,
    choose_widths,
    narrowing_for,
    too_wide,
    widths_for_counts,
)
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.outcome import outcome
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import robust_start
from steadyfit.models.variable.summing import IntervalSamples
from steadyfit.models.variable.threshold import has_receded, place_threshold
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.search import minimise

# Newton's error after so short a step is far below that of the lattice.
_TOLERANCE = 3e-4
# Rounded rows are spread out again until the fit moves by less than this many standard errors.
_SPREADING_ROUNDS, _SPREAD_SETTLED = 8, 0.02
_BIAS_STEPS, _LONGEST_BIAS_STEP = 8, 0.3
# A step of fewer squared standard errors than this is the last.
_SETTLED = 0.05
# MLq at this power is nearly efficient, yet blind to far junk.
_MILD_GAMMA = 0.1
_ALPHA_GRID = np.linspace(0.0, 1.0, 9)


@dataclass(frozen=True)
class HellingerEstimator:
    model: Spec
    method: Hellinger
    tuning_names = (*Widths._fields, "affinity")

    def __post_init__(self) -> None:
        if self._discrete:
            for option in fields(self.method):
                chosen = getattr(self.method, option.name)
                if option.name != "smooth_model" and chosen != option.default:
                    raise ValueError(
                        f"{option.name}={chosen!r} does not apply to the "
                        f"{self.model.family.name} family, whose counts are fitted by their "
                        "frequencies. Leave it out."
                    )

    @property
    def _discrete(self) -> bool:
        return self.model.family.support.discrete

    @property
    def notices(self) -> Notice:
        return default_notice(self.model.family) if self.method.sets_aside else Notice.ENDS

    def finish(self, data: Prepared, q: Array | None, start: Array | None) -> Estimates:
        if start is None or self.model.flexible:
            # A firm pilot's end may lie among the rows, and none beyond it has any pull.
            start = robust_start(self.model, data.batch)
        if data.censoring is None:
            return self._climb_on_points(data, Bulk.of(data.batch), start)
        if data.rounding is None:
            raise ValueError(
                "The Hellinger method needs a density estimate, which censored rows or intervals "
                "do not give. Use the default method."
            )
        bulk, samples = Bulk.of(data.batch), np.arange(len(data.batch))
        # Where cells are wide, each round moves the fit only a little, so it must begin close.
        pilot = LqEstimator.of(self.model, MLq(1 / (1 + _MILD_GAMMA))).finish(data, None, None)
        start = np.where(pilot.found, pilot.theta, start)
        fits, going = blank(self, pilot.status), samples
        for _ in range(_SPREADING_ROUNDS):
            before = start[:, going]
            spread = self._spread(data.take(going), before)
            found = self._climb_on_points(spread, bulk.take(going), before)
            fits.put(going, found)
            start[:, going] = np.where(found.found, found.theta, before)
            step = self.model.steps_between(before, found.theta)
            going = going[(np.abs(step) > _SPREAD_SETTLED * np.sqrt(found.cov.diagonal().T)).any(0)]
            if not going.size:
                break
        # The spread rows seem to tell more than their cells do.
        cells = IntervalSamples(self.model.family, data.censoring)
        local = LqObjective(self.model, cells, np.full(len(samples), _MILD_GAMMA), samples)
        there = local.evaluate(start, samples)
        fits.cov[:] = at_least(fits.cov, sandwich_cov(there.negative_hessian, there.sampling_cov))
        return fits

    def _spread(self, data: Prepared, theta: Array) -> Prepared:
        """Return rounded rows spread over their cells as the fit would have them."""
        if data.censoring is None:
            return data
        return replace(data, batch=data.censoring.spread(self.model.family, theta), censoring=None)

    def _climb_on_points(self, data: Prepared, bulk: Bulk, start: Array) -> Estimates:
        method, family = self.method, self.model.family
        start = place_threshold(self.model, start, data, robust=True)
        if self._discrete:
            widths = widths_for_counts(data.batch.n, bulk)
        else:
            narrowing = narrowing_for(family, start, data.batch) if method.smooth_model else 1
            widths = choose_widths(method, data, bulk, narrowing)
        blurred = too_wide(method, bulk, family.support)
        sets = estimate_densities(method, data, bulk, widths, discrete=self._discrete)
        fits = blank(self, np.zeros(len(data.batch), dtype=np.int8))
        for members, densities in sets:
            fits.put(members, self._fit(densities, start[:, members]))
        fits.status[blurred] = Status.NOT_CONVERGED
        return fits

    def _objective(self, densities: Densities, alpha: Array, samples: Array) -> Affinity:
        return Affinity(self.model, densities, alpha, samples, smooth=self.method.smooth_model)

    def _fit(self, densities: Densities, start: Array) -> Estimates:
        model, n, widths = self.model, densities.n, densities.widths
        if self.method.alpha == "search":
            widths = widths._replace(alpha=self._search(densities, start))
        objective = self._objective(densities, widths.alpha, np.arange(len(n)))
        fits = maximise(objective, start, tolerance=_TOLERANCE)
        theta, inverse = fits.theta, linalg.invert(fits.local.negative_hessian)[0]
        pull, noise = objective.inspect(theta)
        # A² is the share of the rows that the model accounts for, less what noise takes.
        explained = fits.local.inlier_fraction
        share = explained / noise.affinity**2
        if self.method.sets_aside:
            theta, noise = self._without_bias(objective, theta, inverse, noise)
            # So far along a threshold's ridge, a straight step would leave it.
            theta = np.where(has_receded(model, fits.theta), fits.theta, theta)

        sampling_cov = np.vecdot((pull * densities.shares)[:, None], pull) / n
        ideal = linalg.invert(model.information(theta))[0] / np.maximum(n * explained - 1, 1)
        cov = at_least(linalg.sandwich(inverse, sampling_cov), ideal)
        if self.method.sets_aside and noise.sparse.any():
            lone = (
                linalg.sandwich(linalg.invert(noise.negative_hessian)[0], noise.sampling_cov)
                / share
            )
            cov = np.where(noise.sparse > 0, at_least(cov, noise.sparse * lone), cov)
        df = n * np.minimum(share, 1.0) - model.size
        tuning = np.array([*widths, np.sqrt(explained)])
        return Estimates.of(theta, cov, tuning, share, df, outcome(model, fits, start))

    def _without_bias(
        self, objective: Affinity, theta: Array, inverse: Array, noise: Noise
    ) -> tuple[Array, Noise]:
        """Move to where the gradient is what noise would make it. A light tail takes one step."""
        theta = self.model.move(theta, -linalg.apply(inverse, noise.gradient))
        going, entries = noise.sparse > 0, np.arange(theta.shape[1])
        for _ in range(_BIAS_STEPS):
            if not going.any():
                break
            local, there = objective.evaluate(theta, entries), objective.inspect(theta)[1]
            noise = Noise(*[np.where(going, *pair) for pair in zip(there, noise, strict=True)])
            step = linalg.apply(
                linalg.invert(noise.negative_hessian)[0], local.gradient - noise.gradient
            )
            going &= np.isfinite(step).all(axis=0)
            step /= np.maximum(np.abs(step).max(axis=0) / _LONGEST_BIAS_STEP, 1.0)
            theta = np.where(going, self.model.move(theta, step), theta)
            going &= (
                linalg.quadratic(noise.negative_hessian, step) * objective.densities.n > _SETTLED
            )
        return theta, noise

    def _search(self, densities: Densities, start: Array) -> Array:
        """Return the weight at which the distance, minimised over the parameters, is least."""

        def distance(alpha: Array, samples: Array) -> Array:
            objective = self._objective(densities, alpha, samples)
            fits = maximise(objective, start[:, samples], tolerance=1e-5)
            return np.where(fits.converged, -fits.local.value, np.inf)

        return minimise(distance, _ALPHA_GRID, len(densities.n), (0.06, 0.02, 0.004))

    def densities(self, data: Prepared, fits: Estimates) -> Iterator[tuple[Array, Densities]]:
        """Yield again the density estimates from which ``fits`` came."""
        coarse = np.zeros_like(fits.found) if data.rounding is None else data.rounding.coarse
        for kind in (fits.found & coarse, fits.found & ~coarse):
            found = np.flatnonzero(kind)
            if not found.size:
                continue
            alike, widths = data.take(found), Widths(*fits.tuning[:-1, found])
            points = self._spread(alike.as_cells(self.model.family.support), fits.theta[:, found])
            for members, part in estimate_densities(
                self.method, points, Bulk.of(alike.batch), widths, discrete=self._discrete
            ):
                yield found[members], part

    def _objectives(self, data: Prepared, fits: Estimates) -> Iterator[tuple[Array, Affinity]]:
        # This runs for each piece of a large sample, so its summary stands in for the rows.
        exact = data.exact if self._discrete and data.batch.n[0] < 1e6 else None
        for members, part in self.densities(replace(data, exact=exact), fits):
            yield members, self._objective(part, part.widths.alpha, np.arange(len(members)))

    def log_weights(self, y: Array, data: Prepared, fits: Estimates) -> Array:
        logs = np.full(y.shape, np.nan)
        for members, objective in self._objectives(data, fits):
            logs[members] = np.minimum(objective.log_ratio(fits.theta[:, members], y[members]), 0)
        return logs

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        ((only, objective),) = self._objectives(data, fit)
        inverse = linalg.invert(objective.evaluate(fit.theta, only).negative_hessian)[0][:, :, 0]
        lattice, pull = objective.densities.lattice, objective.inspect(fit.theta)[0]
        return inverse @ np.nan_to_num(lattice.read(pull, y[None], linear=not self._discrete)[:, 0])

    def describe(self, fit: Estimates) -> str:
        bandwidth, bin_width, alpha, affinity = fit.tuning[:, 0]
        kernel = f"{self.method.kernel.title()} kernel of bandwidth {bandwidth:.4g}"
        histogram = f"histogram of bin width {bin_width:.4g}"
        estimate = {
            "kernel": kernel,
            "histogram": histogram,
            "mixed": f"{alpha:.3g} of a {histogram} and {1 - alpha:.3g} of the {kernel}",
        }[self.method.density]
        if self._discrete:
            estimate = "frequencies" + f" pooled by {bin_width:g}" * int(bin_width > 1)
        elif scale := self.model.family.support.scale:
            estimate += f" on {scale}"
        return f"minimum Hellinger distance ({distance_of(affinity):.3f}), {estimate}"


def distance_of(affinity: Array) -> Array:
    """Return the Hellinger distance, from 0 for equal densities to 1 for disjoint ones."""
    return np.sqrt(np.maximum(1 - affinity, 0.0))
