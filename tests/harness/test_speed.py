"""The statistics of a speed verdict, on made-up samples whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from made_runs import CPU, GPU, row, timings
from scipy import stats

from clverify.harness.cli.options.gate import threshold_of
from clverify.harness.gate.speed import Rules, Timed, judge_speed
from clverify.reference.errors import InputError

STEADY = [1000, 1004, 998, 1001, 997]
NEW_DRIVER = replace(CPU, driver_version="next")


def scaled(factor, times=STEADY):
    return [factor * time for time in times]


def speed(new, old=None, device=CPU, new_device=None, plan="new", count=1, **rules):
    before = Timed(row(plan="old"), timings(STEADY) if old is None else old, device)
    after = Timed(row(plan=plan), new, new_device or device)
    return judge_speed(before, after, Rules(**rules), count)


@pytest.mark.parametrize(
    ("factor", "hardware", "rules", "pace"),
    [
        (1.2, CPU, {}, "slower"),
        (1.2, CPU, {"threshold": 0.3}, "same"),
        (1.03, CPU, {}, "same"),
        (1.05, CPU, {}, "inconclusive"),
        (1.05, GPU, {}, "slower"),
        (0.8, CPU, {}, "faster"),
    ],
)
def test_paired_samples_need_a_least_effect(factor, hardware, rules, pace):
    found = speed(timings(scaled(factor), STEADY[::-1]), device=hardware, **rules)
    assert (found.pace, found.basis) == (pace, "paired")
    assert found.interval[0] < factor < found.interval[1]


def test_a_change_of_under_two_microseconds_is_none():
    assert speed(timings([6.0] * 5, [5.0] * 5), device=GPU).pace == "same"


@pytest.mark.parametrize(("launches", "pace"), [(20, "inconclusive"), (1, "slower")])
def test_stored_samples_on_a_gpu_allow_for_each_launch(launches, pace):
    old, new = (timings([time] * 5, launches=launches) for time in (94.0, 140.0))
    assert speed(new, old, device=GPU).pace == pace


def test_pairing_cancels_a_slower_machine_but_not_a_slowdown_that_the_machine_does_not_explain():
    old = timings(STEADY, yardstick_us=100)
    assert speed(timings(scaled(3), scaled(3), yardstick_us=300), old).pace == "same"
    assert speed(timings(scaled(1.2), scaled(1.2), yardstick_us=100), old).pace == "same"
    unexplained = speed(timings(scaled(3), scaled(3), yardstick_us=100), old)
    assert (unexplained.pace, unexplained.basis) == ("slower", "stored samples")


@pytest.mark.parametrize(
    "change",
    [
        {"same_code": False},
        {"new_device": NEW_DRIVER},
        {"new_device": replace(CPU, build_environment=("POCL_EXTRA_BUILD_FLAGS=-O0",))},
        {"device": replace(CPU, driver_build="a"), "new_device": replace(CPU, driver_build="b")},
    ],
)
def test_same_code_is_not_judged_unless_the_driver_changed_or_that_is_turned_off(change):
    within_drift = timings(scaled(1.2))
    assert speed(within_drift, plan="old").pace == "same code"
    assert speed(within_drift, plan="old", **change).basis == "stored samples"


def test_same_code_does_not_overrule_samples_that_show_a_slowdown():
    assert speed(timings(scaled(26)), plan="old").pace == "slower"
    old, near, far = (Timed(row(time_us=us, samples_us=(us,)), (), CPU) for us in (100, 250, 2600))
    assert judge_speed(old, near, Rules(), 1).pace == "same code"
    assert judge_speed(old, far, Rules(), 1).pace == "inconclusive"


def test_a_replay_on_another_driver_is_not_believed():
    found = speed(timings(scaled(2), scaled(2)), new_device=NEW_DRIVER)
    assert (found.pace, found.basis) == ("slower", "stored samples")


def test_stored_samples_allow_for_drift_and_for_a_busier_machine():
    assert speed(timings(scaled(1.26))).pace == "inconclusive"
    old = timings(STEADY, yardstick_us=100)
    for yardstick, pace in ((100, "slower"), (50, "slower"), (200, "inconclusive")):
        assert speed(timings(scaled(2), yardstick_us=yardstick), old).pace == pace


@pytest.mark.parametrize(
    ("old", "why"),
    [
        ([], "with `clverify bench`"),
        (timings(STEADY, cache="cold"), "cold, and then warm"),
        (timings(STEADY, timer="clock"), "by the clock, and then by the device"),
    ],
)
def test_unlike_measurements_give_no_verdict(old, why):
    found = speed(timings(scaled(9)), old)
    assert (found.pace, found.interval) == ("inconclusive", None)
    assert why in found.basis


def test_a_second_measurement_alone_decides():
    first, second = timings(scaled(2), STEADY), timings(STEADY, STEADY[::-1], again=True)
    found = speed(first + second)
    assert (found.pace, found.again) == ("same", True)
    assert speed(first).may_be_slower


def test_the_interval_is_students_and_widens_with_the_number_of_rows():
    new = [1100, 1180, 1120, 1160, 1140]
    test = stats.ttest_1samp(np.log(np.divide(new, STEADY)), 0)
    for count, pace in ((1, "slower"), (500, "inconclusive")):
        found = speed(timings(new, STEADY), count=count)
        assert found.interval == pytest.approx(np.exp(test.confidence_interval(1 - 0.05 / count)))
        assert found.pace == pace


def test_the_unpaired_interval_is_welchs_and_the_drift():
    new = [1900, 2300, 2100, 2000, 2600, 2200]
    low, high = np.exp(
        stats.ttest_ind(np.log(new), np.log(STEADY), equal_var=False).confidence_interval()
    )
    assert speed(timings(new)).interval == pytest.approx((low / 1.25, high * 1.25))


@pytest.mark.parametrize("text", ["10%", "10 %", " 10", "0.1", ".10"])
def test_a_threshold_as_people_type_it(text):
    assert threshold_of(text) == pytest.approx(0.1)


@pytest.mark.parametrize("text", ["1.05", "1", "-5%", "nan", "", "five"])
def test_a_threshold_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match="5%"):
        threshold_of(text)
