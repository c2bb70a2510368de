"""The probes' rules, without a device. test_qualify.py runs them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from recorded import RECORDED

from clverify.harness.probes.catalogue import probes_of
from clverify.harness.probes.rounding import rounded, sticky_sum, within
from clverify.harness.results.probe_results import ProbeResult, extensions_of
from clverify.harness.results.statuses import Status
from clverify.harness.verdict.experiment import Allowed

FULL = replace(RECORDED["intel_cpu"], float_features=("denorm", "inf_nan", "round_to_nearest"))
EMBEDDED = replace(FULL, profile="EMBEDDED_PROFILE", float_features=(), max_group_size=8)


@pytest.fixture(autouse=True)
def _quiet_floats():
    with np.errstate(all="ignore"):
        yield


def made(name, facts=FULL):
    return probes_of(facts)[name].experiment(facts)


@pytest.mark.parametrize("facts", [FULL, EMBEDDED, RECORDED["nvidia_h200"]])
def test_every_probe_admits_its_answer_and_refuses_a_kernel_that_does_nothing(facts):
    for name, probe in probes_of(facts).items():
        experiment = probe.experiment(facts)
        if isinstance(rule := experiment.allowed["out"], Allowed):
            assert not list(experiment.wrong_values({"out": rule.low})), name
            untouched = np.full(rule.low.nbytes, experiment.fill, np.uint8).view(rule.low.dtype)
            assert list(experiment.wrong_values({"out": untouched})), name
        else:
            filled = np.full(experiment.allowed[rule].low.size, -1, np.int32)
            for out, wanted, is_wrong in ((-1, -1, True), (1, 2, True), (2, 2, False)):
                outputs = {"out": -out * filled, rule: -wanted * filled}
                assert bool(list(experiment.wrong_values(outputs))) is is_wrong, name


def steps_up(values, count):
    return (values.astype(np.float32).view(np.int32) + count).view(np.float32)


def test_a_limit_in_ulps_is_the_profiles_own():
    for facts, most in ((FULL, 3), (EMBEDDED, 4)):
        experiment = made("math/exp/scalar", facts)
        x = experiment.inputs["x"].astype(np.float64)
        plain = (x > 0.1) & (x < 0.6)
        below = rounded(np.exp(x), np.float32, "rtn")
        assert experiment.allowed["out"].admits(steps_up(below, most))[plain].all()
        assert not experiment.allowed["out"].admits(steps_up(below, most + 1))[plain].any()


def test_only_an_embedded_device_may_flush_halves_and_round_toward_zero():
    for facts in (FULL, EMBEDDED):
        load, add = made("half/load", facts), made("math/add", facts)
        halves = load.inputs["x"].astype(np.float32)
        flushed = np.where(np.abs(halves) < 2.0**-14, np.float32(0), halves)
        cut = rounded(sticky_sum(*(add.inputs[n].astype(np.float64) for n in "xy")), "f4", "rtz")
        assert load.allowed["out"].admits(flushed).all() == facts.is_embedded
        assert add.allowed["out"].admits(cut).all() == facts.is_embedded
        divide = made("math/divide", facts)
        cut = rounded(np.float64(divide.inputs["x"]) / divide.inputs["y"], "f4", "rtz")
        assert divide.allowed["out"].admits(cut).all() == facts.is_embedded
    assert made("limits/minimums", EMBEDDED).claims["LOCAL_MEM_SIZE"] == 1024


def test_special_values_must_be_matched():
    allowed = within(np.array([np.inf, np.nan, 1e39, 1.0]), 3)
    assert allowed.admits(np.array([np.inf, np.nan, np.inf, 1], np.float32)).all()
    assert not allowed.admits(np.array([3.4e38, 0, 3.4e38, np.nan], np.float32)).any()
    assert not Allowed.exactly(np.array([-0.0])).admits(np.array([0.0])).any()


def test_a_fused_sum_is_rounded_once():
    """The product is a tie, which only the tiny addend breaks."""
    product, tiny = np.array([1.5 * (1 + 2.0**-23)]), np.array([-1e-30])
    once = float(sticky_sum(product, tiny).astype(np.float32)[0])
    twice = float((product + tiny).astype(np.float32)[0])
    exact = Fraction(product[0]) + Fraction(tiny[0])
    assert abs(Fraction(once) - exact) < abs(Fraction(twice) - exact)


def test_a_failure_narrows_to_its_work_group():
    experiment = made("math/sin/vector")
    outputs = {"out": experiment.allowed["out"].low.copy()}
    outputs["out"][1000] = 7
    part = experiment.narrowed(outputs)
    assert part.plan.launches[0].global_size == (32,)
    assert part.inputs["x"].tobytes() == experiment.inputs["x"][768:1024].tobytes()
    assert "at 232, x=" in next(part.wrong_values({"out": outputs["out"][768:1024]})).text


def test_an_extension_is_advertised_builds_and_computes_apart():
    def result(extension, built, status):
        names = dict.fromkeys(("name", "topic", "rule", "message"), "")
        return ProbeResult(**names, extension=extension, binding=False, built=built, status=status)

    results = [
        result("hidden", True, Status.PASS),
        result("refused", False, Status.ERROR),
        result("wrong", True, Status.FAIL),
        result("wrong", True, Status.PASS),
    ]
    assert extensions_of(replace(FULL, extensions=("other", "refused", "wrong")), results) == [
        ("hidden", False, True, True),
        ("refused", True, False, False),
        ("wrong", True, True, False),
        ("other", True, None, None),
    ]


def test_only_a_device_with_images_gets_their_probes():
    def names(**changes):
        return set(probes_of(replace(FULL, **changes)))

    of_images = names() - names(max_image_extents=())
    assert of_images == {name for name in names() if name.startswith(("images/", "samplers/"))}
    assert of_images - names(extensions=()) == {"images/read/half", "images/write/half"}


def test_a_half_pixel_may_be_cut_or_flushed_only_as_it_is_written():
    def flushed(values):
        return np.where(np.abs(values) < 2.0**-14, 0, values).astype(values.dtype)

    write, read = made("images/write/f16"), made("images/read/f16")
    for mode, is_allowed in (("rte", True), ("rtz", True), ("rtp", False), ("rtn", False)):
        written = flushed(rounded(write.inputs["x"], np.float16, mode))
        assert write.allowed["out"].admits(written).all() == is_allowed, mode
    assert not read.allowed["out"].admits(flushed(read.inputs["x"].astype(np.float32))).all()


def test_a_normalised_pixel_is_written_within_six_tenths_of_a_step():
    experiment = made("images/write/unorm_int16")
    steps = experiment.inputs["x"].astype(np.float64).clip(0, 1) * 65535
    for shift, is_allowed in ((0.41, True), (0.59, True), (0.35, False), (0.65, False)):
        codes = (steps + shift).astype(np.uint16).view(np.int16)
        assert experiment.allowed["out"].admits(codes).all() == is_allowed, shift


def test_a_sampler_binds_only_where_the_specification_gives_a_precision():
    samplers = [each for name, each in probes_of(FULL).items() if name.startswith("samplers/")]
    assert {each.name.split("/")[-1] for each in samplers if not each.binds(FULL)} == {
        "normalised",
        "linear",
    }
