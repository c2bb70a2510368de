"""Every kernel against the references, on a real driver."""

from collections import defaultdict
from math import inf

import pytest
from built_in import cases_matching, parse_case, random_case
from known_answers import FILE, known_answers
from recorded import H200
from running import (
    assert_plans_right,
    assert_right,
    edited,
    not_passing,
    plan_of,
    rows_of,
    with_capabilities,
)

from clverify.device.arguments import LocalMemory, Scalar
from clverify.device.codegen.jit import make_plan
from clverify.device.kernels.convolution.convolution_tiled import ConvolutionLocalTiles
from clverify.device.kernels.tiles.tiling import SHAPES, tilings
from clverify.device.plan import Launch, Plan, Program
from clverify.device.select.selector import Selector
from clverify.harness.workers.messages import GIVEN_INPUTS, Job
from clverify.harness.workers.parent.blame import run_job
from clverify.harness.workers.parent.pool import Pool
from clverify.harness.workers.parent.work_queue import map_on
from clverify.reference.ops.catalogue import OPS
from clverify.reference.tensors.dtypes import DType


def as_gpu(device):
    """The device, given the work sizes that a large GPU would get."""
    return with_capabilities(device, kind="gpu", compute_units=H200.compute_units)


@pytest.mark.parametrize("name", OPS)
def test_random_cases(name, device, request):
    cases = [random_case(name, seed) for seed in range(request.config.option.cases_per_op)]
    rows = rows_of(cases, device)
    # Some activations leave nothing to see, such as `not` on real numbers.
    assert [row for row in not_passing(rows) if row[2] != "inconclusive"] == []
    assert len(not_passing(rows)) < len(rows) / 4


@pytest.mark.parametrize(
    "case",
    [
        "softmax:input=3x1000,2x20001,2x300x5x8:dtype=f16",
        "reorder:input=3x70x9x8:dtype=f16,u8:out_layout=byxf",
        "batch_norm:input=3x5x7x7,40x2x31x31:layout=bfyx,byxf:inv_var=yes:scale_shift=yes",
        "batch_norm:input=9x8x20x20:stats=given,computed:dtype=f16:layout=byxf",
        "fully_connected:input=5x4099:outputs=37:dtype=f32,i8",
        "fully_connected:input=1x4104:outputs=37:dtype=f16,u8",
        "fully_connected:input=5x70x3x3:outputs=37:dtype=u8:layout=byxf_af32,b_fs_yx_fsv4",
        "batch_norm_grad:input=9x8x20x20,40x2x31x31:layout=bfyx,byxf",
        "fully_connected_grad_input:input=4x8:outputs=4100:layout=each",
    ],
)
@pytest.mark.one_driver
@pytest.mark.long
def test_work_sizes_of_a_gpu(case, device):
    rows = rows_of(cases_matching(case), as_gpu(device), selected_only=True)
    assert rows
    assert not_passing(rows) == []


@pytest.mark.parametrize(
    ("case", "slices"),
    [
        ("convolution:input=2x7x9x11:filters=131:window=3:padding=1", 1),
        ("convolution:input=3x48x6x8:filters=72:window=1:dtype=f16", 2),
        ("convolution:input=2x40x9x9:filters=140:window=2:padding=1:groups=2:layout=byxf", 3),
    ],
)
def test_every_tile_shape(case, slices, device):
    op, kernel = parse_case(case), ConvolutionLocalTiles()
    offered = tilings(kernel.contraction(op), device.capabilities)
    sliced = [tiling for tiling in offered if tiling.slices == slices]
    assert len(sliced) == len(SHAPES)
    dispatches = [kernel.dispatch_variant(op, device.capabilities, tiling) for tiling in sliced]
    plans = [make_plan(kernel, op, device.capabilities, each) for each in dispatches]
    assert_plans_right(op, plans, device)


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("convolution_bfyx_f16", "convolution:input=1x18x2x19:filters=17:window=2:layout=bfyx_f16"),
        (
            "convolution_depthwise",
            "convolution:input=1x8x11x15:filters=8:window=3:stride=1x2:groups=8:layout=byxf",
        ),
        ("fully_connected_batch_1", "fully_connected:input=1x600:outputs=11"),
        (
            "fully_connected_imad",
            "fully_connected:input=9x21:outputs=19:dtype=i8:layout=b_fs_yx_fsv4",
        ),
        ("fully_connected_register_tiles", "fully_connected:input=25x9:outputs=70"),
        ("softmax_items_class_optimized", "softmax:input=3x37x2"),
    ],
)
def test_every_variant(kernel, case, device):
    op = parse_case(case)
    plans = [variant.plan for variant in Selector().variants(op, device.capabilities, kernel)]
    assert len(plans) > 1 or not device.capabilities.is_cpu
    assert_plans_right(op, plans, device)


@pytest.mark.parametrize(
    "case",
    [
        "activation:input=4x500:activation=each",
        "softmax:input=4x8:activation=elu@1,not,clamp@0@0.1",
    ],
)
def test_activations(case, device):
    rows = rows_of(cases_matching(case), device, selected_only=True)
    assert rows
    assert [
        row for row in not_passing(rows) if "not" not in row[0] or row[2] != "inconclusive"
    ] == []


@pytest.mark.one_driver
@pytest.mark.parametrize("name", OPS)
def test_wide_indices(name, device):
    op = random_case(name, 1)
    plans = defaultdict(list)
    for each in Selector().select(op, device.capabilities):
        if each.plan:
            plans[each.arithmetic].append(edited(each.plan, "WIDE_INDEX 0", "WIDE_INDEX 1"))
    assert plans
    for arithmetic, alike in plans.items():
        assert_plans_right(op.declaring(arithmetic), alike, device)


@pytest.mark.parametrize(
    "case",
    [
        # Intel's vectoriser gets nested loops wrong here.
        "softmax:input=17x16:in_pad=4x0",
        # It takes the second sum of a tile for the first here.
        "fully_connected:input=3x8:outputs=1:bias=none:quant=channel:dtype=i8:out_dtype=f32",
        # PoCL 3.1 gets a branch around a load wrong here.
        "convolution:input=1x5x1x129:filters=17:window=1:dtype=f16:layout=fs_b_yx_fsv32",
        # Offsets in the padding pass 2^32, though every buffer is tiny.
        "convolution:input=1x4x4:filters=4:window=1:stride=4294967296:padding=0x4294967296",
        "convolution:input=1x1x40x40:filters=2:window=36:stride=2:padding=3x1x0x2",
        "batch_norm:input=2x64:epsilon=0:activation=linear@0@1",
    ],
)
def test_awkward_cases(case, device):
    assert not_passing(rows_of([parse_case(case)], device)) == []


@pytest.mark.parametrize("features", [3, 8])
def test_an_infinite_weight_on_the_padding_gives_nan_in_every_kernel(features, device):
    op = parse_case(f"convolution:input=1x{features}x5x5:filters=16:window=3:padding=1:dtype=f16")
    inputs = op.generate(op.patterns()[-1], 0)
    inputs["weights"][0, 0, 0, 0] = inf
    plans = [c.plan for c in Selector().select(op, device.capabilities) if c.plan]
    job = Job(op, tuple(plans), (GIVEN_INPUTS,), 0, inputs)
    (outcomes,) = map_on(
        Pool(device, 1, 4 << 30, None), lambda supervisor, job: run_job(supervisor, job), [job]
    )
    assert_right(outcomes)


def test_poison_reaches_the_end_of_a_large_output(device):
    op = parse_case("reorder:input=1x17000000")
    plan = edited(plan_of(op, "reorder_ref", device), ">= OUTPUT_SIZE", ">= OUTPUT_SIZE - 1")
    job = Job(op, (plan,), ("small",), 0)
    ((outcome,),) = map_on(
        Pool(device, 1, 4 << 30, None), lambda supervisor, job: run_job(supervisor, job), [job]
    )
    assert "1 of 17000000 elements; never written" in outcome.failures["small"]


@pytest.mark.skipif(not FILE.exists(), reason=f"{FILE} is absent")
@pytest.mark.one_driver
def test_every_eligible_kernel_gives_the_known_answers(device):
    def check(supervisor, parameter):
        (answer,) = parameter.values
        plans = [c.plan for c in Selector().select(answer.op, device.capabilities) if c.plan]
        outcomes = run_job(
            supervisor, Job(answer.op, tuple(plans), (GIVEN_INPUTS,), 0, answer.inputs, True)
        )
        assert_right(outcomes)
        for outcome in outcomes:
            answer.check(outcome.arrays)

    assert len(list(map_on(Pool(device, 2, 4 << 30, None), check, known_answers()))) == 30


def test_a_plan_may_pass_scalars_and_local_memory(device):
    op = parse_case("reorder:input=1x64")
    source = """__kernel void copy(int count, __global float* out, __local float* on_the_way,
                                   __global const float* in) {
        for (int i = 0; i < count; ++i) on_the_way[i] = in[i];
        for (int i = 0; i < count; ++i) out[i] = on_the_way[i];
    }"""
    arguments = (Scalar(DType.I32, 64), "output", LocalMemory(256), "input")
    launch = Launch(0, "copy", (1,), (1,), arguments, setup=False)
    plan = Plan(
        "copy", (Program(source, ()),), plan_of(op, "reorder_ref", device).buffers, (launch,)
    )
    assert_plans_right(op, [Plan.from_json(plan.to_json())], device)
