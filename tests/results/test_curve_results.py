"""What a fitted curve offers: bands, verdicts, groups, saving, plots and the report."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.random import default_rng as G
from pytest import approx
from scipy import stats

import steadyfit as sf

X = np.linspace(0, 10, 40)
Y = 3 + 2 * X + 0.5 * G(0).normal(size=40) + 20 * np.isin(range(40), [6, 31])


def line(x, a, b):
    return a + b * x


def groups(f=line):
    x, y = np.r_[X, X, 1.0], np.r_[Y, 2 * Y[::-1], 1.0]
    with pytest.warns(sf.FitWarning, match="no fit: 1"):
        return sf.curve_fit(f, x, y, by=["<b>"] * 40 + ["a"] * 40 + ["lone"])


def test_intervals_and_bands_are_the_textbook_ones_for_a_line():
    fit, x, y = sf.curve_fit(line, X, Y), np.delete(X, [6, 31]), np.delete(Y, [6, 31])
    known, t, new = stats.linregress(x, y), stats.t.ppf(0.95, 36), np.array([-2.0, 5.0])
    s = np.sqrt(np.sum((y - line(x, known.intercept, known.slope)) ** 2) / 36)
    leverage = 1 / 38 + (new - x.mean()) ** 2 / (38 * x.var())
    assert fit.conf_int(0.9)["b"] == approx(known.slope + t * known.stderr * np.array([-1, 1]))
    for kind, own in ("confidence", 0), ("prediction", 1):
        band = fit.predict(new, interval=kind, level=0.9)
        assert band.high - band.value == approx(t * s * np.sqrt(own + leverage), rel=1e-5)
    assert [*fit.mle.values()] == approx(np.polyfit(X, Y, 1)[::-1])
    assert fit.bootstrap(200).se["b"] == approx(known.stderr, rel=0.3)


def test_new_rows_are_judged_alone_by_the_frozen_rule():
    fit = sf.curve_fit(line, X, Y)
    assert (fit.is_outlier(X, Y) == fit.outliers).all()
    x, y = [5, 5, 5, np.nan, 5], [13.5, 17, np.nan, 99, np.inf]
    assert fit.is_outlier(x, y).tolist() == [False, True, False, False, True]
    assert [fit.is_outlier(*row)[0] for row in zip(x, y, strict=True)] == [0, 1, 0, 0, 1]
    with pytest.raises(sf.DataError, match="Pair them up"):
        fit.is_outlier([1, 2], [1, 2, 3])


def test_new_rows_need_a_sigma_if_the_fit_had_one():
    fit = sf.curve_fit(line, X, Y, sigma=0.5)
    assert fit.is_outlier([5, 5], [17, 17], sigma=[0.5, 5]).tolist() == [True, False]
    with pytest.raises(ValueError, match="need sigma="):
        fit.predict([1], interval="prediction")


def test_groups_equal_single_fits():
    fits, single = groups(), sf.curve_fit(line, X, 2 * Y[::-1])
    assert fits.status.tolist() == ["ok", "ok", "no fit"]
    assert (fits.params["b"][1], fits.conf_int()["b"][0][1]) == (
        single.popt[1],
        single.conf_int()["b"][0],
    )
    assert np.flatnonzero(fits.outliers).tolist() == [6, 31, 48, 73]
    assert fits.is_outlier([1, 1], [5, 5], by=["<b>", "a"]).tolist() == [False, True]
    assert fits.to_frame().shape == (3, 7)
    with pytest.raises(sf.DataError, match="Group lone: 2 parameters"):
        fits["lone"]


def test_a_saved_curve_does_what_the_fit_did(tmp_path):
    fit, path = sf.curve_fit(line, X, Y, fixed={"a": 3}), tmp_path / "fit.json"
    fit.save(path)
    saved, grid = sf.load(path, function=line), np.linspace(0, 30, 500)
    assert saved.conf_int() == fit.conf_int() and (saved[1] == fit.pcov).all()
    assert np.array_equal(*(f.predict(X, interval="prediction") for f in (saved, fit)))
    assert np.array_equal(*(f.is_outlier(0 * grid + 12, grid) for f in (saved, fit)))
    with pytest.raises(sf.DataError, match="function=f"):
        sf.load(path)
    for other in lambda x, a, b: b + a * x, lambda x: x:
        with pytest.raises(sf.DataError, match="not the line that was fitted"):
            sf.load(path, function=other)


def test_saved_groups_judge_new_rows(tmp_path):
    (fits := groups()).save(tmp_path / "fits.json")
    saved = sf.load(tmp_path / "fits.json", function=line)
    assert saved.params["b"] == approx(fits.params["b"], nan_ok=True)
    assert saved.is_outlier([1, 1], [5, 5], by=["<b>", "a"]).tolist() == [False, True]
    with pytest.raises(sf.DataError, match="label 'lone'"):
        saved.is_outlier([1], [5], by=["lone"])


def test_a_file_of_format_1_still_opens():
    # The treated rows of Treloar's puromycin data.
    folder = Path(__file__).parents[1] / "saving" / "format_1"
    saved = sf.load(folder / "curve.json")
    assert saved.predict(0.06412) == approx(212.68 / 2, rel=1e-4)
    assert saved.is_outlier([0.5, 0.5], [190, 90]).tolist() == [False, True]
    # Two simulated curves that level off at 200 and 100.
    saved = sf.load(folder / "curves.json")
    assert next(iter(saved.params.values())) == approx([200, 100], rel=0.05)
    assert saved.is_outlier([9, 9], [90, 90], by=["low", "high"]).tolist() == [False, True]


def test_the_plot_shows_the_curve_and_the_outliers():
    fit = sf.curve_fit(line, X, Y)
    drawn = {a.get_label(): a.get_xydata().T for a in fit.plot(figure=Figure()).axes[0].lines}
    assert sorted(drawn["outliers"][1]) == approx(Y[[6, 31]])
    assert drawn["the fit"][1] == approx(line(drawn["the fit"][0], *fit.popt))


def test_reports_list_the_outliers_and_escape_labels():
    fits = groups()
    page = fits.report()
    assert "4 of the 80 rows" in page and "&lt;b&gt;" in page and ">73<" in page
    plane = sf.curve_fit(lambda x, a, b, c: a + b * x[0] + c * x[1], [X, np.cos(X)], Y)
    assert "2 of the 40 rows" in plane.report()
    json.dumps([fits.to_dict(), plane.to_dict()], allow_nan=False)
