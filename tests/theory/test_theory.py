"""The theory module against the papers' closed forms and SciPy's quadrature."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import steadyfit as sf
from steadyfit import theory

LEVELS = [0.3, 0.5, 0.8, 1.0, 1.2, 1.5]
SCALE_ONLY = {"fixed": {"mean": 0.0}}


def test_the_q_logarithm_is_pseudo_additive_and_continuous_at_one():
    a, b = theory.q_log(3.0, 0.7), theory.q_log(0.2, 0.7)
    assert theory.q_log(0.6, 0.7) == approx(a + b + 0.3 * a * b)
    assert theory.q_log(5.0, 1 - 1e-13) == approx(np.log(5), rel=1e-11)
    assert (theory.q_log(0, 0.5), theory.q_log(0, 1)) == (-2, -np.inf)


@pytest.mark.parametrize("q", [-1, 0, 0.2, 0.5, 1 - 1e-12, 1, 2])
@pytest.mark.parametrize(("shift", "unit"), [(0.5, 1.0), (3.0, 1e-9), (8.0, 1e9)])
def test_the_divergence_of_two_normals(q, shift, unit):
    k = q * (1 - q)
    expected = -np.expm1(-k * shift**2 / 2) / k if k else shift**2 / 2
    g, f = stats.norm(shift * unit, unit), stats.norm(0, unit)
    assert theory.power_divergence(g, f, q) == approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("function", "integrand"),
    [
        (theory.neyman_chi2, lambda g, f: (f - g) ** 2 / (2 * f)),
        (theory.hellinger, lambda g, f: (g**0.5 - f**0.5) ** 2),
        (theory.kullback_leibler, lambda g, f: f * np.log(f / g)),
        (theory.pearson_chi2, lambda g, f: (f - g) ** 2 / (2 * g)),
    ],
)
def test_the_special_cases_match_their_definitions(function, integrand):
    g, f = stats.gamma(2.5, scale=1.1), stats.gamma(2.0)
    expected = integrate.quad(lambda x: integrand(g.pdf(x), f.pdf(x)), 0, 200, points=[1, 9])[0]
    assert function(g, f) == approx(expected, rel=1e-7)
    g, f, k = stats.poisson(4), stats.poisson(3), np.arange(60)
    expected = integrand(g.pmf(k), f.pmf(k)).sum()
    assert (function(g, f), function(g.pmf(k), f.pmf(k))) == approx((expected, expected))


def test_supports_that_differ_and_integrals_that_diverge():
    narrow, wide = stats.uniform(0, 1), stats.uniform(0, 2)
    assert theory.kullback_leibler(wide, narrow) == approx(np.log(2))
    assert theory.kullback_leibler(narrow, wide) == theory.pearson_chi2(narrow, wide) == np.inf
    assert theory.hellinger(narrow, wide) == approx(2 - 2**0.5)
    assert theory.hellinger(stats.norm(1e6), stats.norm()) == approx(2)
    with pytest.raises(ValueError, match="infinite"):
        theory.pearson_chi2(stats.expon(scale=0.5), stats.expon())
    with pytest.raises(ValueError, match="infinite"):
        theory.escort(stats.cauchy(), 2.5)


@pytest.mark.parametrize(
    "f",
    [stats.gamma(0.3), stats.cauchy(), stats.lognorm(2), stats.laplace(), stats.binom(9, 0.2)],
)
def test_the_entropy_at_one_is_shannons(f):
    assert theory.q_entropy(f, f, 1) == approx(f.entropy(), rel=1e-7)


@pytest.mark.parametrize("q", [0.5, 0.8, 1.3])
def test_the_escort_has_the_least_entropy_as_in_the_corrected_2_12(q):
    f, g, best = stats.norm(1, 2), stats.norm(0.5, 2.2), stats.norm(1, 2 * q**0.5)
    assert theory.escort(f, q)([-3, 1, 4]) == approx(best.pdf([-3, 1, 4]))
    z = q * integrate.quad(lambda x: f.pdf(x) ** (1 / q), -40, 40)[0] ** q
    gap = theory.q_entropy(g, f, q) - theory.q_entropy(best, f, q)
    assert theory.power_divergence(g, best, q) == approx(gap / z)


@pytest.mark.parametrize("q", LEVELS)
def test_the_exponential_matches_4_16_to_4_18(q):
    truth = ("exponential", {"rate": 2.5}, q)
    assert theory.raw_target(*truth) == approx({"rate": 2.5 / q})
    j, k = theory.j_and_k(*truth)
    assert j.item() == approx(-(q**3) / (2.5 * (2.5 / q) ** q))
    assert k.item() == approx(q * (q * q - 2 * q + 2) / (2 - q) ** 3 * (2.5 / q) ** (-2 * q))
    variance = (q * q - 2 * q + 2) / (q**5 * (2 - q) ** 3)
    assert theory.asymptotic_cov(*truth, corrected=False).item() == approx(2.5**2 * variance)
    assert theory.asymptotic_cov(*truth, transform=None).item() == approx((2.5 * q) ** 2 * variance)
    n = np.array([5, 100])
    assert theory.relative_efficiency(*truth, n) == approx(1 / (n * (1 / q - 1) ** 2 + variance))


@pytest.mark.parametrize("q", LEVELS)
def test_the_normal_matches_4_19_and_4_20(q):
    truth = ("normal", {"sd": 3.0}, q)
    assert theory.raw_target(*truth, **SCALE_ONLY) == approx({"mean": 0, "sd": 3 * q**0.5})
    j, k = theory.j_and_k(*truth, **SCALE_ONLY)
    assert j.item() == approx(-2 * (2 * np.pi) ** ((q - 1) / 2) * q ** (q / 2) * 3 ** (q - 3))
    of_sd = (3 - 2 * q + q * q) / (4 * (2 - q) ** 2.5 * q**1.5)
    assert k.item() / j.item() ** 2 == approx(9 * of_sd)
    expected = 1 / (2 * 20 * (1 - q**0.5) ** 2 + 2 * of_sd)
    assert theory.relative_efficiency(*truth, 20, **SCALE_ONLY) == approx(expected)
    both, of_mean = ("normal", {"mean": 5, "sd": 3}, q), (q * (2 - q)) ** -1.5
    for corrected, factor in [(False, 1), (True, 1 / q)]:
        cov = theory.asymptotic_cov(*both, corrected=corrected)
        assert cov == approx(9 * np.diag([of_mean, factor * of_sd]), abs=1e-7, rel=1e-6)


def test_the_best_q_matches_the_recomputed_values():
    best = theory.best_q("exponential", {"rate": 7}, [5, 25, 799])
    assert best == approx([1.1083, 1.0345, 1.0012], abs=1e-4)


@pytest.mark.parametrize("q", [0.7, 1.15])
@pytest.mark.parametrize(
    ("family", "params", "log_density"),
    [
        ("weibull", {"shape": 2, "scale": 3}, lambda x, a, s: stats.weibull_min.logpdf(x, a, 0, s)),
        ("gamma", {"shape": 4, "scale": 0.5}, lambda x, a, s: stats.gamma.logpdf(x, a, 0, s)),
        ("poisson", {"mean": 3}, stats.poisson.logpmf),
        ("poisson", {"mean": 60}, stats.poisson.logpmf),
    ],
)
def test_j_and_k_are_derivatives_of_the_lq_likelihood(family, params, log_density, q):
    if family == "poisson":
        x, widths = np.arange(250), 1.0
    else:
        log_x, step = np.linspace(-14, 3.2, 4000, retstep=True)
        x, widths = np.exp(log_x), step * np.exp(log_x)
    mass = widths * np.exp(log_density(x, *params.values()))
    target = np.array(list(theory.raw_target(family, params, q).values()))

    def lq(theta):
        return np.exp((1 - q) * log_density(x, *theta)) / (1 - q)

    def slope(function):
        steps = np.diag(1e-4 * target)
        return lambda t: np.array(
            [(function(t + d) - function(t - d)) / (2 * d.sum()) for d in steps]
        )

    psi = slope(lq)(target)
    assert psi @ mass == approx(0, abs=1e-6)
    j, k = theory.j_and_k(family, params, q)
    assert j == approx(slope(slope(lq))(target) @ mass, rel=1e-4)
    assert k == approx((psi * mass) @ psi.T, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "truth", "params"),
    [
        ("gamma", stats.gamma(3, scale=2), {"shape": 3, "scale": 2}),
        ("poisson", stats.poisson(4), {"mean": 4}),
    ],
)
@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.filterwarnings("ignore:.*doubtful one:steadyfit.FitWarning")
def test_the_covariance_is_that_of_simulated_fits(family, truth, params, corrected):
    x = truth.rvs((2000, 400), random_state=np.random.default_rng(1))
    fits = sf.fit_many(x, family, method=sf.MLq(0.75, corrected=corrected))
    simulated = 400 * np.atleast_2d(np.cov(list(fits.params.values())))
    # A variance from 2,000 fits has an error of 3%.
    assert theory.asymptotic_cov(family, params, 0.75, corrected=corrected) == approx(
        simulated, rel=0.13
    )


@pytest.mark.parametrize(
    ("family", "params", "q", "options"),
    [
        ("normal", {"mean": 0, "sd": 1}, 2.0, {}),
        ("normal", {"mean": 0, "sd": 1}, 2.5, {"corrected": False}),
        ("exponential", {"rate": 1}, 2.0, {"corrected": False}),
        ("poisson", {"mean": 3}, 1.6, {"corrected": False}),
        ("gamma", {"shape": 0.4, "scale": 1}, 0.5, {"corrected": False}),
        ("gamma", {"shape": 0.4, "scale": 1}, 0.7, {"transform": None}),
    ],
)
def test_an_infinite_variance_is_refused(family, params, q, options):
    with pytest.raises(ValueError, match="no finite"):
        theory.asymptotic_cov(family, params, q, **options)


def test_the_optimal_widths_and_weight():
    best = theory.amise_optimum([10, 20, 50, 1000])
    assert best["alpha"] == approx([0.3630, 0.3419, 0.3150, 0.2357], abs=1e-4)
    assert best["bin_width"] == approx([1.6203, 1.2860, 0.9476, 0.3491], abs=1e-4)
    assert best["bandwidth"] == approx([0.6683, 0.5818, 0.4844, 0.2661], abs=1e-4)
    assert theory.amise_optimum(1, kernel="epanechnikov")["bandwidth"] == approx(2.3449, abs=1e-4)
    for density, option in [
        ("histogram", "bin_width"),
        ("kernel", "bandwidth"),
        ("mixed", "alpha"),
    ]:
        found = optimize.minimize_scalar(
            lambda v, d=density, o=option: theory.amise(d, 50, cross_term=False, **{o: v}),
            bounds=(0.01, 1),
        )
        assert found.x == approx(best[option][2], abs=1e-4)


def test_the_gaussian_cross_term_has_its_closed_form():
    n, b, h = 40, 0.9, np.array([0.01, 0.4, 3.0])
    r, bend = b / h, 3 / (8 * np.pi**0.5)
    overlap = 2 * stats.norm.cdf(r) - 1 - 2 * (stats.norm.pdf(0) - stats.norm.pdf(r)) / r
    options = {"bin_width": b, "bandwidth": h, "alpha": 0.5}
    gap = theory.amise("mixed", n, **options) - theory.amise(
        "mixed", n, cross_term=False, **options
    )
    assert 2 * gap == approx(overlap / (n * b) + (b * h) ** 2 * bend / 24)


def test_the_mixtures_amise_is_its_exact_error_in_a_large_sample():
    n, b, h, per_bin = 1e7, 0.016, 0.096, 20
    x = (np.arange(-400 * per_bin, 400 * per_bin) + 0.5) * b / per_bin
    f, dx = stats.norm.pdf(x), b / per_bin
    u = np.arange(-8 * per_bin, 8 * per_bin + 1) * dx
    kernel = np.maximum(1 - (u / h) ** 2, 0)
    kernel /= kernel.sum() * dx
    binned = np.repeat(f.reshape(-1, per_bin).mean(axis=1), per_bin)
    mean = (binned + np.convolve(f, kernel * dx, "same")) / 2
    one_row = [((u + at > 0) & (u + at < b)) / b + kernel for at in (np.arange(per_bin) + 0.5) * dx]
    # Every AMISE leaves out the variance's last term, −∫f²/n.
    variance = np.mean([(row**2).sum() / 4 for row in one_row]) * dx / n
    exact = ((mean - f) ** 2).sum() * dx + variance
    ours = theory.amise("mixed", n, bin_width=b, bandwidth=h, alpha=0.5, kernel="epanechnikov")
    assert ours == approx(exact, rel=0.002)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.q_log(-1, 0.5), "0 or more"),
        (lambda: theory.power_divergence([1], [1], np.nan), "q must be"),
        (lambda: theory.hellinger([0.5, 0.6], [0.5, 0.5]), "add up to 1"),
        (lambda: theory.hellinger([1], [0.5, 0.5]), "1 and 2"),
        (lambda: theory.hellinger(stats.norm(), stats.poisson(1)), "one kind"),
        (lambda: theory.hellinger(stats.norm(0, -1), stats.norm()), "check its parameters"),
        (lambda: theory.raw_target("normal", {"sd": 1}, 0.8), "true value for mean"),
        (lambda: theory.raw_target("normal", {"mean": 0, "sigma": 1}, 0.8), "Unknown normal"),
        (lambda: theory.raw_target("exponential", {"rate": -1}, 0.8), "positive number"),
        (lambda: theory.j_and_k("normal", {"mean": 1, "sd": 1}, 1, **SCALE_ONLY), "is fixed at"),
        (lambda: theory.relative_efficiency("poisson", {"mean": 1}, [1, 0], 5), "q must be"),
        (lambda: theory.amise("kernal", 10), "Did you mean 'kernel'"),
        (lambda: theory.amise("mixed", 10, alpha=2), "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
