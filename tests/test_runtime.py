"""Fits under threads, after a fork and without a cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import steadyfit as sf

LARGE = np.random.default_rng(0).normal(size=1_200_000) + 50 * (np.arange(1_200_000) % 25 == 0)
SETUP = """
import numpy as np, steadyfit as sf
x = np.random.default_rng(0).normal(5, 1, 1_200_000)
"""


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_the_thread_count_changes_nothing():
    one, *others = (sf.fit(LARGE, "normal", n_jobs=jobs) for jobs in (1, 2, 5))
    assert all((other.params, other.se) == (one.params, one.se) for other in others)
    table = LARGE[:300_000].reshape(-1, 50)
    one, two = (sf.fit_many(table, "normal", n_jobs=jobs).params["sd"] for jobs in (1, 3))
    assert (one == two).all()


def test_fits_work_from_user_threads():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: sf.fit(x, "normal").params, [LARGE, LARGE[:99]] * 4))
    assert results == [sf.fit(LARGE, "normal").params, sf.fit(LARGE[:99], "normal").params] * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fits_work_after_a_fork():
    code = """
import multiprocessing
def fit(_):
    return sf.fit(x, "normal").params
before = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, [0, 1]) == [before, before])
"""
    assert run_python(SETUP + code) == "True"


def test_fits_work_with_no_writable_cache(tmp_path):
    # No folder can be made under a file, even by an administrator.
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    code = "print(round(sf.fit(x, 'normal').params['mean'], 1))"
    assert run_python(SETUP + code, **nowhere) == "5.0"


def test_a_small_fit_loads_no_heavy_library():
    code = """
import sys, steadyfit as sf
repr(sf.fit(sf.datasets.newcomb(), "normal"))
print([name for name in ("numba", "scipy.stats", "polars", "matplotlib") if name in sys.modules])
"""
    assert run_python(code) == "[]"
