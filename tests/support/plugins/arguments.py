"""Kernels that take each kind of argument. With FAULT=1 in the environment, each has a fault."""

import os

import numpy as np

from clverify.harness import api

SHAPE = np.dtype([("first", "i2"), ("pitch", "i4"), ("factors", "f4", 2)], align=True)


class Copy(api.Kernel[api.Reorder]):
    op = api.Reorder
    wraps = "arguments.cl"
    key = api.Key(dtypes=("f32",), layouts=("bf",), features=api.Feature.BATCHING)
    # The elements that a work item copies.
    run = 1

    def validate(self, op, device):
        return "its rows are of whole pixels" if op.input[1] % self.run else None

    def stored(self, op, device):
        return {}

    def dispatch(self, op, device):
        rows, columns = op.input
        arguments = self.arguments(op, device)
        offset = (0, 3) if self.name == "with_offset" else ()
        size = columns // self.run, rows
        step = api.Step(self.name, size, arguments=arguments, global_offset=offset)
        fault = int(os.environ.get("FAULT", 0))
        return api.Dispatch([step], {"FAULT": fault}, stored=self.stored(op, device))

    def arguments(self, op, device):
        return "input", "output"


class ByValue(Copy):
    name = "by_value"

    def arguments(self, op, device):
        return {
            "absent": None,
            "from": "input",
            "to": "output",
            "place": np.array([9, 4, 9, 2], np.int32),
            "shape": np.array((2, op.input[1], (0, 0.5)), SHAPE)[()],
            "step": np.uint16(1),
            "ones": (0, 0, 2),
        }


class ByImage(Copy):
    name = "by_image"
    key = api.Key(dtypes=("f32", "f16"), layouts=("bf",), features=api.Feature.BATCHING)
    arithmetic = "flush_to_zero"
    run = 4

    def arguments(self, op, device):
        size = op.input[1] // 4, op.input[0]
        sampler = api.Sampler(addressing="clamp_to_edge")
        return api.Image("input", *size), sampler, api.Image("output", *size)


class ByImageBuffer(Copy):
    name = "by_image_buffer"
    run = 4

    def arguments(self, op, device):
        return [api.Image(name, op.tensors[name].size // 4, pixels="u32") for name in op.tensors]


class ByStrides(Copy):
    name = "by_strides"

    def stored(self, op, device):
        rows, columns = op.input
        return {
            "input": api.View((-4, 4 * rows + 8), offset=4 * rows + 40),
            "output": api.View((8 * columns + 4, 8), offset=12),
        }

    def arguments(self, op, device):
        views = self.stored(op, device).items()
        return [each for name, view in views for each in (name, view.offset, view.strides)]


class BySubBuffer(Copy):
    name = "by_sub_buffer"

    def stored(self, op, device):
        views = {name: api.view_of(tensor) for name, tensor in op.tensors.items()}
        return {n: api.View(view.strides, device.buffer_alignment) for n, view in views.items()}

    def arguments(self, op, device):
        return [api.SubBuffer(name, device.buffer_alignment) for name in op.tensors]


class InPlace(Copy):
    """It negates twice, so a run that does not start from the input is wrong."""

    name = "in_place"

    def dispatch(self, op, device):
        once = super().dispatch(op, device)
        return api.Dispatch([*once.steps] * 2, once.constants, stored={"output": api.InPlace()})


def halves(values):
    return values.view(np.uint16).reshape(-1, 2)


class Repacked(Copy):
    name = "repacked"

    def stored(self, op, device):
        return {
            "lows": api.Repacked(lambda values: halves(values)[:, 0], of="input"),
            "highs": api.Repacked(lambda values: halves(values)[:, 1], of="input"),
            "shift": api.Repacked(lambda: np.int32(16), of=()),
            "output": api.Repacked(lambda values: np.pad(values.T.ravel(), (1, 0))),
        }

    def arguments(self, op, device):
        return "lows", "highs", "shift", "output"


class WithOffset(Copy):
    name = "with_offset"
