from dataclasses import replace

import numpy as np
from built_in import parse_case
from recorded import RECORDED

from clverify.device.select.selector import Selector
from clverify.harness import api
from clverify.harness.probes.rounding import rounded


def verdicts(case, inputs, output):
    return [
        api.judge(case, inputs, {"output": output}, arithmetic=declared).status
        for declared in ((), "embedded")
    ]


def test_an_embedded_devices_kernels_are_judged_by_its_profile():
    facts = replace(RECORDED["pocl_cpu"], profile="EMBEDDED_PROFILE")
    candidates = Selector().select(parse_case("softmax:input=2x8"), facts)
    assert {c.arithmetic.names for c in candidates if c.eligible} == {("flush_to_zero", "embedded")}


def test_it_may_round_toward_zero():
    x, mean = np.random.default_rng(0).normal(size=(2, 1, 4096)).astype(np.float32)
    cut = rounded(np.float64(x) - mean, np.float32, "rtz")
    case = "reorder:input=1x4096:mean=feature"
    assert verdicts(case, {"input": x, "mean": mean[0]}, cut) == ["fail", "pass"]


def test_its_functions_get_more_ulps_but_not_any_number():
    case, x = "activation:input=8x8:activation=exp", np.full((8, 8), 0.01, np.float32)
    for steps, expected in ((4, ["fail", "pass"]), (8, ["fail", "fail"])):
        off = (np.exp(np.float64(x)).astype(np.float32).view(np.int32) + steps).view(np.float32)
        assert verdicts(case, {"input": x}, off) == expected


def test_an_exact_result_stays_exact():
    x = np.full((4, 4), 3, np.float32)
    assert verdicts("reorder:input=4x4", {"input": x}, np.nextafter(x, 0)) == ["fail", "fail"]
