"""A mixture of normals that sets junk aside and chooses its own number of components."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import steadyfit as sf
from steadyfit.errors import DataError
from steadyfit.methods import check_choice
from steadyfit.models.mixture.em import Normals, Shape
from steadyfit.models.mixture.joint_distribution import JointMixture
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.sklearn.degenerate import warn_of

_KINDS = {"full": "full", "tied": "tied", "diag": "diagonal"}
# Of each variance: enough to invert the matrix of fewer rows than columns.
_RIDGE = 1e-6


class MLqGaussianMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """Normals fitted to the rows that are not junk; a stand-in for ``GaussianMixture``.

    Parameters
    ----------
    n_components : int or "auto"
        How many components there are. By default BIC chooses.
    covariance_type : "full", "tied" or "diag"
        Each component has its own matrix, all share one, or each has no correlations.
    q : float or "auto"
        As in `steadyfit.MLq`.
    reg_covar : float
        The variance given to a constant column.
    random_state : int or RandomState, optional
        Seeds `sample`. The fit itself has nothing random.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_ : ndarray
        As in ``GaussianMixture``, largest component first.
    n_components_ : int
        How many components there are.
    outliers_ : ndarray of bool
        Which of the fitted rows were taken for junk.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(300, 2))
    >>> rows[:100] += 8
    >>> rows[-3:] = 999
    >>> model = MLqGaussianMixture().fit(rows)
    >>> model.n_components_, int(model.outliers_.sum())
    (2, 3)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "full",
        q: float | str = "auto",
        reg_covar: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.q = q
        self.reg_covar = reg_covar
        self.random_state = random_state

    @stage("Fitting")
    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the mixture.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("covariance_type", self.covariance_type, tuple(_KINDS))
        kind = _KINDS[self.covariance_type]
        asked = sf.Mixture("multivariate_normal", self.n_components, covariance=kind)
        table = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        varying = np.flatnonzero(np.ptp(table, axis=0))
        shares, means, covariances, self.outliers_ = _fit(table[:, varying], asked, sf.MLq(self.q))
        count, width = len(shares), table.shape[1]
        self.weights_, self.n_components_, self.converged_ = shares, count, True
        self.means_ = np.tile(table[0], (count, 1))
        self.means_[:, varying] = means
        full = np.tile(self.reg_covar * np.eye(width), (count, 1, 1))
        full[:, varying[:, None], varying] = covariances
        self._dist = JointMixture(Normals(shares, self.means_, full, np.zeros(())))
        self._size = Shape(width, kind).size(count)
        self.covariances_, self.precisions_ = (
            {"full": part, "tied": part[0], "diagonal": part.diagonal(0, 1, 2)}[kind]
            for part in (full, np.linalg.inv(full))
        )
        return self

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def predict_proba(self, X: Any) -> Array:
        """Return each row's chance of belonging to each component."""
        rows = self._rows(X)
        return self._dist.membership(rows)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest component."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit the rows, and return the likeliest component of each."""
        return self.fit(X).predict(X)

    def score_samples(self, X: Any) -> Array:
        """Return each row's log density."""
        rows = self._rows(X)
        return self._dist.logpdf(rows)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the rows' mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on these rows, junk included."""
        logs = self.score_samples(X)
        return float(self._size * np.log(len(logs)) - 2 * logs.sum())

    def aic(self, X: Any) -> float:
        """Return Akaike's information criterion on these rows, junk included."""
        logs = self.score_samples(X)
        return float(2 * self._size - 2 * logs.sum())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Return random rows, and the component that each came from."""
        check_is_fitted(self)
        return self._dist.labelled(n_samples, check_random_state(self.random_state).randint(2**31))


def _fit(rows: Array, asked: sf.Mixture, method: sf.MLq) -> tuple[Array, Array, Array, Array]:
    """Return the shares, means, covariances and flags; one plain normal if rows allow no more."""
    needed = Shape(rows.shape[1], asked.covariance).least_rows
    if asked.components not in ("auto", 1) or (rows.size and len(rows) >= 2 * needed):
        fit: Any = sf.fit(rows, asked, method=method)
        return *fit.mixture[:3], fit.outliers
    cause = DataError(f"{len(rows):,} rows of {rows.shape[1]} varying columns are too few.")
    warn_of(cause, "this is one plain normal, which does not resist outliers")
    mean = rows.mean(axis=0)
    cov = (rows - mean).T @ (rows - mean) / len(rows)
    ridge = np.diag(cov.diagonal())
    cov = ridge if asked.covariance == "diagonal" else cov + _RIDGE * ridge
    return np.ones(1), mean[None], cov[None], np.zeros(len(rows), dtype=bool)
