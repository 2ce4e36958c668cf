"""Robust linear models: a regressor and a binary classifier."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import steadyfit as sf
from steadyfit.design.width import check_width
from steadyfit.methods import check_choice, check_flag
from steadyfit.numerics import Array
from steadyfit.sklearn.degenerate import NO_FIT, independent_columns, standardised, warn_of

# The mean of each is exp(xβ), and its variance is about this power of the mean.
_VARIANCE_POWERS = {"exponential": 2, "gamma": 2, "poisson": 1, "negative_binomial": 1}
_MAX_STEPS = 1000
_INPUT = {"dtype": np.float64, "accept_sparse": "csr"}


class _LinearModel(BaseEstimator):  # type: ignore[misc]
    q: float | str
    fit_intercept: bool

    def _fit_linear(self, table: Any, y: Array, family: str) -> tuple[Array, float]:
        """Return the slopes and the intercept, and set the attributes that describe the rows."""
        check_flag("fit_intercept", self.fit_intercept)
        options: dict[str, Any] = {
            "family": family,
            "intercept": self.fit_intercept,
            "method": sf.MLq(self.q),
        }
        if sparse.issparse(table):
            check_width(table.shape[1])
            table = table.toarray()
        # A column of ones, as PolynomialFeatures adds, leaves its work to the intercept.
        used = ~((table == 1).all(axis=0) & self.fit_intercept)
        self.result_: Any = None
        try:
            self.result_ = sf.regress(y, table if used.all() else table[:, used], **options)
        except NO_FIT as error:
            cause: Exception = error
            used = independent_columns(table, centre=self.fit_intercept)
            if (used.any() or self.fit_intercept) and not used.all():
                try:
                    self.result_ = sf.regress(y, table[:, used], **options)
                except NO_FIT as deeper:
                    cause = deeper
            if self.result_ is None:
                if not self._allows(y):
                    raise
                scaled, origin, unit = standardised(table, centre=self.fit_intercept)
                self.weights_, self.outliers_ = np.ones(len(y)), np.zeros(len(y), dtype=bool)
                slopes, intercept, name = self._stand_in(scaled, y)
                warn_of(cause, f"this is {name}")
                return slopes / unit, float(intercept - origin @ (slopes / unit))
            warn_of(cause, f"columns {np.flatnonzero(~used).tolist()} get a coefficient of 0")
        self.weights_, self.outliers_ = self.result_.weights, self.result_.outliers
        values, slopes = list(self.result_.params.values()), np.zeros(len(used))
        slopes[used] = values[int(self.fit_intercept) :][: used.sum()]
        return slopes, values[0] if self.fit_intercept else 0.0

    def _allows(self, y: Array) -> bool:
        """Return whether `_stand_in` can fit these responses."""
        return True

    def _stand_in(self, scaled: Array, y: Array) -> tuple[Array, float, str]:
        """Return the slopes, the intercept and the name of a fit that always exists."""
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

    Attributes
    ----------
    coef_ : ndarray
    intercept_ : float
    weights_, outliers_ : ndarray
        Each training row's say in the fit, from 0 to 1, and whether it is an outlier.
    result_ : object or None
        What `steadyfit.regress` returned; None if a warning said that it found no fit.
    """

    def __init__(
        self, *, family: str = "normal", q: float | str = "auto", fit_intercept: bool = True
    ) -> None:
        self.family = family
        self.q = q
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the responses ``y`` to the rows of ``X``."""
        check_choice("family", self.family, ("normal", *_VARIANCE_POWERS))
        table, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_INPUT)
        self.coef_, self.intercept_ = self._fit_linear(table, y.astype(float), self.family)
        return self

    def predict(self, X: Any) -> Array:
        """Return the mean response of the bulk at each row."""
        linear = self._linear_predictor(X)
        return np.exp(linear) if self.family in _VARIANCE_POWERS else linear

    def _allows(self, y: Array) -> bool:
        power = _VARIANCE_POWERS.get(self.family)
        return power is None or bool(y.min() > 0 or (power == 1 and y.min() == 0 < y.max()))

    def _stand_in(self, scaled: Array, y: Array) -> tuple[Array, float, str]:
        shared = {"fit_intercept": self.fit_intercept, "max_iter": _MAX_STEPS}
        if self.family in _VARIANCE_POWERS:
            power = _VARIANCE_POWERS[self.family]
            model = linear_model.TweedieRegressor(power=power, alpha=1 / len(y), **shared)
            model.fit(scaled, y)
            return model.coef_, model.intercept_, "a ridge fit, which does not resist outliers"
        response, (origin,), (unit,) = standardised(y[:, None], centre=self.fit_intercept)
        response = response[:, 0]
        plain = linear_model.LinearRegression(fit_intercept=self.fit_intercept)
        model, name = plain.fit(scaled, response), "the least-squares fit, which is exact"
        if not np.allclose(model.predict(scaled), response, rtol=1e-9, atol=1e-9):
            with warnings.catch_warnings():
                # Where most rows fit exactly its scale heads for 0, and never gets there.
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = linear_model.HuberRegressor(**shared).fit(scaled, response)
            errors = np.abs(response - model.predict(scaled))
            cut = model.epsilon * max(model.scale_, 1e-4)
            self.weights_, self.outliers_ = cut / np.maximum(errors, cut), errors > 4 * cut
            name = "Huber's fit, which resists wild responses but not bad leverage points"
        return model.coef_ * unit, model.intercept_ * unit + origin, name

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family in _VARIANCE_POWERS
        return tags


class MLqClassifier(ClassifierMixin, _LinearModel):  # type: ignore[misc]
    """Logistic regression for two classes that resists mislabelled rows far from the boundary.

    Parameters
    ----------
    q, fit_intercept
        As in `MLqRegressor`.

    Attributes
    ----------
    classes_, coef_, intercept_ : ndarray
        Shaped as in ``LogisticRegression``.
    weights_, outliers_, result_
        As in `MLqRegressor`.
    """

    def __init__(self, *, q: float | str = "auto", fit_intercept: bool = True) -> None:
        self.q = q
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the labels ``y`` to the rows of ``X``."""
        table, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes; wrap "
                "this estimator in OneVsRestClassifier."
            )
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes[0]}, so there is nothing to learn.")
        slopes, intercept = self._fit_linear(table, codes.astype(float), "binomial")
        self.classes_, self.coef_, self.intercept_ = classes, slopes[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]``."""
        return self._linear_predictor(X)

    def predict(self, X: Any) -> Array:
        """Return the likelier class of each row."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of ``classes_``."""
        return special.expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the log of `predict_proba`."""
        return special.log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def _stand_in(self, scaled: Array, y: Array) -> tuple[Array, float, str]:
        model = linear_model.LogisticRegression(
            fit_intercept=self.fit_intercept, max_iter=_MAX_STEPS
        ).fit(scaled, y)
        name = "a ridge logistic fit, which does not resist outliers"
        return model.coef_[0], model.intercept_[0], name

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
