"""Minimum Hellinger distance against recomputed published values and exact quadrature."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import steadyfit as sf

PAK = sf.datasets.pak()
NEWCOMB = sf.datasets.newcomb()
KNOWN_SCALE = {"bandwidth": 1.06 * 10**-0.2, "bin_width": 3.5 * 10 ** (-1 / 3)}


def robust_scale(x):
    return stats.median_abs_deviation(x, scale="normal")


def as_printed(x, fixed=None, **options):
    return sf.fit(x, "normal", method=sf.Hellinger(smooth_model=False, **options), fixed=fixed)


@pytest.mark.parametrize(
    ("bin_edge", "means"),
    [(None, (0.07675, 0.06720, 0.06673, 0.04772)), (0, (0.07675, 0.08265, 0.08284, 0.06398))],
)
def test_paks_worked_example(bin_edge, means):
    for alpha, mean in zip((0, 0.345, "amise", 1), means, strict=True):
        options = KNOWN_SCALE | {"alpha": alpha, "bin_edge": bin_edge}
        result = as_printed(PAK, {"sd": 1}, density="mixed", **options)
        assert result.params["mean"] == approx(mean, abs=2e-5)


@pytest.mark.parametrize(("n", "alpha"), [(10, 0.3630), (20, 0.3419), (50, 0.3150), (1000, 0.2357)])
def test_paks_weight_and_widths(n, alpha):
    x = np.random.default_rng(n).normal(5, 3, n)
    tuning, s = as_printed(x, density="mixed").tuning, robust_scale(x)
    assert tuning["alpha"] == approx(alpha, abs=1e-4)
    assert tuning["bandwidth"] == approx(1.06 * s * n**-0.2)
    assert tuning["bin_width"] == approx(3.5 * s * n ** (-1 / 3))


def outcome(result):
    return (*result.params.values(), result.tuning["affinity"])


@pytest.mark.parametrize(
    ("x", "expected", "tolerance"),
    [(PAK, (0.07368, 0.70948, 0.94584), 2e-5), (NEWCOMB, (27.7321, 5.0207, 0.98221), 2e-4)],
)
def test_the_smoothed_model(x, expected, tolerance):
    method = sf.Hellinger(bandwidth=1.06 * robust_scale(x) * len(x) ** -0.2)
    result = sf.fit(x, "normal", method=method)
    assert outcome(result) == approx(expected, abs=tolerance)
    assert result.distance == approx((1 - expected[2]) ** 0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("x", "expected"),
    [(NEWCOMB, (27.7419, 4.9690, 0.97559)), (NEWCOMB[NEWCOMB > 0], (27.7428, 5.0278, 0.99249))],
)
def test_ferraris_table_2(x, expected):
    result = as_printed(x, kernel="epanechnikov", bandwidth=0.5 * robust_scale(x))
    assert outcome(result) == approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("density", "expected"),
    [("kernel", (27.7321, 5.4192)), ("histogram", (27.5219, 5.0872)), ("mixed", (27.6796, 5.3753))],
)
def test_newcomb_as_printed(density, expected):
    assert outcome(as_printed(NEWCOMB, density=density))[:2] == approx(expected, abs=2e-4)


def test_counts():
    x = np.repeat([0, 1, 2, 91], [23, 7, 3, 1])
    plain = sf.fit(x, "poisson", method=sf.Hellinger(smooth_model=False))
    assert plain.params["mean"] == approx(0.363671, abs=1e-5)
    assert plain.outliers.nonzero()[0].tolist() == [33]

    def penalised(mean):
        p = stats.poisson.pmf([0, 1, 2], mean)
        return np.sum((np.sqrt(np.array([23, 7, 3]) / 33) - np.sqrt(p)) ** 2) + (1 - p.sum()) / 2

    default = sf.fit(x, "poisson", method=sf.Hellinger())
    best = optimize.minimize_scalar(penalised, bounds=(0.1, 1), options={"xatol": 1e-9}).x
    assert default.params["mean"] == approx(best, abs=1e-5)
    assert default.outliers.nonzero()[0].tolist() == [33]


# The working-scale distribution for (location, log scale), and the same from a fit's parameters.
MODELS = {
    "normal": (stats.norm, lambda mean, sd: (mean, np.log(sd))),
    "weibull": (stats.gumbel_l, lambda shape, scale: (np.log(scale), -np.log(shape))),
}


def exact_fit(y, standard, kernel, h, b, alpha, smooth):
    """Maximise the affinity by Gauss's rule between all the kinks and jumps of the estimate."""
    edges = np.median(y) + b * (np.arange(-40, 40) + 0.5)
    cuts = np.unique(np.r_[np.arange(-14, 14, 0.25), y - h, y + h, edges])
    cuts = cuts[np.abs(cuts) < 14]
    u, w = np.polynomial.legendre.leggauss(16)
    # Bunching the nodes at both ends takes care of the square root at an edge of the support.
    u, w = np.sin(np.pi * u / 2), w * np.pi / 2 * np.cos(np.pi * u / 2)
    half = np.diff(cuts)[:, None] / 2
    t, w = (cuts[:-1, None] + half * (1 + u)).ravel(), (half * w).ravel()
    if kernel == "gaussian":
        shape, (v, vw) = stats.norm.pdf, np.polynomial.hermite_e.hermegauss(30)
    else:
        shape, (v, vw) = lambda z: 0.75 * (1 - z * z).clip(0), np.polynomial.legendre.leggauss(12)
        vw = vw * shape(v)
    bins = np.searchsorted(edges, t).clip(1, len(edges) - 1)
    histogram = np.histogram(y, edges)[0][bins - 1] / (len(y) * b)
    estimate = alpha * histogram + (1 - alpha) * shape((t[:, None] - y) / h).mean(axis=1) / h

    def loss(theta):
        model = standard(theta[0], np.exp(theta[1]))
        f = model.pdf(t)
        if smooth:
            binned = np.diff(model.cdf(edges))[bins - 1] / b
            f = alpha * binned + (1 - alpha) * model.pdf(t[:, None] - h * v) @ vw / vw.sum()
        return -w @ np.sqrt(f * estimate)

    with np.errstate(all="ignore"):
        return optimize.minimize(loss, [0.0, 0.0], jac="3-point", options={"gtol": 1e-8}).x


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("alpha", [0, 0.4, 1])
@pytest.mark.parametrize(
    ("family", "kernel", "h"),
    [("normal", "gaussian", 0.5), ("normal", "epanechnikov", 0.6), ("weibull", "gaussian", 0.45)],
)
def test_the_lattice_agrees_with_exact_quadrature(family, kernel, h, alpha, smooth):
    standard, to_theta = MODELS[family]
    y = np.r_[standard.rvs(size=28, random_state=3), 5.5, 7.0]
    method = sf.Hellinger(
        density="mixed", kernel=kernel, bandwidth=h, bin_width=1.1, alpha=alpha, smooth_model=smooth
    )
    found = sf.fit(y if family == "normal" else np.exp(y), family, method=method).params
    expected = exact_fit(y, standard, kernel, h, 1.1, alpha, smooth)
    assert to_theta(**found) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("n", [60, 10_000])
def test_the_density_estimate_is_scipys(n):
    x = np.random.default_rng(0).lognormal(1, 0.5, n)
    result = sf.fit(x, "lognormal", method=sf.Hellinger())
    kde = stats.gaussian_kde(np.log(x), result.tuning["bandwidth"] / np.log(x).std(ddof=1))
    points = np.array([1.0, 2.5, 6.0])
    assert result.density(points) == approx(kde(np.log(points)) / points, rel=1e-3)
    assert result.density([-1.0, 1e9]).tolist() == [0, 0]
    grid = np.geomspace(0.05, 100, 4000)
    mixed = sf.fit(x, "lognormal", method=sf.Hellinger(density="mixed")).density(grid)
    assert integrate.trapezoid(mixed, grid) == approx(1, abs=2e-3)


def test_the_search_beats_every_weight_on_a_grid():
    x = np.random.default_rng(5).normal(size=40)
    found = as_printed(x, density="mixed", alpha="search")
    rivals = [as_printed(x, density="mixed", alpha=alpha) for alpha in np.linspace(0, 1, 51)]
    assert found.distance <= min(rival.distance for rival in rivals) + 1e-7


def test_the_plug_in_finds_the_roughness_of_two_humps():
    rng, n = np.random.default_rng(0), 200_000
    x = rng.normal(size=n) + 3 * (rng.random(n) < 0.4)
    grid, step = np.linspace(-8, 11, 4000, retstep=True)
    f = 0.6 * stats.norm.pdf(grid) + 0.4 * stats.norm.pdf(grid - 3)
    slope, bend = (np.sum(np.diff(f, k) ** 2) / step ** (2 * k - 1) for k in (1, 2))
    tuning = as_printed(x, density="mixed", bandwidth="plug-in", bin_width="plug-in").tuning
    assert tuning["bandwidth"] == approx((2 * np.pi**0.5 * n * bend) ** -0.2, rel=0.03)
    assert tuning["bin_width"] == approx((6 / (n * slope)) ** (1 / 3), rel=0.03)
