"""A row's fields say where and how it failed."""

from dataclasses import replace
from pathlib import Path

import pytest
from benching import stored
from built_in import parse_case, selector_of
from planted import Planted

from clverify.harness.engine.settings import Settings
from clverify.harness.engine.sweep import sweep
from clverify.harness.results.run_files.older_messages import row_with_fault
from clverify.harness.results.run_files.reading import read_run

KINDS = {
    "skips_last": ("run", "wrong_values", "small", "never written", "output[1,7]"),
    "overruns": ("run", "stray_write", "small", None, "output"),
    "changes_input": ("run", "changed_input", "small", None, "input"),
    "crashes": ("run", "crash", None, None, ""),
    "crashes_the_compiler": ("build", "crash", None, None, ""),
    "nothing": (None, None, None, None, ""),
}


def fields(row):
    return row.stage, row.fault, row.pattern, row.signature, " ".join(map(str, row.locations[-1:]))


@pytest.fixture(scope="module")
def faulty(cpu, tmp_path_factory):
    settings = Settings(selector=selector_of(map(Planted, [*KINDS, "unbuildable"])))
    path = tmp_path_factory.mktemp("faults") / "run.db"
    return stored(path, sweep, [parse_case("reorder:input=2x8")], cpu, settings).rows


def test_each_kind_of_fault_is_stored_as_data(faulty):
    *rows, unbuildable = faulty
    assert {row.kernel: fields(row) for row in rows} == KINDS
    assert (unbuildable.stage, unbuildable.fault) == ("build", "error")
    assert "error:" in unbuildable.signature


def test_the_fields_of_an_older_files_row_are_read_from_its_message(faulty):
    for row in faulty:
        bare = replace(row, stage=None, fault=None, pattern=None, signature=None, triage=None)
        read = row_with_fault(bare)
        assert (fields(read)[:4], read.triage) == (fields(row)[:4], row.triage)
    older = read_run(Path(__file__).with_name("stored") / "format_1.db").rows
    assert [fields(row) for row in older[:3]] == [
        KINDS[n] for n in ("nothing", "skips_last", "crashes")
    ]
