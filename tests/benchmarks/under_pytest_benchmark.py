"""Gives pytest-benchmark the samples of `clverify bench`, so that it can save and compare them."""

import pytest
from built_in import gather

from clverify.device.select.selector import Selector
from clverify.harness.bench.benchmark import Bench
from clverify.harness.cases.overrides import Overrides
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.results.fingerprints import device_key, driver_key
from clverify.harness.workers.discovery import find_device

# The time of the rounds so far. It moves by the device's times alone, never by the host's.
elapsed = [0.0]


def device_time():
    return elapsed[0]


def pytest_generate_tests(metafunc):
    options, capabilities = metafunc.config.option, find_device().capabilities
    rows = {
        f"{candidate.kernel} on {case.id}": (case, candidate.kernel)
        for case in gather(options.source or ["resnet50"], Overrides()).cases
        for candidate in Selector().select(case, capabilities)
        if candidate.selected or (candidate.eligible and options.every_kernel)
    }
    metafunc.parametrize(("case", "kernel"), rows.values(), ids=list(rows))


@pytest.fixture(scope="module")
def measured(request, device):
    """The tests that are to run are benchmarked together, since they can share processes."""
    wanted = [i.callspec.params for i in request.session.items if i.module is request.module]
    settings = Settings(
        kernels={each["kernel"] for each in wanted},
        selected_only=not request.config.option.every_kernel,
    )
    cases = list(dict.fromkeys(each["case"] for each in wanted))
    results = Bench()(Pools(), {device: cases}, settings)
    return {(result.op, row.kernel): row for result in results for row in result.rows}


@pytest.mark.benchmark(timer=device_time)
def test_speed(benchmark, measured, device, case, kernel):
    row = measured[case, kernel]
    assert row.status == "pass", row.message
    benchmark.group = case.id
    benchmark.extra_info.update(
        device=device_key(device.capabilities),
        driver=driver_key(device.capabilities),
        plan=row.plan,
        gflop_per_s=row.gflop_per_s,
        gbyte_per_s=row.gbyte_per_s,
        ceiling_share=row.ceiling_share,
    )
    samples = iter(row.samples_us)

    def one_execution():
        elapsed[0] += next(samples, 0) / 1e6

    benchmark.pedantic(one_execution, rounds=len(row.samples_us))
