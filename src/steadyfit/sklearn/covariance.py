"""A robust covariance, and the outlier detector that rests on it."""

import contextlib
import numbers
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import OutlierMixin
from sklearn.covariance import EmpiricalCovariance, ledoit_wolf_shrinkage
from sklearn.utils.validation import check_is_fitted, validate_data

import steadyfit as sf
from steadyfit.methods import check_flag
from steadyfit.numerics import Array
from steadyfit.sklearn.degenerate import NO_FIT, independent_columns, standardised, warn_of

# In median absolute deviations, so about 5.4 standard deviations of a normal column.
_FAR = 8.0
# Of each variance: enough to invert the matrix, so that a row off the others' plane is far away.
_RIDGE = 1e-10


class MLqCovariance(EmpiricalCovariance):  # type: ignore[misc]
    """The mean and covariance of the bulk of the rows; a stand-in for ``MinCovDet``.

    Parameters
    ----------
    q : float or "auto"
        As in `steadyfit.MLq`.
    store_precision : bool
        Keep the inverse of the covariance in ``precision_``.
    assume_centered : bool
        Take the mean to be 0.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
    support_ : ndarray of bool
        Which training rows are not outliers.
    dist_ : ndarray
        The training rows' squared Mahalanobis distances.
    result_ : object or None
        What `steadyfit.fit` returned; None if a warning said that it found no fit.
    """

    def __init__(
        self,
        *,
        q: float | str = "auto",
        store_precision: bool = True,
        assume_centered: bool = False,
    ) -> None:
        self.q = q
        self.store_precision = store_precision
        self.assume_centered = assume_centered

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the rows of ``X``; ``y`` is ignored."""
        method = sf.MLq(self.q)
        check_flag("store_precision", self.store_precision)
        check_flag("assume_centered", self.assume_centered)
        table = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        # With their mirror images the rows have mean 0 and the same covariance about it.
        rows = np.vstack([table, -table]) if self.assume_centered else table
        self.result_: Any = None
        try:
            self.result_ = sf.fit(rows, "multivariate_normal", method=method)
        except NO_FIT as cause:
            support, remedy = _screened(rows, method)
            mean, cov = _invertible_moments(rows[support])
            warn_of(cause, f"this is the plain covariance of the rows that {remedy}")
        else:
            mean, cov = (np.array(self.result_.params[name]) for name in ("mean", "cov"))
            support = ~self.result_.outliers
        if self.assume_centered:
            mean, cov = np.zeros_like(mean), cov + np.outer(mean, mean)
        self.location_, self.covariance_, self.support_ = mean, cov, support[: len(table)]
        self.precision_ = self.get_precision() if self.store_precision else None
        self.dist_ = self._squared_distances(table)
        return self

    def get_precision(self) -> Array:
        """Return the inverse of the covariance."""
        whitening = self._whitening()
        return whitening @ whitening.T

    def mahalanobis(self, X: Any) -> Array:
        """Return each row's squared Mahalanobis distance from the bulk."""
        check_is_fitted(self)
        return self._squared_distances(validate_data(self, X, dtype=np.float64, reset=False))

    def _whitening(self) -> Array:
        # A pseudo-inverse of the covariance itself would drop columns in small units.
        sd = np.sqrt(self.covariance_.diagonal())
        values, vectors = np.linalg.eigh(self.covariance_ / np.outer(sd, sd))
        return vectors / np.sqrt(np.maximum(values, np.finfo(float).eps)) / sd[:, None]

    def _squared_distances(self, table: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = (table - self.location_) @ self._whitening()
            return np.fmin(np.vecdot(scores, scores), np.finfo(float).max)


class MLqOutlierDetector(OutlierMixin, MLqCovariance):  # type: ignore[misc]
    """Flags rows far from the bulk; a stand-in for ``EllipticEnvelope``.

    Parameters
    ----------
    contamination : float or "auto"
        The share of training rows to flag, above 0 and at most 0.5. With ``"auto"`` the share
        follows from ``false_alarm_rate``.
    false_alarm_rate : float
        About this share of new rows from the bulk is flagged.
    q, store_precision, assume_centered
        As in `MLqCovariance`, whose attributes it also has.

    Attributes
    ----------
    offset_ : float
        The ``score_samples`` below which a row is an outlier.
    """

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        false_alarm_rate: float = 0.025,
        q: float | str = "auto",
        store_precision: bool = True,
        assume_centered: bool = False,
    ) -> None:
        super().__init__(q=q, store_precision=store_precision, assume_centered=assume_centered)
        self.contamination = contamination
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the rows of ``X`` and set the threshold; ``y`` is ignored."""
        _check_share("false_alarm_rate", self.false_alarm_rate)
        if self.contamination != "auto":
            _check_share("contamination", self.contamination)
        super().fit(X)
        if isinstance(self.contamination, str):
            self.offset_ = -self._threshold()
        else:
            self.offset_ = np.quantile(-self.dist_, self.contamination)
        return self

    def _threshold(self) -> float:
        bulk, d, kept = self.dist_[self.support_], len(self.location_), 1 - self.false_alarm_rate
        n, seen = len(bulk), np.quantile(bulk, kept)
        # Hotelling's law holds for new rows from a normal bulk.
        df = max(n - d, 1)
        normal = d * (n + 1) / df * special.fdtri(d, df, kept)
        # A flatter bulk ends sooner: where its own rows would lie if left out of the fit.
        return float(min(normal, n * seen / max(n - 1 - seen, 1)))

    def score_samples(self, X: Any) -> Array:
        """Return minus the squared distances: the lower, the more abnormal."""
        return -self.mahalanobis(X)

    def decision_function(self, X: Any) -> Array:
        """Return scores that are negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return −1 for outliers and 1 for other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labels ``y``, each −1 or 1, that `predict` gets right."""
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))


def _check_share(option: str, value: Any) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) <= 0.5):
        raise ValueError(f"{option} must be above 0 and at most 0.5, not {value!r}.")


def _screened(rows: Array, method: sf.MLq) -> tuple[Array, str]:
    """Return which rows look clean, and by what rule, if the columns have no joint fit."""
    scaled = standardised(rows, centre=True)[0]
    varied = (scaled == 0).mean(axis=0) <= 0.5
    usable = np.flatnonzero(varied)[independent_columns(rows[:, varied], centre=True)]
    if 0 < len(usable) < rows.shape[1] < len(rows):
        with contextlib.suppress(*NO_FIT):
            outliers = sf.fit(rows[:, usable], "multivariate_normal", method=method).outliers
            return ~outliers, f"are no outliers in columns {usable.tolist()}"
    reach = np.abs(scaled[:, varied]).max(axis=1, initial=0.0)
    # The majority stays, however many columns have a far value.
    return reach <= max(_FAR, np.quantile(reach, 0.5, method="higher")), "have no far value"


def _invertible_moments(rows: Array) -> tuple[Array, Array]:
    mean = rows.mean(axis=0)
    varies = np.ptp(rows, axis=0) > 0
    sd = np.where(varies, rows.std(axis=0), np.where(mean == 0, 1.0, np.abs(mean)))
    scores = (rows - mean) / sd
    correlation = scores.T @ scores / len(rows)
    if len(rows) <= varies.sum():
        # Too few rows span a plane by chance, which new rows need not lie on.
        shrinkage = ledoit_wolf_shrinkage(scores[:, varies], assume_centered=True)
        shrinkage = max(shrinkage, 1 / len(rows))
        correlation = (1 - shrinkage) * correlation + shrinkage * np.diag(varies)
    return mean, (correlation + _RIDGE * np.eye(len(sd))) * np.outer(sd, sd)
