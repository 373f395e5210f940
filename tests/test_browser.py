"""The report and the dashboard, in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from helpers import dashboard
from playwright.sync_api import expect, sync_playwright

import lspsearch
from benchmarks import simulated
from lspsearch.analysis.front import on_front
from lspsearch.progress import Progress

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no `chromium` on the PATH")


@pytest.fixture
def page():
    """It records errors and requests, and can look up no host."""
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.errors, page.asked = [], []
        page.on("console", lambda message: page.errors.extend([message.text] * (message.type == "error")))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.asked.extend([request.url] * (not request.url.startswith("data:"))))
        yield page
        browser.close()


def test_the_report_loads_alone_sorts_and_names_its_points(page):
    results = simulated.study("<script>oops()</script>", "ab", search={"sampler": "random", "trials": 12})
    report = lspsearch.report(results).resolve()
    alone = Path(shutil.copy(report, "passed-around.html")).resolve()
    page.goto(alone.as_uri())
    expect(page.locator("h1")).to_have_text(results.name)

    table = page.locator("#table-trials")
    for heading, cost in (("params", "params"), ("latency ms", "latency_ms")):
        ascending = [row.label for row in sorted(results.trials, key=lambda row: getattr(row, cost))]
        for expected in (ascending, ascending[::-1]):
            table.get_by_role("button", name=heading).click()
            assert table.locator("tbody td:first-child").all_text_contents() == expected

    # From left to right, the front's points must be its networks from the fastest to the slowest.
    points = page.locator('#pareto-latency_ms [id^="rows-"]').last.locator("use").all()
    for point, row in zip(
        sorted(points, key=lambda point: point.bounding_box()["x"]), results.front[::-1], strict=True
    ):
        point.hover()
        assert page.get_by_role("tooltip").inner_text().startswith(f"trial: {row.number}\nmIoU: {row.miou:.1f}")
    page.locator("h1").hover()
    expect(page.get_by_role("tooltip")).to_be_hidden()
    assert (page.errors, page.asked) == ([], [alone.as_uri()])

    page.goto(report.as_uri())
    page.get_by_role("link", name="the predictions").click()
    expect(page.locator("svg image").first).to_be_visible()
    assert (page.errors, len(page.asked)) == ([], 3)


def test_the_dashboard_shows_the_front_of_a_running_study(page, study, inline):
    lspsearch.run(study, ["search.trials=1"])
    seen, fronts = [], []

    class Looking(Progress):
        def ended(self, outcome, status):
            seen.append(outcome)
            if len(seen) != 3:
                return
            rows = [row for row in lspsearch.results(study).trials if row.state == "COMPLETE"]
            page.goto(f"{url}dashboard/studies/1")
            page.wait_for_function("document.querySelector('#graph-pareto-front')?.data?.length", timeout=60_000)
            traces = page.evaluate("document.querySelector('#graph-pareto-front').data.map(t => [t.name, t.x])")
            kept = on_front([vars(row) for row in rows], ("miou", "gflops"))
            fronts.append((traces, sorted(row.miou for row, keep in zip(rows, kept, strict=True) if keep)))

    with dashboard() as url:
        results = lspsearch.run(study, ["search.trials=7"], workers=2, progress=Looking())
    [(traces, front)] = fronts
    assert front in [sorted(x) for _, x in traces]
    assert [row.state for row in results.trials] == ["COMPLETE"] * 7
    assert all(asked.startswith(url) for asked in page.asked)
