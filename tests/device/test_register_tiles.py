"""The register tiles' CPU forms, at vector widths and core counts other than this machine's."""

import pytest
from built_in import parse_case
from recorded import H200, RECORDED
from running import assert_plans_right, with_capabilities

from clverify.device.select.selector import Selector

CPU = RECORDED["intel_cpu"]
PADDED = "convolution:filters=32:window=3:padding=1"
POINTWISE = "convolution:input=1x8x4x5:window=1"


def candidate_of(case, capabilities):
    op = parse_case(case)
    return next(Selector().variants(op, capabilities, f"{op.name}_register_tiles"))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (f"{PADDED}:input=2x8x4x15:layout=byxf", {"CHECKS_RUNS": True, "CHECKS_TILES": False}),
        (f"{PADDED}:input=2x7x4x15:dtype=f16", {"CHECKS_RUNS": False, "CHECKS_TILES": True}),
        ("convolution:input=1x1x40:filters=4:window=9:padding=4", {"CHECKS_TILES": True}),
        (f"{POINTWISE}:filters=12:layout=byxf:activation=relu", {"STORE_WIDTH": 4}),
        (f"{POINTWISE}:filters=16:layout=byxf:out_pad=0x2x0x0", {"STORE_WIDTH": 2}),
        (f"{POINTWISE}:filters=16:layout=byxf:dtype=i8:out_dtype=f32", {"STORE_WIDTH": 1}),
        (f"{POINTWISE}:filters=16", {"STORE_WIDTH": 1, "STORES_ALONG_ROWS": True}),
    ],
)
def test_each_path_is_taken_and_right_at_every_width(case, expected, device):
    plans = []
    for width in (4, 8, 16):
        cpu = with_capabilities(device, kind="cpu", float_vector_width=width)
        candidate = candidate_of(case, cpu.capabilities)
        assert {name: candidate.dispatch.constants[name] for name in expected} == expected
        plans.append(candidate.plan)
    assert_plans_right(parse_case(case), plans, device)


def test_items_grow_only_while_every_core_has_several(device):
    case = "fully_connected:input=401x3:outputs=144"
    few, many = (
        candidate_of(case, with_capabilities(device, kind="cpu", compute_units=cores).capabilities)
        for cores in (1, 128)
    )
    assert few.dispatch.constants["ITEM_TILES"] > many.dispatch.constants["ITEM_TILES"] == 1
    assert_plans_right(parse_case(case), [few.plan, many.plan], device)


@pytest.mark.parametrize(("outputs", "vectors"), [(64, 4), (96, 3), (32, 2)])
def test_the_default_tile_overhangs_least(outputs, vectors):
    dispatch = candidate_of(f"fully_connected:input=48x5:outputs={outputs}", CPU).dispatch
    assert dispatch.constants["ITEM_VECTORS"] == vectors


def test_a_gpu_makes_one_tile_an_item_and_checks_every_term():
    constants = candidate_of(f"{PADDED}:input=32x64x56x56", H200).dispatch.constants
    assert [constants[name] for name in ("ITEM_TILES", "CHECKS_RUNS", "CHECKS_TILES")] == [1, 0, 0]


@pytest.mark.parametrize(
    ("layout", "kernel"),
    [("bfyx", "convolution_register_tiles"), ("bf8_xy16", "convolution_bfyx_1x1")],
)
def test_a_cpu_takes_the_1x1_convolution_only_where_the_tiles_cannot(layout, kernel):
    op = parse_case(f"convolution:input=1x16x4x4:filters=16:window=1:layout={layout}")
    assert [c.kernel for c in Selector().select(op, CPU) if c.selected] == [kernel]
