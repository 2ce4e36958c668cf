"""What every model owes its users, whichever entry point they call."""

from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as G
from pytest import approx

import steadyfit as sf
from steadyfit.inference.status import Status

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def table(n, seed=0):
    """Columns for every model. The first twentieth of the rows are junk in each response."""
    rng, junk = G(seed), n // 20
    x = rng.normal(size=n)
    rows = pd.DataFrame(
        {
            "x": x,
            "real": 1 + x + rng.normal(size=n),
            "long": x + rng.standard_t(3, n),
            "positive": rng.gamma(3, np.exp(0.3 * x)),
            "count": rng.poisson(np.exp(1 + 0.3 * x)).astype(float),
        }
    )
    rows.iloc[:junk, 1:] = rng.integers(500, 900, (junk, 4))
    rows["failed"] = (rng.random(n) < 0.8) | (np.arange(n) < junk)
    rows["two"] = rows.real + 12 * (rng.random(n) < 0.4)
    rows["bent"] = rows.real - x + 20 / (1 + np.exp(-3 * x))
    rows["peak"] = rng.poisson(5 + 30 * np.exp(-x * x)) + rows["count"] * (np.arange(n) < junk)
    return rows


class Case(NamedTuple):
    response: str
    fit: object
    shifts: bool = True
    scales: bool = True
    # A curve takes arrays in memory, with no counts or sampling weights.
    takes_frames: bool = True


def one(column, family, **options):
    return lambda rows, **more: sf.fit(rows, family, column=column, **options, **more)


def line(column, family, **options):
    return lambda rows, **more: sf.regress(f"{column} ~ x", rows, family, **options, **more)


def joint(column, family):
    def fit(rows, **more):
        columns = [name for name in rows.columns if name in ("x", column, "w", "k")]
        return sf.fit(rows[columns], family, **more)

    return fit


def curve(column, name, **options):
    return lambda rows: sf.curve_fit(name, rows.x, rows[column], **options)


CASES = {
    "normal": Case("real", one("real", "normal")),
    "long tail": Case("long", one("long", "normal")),
    "student_t": Case("long", one("long", "student_t")),
    "weibull": Case("positive", one("positive", "weibull"), shifts=False),
    "poisson": Case("count", one("count", "poisson"), shifts=False, scales=False),
    "fixed q": Case("real", one("real", "normal", method=sf.MLq(0.8))),
    "linear": Case("real", line("real", "normal")),
    "linear, long tail": Case("long", line("long", "normal")),
    "linear, student_t": Case("long", line("long", "student_t")),
    "linear, dispersion": Case("real", line("real", "normal", dispersion="~ x")),
    "linear, fixed q": Case("real", line("real", "normal", method=sf.MLq(0.8))),
    "gamma regression": Case("positive", line("positive", "gamma"), shifts=False),
    "poisson regression": Case("count", line("count", "poisson"), shifts=False, scales=False),
    "censored regression": Case(
        "positive", line("Surv(positive, failed)", "weibull"), shifts=False
    ),
    "mixture": Case("two", one("two", sf.Mixture("normal", 2))),
    "multivariate": Case("real", joint("real", "multivariate_normal")),
    "multivariate mixture": Case("two", joint("two", sf.Mixture("multivariate_normal", 2))),
    "curve": Case("bent", curve("bent", "logistic"), takes_frames=False),
    "curve, fixed q": Case(
        "bent", curve("bent", "logistic", method=sf.MLq(0.8)), takes_frames=False
    ),
    "curve of counts": Case(
        "peak", curve("peak", "gaussian", family="poisson"), False, False, False
    ),
}
OF_FRAMES = {name: case for name, case in CASES.items() if case.takes_frames}
EVERY_MODEL = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
MODELS_OF_FRAMES = pytest.mark.parametrize("case", OF_FRAMES.values(), ids=OF_FRAMES)


def flat(values):
    return np.concatenate([np.ravel(value) for value in values.values()])


def assert_same(found, expected, within=1e-3):
    """Estimates agree to this many standard errors."""
    errors = flat(expected.se)
    assert (np.abs(flat(found.params) - flat(expected.params)) <= within * errors).all()
    assert flat(found.se) == approx(errors, rel=10 * within)
    assert (found.status, found.q) == (expected.status, expected.q)


@EVERY_MODEL
def test_every_result_offers_the_same(case):
    result = case.fit(table(200))
    assert result.outliers[:10].all() and result.outliers[10:].sum() <= 1
    assert result.weights[:10].max() < 1e-6 < np.median(result.weights)
    assert result.status in {status.label for status in Status}
    assert (result.status == "ok") == (not result.notes) and 0 < result.q <= 1
    assert result.to_dict()["n_outliers"] == result.outliers.sum()
    assert all(0 < error < np.inf for error in result.bootstrap(30).se.values())
    assert callable(result.plot) and callable(result.report)


@pytest.mark.parametrize("n", [200, 9000])
@EVERY_MODEL
def test_row_order_changes_nothing(case, n):
    rows = table(n, 1)
    expected = case.fit(rows)
    for order in (G(2).permutation(n), rows[case.response].argsort().to_numpy()):
        found = case.fit(rows.iloc[order])
        assert_same(found, expected, 5e-3)
        assert (found.outliers == expected.outliers[order]).all()


@pytest.mark.parametrize(("factor", "shift"), [(1e-100, 0), (1e100, 0), (3, 1e9)])
@EVERY_MODEL
def test_units_and_origin_change_no_verdict(case, factor, shift):
    rows = table(200, 3)
    # A float must hold the square of a curve's derivatives, whose units may be those of x times y.
    moved = rows.assign(x=rows.x * factor ** (1 if case.takes_frames else 0.3) + shift)
    if case.scales:
        moved[case.response] = rows[case.response] * factor + shift * case.shifts
    found, expected = case.fit(moved), case.fit(rows)
    assert (found.status, found.q) == (expected.status, expected.q)
    assert (found.outliers == expected.outliers).all()
    assert found.weights == approx(expected.weights, abs=1e-4)


@MODELS_OF_FRAMES
def test_counts_equal_repeated_rows(case):
    rows, counts = table(150, 4), G(5).integers(0, 4, 150)
    repeated = case.fit(rows.loc[rows.index.repeat(counts)].reset_index(drop=True))
    counted = case.fit(rows.assign(k=counts), counts="k")
    assert_same(counted, repeated)
    assert (counted.n, counted.n_outliers) == (repeated.n, repeated.n_outliers)
    assert (counted.outliers.repeat(counts) == repeated.outliers).all()


@MODELS_OF_FRAMES
def test_the_scale_of_sampling_weights_changes_nothing(case):
    rows, weights = table(200, 6), G(7).uniform(0.2, 3, 200)
    expected = case.fit(rows.assign(w=weights), weights="w")
    for factor in (1e-9, 1e9):
        assert_same(case.fit(rows.assign(w=weights * factor), weights="w"), expected)
    assert expected.outliers[:10].all()
    # With weights the errors are the sandwich's, which a mixture's otherwise are not.
    assert_same(case.fit(rows.assign(w=7.0), weights="w"), case.fit(rows), 0.02)


@MODELS_OF_FRAMES
def test_bad_weights_are_refused_and_missing_ones_skipped(case):
    rows = table(100, 8).assign(w=1.0)
    for wrong, message in ((-1, "not negative"), (np.inf, "finite")):
        with pytest.raises(sf.DataError, match=message):
            case.fit(rows.assign(w=np.r_[wrong, np.ones(99)]), weights="w")
    with pytest.raises(sf.DataError, match="no row counts"):
        case.fit(rows.assign(w=0.0), weights="w")
    rows.loc[50, "w"] = np.nan
    found = case.fit(rows, weights="w")
    assert (found.n, found.n_missing, found.weights[50]) == (99, 1, 0)
    assert_same(found, case.fit(rows.drop(50), weights="w"))


@MODELS_OF_FRAMES
def test_dask_equals_memory(case):
    rows = table(9000, 9)
    found, expected = case.fit(dd.from_pandas(rows, npartitions=4)), case.fit(rows)
    assert_same(found, expected, 0.01)
    assert (np.asarray(found.outliers.compute()) == expected.outliers).all()


@pytest.mark.parametrize("name", ["normal", "long tail", "student_t", "weibull", "poisson"])
def test_a_stream_equals_memory(name, tmp_path):
    case, rows = CASES[name], table(9000, 10)
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=1000)
    found, expected = case.fit(tmp_path / "rows.parquet"), case.fit(rows)
    assert_same(found, expected, 0.01)
    assert (found.outliers == expected.outliers).all()


SAMPLES = {
    "clean": lambda rng, n: rng.normal(size=n),
    "dirty": lambda rng, n: rng.normal(size=n) + 5 * (rng.random(n) < 0.1),
    "skewed": lambda rng, n: rng.lognormal(0, 0.8, n),
    "two modes": lambda rng, n: rng.normal(size=n) + 7 * (rng.random(n) < 0.3),
}


@pytest.mark.parametrize("n", [15, 300, 9000])
@pytest.mark.parametrize("kind", SAMPLES)
def test_one_column_has_one_answer(kind, n):
    for seed in range(3):
        z = SAMPLES[kind](G(seed), n)
        single, flat_line = sf.fit(z, "normal"), sf.regress("z ~ 1", {"z": z})
        narrow = sf.fit(z[:, None], "multivariate_normal")
        for other, mean in ((flat_line, "Intercept"), (narrow, "mean")):
            assert np.ravel(other.params[mean])[0] == approx(single.params["mean"], abs=1e-6)
            assert (other.status, other.q) == (single.status, single.q)
            assert (other.outliers == single.outliers).all()
        assert np.sqrt(narrow.params["cov"][0, 0]) == approx(single.params["sd"], rel=1e-6)
