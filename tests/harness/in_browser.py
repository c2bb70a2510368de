"""The HTML report in headless Chromium, which must be on PATH. `tox -e browser` runs this."""

import shutil
from dataclasses import replace

import made_runs
import pytest
from made_runs import row, timings
from playwright.sync_api import sync_playwright

from clverify.device.runtime.timing import Timer
from clverify.harness.gate.comparison import compare
from clverify.harness.gate.speed import Rules
from clverify.harness.reports import html
from clverify.harness.results.timings import Calibration

MARKUP = "</script></pre><img src=x onerror=\"document.title='ran'\"><!-- é & {{ 1 }}"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Also holds the page to opening offline, with no error."""
    page, path, complaints = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request))

    def open_page(write, content):
        with path.open("w", encoding="ascii") as file:
            write(content, file)
        page.goto(path.as_uri())
        return page

    yield open_page
    assert not complaints


def shown(page, column):
    return page.locator(f"#table tbody td:nth-child({column})").all_inner_texts()


def test_fifty_thousand_rows_are_filtered_sorted_and_paged(opened):
    rows = [
        row(
            f"kernel_{n % 7}",
            "fail" if n % 5000 == 1 else "pass",
            f"softmax:input=2x{n + 1}",
            dtype=("f32", "f16")[n % 2],
            error_ratio=n / 50_000,
            time_us=n + 1.0,
            selected=True,
        )
        for n in range(50_000)
    ]
    page = opened(html.write_run, made_runs.run(*rows))
    assert page.locator("body > :first-child h1").inner_text() == "Failed"
    assert page.locator("#count").inner_text() == "1 to 100 of 50,000"
    assert shown(page, 1)[9:11] == ["fail", "pass"]
    assert page.locator("*").count() < 3000, "the document does not grow with the rows"

    page.get_by_role("button", name="Next").click()
    assert page.locator("#count").inner_text() == "101 to 200 of 50,000"
    page.locator("#filter").fill("2x4999 KERNEL:kernel_0")
    assert shown(page, 3) == ["softmax:input=2x4999", "softmax:input=2x49995"]
    page.get_by_role("button", name="time").click()
    assert shown(page, 6) == ["50.00 ms", "5.00 ms"]
    page.locator(".matrix td.bad a").click()
    assert page.locator("#count").inner_text() == "1 to 100 of 25,000"
    page.locator("#status").select_option("not pass")
    assert shown(page, 1) == ["fail"] * 10


def test_logs_and_names_stay_text(opened):
    hostile = row(MARKUP, "error", message=MARKUP, replay=MARKUP, error_ratio=2.0, layout=MARKUP)
    named = {"intel": replace(made_runs.CPU, name=MARKUP, driver_version=MARKUP)}
    page = opened(html.write_run, made_runs.run(hostile, devices=named))
    assert (page.title(), page.locator("img").count()) == ("clverify: failed", 0)
    assert shown(page, 2) == [MARKUP]
    assert f"replay: {MARKUP}" in page.locator("article pre").inner_text()


def test_a_comparison_has_its_plots(opened):
    def benched(time, **facts):
        timed = row(time_us=time, gflop_per_s=1e4 / time, gbyte_per_s=5e3 / time, error_ratio=0.1)
        made = made_runs.run(timed, timed=[timings([time, time + 1, time + 2])], **facts)
        ceilings = Calibration(
            timer=Timer.DEVICE, timer_fault=None, gbyte_per_s=20, gflop_per_s={"f32": 100}
        )
        return replace(made, calibrations={"intel": ceilings})

    comparison = compare(benched(1000.0), benched(3000.0), Rules(same_code=False))
    page = opened(html.write_comparison, comparison)
    assert page.locator("h1").inner_text() == "Right, but slower in 1 row"
    slower = page.get_by_role("img", name="old time against new").locator("circle.bad")
    assert slower.text_content().startswith("1.00 ms to 3.00 ms")
    for name in ("roofline", "error against bound"):
        plot = page.get_by_role("img", name=name)
        assert (plot.locator("circle").count(), plot.locator("polyline").count()) == (1, 1)
