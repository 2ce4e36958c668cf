"""Curves against SciPy, closed forms, published values and simulated truth."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as G
from pytest import approx
from scipy import optimize, stats

import steadyfit as sf

X = np.linspace(0, 10, 40)
TRUTH, START = [10.0, 100.0, 5.0, 1.0], [5.0, 80.0, 4.0, 0.7]
ROOT = Path(__file__).parents[3]
doubts = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def sigmoid(x, low, high, middle, slope):
    return low + (high - low) / (1 + np.exp(-slope * (x - middle)))


def decay(x, a, k):
    return a * np.exp(-k * x)


def line(x, a, b):
    return a + b * x


def sample(seed=0, junk=(), x=X):
    y = sigmoid(x, *TRUTH) + 2 * G(seed).normal(size=len(x))
    y[list(junk)] += 45
    return y


def flagged(fit):
    return np.flatnonzero(fit.outliers).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": np.linspace(1.5, 2.5, 40)},
        {"sigma": np.linspace(2, 3, 40), "absolute_sigma": True},
        {"sigma": 4 * 0.3 ** np.abs(np.subtract.outer(range(40), range(40)))},
        {"bounds": (0, [50, 200, 10, 5]), "method": "trf", "max_nfev": 500},
        {"bounds": optimize.Bounds([0] * 4, [200] * 4)},
        {"maxfev": 10_000, "ftol": 1e-10},
    ],
)
def test_clean_rows_give_scipys_answer(options):
    popt, pcov = sf.curve_fit(sigmoid, X, sample(), START, **options)
    expected = optimize.curve_fit(sigmoid, X, sample(), START, **options)
    assert popt == approx(expected[0], rel=1e-4)
    assert pcov == approx(expected[1], rel=5e-3, abs=1e-4)


@pytest.mark.parametrize("p0", [START, None, [500, -3, 40, 0.01]])
def test_junk_and_a_poor_start_give_the_fit_to_the_clean_rows(p0):
    y, junk = sample(1, [0, 7, 20, 21, 33]), [0, 7, 20, 21, 33]
    fit = sf.curve_fit(sigmoid, X, y, p0)
    clean = optimize.curve_fit(sigmoid, np.delete(X, junk), np.delete(y, junk), TRUTH)[0]
    assert flagged(fit) == junk
    assert fit.fitted == approx(sigmoid(X, *clean), abs=0.01)
    assert fit.weights[junk].sum() == 0


def test_a_dozen_rows_survive_junk_where_the_curve_can_bend_to_it():
    x = np.linspace(0, 10, 12)
    found = [flagged(sf.curve_fit(sigmoid, x, sample(s, [5], x), START)) for s in range(10)]
    assert found.count([5]) >= 9


def test_many_rows_give_the_fit_to_the_clean_ones():
    x = G(0).uniform(0, 10, 20_000)
    y = sample(2, range(2000), x)
    fit = sf.curve_fit(sigmoid, x, y, START)
    popt, pcov = optimize.curve_fit(sigmoid, x[2000:], y[2000:], TRUTH)
    assert fit.outliers[:2000].all() and fit.n_outliers < 2005
    assert (np.abs(fit.popt - popt) < 0.3 * np.sqrt(pcov.diagonal())).all()
    assert fit.pcov.diagonal() == approx(pcov.diagonal(), rel=0.05)


def test_units_and_row_order_change_nothing():
    y, order = sample(3, [4, 30]), G(0).permutation(40)
    fit = sf.curve_fit("logistic", X, y)
    other = sf.curve_fit("logistic", 1e-6 * X[order], 1e9 * y[order])
    assert other.popt == approx(fit.popt * [1e9, 1e9, 1e-6, 1e6], rel=1e-4)
    assert (other.outliers == fit.outliers[order]).all()


def test_a_given_q_maximises_the_lq_likelihood_at_its_scale():
    y, q = sample(4, [9]), 0.7
    fit = sf.curve_fit(sigmoid, X, y, START, method=sf.MLq(q), noise="constant")
    sd = fit.to_dict()["noise_params"]["scale"] * np.sqrt(q)
    best = optimize.minimize(
        lambda p: -np.sum(stats.norm.pdf(y, sigmoid(X, *p), sd) ** (1 - q)), TRUTH, tol=1e-10
    )
    assert fit.popt == approx(best.x, rel=1e-4)
    assert flagged(fit) == [9]


def test_puromycin_gives_the_published_estimates():
    # Treloar (1974), as printed by Bates and Watts (1988).
    conc = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    rate = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
    for method in sf.MLq(1), None:
        fit = sf.curve_fit("Michaelis-Menten", conc, rate, method=method)
        assert fit.params == approx({"vmax": 212.68, "km": 0.06412}, rel=1e-4)


@doubts
def test_nist_problems_reach_their_certified_values(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    read = importlib.import_module("curves").read_nist
    paths = sorted((ROOT.parent / "shared/data/nist_nonlinear").glob("*.dat"))
    near = 0
    for name, f, x, y, starts, values, errors, _ in map(read, paths):
        for p0 in starts:
            assert sf.curve_fit(f, x, y, p0, method=sf.MLq(1)).popt == approx(values, 1e-4), name
            near += (np.abs(sf.curve_fit(f, x, y, p0).popt - values) <= errors).all()
    assert near >= 52


NAMED = {
    "exponential_decay": (lambda x: 50 * np.exp(-0.6 * x) + 7, [50, 0.6, 7]),
    "exponential_growth": (lambda x: 3 * np.exp(0.3 * x), [3, 0.3]),
    "power_law": (lambda x: 2 * x**1.5, [2, 1.5]),
    "michaelis_menten": (lambda x: 60 * x / (2 + x), [60, 2]),
    "logistic": (lambda x: 5 + 50 / (1 + np.exp(1.2 * (x - 4))), [5, 55, 4, -1.2]),
    "dose_response": (lambda x: 5 + 50 * x**3 / (27 + x**3), [5, 55, 3, 3]),
    "gaussian": (lambda x: 9 - 40 * np.exp(-((x - 7) ** 2) / 0.5), [-40, 7, 0.5, 9]),
    "lorentzian": (lambda x: 5 + 10 / (0.25 + (x - 3) ** 2), [40, 3, 0.5, 5]),
}


@pytest.mark.parametrize("name", NAMED)
def test_named_curves_find_their_own_start(name):
    (f, truth), x = NAMED[name], np.linspace(0, 10, 80)
    y = f(x) + 0.3 * G(0).normal(size=80)
    y[[2, 40, 79]] = 300, -80, 150
    fit = sf.curve_fit(name, x, y)
    assert fit.popt == approx(truth, rel=0.06)
    assert flagged(fit) == [2, 40, 79]


def test_proportional_noise_is_named_and_its_rows_are_kept():
    samples = decay(X, 100, 0.6) * (1 + 0.08 * G(0).normal(size=(40, 40)))
    fits = [sf.curve_fit(decay, X, y, [50, 1]) for y in samples]
    assert {fit.noise for fit in fits} == {"growing"}
    assert np.mean([fit.outliers for fit in fits]) < 0.01
    by_logs = -np.polyfit(X, np.log(samples.T), 1)[0]
    assert np.abs([fit.params["k"] for fit in fits] - by_logs).mean() < 0.0015
    assert np.mean([fit.se["k"] for fit in fits]) == approx(0.08 / X.std() / 40**0.5, rel=0.15)


@doubts
def test_a_dozen_rows_of_a_steep_decay_show_their_growing_noise():
    x = np.linspace(0, 10, 12)
    samples = decay(x, 100, 0.5) * (1 + 0.08 * G(0).normal(size=(300, 12)))
    ends = np.array([[*sf.curve_fit(decay, x, y, [50, 1]).conf_int().values()] for y in samples])
    assert 0.89 < np.mean((ends[..., 0] < [100, 0.5]) & (ends[..., 1] > [100, 0.5])) < 0.98
    samples = decay(x, 100, 0.5) + 2 * G(1).normal(size=(100, 12))
    assert np.mean([sf.curve_fit(decay, x, y, [50, 1]).noise == "constant" for y in samples]) > 0.9


def test_errors_allow_for_growing_noise_that_does_not_weight_the_fit():
    x = np.linspace(0, 10, 1000)
    sd, design = 0.05 * line(x, 10, 8), np.c_[np.ones(1000), x]
    y = line(x, 10, 8) + sd * G(1).normal(size=1000)
    fit, inverse = sf.curve_fit(line, x, y), np.linalg.pinv(design)
    assert fit.popt == approx(inverse @ y, rel=1e-3)
    assert fit.pcov == approx((inverse * sd**2) @ inverse.T, rel=0.2)
    assert sf.curve_fit(line, x, y, noise="growing").se["a"] < 0.7 * fit.se["a"]


def test_a_long_tail_is_kept():
    x = np.linspace(0, 10, 1500)
    with pytest.warns(sf.FitWarning, match="longer tail"):
        fit = sf.curve_fit(line, x, x + G(0).standard_t(3, 1500))
    assert fit.noise == "long tail" and fit.n_outliers < 8


def test_a_smooth_departure_is_lack_of_fit_and_not_junk():
    x = np.linspace(0, 10, 120)
    y = x + 2 * np.exp(-x) + 0.02 * G(0).normal(size=120)
    y[70] += 9
    with pytest.warns(sf.FitWarning, match="same side"):
        fit = sf.curve_fit(line, x, y)
    assert flagged(fit) == [70] and fit.status == "lack of fit"


@doubts
def test_a_clipped_baseline_does_not_make_junk_of_the_peak():
    x = np.linspace(0, 10, 100)
    y = np.round(30 * np.exp(-2 * (x - 5) ** 2) * (1 + 0.05 * G(0).normal(size=100)))
    fit = sf.curve_fit("gaussian", x, y)
    assert fit.n_outliers == 0 and fit.params["height"] == approx(30, rel=0.05)


def test_counts_get_poissons_likelihood():
    y = G(0).poisson(decay(X, 60, 0.5)).astype(float)
    y[[25, 30]] = 70, 2.5
    fit, kept = sf.curve_fit(decay, X, y, family="poisson"), ~np.isin(range(40), [25, 30])
    best = optimize.minimize(
        lambda p: -stats.poisson.logpmf(y[kept], decay(X[kept], *p)).sum(),
        [60, 0.5],
        method="Nelder-Mead",
        tol=1e-9,
    ).x
    slopes = np.array([np.full(38, 1 / best[0]), -X[kept]])
    assert flagged(fit) == [25, 30] and fit.popt == approx(best, rel=1e-4)
    assert fit.pcov == approx(np.linalg.inv(slopes * decay(X[kept], *best) @ slopes.T), rel=1e-2)
    band = fit.predict([2.0], interval="prediction")
    assert [*band.low, *band.high] == approx(stats.poisson.interval(0.95, band.value[0]), abs=1)


def test_overdispersed_counts_widen_the_errors():
    x = np.linspace(0, 10, 300)
    y = 6 * G(0).poisson(decay(x, 100, 0.2) / 6)
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        fit = sf.curve_fit(decay, x, y, [90, 0.3], family="poisson")
    assert fit.to_dict()["noise_params"]["scale"] == approx(6**0.5, rel=0.15)
    assert fit.n_outliers <= 2


def test_fixed_parameters_a_jacobian_and_several_predictors():
    x = G(0).uniform(1, 2, (2, 50))
    y = 1 + 3 * x[0] - 2 * x[1] + 0.05 * G(1).normal(size=50)
    y[8] = 40
    fit = sf.curve_fit(
        lambda x, a, b, c: a + b * x[0] + c * x[1],
        tuple(x),
        y,
        fixed={"a": 1},
        jac=lambda x, *_: np.c_[np.ones(x.shape[1]), x.T],
    )
    expected = np.linalg.lstsq(np.delete(x, 8, 1).T, np.delete(y, 8) - 1)[0]
    assert fit.popt == approx([1, *expected]) and fit.se["a"] == 0


def test_functions_that_tie_rows_together_or_take_any_object():
    def smeared(x, *p):
        return np.convolve(decay(x, *p), np.ones(5) / 5, "same")

    y = smeared(X, 20, 0.4) + 0.1 * G(0).normal(size=40)
    y[11], y[20] = 50, np.nan
    rows = ~np.isin(range(40), [11, 20])
    expected = optimize.leastsq(lambda p: (smeared(X, *p) - y)[rows], [20, 0.4])[0]
    for f, x in (smeared, X), (lambda d, *p: smeared(d["t"], *p), pd.DataFrame({"t": X})):
        fit = sf.curve_fit(f, x, y, [10, 1])
        assert fit.popt == approx(expected, rel=1e-4)
        assert (flagged(fit), fit.n_missing, [*fit.params]) == ([11], 1, ["p0", "p1"])
        assert (fit.is_outlier(x, y) == fit.outliers).all()


def test_a_bound_holds_and_is_noted():
    with pytest.warns(sf.FitWarning, match="bound of high"):
        fit = sf.curve_fit(sigmoid, X, sample(), START, bounds={"high": (None, 98)})
    limits = -np.inf, [np.inf, 98, np.inf, np.inf]
    assert fit.popt == approx(
        optimize.curve_fit(sigmoid, X, sample(), START, bounds=limits)[0], 1e-3
    )


def test_an_exact_curve_with_junk():
    y = decay(X, 5, 0.3)
    y[3] = 0
    with pytest.warns(sf.FitWarning, match="exact fit"):
        fit = sf.curve_fit(decay, X, y)
    assert fit.popt == approx([5, 0.3], rel=1e-10) and flagged(fit) == [3]


def test_parameters_that_cannot_be_separated_are_named():
    with pytest.warns(sf.FitWarning, match="cannot separate a, b:"):
        fit = sf.curve_fit(lambda x, a, b, c: a * b * x + c, X, X + G(0).normal(size=40))
    assert repr(fit).startswith("NOT IDENTIFIED")
    assert np.isinf([*fit.se.values()]).tolist() == [True, True, False]


def test_too_small_a_sigma_is_noted():
    with pytest.warns(sf.FitWarning, match="times as much as sigma"):
        fit = sf.curve_fit(sigmoid, X, sample(), START, sigma=0.2, absolute_sigma=True)
    assert fit.status == "sigma too small"


def test_a_fit_that_does_not_converge_is_refused():
    rng = G(0)
    with pytest.raises(sf.FitError, match="did not converge"):
        sf.curve_fit(
            line,
            X,
            sample(),
            jac=lambda x, a, b: rng.normal(size=(len(x), 2)) + 3 * (x[:, None] > 5),
        )


@pytest.mark.parametrize(
    ("error", "message", "changes"),
    [
        (sf.FitError, "returned NaN for 20 rows", {"f": lambda x, a, b: a * np.log(x - 5) + b}),
        (sf.FitError, "returned NaN", {"f": lambda x, a: np.nan * x, "p0": None}),
        (sf.FitError, "raised TypeError at the start", {"f": lambda x, a, b: float(x)}),
        (sf.DataError, r"shape \(40, 1\)", {"f": lambda x, a, b: a * x[:, None]}),
        (sf.DataError, "returned None", {"f": lambda x, a, b: None}),
        (sf.DataError, "real numbers", {"f": lambda x, a, b: 1j * x}),
        (sf.DataError, r"jac returned shape \(2, 40\)", {"jac": lambda x, a, b: [x, x]}),
        (ValueError, "start b = 1 must be finite and within", {"bounds": ([0, 2], 5)}),
        (ValueError, "low < high", {"bounds": (1, 1)}),
        (ValueError, "p0 has 3 values", {"p0": [1, 2, 3]}),
        (ValueError, "Unknown parameter 'z'", {"fixed": {"z": 1}}),
        (ValueError, "Every parameter is fixed", {"fixed": {"a": 1, "b": 1}}),
        (ValueError, "Did you mean 'gaussian'", {"f": "gausian"}),
        (sf.DataError, "x of 0 or more", {"f": "power_law", "xdata": X - 1}),
        (sf.DataError, "at least 3 complete rows", {"xdata": [1, 2], "ydata": [1, 2]}),
        (sf.DataError, "at least 3 complete rows", {"xdata": [], "ydata": []}),
        (sf.DataError, r"shape \(39,\), but 40 values", {"xdata": X[1:]}),
        (sf.DataError, "sigma must be above 0", {"sigma": X}),
        (sf.DataError, "needs counts", {"family": "poisson"}),
        (sf.DataError, "index 0 is not finite", {"ydata": X * np.nan, "nan_policy": "raise"}),
        (TypeError, "no loss", {"loss": "soft_l1"}),
        (TypeError, "unexpected keyword", {"sigmas": 1}),
    ],
)
def test_bad_input_names_its_cause(error, message, changes):
    with pytest.raises(error, match=message):
        sf.curve_fit(**{"f": line, "xdata": X, "ydata": sample(), "p0": [1, 1]} | changes)


@pytest.mark.parametrize(
    ("f", "shift"),
    [
        (lambda x, a, k, c: (decay(x, a, k) + c).astype(np.float32), 0.0),
        (lambda x, a, k, c: decay(x, a, k) + c, 1e9),
    ],
)
def test_derivatives_survive_single_precision_and_a_large_offset(f, shift):
    y = decay(X, 10, 0.4) + 0.1 * G(0).normal(size=40)
    expected = optimize.curve_fit(lambda x, a, k, c: decay(x, a, k) + c, X, y, [10, 0.4, 0])[0]
    fit = sf.curve_fit(f, X, y + shift, [5, 1, shift])
    assert fit.popt - [0, 0, shift] == approx(expected, abs=2e-3)


def test_a_narrow_peak_among_many_rows_is_not_junk():
    x = np.linspace(0, 100, 50_000)
    y = 5 * np.exp(-0.5 * ((x - 40) / 0.15) ** 2) + 0.1 * G(0).normal(size=len(x))
    fit = sf.curve_fit("gaussian", x, y)
    assert fit.popt == approx([5, 40, 0.15, 0], abs=0.03) and fit.n_outliers == 0
