"""Kernels with zero points, which few of the random cases have."""

import pytest
from built_in import parse_case
from running import not_passing, rows_of

EXACT = "affine=yes:dtype=u8:weights_dtype=u8:weights_zero=channel:out_dtype=i32:bias_dtype=i32"


@pytest.mark.parametrize(
    "case",
    [
        # Windows hang over every edge, and the input and the output have spare slots.
        f"convolution:input=1x19x4x2:filters=5:window=3:padding=2x1x1x2:layout=bfyx_f16:{EXACT}",
        "gemm:input=2x1x5x12+2x3x12x8:affine=yes:dtype=i8:weights_zero=channel:quant=channel",
    ],
)
def test_the_plain_kernel_and_all_the_tiles_pass(case, device):
    op = parse_case(case)
    rows = rows_of([op], device)
    ways = ("ref", "local_tiles", "register_tiles", "tensor_tiles")
    assert {row.kernel for row in rows} == {f"{op.name}_{way}" for way in ways}
    assert not_passing(rows) == []
