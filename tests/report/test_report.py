import os
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from bs4 import BeautifulSoup

import steadyfit as sf
from steadyfit.datasets import newcomb
from steadyfit.report import render
from steadyfit.results.table import TableResult

HOSTILE = '<script>document.title="x"</script><img src=missing.png>"\'&amp; $\\frac{$ {{7*7}} 温度'
KINDS = ["fit", "ranking", "groups", "regression", "multivariate", "table"]


@pytest.fixture(scope="module")
def pages():
    """Each kind of report, on data whose only outlier is at index 17."""
    x, other = np.random.default_rng(0).normal(10, 1, (2, 120))
    x[17], x[3] = 1e9, np.nan
    labels = np.resize(np.array([HOSTILE, "W" * 300, "b"], dtype=object), 120)
    results = [
        sf.fit(x, "normal"),
        sf.compare(x, ["normal", "gumbel", "poisson"]),
        sf.fit_many(x, "normal", by=labels),
        sf.regress("y ~ x + g", {"y": x + other, "x": other, "g": labels}),
        sf.fit({HOSTILE: x, "W" * 300: other}, "multivariate_normal"),
        TableResult(sf.regress("y ~ x", {"y": x + other, "x": other}).core),
    ]
    options = {"title": HOSTILE, "source": HOSTILE + "W" * 300, "variable": HOSTILE}
    return {
        kind: result.report(lines=lambda rows: rows + 2, **options)
        for kind, result in zip(KINDS, results, strict=True)
    }


def table(page, heading):
    section = BeautifulSoup(page, "html.parser").find("h2", string=heading).parent
    return [[cell.text for cell in row.find_all(["th", "td"])] for row in section.find_all("tr")]


def text(page, selector):
    return BeautifulSoup(page, "html.parser").select_one(selector).get_text(" ", strip=True)


def test_newcombs_report_states_the_finding():
    fit = sf.fit(newcomb(), "normal")
    page = render(fit, variable="time", quantiles=[0.5])
    finding = text(page, ".finding")
    assert f"mean {fit.params['mean']:.2f}" in finding and "2 of the 66 values" in finding
    assert f"sd at {newcomb().std():.2f}" in finding
    rows = [row[:2] for row in table(page, "Flagged rows")]
    assert rows == [["index", "time"], ["1", "-44"], ["53", "-2"]]
    assert table(page, "Quantiles")[1][-1] == f"{np.median(newcomb()):.2f}"
    assert 'class="notes"' not in page and len(page) < 500_000


@pytest.mark.parametrize("family", ["lognormal", None])
def test_the_headline_is_in_the_datas_own_terms(family):
    x = np.r_[np.random.default_rng(7).lognormal(4.5, 0.4, 400), [30_000] * 10]
    result = sf.fit(x, family) if family else sf.compare(x, ["lognormal", "normal"])
    page = render(result, variable="ms")
    lead = text(page, ".lead").replace("80%", "").replace("99th", "")
    median, below, above, low, high, top, least, most = map(float, re.findall(r"\d+\.\d+", lead))
    dist = (result if family else result.best).dist
    assert [low, median, high, top] == pytest.approx(dist.ppf([0.1, 0.5, 0.9, 0.99]), rel=1e-3)
    assert below < median < above and least < top < most
    assert "In all the rows, the 99th percentile is 30000" in text(page, ".finding")
    assert [row[0] for row in table(page, "Quantiles")[1:]] == ["10%", "50%", "90%", "99%"]


def test_groups_lead_with_their_medians():
    x = np.random.default_rng(8).normal([[50], [20], [90]], 0.001, (3, 40))
    lead = text(render(sf.fit_many(dict(zip("abc", x, strict=True)), "normal")), ".lead")
    assert "from 20.00 (b) to 90.00 (c)" in lead


@pytest.mark.parametrize(
    ("terms", "baseline"),
    [("g", "a for g"), ("C(g, contr.treatment('b'))", "b for C(g"), ("0 + g", "")],
)
def test_a_factors_baseline_is_named(terms, baseline):
    data = {"y": np.random.default_rng(9).normal(size=60), "g": list("abc") * 20}
    page = text(render(sf.regress(f"y ~ {terms}", data)), "main")
    assert f"baseline, which is {baseline}" in page if baseline else "baseline" not in page
    assert "One more unit" not in page


@pytest.mark.parametrize("kind", KINDS)
def test_each_report_places_the_outlier_and_escapes_text(pages, kind):
    header, first, *_ = table(pages[kind], "Flagged rows")
    assert (header[0], first[0]) == ("line", "19")
    soup = BeautifulSoup(pages[kind], "html.parser")
    assert soup.h1.text == soup.title.text == HOSTILE
    assert not soup.find("script")
    assert soup.img
    for image in soup.find_all("img"):
        assert image["src"].startswith("data:image/png") and len(image["alt"]) > 20


def test_a_large_sample_lists_its_worst_rows():
    x = np.random.default_rng(1).normal(size=1_200_000)
    places = np.arange(100) * 11_999
    x[places] = 100 + np.arange(100)
    rows = table(render(sf.fit(x, "normal")), "Flagged rows")[1:]
    assert [int(row[0]) for row in rows] == places[::-1][:50].tolist()


def test_recorded_rows_are_listed_as_they_were_given():
    fit = sf.fit([0, 1, 2, 3, 70, 50], "poisson", counts=[109, 65, 22, 3, 0, 4])
    assert [row[:3] for row in table(render(fit), "Flagged rows")[1:]] == [["5", "50", "4"]]
    x = np.r_[np.random.default_rng(2).normal(size=100), 500]
    fit = sf.fit(sf.Intervals.right_censored(x, x > 99), "normal")
    assert table(render(fit), "Flagged rows")[1][:2] == ["100", "500 or more"]


def test_separate_samples_place_a_row_within_its_group():
    a, b = np.random.default_rng(3).normal(size=(2, 60))
    b[7] = 99
    fits = sf.fit_many({"a": a, "b": b[:50]}, "normal")
    page = render(fits, quantiles=[0.9])
    assert table(page, "Flagged rows")[1][:3] == ["7", "b", "99"]
    quantile = float(table(page, "Fitted quantiles")[2][1])
    assert quantile == pytest.approx(fits["b"].dist.ppf(0.9), rel=1e-3)


def test_of_many_groups_the_troubled_ones_are_listed():
    x = np.random.default_rng(4).normal(size=(500, 30))
    x[432] = np.nan
    with pytest.warns(sf.FitWarning):
        fits = sf.fit_many(x, "normal")
    page = render(fits)
    assert "432" in [row[0] for row in table(page, "Estimates")]
    assert fits.notes[0] in text(page, ".notes")


def test_a_family_that_does_not_fit_is_a_prominent_note():
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        page = render(sf.fit(np.random.default_rng(5).random(2000), "normal"))
    assert "departs from the normal family" in text(page, ".notes")
    assert page.index('class="notes"') < page.index("<table")


def test_counted_outliers_are_not_called_set_aside():
    finding = text(render(sf.fit(newcomb(), "normal", method=sf.MLq(1))), ".finding")
    assert "still counted" in finding and "set aside" not in finding


SCORES = scipy.stats.norm.ppf(np.arange(0.5, 400) / 400)


@pytest.mark.parametrize(
    ("method", "fate", "rule"),
    [
        (sf.MLq(), "was set aside", "looks real is kept"),
        (sf.MLq(tail="junk"), "was set aside", "flagged too"),
        (sf.Hellinger(), "was set aside", "looks real is kept"),
        (sf.MLq(0.8), "was given less weight", "flags did not change the estimates"),
    ],
)
def test_the_page_says_what_became_of_outliers(method, fate, rule):
    page = render(sf.fit(np.r_[SCORES, 50], "normal", method=method))
    assert fate in text(page, ".finding") and rule in text(page, "main")
    assert ("weight" in table(page, "Flagged rows")[0]) == (not method.sets_aside)
    assert "Status" not in text(page, ".finding")


def test_a_kept_tail_is_on_the_first_line():
    x = np.exp(0.8 * SCORES)
    with pytest.warns(sf.FitWarning):
        fit = sf.fit(x, "normal")
    page = render(fit)
    assert text(page, ".finding p").startswith("Status: long tail.")
    assert f"99th percentile is {np.quantile(x, 0.99):.3f}" in text(page, ".finding")
    assert "leave out" not in page and fit.notes[0] in text(page, ".notes")


def test_weighted_rows_are_listed_with_their_weights():
    fit = sf.fit(np.r_[SCORES, 50, 60], "normal", weights=np.r_[np.ones(400), 2.5, 0])
    page = render(fit)
    assert table(page, "Flagged rows") == [
        ["index", "value", "sampling weight"],
        ["400", "50", "2.500"],
    ]
    assert "have sampling weights" in page


def test_a_group_without_a_label_has_one_pair_of_brackets():
    labels = np.repeat(np.array(["a", None], dtype=object), 400)
    page = render(sf.fit_many(np.r_[SCORES + 5, SCORES + 9], "normal", by=labels))
    assert "9.000 (no label)" in text(page, ".lead") and "((" not in text(page, "main")


def test_aliased_terms_and_dispersion_are_explained():
    g, h = np.resize(list("aab"), 400), np.resize(list("uvu"), 400)
    y = np.random.default_rng(10).permutation(SCORES) + 3 * (g == "b")
    y[0] = 99
    fit = sf.regress("y ~ g * h", {"y": y, "g": g, "h": h}, dispersion="~ g")
    page = render(fit)
    assert f"without an estimate: {fit.aliased[0]}" in text(page, "main")
    assert "marked log(sd)" in page and "does not exist" not in page
    assert "g:h" not in text(page, ".finding") and "nan" not in text(page, ".finding")


def test_an_infinite_row_is_listed_without_stand_ins():
    x = np.random.default_rng(11).normal(size=(100, 2))
    x[7, 0] = np.inf
    page = render(sf.fit(x, "multivariate_normal"))
    assert table(page, "Flagged rows")[1] == ["7", "inf", "-", "-"]


def test_a_test_of_location_reports_each_sample():
    test = sf.location_test(np.r_[SCORES + 2, 70], SCORES)
    page = test.report()
    assert "x less that of y is 2.000" in text(page, ".lead")
    assert "data show that it differs from 0" in text(page, ".lead")
    assert table(page, "Flagged rows of x")[1][:2] == ["400", "70"]
    assert page.count("<img") == 4


@pytest.mark.parametrize(
    "fit",
    [
        lambda frame: sf.fit(frame["y"], "normal"),
        lambda frame: sf.fit(frame, "multivariate_normal"),
        lambda frame: sf.regress("y ~ x", frame),
    ],
)
def test_rows_on_dask_keep_their_places(fit):
    dask = pytest.importorskip("dask.dataframe")
    x, y = np.random.default_rng(12).normal(size=(2, 9000))
    y[[8000, 100]] = 1e9, 1e6
    rows = table(render(fit(dask.from_dict({"x": x, "y": y}, npartitions=4))), "Flagged rows")
    assert [row[0] for row in rows[1:3]] == ["8000", "100"]


def test_threads_make_the_same_page():
    with ThreadPoolExecutor(3) as pool:
        made = set(pool.map(lambda _: render(sf.fit(newcomb(), "normal")), range(3)))
    assert len(made) == 1


def test_a_report_needs_no_pyplot():
    code = (
        "import sys, steadyfit as sf, steadyfit.report as report;"
        "report.render(sf.fit(sf.datasets.newcomb(), 'normal'));"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | {"MPLBACKEND": "tkagg"}
    )


def test_a_file_is_written_whole_or_left_alone(tmp_path):
    fit, path = sf.fit(newcomb(), "normal"), tmp_path / "report.html"
    fit.report(path, title="é")
    page = path.read_text(encoding="utf-8")
    assert page == fit.report(title="é")
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.report(path, quantiles=[99])
    assert path.read_text(encoding="utf-8") == page and list(tmp_path.iterdir()) == [path]


def test_a_streamed_file_is_reported_and_never_replaced(tmp_path):
    x, path = np.random.default_rng(6).normal(size=9000), tmp_path / "x.csv"
    x[8000] = 1e9
    np.savetxt(path, x)
    before, fit = path.read_bytes(), sf.fit(sf.scan(path), "normal")
    assert table(fit.report(), "Flagged rows")[1][:2] == ["8000", "1000000000"]
    with pytest.raises(ValueError, match="is the input"):
        fit.report(path)
    assert path.read_bytes() == before


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("There is no chromium on PATH.")
    quiet = ["background-networking", "component-update", "gpu", "quic", "sync"]
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in quiet)]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.mark.parametrize("kind", KINDS)
def test_in_a_browser(browser, pages, kind, tmp_path):
    path, requests, complaints = tmp_path / "report.html", [], []
    path.write_text(pages[kind], encoding="utf-8")
    # The page must be harmless even where its own security policy is not enforced.
    with browser.new_context(bypass_csp=True, offline=True) as context:
        tab = context.new_page()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(path.as_uri())
        assert tab.title() == tab.inner_text("h1") == HOSTILE
        assert tab.evaluate("document.scripts.length") == 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for media, width in [("screen", 1280), ("screen", 375), ("screen", 320), ("print", 670)]:
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width, (media, width)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
