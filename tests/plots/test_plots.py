import io
import re
import subprocess
import sys
import typing
import warnings

import matplotlib
import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

import steadyfit as sf
from steadyfit import plots
from steadyfit.data.source import InMemory
from steadyfit.datasets import newcomb
from steadyfit.plots import subjects, turnbull
from steadyfit.plots.extremes import most_extreme


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def line(ax, label):
    (found,) = (item for item in ax.lines if item.get_label() == label)
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def texts(ax):
    return [text.get_text().replace("\n", " ") for text in ax.texts]


def draw(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=40)


def test_curves_are_the_fit_and_the_mle_on_the_scale_of_the_bars(ax):
    x = newcomb()
    fit = sf.fit(x, "normal")
    assert plots.density(fit, ax=ax) is ax
    width = ax.patches[0].get_width()
    at, height = line(ax, "normal fit")
    np.testing.assert_allclose(height, 64 * width * fit.dist.pdf(at), atol=1e-3)
    at, height = line(ax, "plain MLE")
    expected = 66 * width * scipy.stats.norm(x.mean(), x.std()).pdf(at)
    np.testing.assert_allclose(height, expected, atol=1e-3)
    assert sum(bar.get_height() for bar in ax.patches) == 65
    assert texts(ax) == ["1 outlier at −44"]
    # Whole numbers fall evenly into the bins, and never on an edge.
    assert width == pytest.approx(round(width)) and ax.patches[0].get_x() % 1 == 0.5


@pytest.mark.parametrize("n", [300, 600_000])
@pytest.mark.parametrize("plot", [plots.density, plots.qq, plots.weights])
def test_huge_and_impossible_values_are_counted_at_the_edge(ax, plot, n):
    bulk = np.random.default_rng(0).gamma(5, 2, n)
    plot(sf.fit(np.r_[bulk, 1e9, 1e6, -1e4, np.nan], "gamma"), ax=ax)
    low, high = ax.get_ylim() if plot is plots.qq else ax.get_xlim()
    assert low < np.quantile(bulk, 0.01) and np.quantile(bulk, 0.99) < high < 100
    assert texts(ax) == ["1 outlier at −10,000", "2 outliers out to 1e9"]


def test_a_long_tail_is_not_called_outliers(ax):
    x = np.r_[np.random.default_rng(0).standard_t(2, 3000), 1e12]
    plots.density(sf.fit(x, "student_t"), ax=ax)
    assert re.fullmatch(r"\d+ values \(1 outlier\) out to 1e12", texts(ax)[1])


def test_a_large_samples_bars_are_exact(ax):
    x = np.random.default_rng(1).normal(size=50_000)
    plots.density(sf.fit(x, "normal"), ax=ax)
    bars = ax.containers[0]
    edges = [*(bar.get_x() for bar in bars), bars[-1].get_x() + bars[-1].get_width()]
    assert [bar.get_height() for bar in bars] == np.histogram(x, edges)[0].tolist()


@pytest.mark.parametrize(
    ("sd", "log", "scale"),
    [(1.5, None, "log"), (0.2, None, "linear"), (1.5, False, "linear"), (0.2, True, "log")],
)
def test_the_axis_is_logarithmic_for_skewed_data(ax, sd, log, scale):
    fit = sf.fit(np.random.default_rng(2).lognormal(3, sd, 400), "lognormal")
    assert plots.density(fit, ax=ax, log=log).get_xscale() == scale


def test_a_frequency_table_is_drawn_as_its_rows_would_be():
    values, counts = np.array([0, 1, 2, 3, 4, 500]), [109, 65, 22, 3, 1, 4]
    table, rows = Figure().subplots(2)
    fit = sf.fit(values, "poisson", counts=counts)
    plots.density(fit, ax=table)
    plots.density(sf.fit(np.repeat(values, counts), "poisson"), ax=rows)
    for ax in (table, rows):
        assert [bar.get_height() for bar in ax.patches] == counts[:5]
        assert texts(ax) == ["4 outliers out to 500"]
    at, height = line(table, "poisson fit")
    np.testing.assert_allclose(height, 200 * fit.dist.pmf(at.round()))


def test_junk_does_not_bend_the_qq_line(ax):
    bulk = scipy.stats.norm.ppf(np.arange(0.5, 400) / 400)
    fit = sf.fit(np.r_[bulk, np.linspace(50, 60, 100)], "normal")
    expected, observed = line(plots.qq(fit, ax=ax), "data")
    np.testing.assert_allclose(observed, bulk[~fit.outliers[:400]])
    assert np.abs(expected - observed)[10:-10].max() < 0.1


def test_weights_are_those_of_the_fit(ax):
    fit = sf.fit(newcomb(), "normal")
    at, height = line(plots.weights(fit, ax=ax), "data")
    known = dict(zip(newcomb(), fit.weights, strict=True))
    np.testing.assert_allclose(height, [known[x] for x in at])


def test_the_path_passes_through_fits_at_each_q(ax):
    plots.along_q(sf.fit(newcomb(), "normal"), "sd", ax=ax)
    levels, values = ax.lines[0].get_data()
    direct = [sf.fit(newcomb(), "normal", method=sf.MLq(q)).params["sd"] for q in levels[:5]]
    np.testing.assert_allclose(values[:5], direct, rtol=1e-4)


def test_censored_rows_give_kaplan_and_meiers_estimate():
    rng = np.random.default_rng(3)
    life, end = rng.exponential(size=(2, 150))
    x, censored = np.minimum(life, end), life > end
    cuts, shares = turnbull.distribution(x, np.where(censored, np.inf, x), np.ones(150))
    peer = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(x, censored))
    np.testing.assert_allclose(shares, peer.cdf.evaluate(cuts), atol=1e-4)


def test_binned_rows_give_their_running_shares(ax):
    bins = sf.Intervals([0, 10, 20, 30, 50], [10, 20, 30, 50, np.inf])
    at, shares = line(
        plots.density(sf.fit(bins, "gamma", counts=[15, 35, 28, 18, 4]), ax=ax), "data"
    )
    assert at.tolist() == [0, 10, 20, 30, 50]
    np.testing.assert_allclose(shares, [0, 0.15, 0.5, 0.78, 0.96], atol=1e-6)
    assert ax.get_xlim()[0] < 10 and ax.get_xlim()[1] > 50


def test_the_worst_rows_keep_their_places_across_pieces():
    x = np.random.default_rng(4).normal(size=1000)

    pieces = InMemory(np.array_split(x, 7))
    worst = most_extreme(pieces, lambda piece: (piece > 1, piece, piece), 5)
    assert (worst.count, worst.places.tolist()) == ((x > 1).sum(), np.argsort(-x)[:5].tolist())


def test_the_ranking_is_in_order(ax):
    ranking = sf.compare(newcomb(), ["gumbel", "normal", "laplace"])
    plots.ranking(ranking, ax=ax)
    assert tuple(label.get_text() for label in ax.get_yticklabels()) == ranking.families
    assert texts(ax) == ["best", *(f"{ranking.behind[name]:.1f}" for name in ranking.families[1:])]


@pytest.mark.parametrize(("count", "mark"), [(8, "1e6 ▶"), (10_000, "1 group at 1e6")])
def test_one_wild_group_does_not_flatten_the_others(ax, count, mark):
    x = np.random.default_rng(5).normal(size=(count, 30))
    x[2] += 1e6
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        plots.groups(sf.fit_many(x, "normal"), ax=ax)
    assert mark in texts(ax)
    assert max(ax.get_xlim() if count == 8 else ax.get_ylim()) < 5


def test_labels_stay_text(ax):
    names = ["$\\frac{$", "a $x$ b", "温度", "bell\a", "x" * 500]
    x = np.random.default_rng(6).normal(size=(5, 40))
    plots.groups(sf.fit_many(dict(zip(names, x, strict=True)), "normal"), ax=ax)
    draw(ax.figure)
    labels = ax.get_yticklabels()
    assert [label.get_text() for label in labels[:2]] == names[:2]
    assert not any(label.get_parse_math() for label in labels)
    assert max(len(label.get_text()) for label in labels) <= 20


def test_regression_points_are_the_rows(ax):
    rng = np.random.default_rng(7)
    x = rng.normal(size=100)
    y = 2 * x + rng.normal(size=100)
    y[:2] = 1e9
    fit = sf.regress("y ~ x", {"x": x, "y": y})
    leverage, score = line(plots.leverage(fit, ax=ax), "data")
    np.testing.assert_allclose(leverage, fit.leverage[~fit.outliers])
    np.testing.assert_allclose(score, fit.standardized_residuals[~fit.outliers])
    assert texts(ax) == ["2 outliers"] and ax.get_ylim()[1] < 20


def test_the_ellipse_holds_95_percent(ax):
    x = np.random.default_rng(8).multivariate_normal([1, 50], [[1, -6], [-6, 100]], 5000)
    x[:3, 0] = 1e9
    fit = sf.fit(x, "multivariate_normal")
    outline = np.array(line(plots.ellipses(fit, ax=ax), "fit (95%)")).T
    np.testing.assert_allclose(fit.mahalanobis(outline) ** 2, scipy.stats.chi2.ppf(0.95, 2))
    assert texts(ax) == ["3 outliers"]


def test_a_mixtures_far_outliers_are_counted_among_all_its_rows():
    x = np.random.default_rng(8).normal(size=(20_000, 2)) + 12 * (np.arange(20_000) % 2)[:, None]
    x[[5, 6, 7], 0] = 1e4, 2e5, 3e6
    ax = sf.fit(x, sf.Mixture("multivariate_normal", 2)).plot(figure=Figure()).axes[0]
    assert texts(ax) == ["3 outliers", "1: 50%", "2: 50%"]


RNG = np.random.default_rng(9)
GAMMA = RNG.gamma(3, 2, 200)
AWKWARD = {
    "hellinger": lambda: sf.fit(newcomb(), "normal", method=sf.Hellinger()),
    "plain": lambda: sf.fit(np.r_[GAMMA, 1e9], "normal", method=sf.MLq(1)),
    "scipy": lambda: sf.fit(GAMMA, scipy.stats.rayleigh),
    "fixed": lambda: sf.fit(GAMMA, "gamma", fixed={"shape": 3}),
    "truncated": lambda: sf.fit(GAMMA[GAMMA > 3], "gamma", truncated=(3, None)),
    "rounded": lambda: sf.fit(np.r_[(GAMMA / 3).round(), 90], "gamma", resolution=1),
    "censored": lambda: sf.fit(sf.Intervals.right_censored(GAMMA.clip(0, 8), GAMMA > 8), "weibull"),
    "offset": lambda: sf.fit(1e9 + GAMMA / 1e3, "normal"),
    "infinite": lambda: sf.fit(np.r_[GAMMA, np.inf, -np.inf, 1e300], "normal"),
    "exact": lambda: sf.regress("y ~ x", {"x": np.arange(20), "y": np.r_[np.arange(19), 99]}),
    "core alone": lambda: sf.fit(GAMMA**2, "normal", method=sf.MLq(tail="junk")),
    "amplified": lambda: sf.fit(GAMMA, "normal", method=sf.MLq(1.05)),
    "grid": lambda: sf.fit(newcomb(), "normal", method=sf.MLq("windham", grid=[0.7, 0.8])),
    "inspected": lambda: sf.fit(
        sf.Intervals(
            np.where(GAMMA[::-1] < GAMMA, GAMMA[::-1], np.nan),
            np.where(GAMMA[::-1] < GAMMA, np.nan, GAMMA[::-1]),
        ),
        "weibull",
    ),
    "one column": lambda: sf.fit(GAMMA[:, None], "multivariate_normal"),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_fits_are_drawn_without_changing_any_setting(case):
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        result = AWKWARD[case]()
    before = dict.copy(matplotlib.rcParams)
    figure = plots.overview(result, figure=Figure(), variable="$\\oops{$")
    draw(figure)
    assert dict.copy(matplotlib.rcParams) == before
    assert figure.axes
    for ax in figure.axes:
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        points = np.concatenate([item.get_xydata() for item in ax.lines])
        assert ((points >= (left, bottom)) & (points <= (right, top))).all(axis=1).any()


def test_without_axes_pyplot_gets_the_figure():
    code = (
        "import steadyfit as sf, steadyfit.plots as plots, matplotlib.pyplot as plt;"
        "fit = sf.fit(sf.datasets.newcomb(), 'normal');"
        "plt.switch_backend('agg');"
        "assert plots.qq(fit).figure is plt.gcf();"
        "assert plots.overview(fit) is plt.gcf() and plt.gcf().axes"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_mistakes_are_named(ax):
    fit = sf.fit(newcomb(), "normal")
    with pytest.raises(ValueError, match="sd"):
        plots.along_q(fit, "sdd", ax=ax)
    with pytest.raises(ValueError, match="no q"):
        plots.along_q(AWKWARD["hellinger"](), ax=ax)
    with pytest.raises(ValueError, match="positive"):
        plots.density(sf.fit(-GAMMA, "normal"), ax=ax, log=True)
    with pytest.raises(TypeError, match=r"ranking\.best"):
        plots.density(sf.compare(newcomb(), ["normal"]), ax=ax)
    with pytest.raises(TypeError, match="needs a Regression, not a Fit"):
        plots.residuals(fit, ax=ax)
    with pytest.raises(TypeError, match="result of fit"):
        plots.overview([1, 2, 3])


def test_intervals_are_whole_when_the_groups_nearly_agree(ax):
    x = np.random.default_rng(0).normal(size=200)
    fits = sf.fit_many([x, x + 1e-3, x + 2e-3], "normal")
    (low, high), (left, right) = fits.conf_int()["mean"], plots.groups(fits, ax=ax).get_xlim()
    assert left < low.min() and high.max() < right


@pytest.mark.parametrize("plot", [plots.density, plots.qq, plots.weights])
@pytest.mark.parametrize("side", [1, -1])
def test_censored_rows_show_no_value_that_is_not_in_the_data(ax, plot, side):
    # So few rows fail that the fitted median lies far beyond all of them.
    life, end = scipy.stats.norm.ppf(np.arange(0.5, 200) / 200, 100, 20), np.resize([60, 70], 200)
    x, censored = side * np.minimum(life, end), life > end
    rows = (sf.Intervals.right_censored if side > 0 else sf.Intervals.left_censored)(x, censored)
    plot(sf.fit(rows, "normal"), ax=ax)
    assert not texts(ax)
    assert np.isin(line(ax, "data")[plot is plots.qq], x).all()
    if plot is not plots.qq:
        assert set(line(ax, "censored")[0]) == {side * 60, side * 70}


def test_a_censored_outlier_is_marked_as_a_bound(ax):
    x = np.r_[scipy.stats.norm.ppf(np.arange(0.5, 100) / 100), 500]
    plots.density(sf.fit(sf.Intervals.right_censored(x, x > 99), "normal"), ax=ax)
    assert texts(ax) == ["1 outlier at 500 or more"]


def test_bars_follow_sampling_weights_and_edges_count_rows(ax):
    x, weights = np.r_[np.repeat([0, 1, 2, 3], [40, 30, 20, 10]), 500, 900], np.ones(102)
    weights[x == 1], weights[-2:] = 2, (7, 0)
    plots.density(sf.fit(x, "poisson", weights=1000 * weights), ax=ax)
    heights = np.array([bar.get_height() for bar in ax.patches])
    np.testing.assert_allclose(heights, np.array([40, 60, 20, 10]) * 101 / 137)
    assert texts(ax) == ["1 outlier at 500"] and ax.get_ylabel().startswith("weighted")


def test_a_kept_tail_heads_the_figure_and_is_drawn_as_data():
    x = scipy.stats.lognorm(0.8).ppf(np.arange(0.5, 500) / 500)
    with pytest.warns(sf.FitWarning, match="longer tail"):
        figure = sf.fit(x, "normal").plot(figure=Figure())
    assert figure.get_suptitle().startswith("Status: long tail")
    assert line(figure.axes[1], "data")[1].max() == x.max()


@pytest.mark.parametrize(("method", "count"), [(sf.MLq(), 2), (sf.MLq(1), 2), (sf.MLq(0.8), 4)])
def test_weights_and_the_path_are_drawn_only_where_they_tell_something(method, count):
    x = np.r_[scipy.stats.norm.ppf(np.arange(0.5, 100) / 100), 1e3]
    figure = sf.fit(x, "normal", method=method).plot(figure=Figure())
    labels = figure.axes[0].get_legend_handles_labels()[1]
    assert len(figure.axes) == count and not figure.get_suptitle()
    assert any(label.startswith("plain MLE") for label in labels) == (method.q != 1)


def test_the_default_is_no_point_on_the_path_of_all_rows(ax):
    fit = sf.fit(np.r_[scipy.stats.norm.ppf(np.arange(0.5, 100) / 100), 40], "normal")
    plots.along_q(fit, "sd", ax=ax)
    assert line(ax, "fit to kept rows")[1] == fit.params["sd"]
    assert fit.params["sd"] not in ax.lines[0].get_ydata()


def test_a_row_with_an_infinite_value_is_no_point(ax):
    x = np.random.default_rng(10).normal(size=(100, 2))
    x[0, 0] = np.inf
    plots.ellipses(sf.fit(x, "multivariate_normal"), ax=ax)
    points = np.concatenate([item.get_xydata() for item in ax.lines if item.get_marker() in "ox"])
    assert sorted(points[:, 1]) == sorted(x[1:, 1])


def test_results_have_all_that_plots_and_reports_read():
    x, y = np.random.default_rng(11).normal(size=(2, 60))
    for protocol, result in [
        (subjects.SampleFit, sf.fit(x, "normal")),
        (subjects.GroupFits, sf.fit_many([x, y], "normal")),
        (subjects.RankedFits, sf.compare(x, ["normal"])),
        (subjects.LinearFit, sf.regress("y ~ x", {"x": x, "y": y})),
        (subjects.NormalFit, sf.fit(np.c_[x, y], "multivariate_normal")),
        (subjects.ComparedMeans, sf.location_test(x, y)),
    ]:
        assert [name for name in typing.get_type_hints(protocol) if not hasattr(result, name)] == []


def test_fitting_loads_neither_matplotlib_nor_jinja():
    code = (
        "import sys, steadyfit as sf; repr(sf.fit(sf.datasets.newcomb(), 'normal'));"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
