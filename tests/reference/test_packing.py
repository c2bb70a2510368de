import numpy as np
import pytest
from hypothesis import given, settings
from random_tensors import tensors

from clverify.reference.tensors.dtypes import DType
from clverify.reference.tensors.packing import alignment_slabs, pack, padding_slabs, unpack
from clverify.reference.tensors.tensor import Padding, Tensor

pytestmark = pytest.mark.every_python


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("bfyx", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("byxf", [0, 2, 1, 3, 4, 6, 5, 7]),
        ("yxfb", [0, 4, 2, 6, 1, 5, 3, 7]),
        ("fyxb", [0, 4, 1, 5, 2, 6, 3, 7]),
        ("oi", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("io", [0, 4, 1, 5, 2, 6, 3, 7]),
    ],
)
def test_memory_order(layout, expected):
    values = np.arange(8, dtype=np.uint8).reshape(2, 2, 1, 2)
    tensor = Tensor(values.shape, DType.U8, layout)
    assert pack(values, tensor, 0).tolist() == expected
    assert (unpack(np.array(expected), tensor) == values).all()


def test_padding_holds_the_fill_byte_and_the_slabs_cover_it_once():
    tensor = Tensor((2, 2), DType.U8, "fb", Padding((1, 0), (0, 1)))
    stored = pack(np.array([[1, 2], [3, 4]], np.uint8), tensor, 9)
    assert stored.tolist() == [9, 1, 3, 9, 2, 4, 9, 9, 9]
    assert [int(v) for slab in padding_slabs(stored, tensor) for v in slab.flat] == [9] * 5


DATA, WEIGHTS, MATRIX = (
    ((6, 35, 3, 7), (5, 33, 2, 4)),
    ((19, 35, 3, 2), (17, 33, 1, 1)),
    ((19, 35), (17, 33)),
)


# Worked out from clDNN's definitions of the layouts.
@pytest.mark.parametrize(
    ("layout", "example", "offset", "size"),
    [
        ("bf8_xy16", DATA, 7570, 7680),
        ("byxf_af32", DATA, 7905, 8064),
        ("fs_bs_yx_bsv4_fsv32", DATA, 10401, 10752),
        ("b_fs_yx_fsv4", DATA, 4525, 4536),
        ("bfyx_f16", DATA, 6001, 6048),
        ("fs_b_yx_fsv32", DATA, 7969, 8064),
        ("bs_f_bsv8_af8", MATRIX, 905, 960),
        ("bs_f_bsv16_af8", MATRIX, 1169, 1280),
        ("bs_f_bsv8_af8", ((19, 7, 1, 5), (17, 6, 0, 3)), 905, 960),
        ("os_iyx_osv16", WEIGHTS, 6577, 6720),
        ("os_i_osv16", MATRIX, 1089, 1120),
        ("os_i_osv8__ai8", MATRIX, 905, 960),
        ("os_i_osv16__ai8", MATRIX, 1169, 1280),
        ("os_is_yx_isa8_osv8_isv4", WEIGHTS, 8453, 9216),
        ("os_is_yx_osv16_isv4", WEIGHTS, 6725, 6912),
    ],
)
def test_blocked_offsets(layout, example, offset, size):
    shape, index = example
    tensor = Tensor(shape, DType.U8, layout)
    assert tensor.stored_size == size
    assert unpack(np.arange(size), tensor)[index] == offset


@settings(max_examples=300)
@given(tensors())
def test_round_trip_with_poison_in_the_padding_and_zeros_in_the_alignment(tensor):
    values = np.arange(1, tensor.size + 1, dtype=np.int32).reshape(tensor.shape)
    stored = pack(values, tensor, 0xFF)
    assert stored.shape == (tensor.stored_size,)
    assert (unpack(stored, tensor) == values).all()
    for slabs, fill in ((padding_slabs, -1), (alignment_slabs, 0)):
        held = [value for slab in slabs(stored, tensor) for value in slab.flat]
        assert held == [fill] * np.count_nonzero(stored == fill)
