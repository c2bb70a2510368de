"""Seeded operands and attributes for the nodes that move, pick or resize."""

from functools import partial

import numpy as np


def concat(draw):
    shape = draw.shape(1)
    axis = draw.randrange(len(shape))
    shapes = [[*shape[:axis], n, *shape[axis + 1 :]] for n in (2, *draw.shape(0, 3))]
    return list(map(draw.floats, shapes)), {"axis": axis - draw.choice((0, len(shape)))}


def transpose(draw):
    shape = draw.shape(1, 5)
    order = draw.sample(range(len(shape)), len(shape))
    if draw.random() < 0.3:  # as in a vision transformer's windows
        shape, order = [2, 3, 2, 4, 2, 3], [0, 1, 3, 2, 4, 5]
    return [draw.floats(shape)], draw.choice(
        ({"perm": order}, {"perm": order}, {} if len(shape) < 6 else {"perm": order})
    )


def slice_(draw):
    shape = draw.shape(1)
    axes = draw.sample(range(-len(shape), 0), draw.randint(1, min(2, len(shape))))
    steps = [draw.choice((1, 1, 2, -1, -3)) for _ in axes]
    starts = [draw.randrange(-shape[axis], shape[axis]) for axis in axes]
    ends = [99 if step > 0 else -99 for step in steps]
    return [draw.anything(shape), *map(np.array, (starts, ends, axes, steps))], {}


def pad(draw):
    shape, draw.opset = [n + 2 for n in draw.shape(1, 4)], draw.choice((9, 13, 22))
    mode = draw.choice(("constant", "constant", "edge", "reflect"))
    pads = [draw.randint(-(mode == "constant"), 2) for _ in shape * 2]
    if draw.opset == 9:
        return [draw.floats(shape)], {"pads": pads, "mode": mode, "value": draw.maybe(1.5)}
    return [draw.floats(shape), np.array(pads), draw.maybe(np.float32(1.5))], {"mode": mode}


def expand(draw):
    shape = draw.shape(1, 5)
    return [draw.anything(draw.stretched(shape)), np.array(shape)], {}


def tile(draw):
    shape = draw.shape(1, 4)
    return [draw.anything(shape), draw.integers(len(shape), np.int64, 1, 3)], {}


def gather(draw, *, elements=False):
    shape = draw.shape(1, 5 if elements else 7)
    axis, dtype = draw.axis(shape), draw.choice((np.int32, np.int64))
    picked = [draw.randint(1, n) for n in shape] if elements else draw.shape(0, 3)
    indices = draw.integers(picked, dtype, -shape[axis], shape[axis] - 1)
    return [draw.anything(shape), indices], {"axis": axis}


def upsample(draw):
    draw.opset, mode = draw.choice((7, 9)), draw.choice(("nearest", "linear"))
    scales = [1.0, 1.0, draw.choice((1.5, 2.0)), draw.choice((1.0, 2.5, 3.0))]
    if draw.opset == 7:
        return [draw.floats((1, 2, 3, 5))], {"mode": mode, "scales": scales}
    return [draw.floats((1, 2, 3, 5)), np.float32(scales)], {"mode": mode}


def resize(draw):
    data, mode = draw.floats((2, 2, 6, 5)), draw.choice(("nearest", "linear"))
    factors = draw.choice(((0.6, 0.75), (1.25, 2, 3)))
    scales = [draw.choice(factors), draw.choice(factors)]
    draw.opset = draw.choice((10, 13, 19, 19))
    if draw.opset == 10:
        return [data, np.float32([1, 1, *scales])], {"mode": mode}
    coordinates = draw.choice(("half_pixel", "asymmetric", "pytorch_half_pixel"))
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if draw.random() < 0.5:
        return [data, None, None, np.array([2, 2, 3, 10])], attributes
    # Features come last in half of them.
    return [data, None, np.float32(draw.choice(([1, 1, *scales], [1, *scales, 1])))], attributes


NODES = {
    "Concat": concat,
    "Transpose": transpose,
    "Slice": slice_,
    "Pad": pad,
    "Expand": expand,
    "Tile": tile,
    "Gather": gather,
    "GatherElements": partial(gather, elements=True),
    "Upsample": upsample,
    "Resize": resize,
}
