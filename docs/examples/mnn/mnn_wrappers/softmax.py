"""Softmax along each axis of an image."""

from clverify.harness import api

from .images import Pixels, blocks
from .wrapper import Launch, Wrapper, group_for, key

_LARGEST_GROUP = 512


class Softmax(Wrapper):
    op = api.Softmax
    wraps = "softmax.cl"
    half_arithmetic = "f16_sums,f16_steps"

    def launch(self, op, device):
        batch, channels, height, width = op.input
        deep = blocks(channels)
        length, *sets = {
            "f": (deep, width, batch * height),
            "y": (height, deep * width, batch),
            "x": (width, deep, batch * height),
        }[op.axis]
        group = group_for(length, device, _LARGEST_GROUP)
        # Along the channels, the host lets two items each do all the work.
        if group < 4 and op.axis != "f":
            group = 1
        arguments = {
            "input": Pixels("input"),
            "output": Pixels("output"),
            "remain_channels": -channels % 4,
            "shape": (batch, deep, height, width),
        }
        return Launch((group, *sets), arguments, {"SOFTMAX_LOCAL_SIZE": group}, group)


KERNELS = tuple(
    Softmax.of(f"softmax_{name}", f"input=2x19x5x6:axis={axis}", key=key(f"axis_{axis}"))
    for name, axis in (("channel", "f"), ("height", "y"), ("width", "x"))
)
