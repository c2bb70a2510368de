"""Hypothesis strategies for tensor descriptions."""

from hypothesis import strategies as st

from clverify.reference.tensors.dtypes import DType
from clverify.reference.tensors.layouts import BLOCKINGS, REORDERED_DATA_LAYOUTS, WEIGHTS_LAYOUTS
from clverify.reference.tensors.tensor import AXES, Padding, Tensor


def layouts_of(rank):
    return REORDERED_DATA_LAYOUTS[rank] + WEIGHTS_LAYOUTS[rank]


@st.composite
def tensors(draw, *, blocked=True, padded=True):
    rank = draw(st.sampled_from([2, 3, 4, 4, 5]))
    layout = draw(st.sampled_from([n for n in layouts_of(rank) if blocked or n not in BLOCKINGS]))
    around_blocks = st.sampled_from([1, 2, 4, 7, 8, 9, 16, 17, 32, 33])
    small = st.sampled_from([1, 2, 3, 4])
    shape = draw(st.tuples(around_blocks, around_blocks, *[small] * (rank - 2)))
    axes = BLOCKINGS[layout].padded_axes if layout in BLOCKINGS else AXES[rank]
    amounts = st.sampled_from([0, 0, 0, 1, 4])
    lower, upper = (
        [draw(amounts) if padded and axis in axes else 0 for axis in AXES[rank]] for _ in range(2)
    )
    lower[1] *= 16 if layout == "bfyx_f16" else 1
    return Tensor(shape, DType.I32, layout, Padding(tuple(lower), tuple(upper)))
