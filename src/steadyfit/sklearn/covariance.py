"""A robust covariance, and the outlier detector that rests on it."""

import numbers
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import OutlierMixin
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

import steadyfit as sf
from steadyfit.data.weights import to_effective_rows
from steadyfit.methods import check_flag
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.sklearn.degenerate import (
    NO_FIT,
    checked_sample_weight,
    distinct_rows,
    parting,
    warn_of,
)
from steadyfit.sklearn.plain_covariance import invertible_moments, screened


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
    n_jobs : int, optional
        Threads for large inputs; by default one a core. It never changes the result.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
    support_ : ndarray of bool
        Which training rows are not outliers.
    dist_ : ndarray
        The training rows' squared Mahalanobis distances.
    result_ : object or None
        What `steadyfit.fit` returned; None if a warning said that it found no fit.

    Examples
    --------
    >>> table = np.random.default_rng(0).normal(size=(200, 2))
    >>> table[0] = 9, -9
    >>> np.flatnonzero(~MLqCovariance().fit(table).support_)
    array([0])
    """

    def __init__(
        self,
        *,
        q: float | str = "auto",
        store_precision: bool = True,
        assume_centered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.q = q
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.n_jobs = n_jobs

    @stage("Fitting")
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the mean and covariance of the bulk.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : ignored
            Accepted for use in pipelines.
        sample_weight : array-like of shape (n_samples,), optional
            Sampling weights. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        method = sf.MLq(self.q)
        check_flag("store_precision", self.store_precision)
        check_flag("assume_centered", self.assume_centered)
        table = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        rows, weights = table, checked_sample_weight(sample_weight, len(table))
        if self.assume_centered:
            # With their mirror images the rows have mean 0 and the same covariance about it.
            rows, weights = np.vstack([table, -table]), np.tile(weights, 2)
        given = None if sample_weight is None else weights
        self.result_: Any = None
        try:
            self.result_ = sf.fit(
                rows, "multivariate_normal", method=method, weights=given, n_jobs=self.n_jobs
            )
        except NO_FIT as cause:
            support, remedy = screened(rows, weights, method)
            mean, cov = invertible_moments(*distinct_rows(rows, weights * support))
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
        """Return each row's squared Mahalanobis distance from the bulk.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The squared distances.
        """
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
    q, store_precision, assume_centered, n_jobs
        As in `MLqCovariance`, whose attributes it also has.

    Attributes
    ----------
    offset_ : float
        The ``score_samples`` below which a row is an outlier.

    Examples
    --------
    >>> table = np.random.default_rng(0).normal(size=(200, 2))
    >>> MLqOutlierDetector().fit(table).predict([[0, 0], [9, -9]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        false_alarm_rate: float = 0.025,
        q: float | str = "auto",
        store_precision: bool = True,
        assume_centered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            q=q, store_precision=store_precision, assume_centered=assume_centered, n_jobs=n_jobs
        )
        self.contamination = contamination
        self.false_alarm_rate = false_alarm_rate

    @stage("Fitting")
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the bulk, and set the threshold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : ignored
            Accepted for use in pipelines.
        sample_weight : array-like of shape (n_samples,), optional
            Sampling weights. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        _check_share("false_alarm_rate", self.false_alarm_rate)
        if self.contamination != "auto":
            _check_share("contamination", self.contamination)
        super().fit(X, sample_weight=sample_weight)
        weights = checked_sample_weight(sample_weight, len(self.dist_))
        if isinstance(self.contamination, str):
            self.offset_ = -self._threshold(np.asarray(X), weights * self.support_)
        else:
            self.offset_ = -parting(self.dist_, 1 - self.contamination, weights)
        return self

    def _threshold(self, table: Array, weights: Array) -> float:
        d, kept = len(self.location_), 1 - self.false_alarm_rate
        seen = parting(self.dist_, kept, weights)
        if self.result_ is None:
            weights = distinct_rows(table.astype(float), weights)[1]
        n = to_effective_rows(weights, np.ones(len(weights))).sum()
        # Hotelling's law holds for new rows from a normal bulk.
        df = max(n - d, 1)
        normal = d * (n + 1) / df * special.fdtri(d, df, kept)
        # A flatter bulk ends sooner: where its own rows would lie if left out of the fit.
        return float(min(normal, n * seen / max(n - 1 - seen, 1)))

    def score_samples(self, X: Any) -> Array:
        """Return minus the squared distances: the lower, the more abnormal.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores.
        """
        return -self.mahalanobis(X)

    def decision_function(self, X: Any) -> Array:
        """Return scores that are negative for outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            `score_samples` less ``offset_``.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Return −1 for outliers and 1 for other rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labels ``y``, each −1 or 1, that `predict` gets right."""
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))


def _check_share(option: str, value: Any) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) <= 0.5):
        raise ValueError(f"{option} must be above 0 and at most 0.5, not {value!r}.")
