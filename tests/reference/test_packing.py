import numpy as np
import pytest

from clverify.reference.packing import pack, padding_slabs, unpack
from clverify.reference.tensor import DType, Padding, Tensor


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
