"""``curve_fit``."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steadyfit.data.labels import read_labels
from steadyfit.errors import DataError, FitError, warn_of
from steadyfit.methods import MLq, check_choice, check_flag
from steadyfit.models.curve.binding import fit_curve
from steadyfit.models.curve.model import Options
from steadyfit.models.curve.request import Request
from steadyfit.models.curve.rows import Rows, rows_by_group
from steadyfit.progress import counted, stage
from steadyfit.results.curve import CurveFit
from steadyfit.results.curves import Attempt, CurveFits
from steadyfit.voice import option

_SOLVERS = "lm", "trf", "dogbox"
# These tune SciPy's search and not its answer, and every fit here is taken to convergence.
_TUNING = {"ftol", "xtol", "gtol", "epsfcn", "factor", "diag", "x_scale", "diff_step", "verbose"}
_BUDGETS = {"maxfev", "max_nfev"}


def curve_fit(
    f: Callable[..., Any] | str,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: MLq | str | None = None,
    jac: Callable[..., Any] | str | None = None,
    *,
    fixed: Mapping[str, float] | None = None,
    by: Any = None,
    family: str = "normal",
    noise: str = "auto",
    nan_policy: str | None = None,
    **solver: Any,
) -> Any:
    """Fit a curve to the bulk of the rows, and find those that do not belong.

    It takes the arguments of `scipy.optimize.curve_fit`, and unpacks as ``popt, pcov``.

    Parameters
    ----------
    f : callable or str
        ``f(x, a, b, ...)``, or a curve that finds its own start: ``"exponential_decay"``,
        ``"exponential_growth"``, ``"power_law"``, ``"michaelis_menten"``, ``"logistic"``,
        ``"dose_response"``, ``"gaussian"`` or ``"lorentzian"``.
    xdata : array-like
        One predictor, or one row for each of several. Any other object goes to ``f`` as it is.
    ydata : array-like
        The response. Rows with a missing value are skipped and counted.
    p0 : sequence or dict, optional
        Where to start; by default at 1. Other starts are tried if this one leads to a poor fit.
    sigma : number or array-like, optional
        Each row's standard deviation, or the rows' covariance matrix.
    absolute_sigma : bool
        Whether ``sigma`` is the noise itself, and not just in proportion to it.
    check_finite : bool, optional
        If true, a value that is missing or infinite is an error.
    bounds : pair, scipy.optimize.Bounds or dict
        The lowest and highest values of the parameters, or such a pair for some of them by name.
    method : MLq, optional
        By default ``MLq()``, which sets junk aside and keeps real tails. ``MLq(1)`` is least
        squares. The names of SciPy's solvers mean the default.
    jac : callable, optional
        ``jac(x, a, b, ...)``, with one column for each parameter.
    fixed : dict, optional
        Parameters to hold, by name.
    by : array-like, optional
        A label for each row. Each group gets a curve of its own.
    family : "normal" or "poisson"
        With ``"poisson"``, y holds counts and the curve is their mean.
    noise : "auto", "constant" or "growing"
        Whether the noise grows with the curve. By default the data decide.
    nan_policy : "omit" or "raise", optional
        What to do with missing values; by default they are omitted.
    **solver
        SciPy's ``maxfev`` or ``max_nfev`` raises the limit on calls of ``f``. Its tolerances and
        scalings are accepted, and have no effect.

    Returns
    -------
    CurveFit or CurveFits
        The parameters with their errors, the outliers, and bands; with ``by``, for each group.

    Raises
    ------
    DataError
        If the rows cannot be fitted, or ``f`` returns the wrong shape.
    FitError
        If ``f`` fails at the start, or the fit does not converge.

    Examples
    --------
    >>> x = np.linspace(0, 5, 20)
    >>> y = 10 * np.exp(-0.7 * x) + 0.1 * np.sin(40 * x)
    >>> y[12] = 9
    >>> fit = curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y)
    >>> popt, pcov = fit
    >>> popt.round(1), fit.outliers.nonzero()[0]
    (array([10. ,  0.7]), array([12]))
    """
    check_choice("family", family, ("normal", "poisson"))
    check_choice("noise", noise, ("auto", "constant", "growing"))
    check_flag("absolute_sigma", absolute_sigma)
    with np.errstate(all="ignore"), stage("Fitting"):
        request, rows = Request.of(f, p0, bounds, fixed, jac), Rows.of(xdata, ydata, sigma)
        calls = _calls(solver, len(request.curve.free))
        options = Options(family, noise, bool(absolute_sigma), sigma is not None, calls)
        lq = _checked(method, options, rows)
        _check_finite(rows, check_finite, nan_policy)
        if by is None:
            result: CurveFit | CurveFits = CurveFit(fit_curve(request, rows, lq, options))
        else:
            keys, codes = read_labels(by, ydata, len(rows.y))
            groups = rows_by_group(codes)
            attempts = [
                _attempt(request, rows.take(own), lq, options) for own in counted(groups, "groups")
            ]
            if not any(isinstance(attempt, CurveFit) for attempt in attempts):
                raise next(
                    (e for e in attempts if isinstance(e, Exception)), DataError("y is empty.")
                )
            result = CurveFits(request.curve.names, keys, groups, attempts)
    warn_of(result.notes)
    return result


def _attempt(request: Request, rows: Rows, method: MLq, options: Options) -> Attempt:
    try:
        return CurveFit(fit_curve(request, rows, method, options))
    except (DataError, FitError) as error:
        return error


def _checked(method: Any, options: Options, rows: Rows) -> MLq:
    method = MLq() if method is None or method in _SOLVERS else method
    if not isinstance(method, MLq):
        raise TypeError(f"A curve takes method=steadyfit.MLq(...), not {method!r}.")
    if not method.corrected or (method.q != "auto" and (isinstance(method.q, str) or method.q > 1)):
        raise ValueError(
            f"A curve is fitted by corrected MLq, with {option('q', 'auto')} or a q of at most 1."
        )
    counts = options.family == "poisson"
    if (counts or rows.correlations is not None) and method.q not in ("auto", 1):
        raise ValueError(f"Counts and correlated rows take {option('q', 'auto')} or a q of 1.")
    if counts and (options.has_sigma or options.absolute_sigma or options.noise != "auto"):
        raise ValueError(
            f"The noise of counts follows from their mean. Leave out {option('sigma')} and "
            f"{option('noise')}."
        )
    return method


def _calls(solver: Mapping[str, Any], size: int) -> int:
    """Return the calls of f to allow for each parameter, having checked SciPy's other options."""
    calls = Options().calls
    for name, value in solver.items():
        if name in _BUDGETS and isinstance(value, numbers.Real):
            calls = max(calls, int(min(float(value), 1e9)) // (size + 1))
        elif name == "f_scale" or (name == "loss" and value != "linear"):
            raise TypeError("Outliers need no loss or f_scale here. Leave them out.")
        elif name == "full_output" and value:
            raise TypeError("Leave out full_output: the result has fitted, residuals and status.")
        elif name not in {*_TUNING, *_BUDGETS, "loss", "full_output"}:
            raise TypeError(f"curve_fit() got an unexpected keyword argument {name!r}")
    return calls


def _check_finite(rows: Rows, check_finite: bool | None, nan_policy: str | None) -> None:
    if nan_policy is not None:
        check_choice("nan_policy", nan_policy, ("omit", "raise"))
    if check_finite or nan_policy == "raise":
        cells = np.vstack([rows.y, *([] if rows.x is None else rows.x)])
        for row in np.flatnonzero(
            (~np.isfinite(cells) if check_finite else np.isnan(cells)).any(0)
        ):
            raise DataError(
                f"The row at index {row} is not finite. To skip such rows, leave out check_finite "
                "and nan_policy."
            )
