"""Fits of Dask collections, against the same fits in memory."""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import steadyfit as sf
from steadyfit.families import FAMILIES
from steadyfit.families.own_scale import on_own_scale

N = 24_000
CHUNKS = (5000, 0, 11_000, 1, 7999)
METHODS = [sf.MLq(0.8), sf.MLq(), sf.Hellinger()]
JOINT = "multivariate_normal"


def start_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def client():
    with start_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        with dask.config.set(scheduler="threads"):
            yield
    else:
        client = request.getfixturevalue("client")
        with dask.config.set(scheduler=client), client.as_current():
            yield


class Watch:
    """A scheduler that counts passes, and the bytes that each returns."""

    def __init__(self):
        self.sizes = []

    def __call__(self, graph, keys, **options):
        result = dask.get(graph, keys)
        self.sizes.append(len(pickle.dumps(result)))
        return result


@pytest.fixture
def watch():
    with dask.config.set(scheduler=(watch := Watch())):
        yield watch


def values(n=N, seed=0):
    """Sorted, with junk in one stretch and some missing."""
    x = np.r_[
        np.linspace(200, 300, n // 20),
        np.sort(np.random.default_rng(seed).gamma(4.0, 2.0, n - n // 20)),
    ]
    x[7::1000] = np.nan
    return x


def table(n=N, seed=1):
    """Sorted by x, with junk first, and levels that most partitions lack."""
    rng = np.random.default_rng(seed)
    x, z = np.sort(rng.normal(size=n)), rng.normal(size=n)
    site = np.array(["d", "b", "c", "a"], dtype=object)[np.arange(n) * 4 // n]
    frame = pd.DataFrame({"x": x, "z": z, "site": site, "k": rng.integers(0, 40, n)})
    frame["y"] = 1 + 2 * x - z + (site == "b") + rng.normal(size=n)
    frame["days"] = rng.integers(1, 9, n)
    frame["count"] = rng.poisson(frame["days"] * np.exp(0.3 * z))
    frame["won"] = rng.binomial(frame["days"], 1 / (1 + np.exp(-z)))
    frame.loc[: n // 25, ["y", "count"]] += 40
    frame.loc[5::997, "z"] = np.nan
    frame.loc[9::991, "site"] = None
    return frame


def cut(frame, chunks=CHUNKS):
    """Return a Dask frame as files give it: unknown lengths, and an index that repeats."""
    ends = np.cumsum(chunks)
    parts = [
        frame[end - size : end].reset_index(drop=True)
        for size, end in zip(chunks, ends, strict=True)
    ]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=frame[:0])


def assert_same_fit(found, expected, share_of_se=0.0):
    assert list(found.params) == list(expected.params)
    assert_array_equal(found.n, expected.n)
    assert_array_equal(found.n_missing, expected.n_missing)
    for name, value in expected.params.items():
        allowed = 1e-8 * np.maximum(np.abs(value), 1) + share_of_se * expected.se[name]
        assert np.all(np.abs(found.params[name] - value) <= allowed), name
        assert_allclose(found.se[name], expected.se[name], rtol=1e-5 + share_of_se)


def assert_same_rows(found, expected):
    assert dask.is_dask_collection(found.weights) and dask.is_dask_collection(found.outliers)
    assert found.outliers.dtype == bool
    assert_allclose(found.weights.compute(), expected.weights, atol=1e-6)
    assert_array_equal(found.outliers.compute(), expected.outliers)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_one_sample(scheduler, method):
    x = values()
    expected = sf.fit(x, "gamma", method=method)
    found = sf.fit(da.from_array(x, (CHUNKS,)), "gamma", method=method)
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert str(found) == str(expected)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("lognormal", {"method": sf.MLq(0.9, corrected=False)}),
        ("gamma", {"truncated": (None, 400)}),
        (stats.nakagami, {"method": sf.MLq(0.8)}),
        ("negative_binomial", {}),
        ("negative_binomial", {"method": sf.Hellinger()}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*real tail:steadyfit.FitWarning")
def test_every_kind_of_family_reaches_the_workers(client, family, options):
    x = values().round() if family == "negative_binomial" else values()
    with dask.config.set(scheduler=client):
        found = sf.fit(da.from_array(x, 12_000), family, **options)
        expected = sf.fit(x, family, **options)
        assert_same_fit(found, expected)
        assert_same_rows(found, expected)


def test_collections_that_the_workers_hold(client):
    frame = table()
    with dask.config.set(scheduler=client), client.as_current():
        lazy = client.persist(cut(frame))
        z, k = (client.persist(da.from_array(frame[name].to_numpy(), 9000)) for name in "zk")
        plain = frame["z"].to_numpy(), frame["k"].to_numpy()
        for found, expected in [
            (sf.fit(z, "normal"), sf.fit(plain[0], "normal")),
            (sf.fit_many(z, "normal", by=k), sf.fit_many(plain[0], "normal", by=plain[1])),
            (sf.fit_many(lazy.z, "normal", by=lazy.k), sf.fit_many(frame.z, "normal", by=frame.k)),
            (sf.regress(z, k), sf.regress(*plain)),
            (sf.regress("y ~ x", lazy), sf.regress("y ~ x", frame)),
        ]:
            assert_same_fit(found, expected)
            assert_same_rows(found, expected)


def test_families_unpickle_as_themselves_so_that_kernels_are_reused():
    for family in FAMILIES.values():
        for density in family, on_own_scale(family):
            assert pickle.loads(pickle.dumps(density)) is density


def test_ranking(scheduler):
    x, families = values(), ["normal", "gamma", "weibull"]
    found, expected = sf.compare(cut(pd.DataFrame({"x": x})), families), sf.compare(x, families)
    assert str(found) == str(expected)


@pytest.mark.parametrize("n", [30, N])
def test_blocks_of_unknown_length(n):
    x = values()[:: N // n]
    lazy = da.from_array(x, n // 3)
    found, expected = sf.fit(lazy[lazy > 2], "gamma"), sf.fit(x[x > 2], "gamma")
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert_allclose(found.quantile([0.1, 0.9]), expected.quantile([0.1, 0.9]))


def test_results_for_rows_can_be_assigned_to_a_frame_from_files(tmp_path):
    frame = table()
    cut(frame).to_parquet(tmp_path, write_index=False)
    lazy = dd.read_parquet(tmp_path)
    for fit in (
        lambda data: sf.fit(data["y"], "normal", method=sf.MLq(0.5)),
        lambda data: sf.fit(data[["y", "z"]], JOINT, method=sf.MLq(0.8)),
        lambda data: sf.fit_many(data[["k", "y"]], "normal", by="k"),
        lambda data: sf.regress("y ~ x + site", data),
    ):
        assigned = lazy.assign(weight=fit(lazy).weights).compute()
        assert_array_equal(assigned["y"], frame["y"])
        assert_allclose(assigned["weight"], fit(frame).weights, atol=1e-6)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_samples_in_rows(scheduler, method):
    x = np.random.default_rng(2).normal(size=(50, 60))
    x[:20, :3] += 30
    found = sf.fit_many(da.from_array(x, ((20, 0, 30), 30)), "normal", method=method)
    expected = sf.fit_many(x, "normal", method=method)
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert str(found) == str(expected)
    assert str(found[31]) == str(expected[31])


@pytest.mark.parametrize(
    ("by", "method"), list(zip(["k", "site", ["site", "late"]], METHODS, strict=True))
)
def test_samples_by_label(scheduler, by, method):
    frame = table().assign(late=np.arange(N) % 2)[["y", *np.atleast_1d(by).tolist()]]
    frame = frame.fillna({"site": "a"}) if len(frame.columns) > 2 else frame
    frame["y"] = np.random.default_rng(3).normal(size=N) + 30 * (np.arange(N) < 200)
    found = sf.fit_many(cut(frame), "normal", by=by, method=method)
    expected = sf.fit_many(frame, "normal", by=by, method=method)
    assert list(found) == list(expected)
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert_allclose(found.contamination, expected.contamination, atol=1e-8)
    assert str(found[list(found)[-1]]) == str(expected[list(found)[-1]])


@pytest.mark.parametrize(
    "labels",
    [
        lambda k: k.astype(str).astype("category"),
        lambda k: k.where(k > 0),
        lambda k: pd.Timestamp("2020-01-01") + pd.to_timedelta(k, "D"),
    ],
)
def test_kinds_of_label(labels):
    frame = table()[["z", "k"]].assign(k=lambda frame: labels(frame["k"]))
    lazy = cut(frame)
    found = sf.fit_many(lazy["z"], "normal", by=lazy["k"])
    assert str(found) == str(sf.fit_many(frame["z"], "normal", by=frame["k"]))


def test_groups_of_unequal_size_count_only_their_own_missing_values():
    x, by = np.r_[np.arange(19.0) ** 0.5, np.nan], np.repeat([0, 1], [9, 11])
    for values, labels in [(x, by), (da.from_array(x, 7), da.from_array(by, 7))]:
        assert sf.fit_many(values, "normal", by=labels).n_missing.tolist() == [0, 1]


def test_labels_in_arrays_and_samples_in_columns():
    frame = table()
    z, k = (
        da.from_array(frame[name].to_numpy(), size) for name, size in [("z", 7000), ("k", 9000)]
    )
    found, expected = (
        sf.fit_many(z, "normal", by=k),
        sf.fit_many(frame["z"], "normal", by=frame["k"]),
    )
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert found.weights.chunks == z.chunks
    found, expected = (sf.fit_many(data[["x", "z"]], "normal") for data in (cut(frame), frame))
    assert str(found) == str(expected)
    assert_allclose(found.weights[1].compute(), expected.weights[1], atol=1e-6)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_multivariate(scheduler, method):
    frame = table()[["x", "z", "y"]]
    found, expected = (sf.fit(data, JOINT, method=method) for data in (cut(frame), frame))
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert str(found) == str(expected)
    assert_allclose(
        found.mahalanobis(cut(frame[["y", "x", "z"]])).compute(), expected.distances, rtol=1e-6
    )


@pytest.mark.parametrize("method", METHODS[:2], ids=repr)
def test_formula(scheduler, method):
    frame, formula = table(), "y ~ x + I(z**2) + z * site + C(k // 10)"
    found, expected = (sf.regress(formula, data, method=method) for data in (cut(frame), frame))
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)
    assert str(found) == str(expected)
    assert_allclose(found.predict(frame[:20]), expected.predict(frame[:20]))


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ z + offset(log(days))", "poisson", {}),
        ("won ~ z", "binomial", {"trials": "days"}),
        ("side ~ z", "binomial", {}),
        ("y ~ x + z + rank + late", "normal", {"offset": 2.0}),
    ],
)
def test_other_formulas(formula, family, options):
    frame = table()
    frame["side"] = np.where(frame["won"] > frame["days"] / 2, "up", "down")
    frame["rank"] = pd.Categorical(frame["site"], ["c", "unused", "a", "d", "b"])
    frame["late"] = np.where(frame["k"] > 20, "yes", "no")
    frame.loc[:5000, "late"] = None
    found, expected = (sf.regress(formula, data, family, **options) for data in (cut(frame), frame))
    assert_same_fit(found, expected)
    assert_allclose(found.residuals.compute(), expected.residuals, atol=1e-6)


@pytest.mark.parametrize("own_intercept", [False, True])
def test_regression_on_arrays(scheduler, own_intercept):
    frame = table().assign(one=1.0)
    x = frame[["x", "z", "one"][: 2 + own_intercept]].to_numpy()
    y, offset = frame["count"].to_numpy(), np.log(frame["days"].to_numpy())
    lazy = da.from_array(y, 9000), da.from_array(x, (CHUNKS, 1))
    found = sf.regress(*lazy, "poisson", offset=da.from_array(offset))
    expected = sf.regress(y, x, "poisson", offset=offset)
    assert_same_fit(found, expected)
    assert_same_rows(found, expected)


def test_predicting_partition_by_partition(scheduler):
    frame = table()
    model = sf.regress("y ~ x + site", lazy := cut(frame))
    found = lazy.map_partitions(model.predict, meta=(None, float)).compute()
    assert_allclose(found, model.predict(frame))


@pytest.mark.parametrize(
    "term",
    [
        "center(x)",
        "scale(x)",
        "bs(x, df=4)",
        "poly(x, 2)",
        "I(x - x.mean())",
        "np.cumsum(x)",
        "I(x.clip(upper=x.quantile(.99)))",
        "x.fillna(x.mean())",
        "lag(x)",
    ],
)
def test_a_term_that_depends_on_other_rows_is_refused(term):
    with pytest.raises(sf.DataError, match="depends on the other rows"):
        sf.regress(f"y ~ {term}", cut(table()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lazy: sf.regress("y ~ dayz", lazy), "Did you mean 'days'"),
        (lambda lazy: sf.regress("y ~ log(dayz)", lazy), "Did you mean 'days'"),
        (lambda lazy: sf.regress("y ~ C(x)", lazy), "limit is 1,000"),
        (lambda lazy: sf.regress("y ~ x", lazy[lazy.x > 99]), "empty"),
        (lambda lazy: sf.regress(lazy.y, lazy[["x"]].values), "mix Dask arrays"),
        (lambda lazy: sf.regress(da.ones(5), da.ones((6, 2))), "differ in length"),
        (lambda lazy: sf.regress(np.ones(N), lazy[["x"]]), "all the inputs Dask"),
        (lambda lazy: sf.fit(lazy.site, "normal"), "holds text"),
        (lambda lazy: sf.fit(lazy[["x", "y"]], "normal"), "2 columns"),
        (lambda lazy: sf.fit(lazy[["x", "y"]]), "2 columns"),
        (lambda lazy: sf.fit(lazy.x[lazy.x > 99], "normal"), "empty|no values"),
        (lambda lazy: sf.fit(lazy[["x", "site"]], JOINT), "column 'site'"),
        (lambda lazy: sf.fit(lazy[lazy.x > 99][["x", "y"]], JOINT), "Too few rows"),
        (lambda lazy: sf.fit_many(lazy.x, "normal"), "several samples"),
        (lambda lazy: sf.fit_many(lazy[lazy.x > 99][["x", "k"]], "normal", by="k"), "empty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sf.DataError, match=message):
        call(cut(table()))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, small: sf.location_test(x),
        lambda x, small: sf.location_test(small, x),
        lambda x, small: sf.reweight(x, "normal", q=0.9),
        lambda x, small: sf.fit([x, x], "normal"),
        lambda x, small: sf.fit(sf.Intervals(x, x + 1), "normal"),
        lambda x, small: sf.Intervals.right_censored(x, x > 1),
        lambda x, small: sf.fit(small, "normal").tail(x),
        lambda x, small: sf.fit(small, "normal").influence(x),
        lambda x, small: sf.fit_many(x, "normal", by=x, counts=x),
        lambda x, small: sf.fit_many(small, "normal", by=x),
        lambda x, small: sf.fit_many(
            dd.from_array(np.ones((9, 2)), columns=["a", "b"]).groupby("a").b, "normal"
        ),
        lambda x, small: sf.regress(small, small**2, offset=x),
        lambda x, small: sf.regress("y ~ x", {"y": small}),
        lambda x, small: sf.regress("y ~ log(x)", {"y": small}),
        lambda x, small: sf.regress(small, np.arange(50)).predict(x),
    ],
)
@pytest.mark.parametrize("kind", [da.from_array, dd.from_array])
def test_what_needs_memory_refuses_without_computing(watch, call, kind):
    small = np.random.default_rng(4).normal(5, 1, 50)
    with pytest.raises(ValueError, match=r"Dask|in memory"):
        call(kind(small), small)
    assert watch.sizes == []


@pytest.mark.parametrize(
    ("fit", "most_passes"),
    [
        (lambda lazy: sf.fit(lazy["z"], "normal"), 5),
        (lambda lazy: sf.fit_many(lazy[["k", "z"]], "normal", by="k"), 1),
        (lambda lazy: sf.fit(lazy[["x", "z", "y"]], JOINT), 16),
        (lambda lazy: sf.regress("y ~ x + z + site", lazy), 12),
    ],
)
def test_passes_are_few_and_return_little(watch, fit, most_passes):
    n = 400_000
    result = fit(cut(table(n), [n // 4] * 4))
    assert 0 < len(watch.sizes) <= most_passes
    str(result), result.to_dict()
    # One number for each row would take 8n bytes.
    assert max(watch.sizes) < (5 * n if result.family == JOINT else 2 * n)
    passes = len(watch.sizes)
    assert dask.is_dask_collection(result.outliers)
    assert len(watch.sizes) == passes


def test_dask_is_not_imported_for_data_in_memory():
    code = """
import sys, numpy as np, steadyfit as sf
x = np.random.default_rng(0).normal(size=(99, 2))
sf.fit(x[:, 0], "normal"), sf.fit(x, "multivariate_normal"), sf.fit_many(x.T, "normal")
sf.regress("y ~ x", {"x": x[:, 0], "y": x[:, 1]})
assert "dask" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_interrupt_abandons_the_pass(scheduler, tmp_path):
    def slow(block, block_id=None):
        (tmp_path / str(block_id[0])).touch()
        time.sleep(0.1)
        return block

    def interrupt():
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    x = da.from_array(values(), N // 400).map_blocks(slow, meta=np.empty(0))
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        sf.fit(x, "gamma")
    time.sleep(0.5)
    assert len(list(tmp_path.iterdir())) < 200


@pytest.mark.parametrize(
    ("fit", "passes_before"),
    [
        (lambda data: sf.regress("y ~ x + z", data), 4),
        (lambda data: sf.fit_many(data[["k", "z"]], "normal", by="k"), 0),
    ],
)
def test_a_worker_that_stops_does_not_change_the_result(tmp_path, fit, passes_before):
    def stop_once(part):
        try:
            (tmp_path / "armed").unlink()
        except FileNotFoundError:
            return part
        # Only a task of this test's cluster gets here. It ends the worker that runs it.
        return os._exit(1)

    def get(*args, **options):
        if next(passes) == passes_before:
            (tmp_path / "armed").touch()
        return client.get(*args, **options)

    frame, passes = table(), itertools.count()
    lazy = cut(frame).map_partitions(stop_once, meta=cut(frame)._meta)
    with start_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        workers = set(client.nthreads())
        with dask.config.set({"scheduler": get, "dataframe.shuffle.method": "p2p"}):
            found = fit(lazy)
        assert len(workers - set(client.nthreads())) == 1
    assert_same_fit(found, fit(frame))


def test_a_level_whose_responses_are_all_missing_is_dropped():
    frame = table()
    frame.loc[frame["site"] == "a", "y"] = np.nan
    assert_same_fit(*(sf.regress("y ~ x + site", data) for data in (cut(frame), frame)))


def test_overdispersed_counts():
    frame, rng = table(), np.random.default_rng(0)
    frame["count"] = rng.poisson(rng.gamma(0.2, 10, len(frame)))
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        assert_same_fit(*(sf.regress("count ~ z", data, "poisson") for data in (cut(frame), frame)))


def test_frames_whose_rows_do_not_match_are_refused():
    frame = table()
    x = dd.from_pandas(frame[["z"]], npartitions=4)
    shuffled = dd.from_pandas(frame["k"].sample(frac=1, random_state=0), npartitions=4, sort=False)
    for y in (shuffled, dd.from_pandas(frame["k"], npartitions=2)):
        with pytest.raises(sf.DataError, match="row labels or the lengths"):
            sf.regress(y, x)
