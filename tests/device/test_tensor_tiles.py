from dataclasses import replace

import pytest
from built_in import parse_case
from recorded import H200, RECORDED
from running import assert_plans_right, with_capabilities

from clverify.device.codegen import ptx
from clverify.device.codegen.jit import make_plan
from clverify.device.kernels.convolution.convolution_tiled import ConvolutionTensorTiles
from clverify.device.kernels.tiles.pipelines import SHAPES, pipelines
from clverify.device.select.selector import Selector

AMPERE = replace(H200, compute_capability=80)


def selected(case, capabilities):
    return next(c for c in Selector().select(parse_case(case), capabilities) if c.selected)


@pytest.mark.parametrize("dtype", ["f16", "i8", "u8"])
def test_the_matrix_unit_is_chosen_by_capability(dtype):
    """The rows lie in no runs of 16 bytes, which bulk copies would need."""
    case = f"fully_connected:input=512x1028:outputs=512:dtype={dtype}"
    hopper, ampere = (selected(case, each) for each in (H200, AMPERE))
    assert hopper.kernel == ampere.kernel == "fully_connected_tensor_tiles"
    assert [c.dispatch.constants["MATRIX_UNIT"] for c in (hopper, ampere)] == ["WGMMA", "MMA"]
    assert (
        hopper.arithmetic.names == ampere.arithmetic.names == ("tensor_cores",) * (dtype == "f16")
    )
    assert hopper.dispatch.local_bytes > H200.local_bytes > ampere.dispatch.local_bytes
    for other in (replace(H200, compute_capability=75), RECORDED["intel_cpu"]):
        assert "tensor" not in selected(case, other).kernel


@pytest.mark.parametrize(
    ("case", "kernel"),
    [
        ("fully_connected:input=512x1024:outputs=512", "fully_connected_local_tiles"),
        ("fully_connected:input=1x1028:outputs=512:dtype=f16", "fully_connected_batch_1"),
        (
            "convolution:input=8x64x9x9:filters=128:window=3:groups=64:dtype=f16",
            "convolution_depthwise",
        ),
    ],
)
def test_f32_and_nearly_empty_tiles_stay_off_the_matrix_unit(case, kernel):
    assert selected(case, H200).kernel == kernel


def test_a_thin_product_is_split_along_its_sum():
    chosen = selected("fully_connected:input=64x65540:outputs=64:dtype=f16", H200)
    assert chosen.dispatch.constants["SLICES"] > 8


def test_a_binary_for_hopper_gets_its_target_and_its_instructions():
    binary = b".target sm_90, texmode_independent\n\t// late: wgmma.fence;\n// sm_90\n"
    assert ptx.for_hopper(binary) == (
        b".target sm_90a, texmode_independent\n\twgmma.fence;\n// sm_90\n"
    )
    with pytest.raises(ValueError, match="not PTX text"):
        ptx.for_hopper(b"\x7fELF")


@pytest.mark.one_driver
@pytest.mark.parametrize(
    ("case", "stages", "slices"),
    [
        ("convolution:input=2x40x12x11:filters=264:window=3:padding=1:dtype=f16:layout=byxf", 4, 1),
        ("convolution:input=1x85x17x18:filters=67:window=3:padding=0x1x2x0:dtype=u8", 2, 2),
    ],
)
@pytest.mark.long
def test_every_tile_shape(case, stages, slices, device):
    op, kernel = parse_case(case), ConvolutionTensorTiles()
    offered = pipelines(kernel.contraction(op), op.dtype, device.capabilities)
    chosen = [each for each in offered if (each.stages, each.slices) == (stages, slices)]
    if not chosen:
        pytest.skip("the device's local memory holds no such ring")
    assert len(chosen) == len(SHAPES) or device.capabilities.local_bytes < 1 << 18
    dispatches = [kernel.dispatch_variant(op, device.capabilities, each) for each in chosen]
    plans = [make_plan(kernel, op, device.capabilities, each) for each in dispatches]
    assert_plans_right(op.declaring(kernel.declared(op, device.capabilities)), plans, device)


def test_a_ring_that_wraps_is_right_with_each_number_of_stages(device):
    op = parse_case("fully_connected:input=5x1300:outputs=9:dtype=i8")
    one_unit = with_capabilities(device, compute_units=1).capabilities
    variants = Selector().variants(op, one_unit, "fully_connected_tensor_tiles")
    plans = {v.dispatch.constants["STAGES"]: v.plan for v in variants if "slices=1" in v.variant}
    assert len(plans) > 1
    assert_plans_right(op, plans.values(), device)
