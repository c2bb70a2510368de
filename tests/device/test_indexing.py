import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clverify.device.indexing import ALL_AXES, Placement, Walk
from clverify.reference.packing import unpack
from clverify.reference.tensor import DATA_LAYOUTS, WEIGHTS_LAYOUTS, DType, Padding, Tensor


@st.composite
def tensors(draw):
    rank = draw(st.integers(2, 5))
    pads = st.tuples(*[st.sampled_from([0, 0, 0, 1, 4])] * rank)
    layouts = DATA_LAYOUTS[rank] + WEIGHTS_LAYOUTS[rank] + WEIGHTS_LAYOUTS[2]
    shape = draw(st.tuples(*[st.sampled_from([1, 2, 3, 4, 8])] * rank))
    return Tensor(shape, DType.F32, draw(st.sampled_from(layouts)), Padding(draw(pads), draw(pads)))


def host_offsets(tensor):
    return unpack(np.arange(tensor.stored_size), tensor)


def walked(walk):
    """The walk's C expression, evaluated at every index."""
    python = re.sub(r"\(u?index_t\)", "", walk.expression("T")).replace("/", "//")
    return np.broadcast_to(eval(python, {"i": np.arange(walk.size)}), walk.size)


@given(tensors())
def test_device_pitches_agree_with_host_packing(tensor):
    at = Placement.of(tensor)
    pitches = [at.pitches[axis] for axis in tensor.axes]
    assert (
        at.offset + np.tensordot(pitches, np.indices(tensor.shape), 1) == host_offsets(tensor)
    ).all()


@given(tensors())
def test_a_walk_visits_every_element_in_memory_order(tensor):
    at = Placement.of(tensor)
    offsets = at.offset + walked(Walk.over(ALL_AXES, T=at))
    assert offsets.tolist() == sorted(host_offsets(tensor).flat)


@given(tensors(), st.sets(st.sampled_from(ALL_AXES)))
def test_vectors_are_contiguous_and_aligned(tensor, axes):
    at = Placement.of(tensor)
    along = Walk.over("".join(axes), T=at)
    across = Walk.over("".join(set(ALL_AXES) - axes), T=at)
    width = along.vector_width("T", at.offset, [across], 8)
    vectors = (at.offset + walked(across)[:, None] + walked(along)).reshape(-1, width)
    assert not (vectors[:, 0] % width).any()
    assert (np.diff(vectors) == 1).all()


def test_a_dense_tensor_is_one_run_with_the_widest_vectors():
    walk = Walk.over(ALL_AXES, T=Placement.of(Tensor((2, 3, 4, 2), DType.F32, "byxf")))
    assert (walk.run, walk.vector_width("T", 0, [], 16)) == (48, 16)
