"""Robust linear models: a regressor and a binary classifier."""

from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import steadyfit as sf
from steadyfit.design.width import check_width
from steadyfit.methods import check_choice, check_flag
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.sklearn.degenerate import (
    NO_FIT,
    checked_sample_weight,
    distinct_rows,
    independent_columns,
    standardised,
    warn_of,
)

# The mean of each is exp(xβ), and its variance is about this power of the mean.
_VARIANCE_POWERS = {"exponential": 2, "gamma": 2, "poisson": 1, "negative_binomial": 1}
_MAX_STEPS = 1000
_INPUT = {"dtype": np.float64, "accept_sparse": "csr"}


class _LinearModel(BaseEstimator):  # type: ignore[misc]
    q: float | str
    fit_intercept: bool
    n_jobs: int | None

    def _fit_linear(
        self, table: Any, y: Array, sample_weight: Any, family: str, exposure: Array | None = None
    ) -> tuple[Array, float]:
        """Return the slopes and the intercept, and set the attributes that describe the rows."""
        check_flag("fit_intercept", self.fit_intercept)
        weights = checked_sample_weight(sample_weight, len(y))
        options: dict[str, Any] = {
            "family": family,
            "intercept": self.fit_intercept,
            "method": sf.MLq(self.q),
            "weights": None if sample_weight is None else weights,
            "offset": None if exposure is None else np.log(exposure),
            "n_jobs": self.n_jobs,
        }
        if sparse.issparse(table):
            check_width(table.shape[1])
            table = table.toarray()
        seen = table if weights.all() else table[weights > 0]
        # Encoders make columns of zeros, for a level that a fold lacks, and columns of ones.
        used = seen.any(axis=0) & ~((seen == 1).all(axis=0) & self.fit_intercept)
        self.result_: Any = None
        try:
            self.result_ = sf.regress(y, self._named(table, used), **options)
        except NO_FIT as error:
            cause: Exception = error
            used = independent_columns(seen, centre=self.fit_intercept)
            distinct = len(distinct_rows(np.column_stack([table, y]), weights)[0])
            if 0 < used.sum() + self.fit_intercept < distinct and not used.all():
                try:
                    self.result_ = sf.regress(y, self._named(table, used), **options)
                except NO_FIT as deeper:
                    cause = deeper
            if self.result_ is None:
                if not self._allows(y[weights > 0]):
                    raise
                if exposure is not None:
                    y, weights = y / exposure, weights * exposure ** (2 - _VARIANCE_POWERS[family])
                slopes, intercept, name = self._fit_stand_in(table, y, weights)
                warn_of(cause, f"this is {name}, which does not resist outliers")
                return slopes, intercept
            warn_of(cause, f"columns {np.flatnonzero(~used).tolist()} get a coefficient of 0")
        self.weights_, self.outliers_ = self.result_.weights, self.result_.outliers
        # An aliased column's coefficient is NaN, and the others do its work.
        values, slopes = np.nan_to_num([*self.result_.params.values()]), np.zeros(len(used))
        slopes[used] = values[int(self.fit_intercept) :]
        return slopes, float(values[0]) if self.fit_intercept else 0.0

    def _named(self, table: Array, used: Array) -> Any:
        """Return the columns that are used, under their names if they came with any."""
        names = getattr(self, "feature_names_in_", None)
        if names is None or "Intercept" in names or not used.any():
            return table if used.all() else table[:, used]
        return {names[place]: table[:, place] for place in np.flatnonzero(used)}

    def _fit_stand_in(self, table: Array, y: Array, weights: Array) -> tuple[Array, float, str]:
        self.weights_, self.outliers_ = 1.0 * (weights > 0), np.zeros(len(y), dtype=bool)
        rows, weights = distinct_rows(np.column_stack([table, y]), weights)
        scaled, origin, unit = standardised(rows[:, :-1], weights, centre=self.fit_intercept)
        model, name = self._stand_in(weights.sum())
        model.fit(scaled, rows[:, -1], sample_weight=weights)
        slopes = model.coef_.ravel() / unit
        return slopes, float(np.ravel(model.intercept_)[0] - origin @ slopes), name

    def _allows(self, y: Array) -> bool:
        """Return whether `_stand_in` can fit these responses."""
        return True

    def _stand_in(self, total_weight: float) -> tuple[Any, str]:
        """Return an estimator whose fit always exists, and its name."""
        raise NotImplementedError

    def _linear_predictor(self, X: Any) -> Array:
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, **_INPUT)
        return table @ self.coef_.ravel() + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class MLqRegressor(RegressorMixin, _LinearModel):  # type: ignore[misc]
    """A linear model or GLM that resists wild responses and bad leverage points.

    Parameters
    ----------
    family : "normal", "exponential", "gamma", "poisson" or "negative_binomial"
        The distribution of the response. All but the first have a log link.
    q : float or "auto"
        As in `steadyfit.MLq`.
    fit_intercept : bool
        Whether to add an intercept.
    n_jobs : int, optional
        Threads for large inputs; by default one a core. It never changes the result.

    Attributes
    ----------
    coef_ : ndarray
    intercept_ : float
    weights_, outliers_ : ndarray
        Each training row's say in the fit, from 0 to 1, and whether it is an outlier.
    result_ : object or None
        What `steadyfit.regress` returned; None if a warning said that it found no fit.

    Examples
    --------
    >>> x = np.arange(20.0)
    >>> y = 1 + 2 * x + np.sin(7 * x)
    >>> y[5] = 999
    >>> MLqRegressor().fit(x[:, None], y).coef_.round(1)
    array([2.])
    """

    def __init__(
        self,
        *,
        family: str = "normal",
        q: float | str = "auto",
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.q = q
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    @stage("Fitting")
    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Fit the model to the bulk of the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The responses.
        sample_weight : array-like of shape (n_samples,), optional
            Sampling weights. A row of weight 0 is left out.
        exposure : array-like of shape (n_samples,), optional
            What each row's mean is in proportion to, such as years insured. It needs a log link.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("family", self.family, ("normal", *_VARIANCE_POWERS))
        table, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_INPUT)
        self.coef_, self.intercept_ = self._fit_linear(
            table, y.astype(float), sample_weight, self.family, self._checked(exposure, len(y))
        )
        return self

    def _checked(self, exposure: Any, count: int) -> Array | None:
        if exposure is None:
            return None
        if self.family not in _VARIANCE_POWERS:
            raise ValueError("exposure needs a family with a log link, such as 'poisson'.")
        values = np.asarray(exposure, dtype=float)
        if values.shape != (count,) or not (np.isfinite(values) & (values > 0)).all():
            raise ValueError(f"exposure must be a positive number for each of the {count:,} rows.")
        return values

    def predict(self, X: Any, exposure: Any = None) -> Array:
        """Return the mean response of the bulk at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        exposure : array-like of shape (n_samples,), optional
            By default 1, which gives the rate.

        Returns
        -------
        ndarray of shape (n_samples,)
            The means.
        """
        linear = self._linear_predictor(X)
        if (scale := self._checked(exposure, len(linear))) is not None:
            linear += np.log(scale)
        return np.exp(linear) if self.family in _VARIANCE_POWERS else linear

    def _allows(self, y: Array) -> bool:
        power = _VARIANCE_POWERS.get(self.family)
        return power is None or bool(y.min() > 0 or (power == 1 and y.min() == 0 < y.max()))

    def _stand_in(self, total_weight: float) -> tuple[Any, str]:
        if self.family not in _VARIANCE_POWERS:
            return linear_model.LinearRegression(fit_intercept=self.fit_intercept), "least squares"
        ridge = linear_model.TweedieRegressor(
            power=_VARIANCE_POWERS[self.family],
            alpha=1 / total_weight,
            fit_intercept=self.fit_intercept,
            max_iter=_MAX_STEPS,
        )
        return ridge, "a ridge fit"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family in _VARIANCE_POWERS
        return tags


class MLqClassifier(ClassifierMixin, _LinearModel):  # type: ignore[misc]
    """Logistic regression for two classes that resists mislabelled rows far from the boundary.

    Parameters
    ----------
    q, fit_intercept, n_jobs
        As in `MLqRegressor`.

    Attributes
    ----------
    classes_, coef_, intercept_ : ndarray
        Shaped as in ``LogisticRegression``.
    weights_, outliers_, result_
        As in `MLqRegressor`.

    Examples
    --------
    >>> model = MLqClassifier().fit(np.arange(8.0)[:, None], list("aaababbb"))
    >>> model.predict([[0], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, *, q: float | str = "auto", fit_intercept: bool = True, n_jobs: int | None = None
    ) -> None:
        self.q = q
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    @stage("Fitting")
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the bulk of the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels, of two classes.
        sample_weight : array-like of shape (n_samples,), optional
            Sampling weights. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes; wrap "
                "this estimator in OneVsRestClassifier."
            )
        if len(seen := np.unique(y[checked_sample_weight(sample_weight, len(y)) > 0])) < 2:
            raise ValueError(f"y has only one class, {seen[0]}, so there is nothing to learn.")
        slopes, intercept = self._fit_linear(table, codes.astype(float), sample_weight, "binomial")
        self.classes_, self.coef_, self.intercept_ = classes, slopes[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The log odds.
        """
        return self._linear_predictor(X)

    def predict(self, X: Any) -> Array:
        """Return the likelier class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The probabilities.
        """
        return special.expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the log of `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The log probabilities.
        """
        return special.log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def _stand_in(self, total_weight: float) -> tuple[Any, str]:
        ridge = linear_model.LogisticRegression(
            fit_intercept=self.fit_intercept, max_iter=_MAX_STEPS
        )
        return ridge, "a ridge logistic fit"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
