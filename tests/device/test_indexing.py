import re
from dataclasses import replace

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_tensors import layouts_of, tensors

from clverify.device.codegen.loop_nest import LoopNest
from clverify.device.codegen.placement import ALL_AXES, Placement, same_memory
from clverify.reference.tensors.dtypes import DType
from clverify.reference.tensors.packing import alignment_slabs, unpack
from clverify.reference.tensors.tensor import Tensor


def host_offsets(tensor):
    return unpack(np.arange(tensor.stored_size), tensor)


def evaluated(expression, **values):
    """OpenCL C over non-negative integers, as Python."""
    return eval(re.sub(r"\(u?index_t\)", "", expression).replace("/", "//"), values)


def offsets_of(nest):
    return np.broadcast_to(evaluated(nest.expression("T"), i=np.arange(nest.size)), nest.size)


@settings(max_examples=400)
@given(tensors())
def test_device_offsets_agree_with_host_packing(tensor):
    coordinates = dict(zip(tensor.axes, np.indices(tensor.shape), strict=True))
    offsets = evaluated(Placement(tensor).offset_expression(), **coordinates)
    assert (offsets == host_offsets(tensor)).all()


@settings(max_examples=200)
@given(tensors())
def test_both_sides_agree_on_the_alignment_slots(tensor):
    every = np.arange(tensor.stored_size)
    is_slot = np.broadcast_to(
        evaluated(Placement(tensor).alignment_expression(), n=every), every.shape
    )
    on_host = sorted(offset for slab in alignment_slabs(every, tensor) for offset in slab.flat)
    assert np.flatnonzero(is_slot).tolist() == on_host


@settings(max_examples=300)
@given(tensors(padded=False), st.data())
def test_layouts_said_to_coincide_do(tensor, data):
    other = replace(tensor, layout=data.draw(st.sampled_from(layouts_of(len(tensor.shape)))))
    if same_memory(tensor, other):
        assert (host_offsets(tensor) == host_offsets(other)).all()


@given(tensors(), st.sampled_from("fx"))
def test_vectors_along_an_axis_are_contiguous_and_aligned(tensor, axis):
    assume(axis in tensor.axes)
    width = Placement(tensor).vector_width(axis, 8)
    offsets = np.moveaxis(host_offsets(tensor), tensor.axes.index(axis), -1)
    whole = offsets.shape[-1] // width * width
    vectors = offsets[..., :whole].reshape(-1, width)
    assert not (vectors[:, 0] % width).any()
    assert (np.diff(vectors) == 1).all()


@given(tensors(blocked=False))
def test_a_loop_nest_visits_every_element_in_memory_order(tensor):
    at = Placement(tensor)
    offsets = at.offset + offsets_of(LoopNest.over(ALL_AXES, T=at))
    assert offsets.tolist() == sorted(host_offsets(tensor).flat)


@given(tensors(blocked=False), st.sets(st.sampled_from(ALL_AXES)))
def test_vectors_are_contiguous_and_aligned(tensor, axes):
    at = Placement(tensor)
    along = LoopNest.over("".join(axes), T=at)
    across = LoopNest.over("".join(set(ALL_AXES) - axes), T=at)
    width = along.vector_width("T", at.offset, [across], 8)
    vectors = (at.offset + offsets_of(across)[:, None] + offsets_of(along)).reshape(-1, width)
    assert not (vectors[:, 0] % width).any()
    assert (np.diff(vectors) == 1).all()


def test_a_dense_tensor_is_one_run_with_the_widest_vectors():
    nest = LoopNest.over(ALL_AXES, T=Placement(Tensor((2, 3, 4, 2), DType.F32, "byxf")))
    assert (nest.run, nest.vector_width("T", 0, [], 16)) == (48, 16)
