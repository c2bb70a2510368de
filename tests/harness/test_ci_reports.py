"""JUnit and Markdown, read back as other programs read them."""

import io
from xml.etree import ElementTree

import pytest
from made_runs import CASE, row, run, timings
from markdown_it import MarkdownIt

from clverify.harness.gate.comparison import compare
from clverify.harness.gate.speed import Rules
from clverify.harness.reports import junit, markdown
from clverify.harness.results.run import Planned

LOG = "<script>x</script> ]]> & \x00\x1b[31m\n````\n# heading | [a](b) @someone"
NAME = "a|b`<i>*c*"
SWEEP = run(
    row("right"),
    row(NAME, "fail", message=LOG),
    row("dies", "crash"),
    row("big", "skipped"),
    row("known", "fail", expected=LOG),
)
OLD = run(row(NAME, plan="old"), row("gone"), row("breaks"), timed=[timings([100] * 5), (), ()])
NEW = run(row(NAME), row("breaks", "fail", message=LOG), timed=[timings([300] * 5), ()])


def written(write, subject):
    write(subject, out := io.StringIO())
    return out.getvalue()


def results(text):
    return {
        test.get("name").removesuffix(f" on {CASE}"): [
            (child.tag, child.get("type")) for child in test if child.tag != "system-out"
        ]
        for test in ElementTree.fromstring(text).iter("testcase")
    }


def test_junit_of_a_sweep():
    text = written(junit.write_run, SWEEP)
    assert results(text) == {
        "right": [],
        NAME: [("failure", "fail")],
        "dies": [("error", "crash")],
        "big": [("skipped", "skipped")],
        "known": [("skipped", "known failure")],
    }
    root = ElementTree.fromstring(text)
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == list("5112")
    assert "<script>x</script> ]]> &" in root.find(".//failure").text


@pytest.mark.parametrize(
    "empty",
    [
        run(row(status="skipped")),
        run(row(), kernels=["idle"]),
        run(row(), cases=[Planned(CASE, 2, 1)]),
    ],
)
def test_junit_is_not_green_when_nothing_was_established(empty):
    assert [("error", "not established")] in results(written(junit.write_run, empty)).values()


def test_junit_of_a_comparison():
    assert results(written(junit.write_comparison, compare(OLD, NEW, Rules()))) == {
        NAME: [("failure", "slower")],
        "breaks": [("failure", "new failure")],
        "gone": [("failure", "lost coverage")],
    }


@pytest.mark.parametrize(
    ("write", "subject"),
    [(markdown.write_run, SWEEP), (markdown.write_comparison, compare(OLD, NEW, Rules()))],
)
def test_in_markdown_names_and_logs_stay_text(write, subject):
    page = MarkdownIt().enable("table").render(written(write, subject))
    assert "<h2>clverify: failed" in page
    assert "<table>" in page
    assert "a|b`&lt;i&gt;*c*" in page
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<i>", "<em>", "<a ", "<h1>"))


def test_markdown_fits_a_job_summary():
    rows = [row(f"kernel{number}", "error", message="log " * 2000) for number in range(1000)]
    text = written(markdown.write_run, run(*rows))
    assert len(text) < 200_000
    assert "and 970 more" in text
