"""The largest and the oddest variants of the tensor-core kernels, which no small case selects."""

from built_in import parse_case
from running import assert_plans_right, edited

from clverify.device.codegen.jit import make_plan
from clverify.device.kernels.attention.schedules import Shape as Attending
from clverify.device.kernels.bulk.schedules import Shape
from clverify.device.kernels.catalogue import KERNELS
from clverify.device.kernels.tiles.vector_streams import Lanes
from clverify.device.kernels.warps.tensor_streams import Stream

_PRODUCTS = [Shape(2, 1, 256), Shape(3, 1, 80, slices=2), Shape(2, 2, 112, slices=3)]
# A kernel, a case in which every kind of tile is partial, and variants.
VARIANTS = [
    ("gemm_bulk_tiles", "gemm:input=200x264+200x272:transpose=a:dtype=f16", _PRODUCTS),
    (
        "fully_connected_bulk_tiles",
        "fully_connected:input=261x136:outputs=267:dtype=bf16",
        _PRODUCTS,
    ),
    (
        "fully_connected_coded_tiles",
        "fully_connected:input=261x160:outputs=264:weights=q4_1:dtype=f16",
        [Shape(2, 1, 256), Shape(3, 1, 80, slices=2), Shape(2, 2, 48)],
    ),
    (
        "convolution_bulk_tiles",
        "convolution:input=3x72x11x9:filters=88:window=2:padding=1:dtype=f16:layout=byxf"
        ":weights_layout=oyxi",
        [Shape(3, 1, 80), Shape(2, 2, 64, slices=3)],
    ),
    (
        "attention_tensor_tiles",
        "attention:input=1x6x70x72+1x2x300x72+1x2x300x80:causal=last:dtype=bf16",
        [
            Attending(2, 128, overlaps=True),
            Attending(3, 64, 2, overlaps=True),
            Attending(1, 32, 3, 2),
        ],
    ),
    (
        "fully_connected_tensor_streams",
        "fully_connected:input=11x2312:outputs=70:dtype=f16",
        [Stream(2, 3, 2, 3), Stream(4, 6, 1, 1)],
    ),
    (
        "fully_connected_coded_streams",
        "fully_connected:input=3x2336:outputs=70:weights=q5_0:dtype=bf16",
        [Stream(2, 3, 2, 4), Stream(4, 12, 1, 2)],
    ),
    ("gemm_vector_streams", "gemm:input=2x7x301+2x301x44", [Lanes(16, 2), Lanes(1, 64)]),
]


def assert_variants_right(name, case, variants, device):
    op, capabilities = parse_case(case), device.capabilities
    (kernel,) = (each for each in KERNELS if each.name == name)
    assert kernel.validate(op, capabilities) is None
    dispatches = (kernel.dispatch_variant(op, capabilities, each) for each in variants)
    plans = [make_plan(kernel, op, capabilities, each) for each in dispatches]
    plans[-1] = edited(plans[-1], "WIDE_INDEX 0", "WIDE_INDEX 1")
    assert_plans_right(op.declaring(kernel.declared(op, capabilities)), plans, device)
