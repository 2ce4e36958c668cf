"""Fits as a guest of any process: under threads, after a fork and without a sound cache."""

import ast
import importlib.metadata
import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import steadyfit as sf
from steadyfit.numerics import threads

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


@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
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


KERNEL = """
from steadyfit.numerics.jit import compile_kernel
def double(x):
    return 2 * x
kernel = compile_kernel(double)
"""


def test_a_damaged_cache_is_ignored_and_then_mended(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNEL)
    code = """
import importlib, pathlib, sys
sys.path.insert(0, FOLDER)
import kernels
def hits():
    kernel = importlib.reload(kernels).kernel
    assert kernel(21.0) == 42
    return sum(kernel.stats.cache_hits.values())
assert (hits(), hits()) == (0, 1)
for pattern in ("*.nbi", "*.nbc"):
    for damage in (
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"not a pickle",
        lambda data: data[:-200] + bytes(100) + data[-100:],
    ):
        (path,) = pathlib.Path(FOLDER).rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        print(hits(), hits())
"""
    found = run_python(f"FOLDER = {str(tmp_path)!r}{code}", NUMBA_CACHE_DIR=str(tmp_path))
    assert found.splitlines() == ["0 1"] * 8


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_fits_work_on_a_full_disk(tmp_path):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(round(sf.fit(x, 'normal').params['mean'], 1), "numba" in __import__("sys").modules)
"""
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(SETUP + code, **settings) == "5.0 True"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_importing_does_not_make_the_process_keep_freed_memory():
    code = """
import mmap, numpy as np
from steadyfit import fit
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
before = resident()
pairs = [(np.ones(2_500_000), np.ones(100_000)) for _ in range(10)]
small = [pair[1] for pair in pairs]
del pairs
print((resident() - before) // 2**20)
"""
    assert int(run_python(code)) < 20


def test_fits_leave_the_settings_of_the_process_alone():
    code = """
import os, warnings
import formulaic, numpy as np, pandas, scipy.stats
def settings():
    return dict(os.environ), list(warnings.filters), np.geterr(), np.random.get_state()[2]
before, filters, seen = settings(), warnings.filters, []
import steadyfit as sf
def spy(x):
    seen.append(warnings.filters is filters)
    return x
class Spy(scipy.stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-spy(x))
x = np.random.default_rng(0).exponential(size=(2, 50))
sf.regress("y ~ spy(x)", {"x": x[0], "y": x[1]}, method=sf.MLq(1)).predict({"x": 1})
sf.fit(x[0], Spy(a=0), method=sf.MLq(1))
print(settings() == before, set(seen))
"""
    assert run_python(code) == "True {True}"


@pytest.mark.parametrize(
    ("setting", "quota", "expected"),
    [("1", None, 1), ("3,2", None, 3), ("99", None, 8), ("", 2, 2), ("0", None, 8), ("x", 5, 5)],
)
def test_the_default_thread_count_keeps_within_every_limit(monkeypatch, setting, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert [threads.thread_count(jobs) for jobs in (None, -1, 7)] == [expected, expected, 7]


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/box", {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
        ("", {}, None),
    ],
)
def test_the_cpu_quota_is_read_from_either_version_of_cgroups(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(str(tmp_path)) == expected


def test_every_imported_package_is_declared():
    def plain(requirement):
        return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())

    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(plain, project["dependencies"] + extras["sklearn"] + extras["dask"]))
    imported = set()
    for path in (root / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = importlib.metadata.packages_distributions()
    # Polars need only be there for a caller who passes one of its frames.
    foreign = imported - sys.stdlib_module_names - {"steadyfit", "polars"}
    assert "numpy" in foreign
    assert {n for n in foreign if not declared & set(map(plain, providers.get(n, [n])))} == set()
