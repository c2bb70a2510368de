"""Ways for tests to run the real thing."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import psutil

from clverify.device.plan import Program
from clverify.device.selector import Selector
from clverify.harness.settings import Settings
from clverify.harness.sweep import sweep
from clverify.harness.workers.messages import Job
from clverify.harness.workers.pool import Pool

COMMAND = [sys.executable, "-P", "-m", "clverify.harness"]
NO_DRIVER = {"OCL_ICD_VENDORS": "/no/such/folder", "OCL_ICD_FILENAMES": ""}


def clverify(*words, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        check=False,
    )


def rows_of(cases, device, **settings):
    results = sorted(sweep(cases, device, Settings(**settings)), key=lambda each: each.position)
    return [row for result in results for row in result.rows]


def not_passing(rows):
    return [(row.case, row.kernel, row.status, row.message) for row in rows if row.status != "pass"]


def plan_of(op, kernel, device):
    return next(c.plan for c in Selector().select(op, device.capabilities) if c.kernel == kernel)


def edited(plan, old, new):
    """The plan with a fault planted in its kernel's source."""
    *reorders, program = plan.programs
    assert old in program.source
    return replace(
        plan,
        programs=(
            *reorders,
            Program(program.source.replace(old, new), program.options),
        ),
    )


def outcomes_of(op, plans, device):
    job = Job(op, tuple(plans), tuple(pattern.name for pattern in op.patterns()), seed=0)
    (outcomes,) = Pool(device, 1, 4 << 30, None).map(lambda seat, job: seat.run(job), [job])
    return outcomes


def assert_right(outcomes):
    assert outcomes
    assert [getattr(each, "failures", each) for each in outcomes] == [{}] * len(outcomes)
    assert all(each.verdicts for each in outcomes)


def with_capabilities(device, **changes):
    """The device, described to the selector as another."""
    return replace(device, capabilities=replace(device.capabilities, **changes))


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
