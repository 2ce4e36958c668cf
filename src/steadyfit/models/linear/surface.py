"""What a fitted regression says of any row. It holds no rows, and so travels cheaply."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.frame import Quantiles
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.support import PROBABILITY, Bound
from steadyfit.inference.contamination import lone_cut
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.scores import nearest
from steadyfit.inference.status import Status
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear import checks
from steadyfit.models.linear.basis import Basis, Columns
from steadyfit.models.linear.binding import whiten
from steadyfit.models.linear.clusters import count_clusters
from steadyfit.models.linear.derived import Rows
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.leverage import is_apart
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import LARGEST_ETA
from steadyfit.models.linear.scores import Scorer
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.products import transform
from steadyfit.numerics.special import scipy_special

_MISFITS = (Status.LONG_TAIL, Status.TOO_NARROW, Status.UNEQUAL_SCATTER)
# Residuals are kept at the probabilities of these normal scores.
_SCORES = np.linspace(-3.5, 3.5, 71)


@dataclass(frozen=True, eq=False)
class Surface:
    glm: Glm
    columns: list[Columns]
    bases: list[Basis]
    fits: Estimates
    scorer: Scorer
    # How much too small the fitted variance is, for the coefficients' sake.
    inflation: float
    overdispersion: float
    # Quantiles of the standardised residuals, if the rows do not follow the family.
    own_residuals: Array | None = None
    n_clusters: int = 0
    # The degrees of freedom of tests and intervals.
    df: float = np.inf

    @classmethod
    def of(cls, core: FittedTable[LinearModel]) -> "Surface":
        model, fits, some = core.model, core.estimates, core.judged.subsample
        kept = fits.df[0] + model.glm.width
        # One variable has that model's own estimate.
        inflation = 1.0 if model.is_one_variable else model.inflation(kept)
        ratio = checks.overdispersion(model.glm, fits.theta, some)
        known = model.glm, model.columns, model.bases, fits, core.judged.reference(fits).context
        clusters = count_clusters(model.source) if len(some.clusters) else 0
        df = min(fits.df[0], model.df[0]) if model.glm.censored else fits.df[0]
        df = clusters - 1 if clusters else df
        surface = cls(*known, 0.0 if model.exact else inflation, ratio, None, clusters, float(df))
        if fits.status[0] not in _MISFITS or model.glm.censored or model.glm.response.inflated:
            return surface
        rows = some.take(np.flatnonzero(some.mass > 0))
        centre, unit = surface._centre_and_unit(
            surface._eta(rows.x, rows.offset), rows.x, rows.trials
        )
        shares = scipy_special().ndtr(_SCORES)
        residuals = Quantiles(rows.mass, rows.size)((rows.y - centre) / unit, *shares)
        return replace(surface, own_residuals=np.array(residuals))

    @property
    def response(self) -> Response:
        return self.glm.response

    @property
    def ratio(self) -> str:
        """What e to the power of a coefficient is called; nothing if it has no meaning."""
        response = self.response
        if self.glm.link != "log":
            return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(self.glm.link, "")
        if not response.continuous:
            return "risk ratio" if response.has_trials else "rate ratio"
        lifetimes = self.glm.censored and response.link == "log"
        return "time ratio" if lifetimes else f"{response.declared.quantity} ratio"

    @property
    def bound(self) -> Bound | None:
        """The bound of the family on which the fit lies, if any."""
        return next((b for row, b in self.glm.bounds if b.reached(self.fits.theta[row, 0])), None)

    def diagnostics(self, core: FittedTable[LinearModel]) -> list[Diagnostic]:
        """Return the doubts that leave the status as it is."""
        some, found = core.judged.subsample, []
        if self.response.link == "identity" and not some.mass @ ((some.y != 0) & (some.y != 1)):
            found.append(Diagnostic.of("binary response"))
        if core.model.method.sets_aside and (remote := some.mass * is_apart(some)).any():
            # A leverage is a row's share of one coefficient, so together they cannot exceed that.
            say = remote @ np.nan_to_num(self.leverages(some))
            if say > policy.REMOTE_SAY and some.marks[1][remote > 0].min() < policy.REMOTE_REACH:
                found.append(Diagnostic.of("remote rows"))
        return found

    def root(self, predictor: int) -> Array:
        """Return a matrix that, times its transpose, is the covariance of some coefficients."""
        at = self.glm.places[predictor]
        units = self.glm.units(self.fits.theta)[at]
        root = self._to_coefficients(predictor) @ (
            units * linalg.square_root(self.fits.cov[at, at, 0])
        )
        root[self._basis(predictor).aliased] = np.nan
        return root

    def errors(self, predictor: int) -> Array:
        return np.hypot.reduce(self.root(predictor), axis=1, initial=0.0)

    def _basis(self, predictor: int) -> Basis:
        return self.bases[sum(bool(own.names) for own in self.columns[:predictor])]

    def _to_coefficients(self, predictor: int) -> Array:
        matrix = self._basis(predictor).to_coefficients
        if predictor:
            matrix[:, 0] /= matrix[0, 0]
        return matrix

    def dispersion(self) -> dict[str, float]:
        """Return the other parameters, with a scale or shape corrected for the coefficients."""
        response, phi = self.response, self.glm.typical_phi(self.fits.theta)
        values = [response.parameter(place, own)[0] for place, own in enumerate(phi)]
        if values and not self.glm.censored:
            values[0] *= np.float64(self.inflation) ** response.declared.correction
        return dict(zip(response.others, map(float, values), strict=True))

    def dispersion_coefficients(self) -> tuple[dict[str, dict[str, float]], ...]:
        """Return the coefficients of each other parameter that has predictors, and their errors."""
        params, errors = {}, {}
        for place, name in enumerate(self.response.others, 1):
            if names := self.columns[place].names:
                values = self._to_coefficients(place) @ self.fits.theta[self.glm.places[place], 0]
                values[self._basis(place).aliased] = np.nan
                params[name] = dict(zip(names, values.tolist(), strict=True))
                errors[name] = dict(zip(names, self.errors(place).tolist(), strict=True))
        return params, errors

    def lone_cut(self, n: int) -> float:
        return float(lone_cut(np.array(n), self.fits.df[0]))

    def _eta(self, z: Array, offset: Array) -> Array:
        width = self.glm.width
        known, moved = transform(np.array([self.glm.anchor, self.fits.theta[:width, 0]]), z[:width])
        return known + moved + offset

    def means(self, block: Block) -> Array:
        return np.where(block.usable, self._means(block.x, block.offset, block.trials), np.nan)

    def _means(self, z: Array, offset: Array, trials: Array) -> Array:
        means = self.response.mean(self._eta(z, offset), trials, self.glm.link)
        if self.response.inflated:
            return means * PROBABILITY.inverse(-self.glm.phi(self.fits.theta, z)[-1, 0])
        return means

    def residuals(self, block: Block) -> Array:
        return block.observed - self.means(block)

    def standardised(self, block: Block) -> Array:
        """Return normal scores that allow for overdispersion and for the fit's own error."""
        low, high = self.scorer.standardised(block)
        if self.response.continuous:
            low = nearest(low, high)
        else:
            special, side = scipy_special(), np.where(low + high > 0, -1, 1)
            middle = side * special.ndtri(
                (special.ndtr(side * low) + special.ndtr(side * high)) / 2
            )
            low = np.where(np.isfinite(middle), middle, np.where(side < 0, low, high))
        return np.where(block.usable, low / np.sqrt(self.overdispersion), np.nan)

    def at_limits(self, block: Block) -> Array:
        """Return `standardised`, but for a censored row the score of its limit."""
        limits = np.array([block.y, block.y, *block.limits[2:]])[: len(block.limits)]
        return self.standardised(block._replace(limits=limits))

    def sizes(self, block: Block) -> Array:
        return np.abs(self.standardised(block))

    def leverages(self, block: Block) -> Array:
        noise = self._noise(self._eta(block.x, block.offset), block.x, block.trials)
        return np.where(block.usable, self.scorer.eta_variance(block.x) / noise, np.nan)

    def _noise(self, eta: Array, z: Array, trials: Array) -> Array:
        """Return the variance of one row on the scale of η: the inverse of its information."""
        eta, slope = self.glm.to_own(eta)
        return self._own_noise(eta, z, trials) / slope**2

    def _own_noise(self, eta: Array, z: Array, trials: Array) -> Array:
        phi, zeros = self.glm.phi(self.fits.theta, z), np.zeros_like(eta)
        eta = np.nan_to_num(eta)
        terms = self.glm.weighting.terms(zeros, eta, zeros[None], phi, trials, np.zeros(1))
        return (self.response.eta_unit(phi) ** 2 / terms.fisher[0])[0] + zeros

    def _centre_and_unit(self, eta: Array, z: Array, trials: Array) -> tuple[Array, Array]:
        """Return where each row's working value is expected, and about how far it scatters."""
        eta = self.glm.to_own(eta)[0]
        noise = self._own_noise(eta, z, trials)
        if self.response.continuous:
            return eta, np.sqrt(noise)
        mean = self.response.mean(eta, trials)
        return mean, np.sqrt(noise) * mean * (1 - self.response.has_trials * mean / trials)

    def predict(self, x: Array, offset: Array, trials: Array) -> Array:
        """Return the means at a user's columns."""
        return self._means(whiten(self.bases, x), offset, trials)

    def rows(self, x: Array, offset: Array, trials: Array) -> Rows:
        """Return a user's columns in the form that gives quantiles and survival."""
        theta, z = self.fits.theta, whiten(self.bases, x)
        return Rows(self.glm, theta, self.fits.cov[:, :, 0], z, offset, trials)

    def limits(
        self, x: Array, offset: Array, trials: Array, kind: str, critical: float
    ) -> tuple[Array, Array, Array]:
        """Return the means, and the limits of each mean or of a new row."""
        response, z, width = self.response, whiten(self.bases, x), self.glm.width
        cov = (self.fits.cov * linalg.outer(self.glm.units(self.fits.theta)))[:width, :width, 0]
        eta, variance = self._eta(z, offset), self.scorer._replace(cov=cov).eta_variance(z)
        value, rising = self._means(z, offset, trials), -1 if self.glm.link == "inverse" else 1
        if kind == "confidence" and response.inflated:
            low, high = self.rows(x, offset, trials).inflated_means(critical)[1:]
            return value, low, high
        if kind == "confidence" or not self.inflation:
            ends = eta + np.outer((-rising, rising), critical * np.sqrt(variance))
            if rising < 0:
                # Past 0, the reciprocal has no limit.
                ends = np.where(ends * eta < 0, 0.0 * eta, ends)
            low, high = response.mean(ends, trials, self.glm.link)
            return value, low, high
        known = np.isfinite(eta + trials + z.sum(axis=0))
        eta, trials, z = np.where(known, eta, 0.0), np.where(known, trials, 1.0), np.nan_to_num(z)
        # The two errors add in squares; for a normal response this is the textbook interval.
        inflation = max(self.inflation, self.scorer.inflation)
        noise = np.fmin(self._noise(eta, z, trials), 1e300) * inflation * self.overdispersion
        reach = np.nan_to_num(critical * variance / (np.sqrt(noise + variance) + np.sqrt(noise)))
        score = critical * np.sqrt(inflation)
        low, high = (
            np.where(
                known, self._row_limit(eta + side * rising * reach, z, trials, side * score), np.nan
            )
            for side in (-1, 1)
        )
        return value, low, high

    def _row_limit(self, eta: Array, z: Array, trials: Array, score: float) -> Array:
        response, family = self.response, self.response.family
        if self.own_residuals is None:
            eta = self.glm.to_own(eta)[0]
            shift = eta * response.shifts
            at = (eta - shift).clip(-LARGEST_ETA, LARGEST_ETA)
            theta = response.theta(at, self.glm.phi(self.fits.theta, z)[:, 0], trials)
            tail = np.full(len(eta), scipy_special().ndtr(-abs(score)))
            y = (family.ppf if score < 0 else family.isf)(tail, theta)
            return family.support.from_working(shift + y)
        centre, unit = self._centre_and_unit(eta, z, trials)
        y = centre + unit * np.interp(score, _SCORES, self.own_residuals)
        if response.continuous:
            return family.support.from_working(y)
        return np.clip(np.round(y), 0, trials if response.has_trials else np.inf)
