"""Layer norm and RMS norm."""

from math import prod

from clverify.harness import api

from .images import Pixels, blocks
from .wrapper import Launch, Wrapper, flags, group_for, key

_LARGEST_IMAGE_GROUP, _LARGEST_BUFFER_GROUP = 512, 256


class _LayerNorm(Wrapper):
    op = api.Mvn

    def refusal(self, op):
        return "its factors are for each element" if op.scale_shift == "feature" else None

    def affine(self, op):
        """Its arguments and its macros."""
        if op.scale_shift == "no":
            return {"epsilon": op.epsilon}, {}
        return {"epsilon": op.epsilon, "gamma": "scale", "beta": "shift"}, flags(GAMMA_BETA=True)


class OnImages(_LayerNorm):
    wraps = "layernorm.cl"
    key = key()
    axis = "x"

    def refusal(self, op):
        return f"it takes axis={self.axis}" if op.axis != self.axis else super().refusal(op)

    def launch(self, op, device):
        batch, channels, height, width = op.input
        length, sets = {
            "x": (width, height * blocks(channels)),
            "yx": (height * width, blocks(channels)),
            "fyx": (height * width, 1),
        }[op.axis]
        group = group_for(length, device, _LARGEST_IMAGE_GROUP)
        arguments, macros = self.affine(op)
        arguments |= {"input": Pixels("input"), "output": Pixels("output")}
        arguments |= {"width": width, "height": height, "channel": channels}
        return Launch((group, sets, batch), arguments, macros | {"LOCAL_SIZE": group}, group)


class OnBuffers(_LayerNorm):
    wraps = "layernorm_buf.cl"
    key = key(layouts=("bf", "bfyx"))
    rank = None

    def refusal(self, op):
        is_last = op.axis != "f" or len(op.input) == 2
        return super().refusal(op) if is_last else "it normalises the last axes"

    def launch(self, op, device):
        group = group_for(op.count // 4, device, _LARGEST_BUFFER_GROUP)
        arguments, macros = self.affine(op)
        arguments |= {"input": "input", "output": "output", "inside": op.count}
        macros |= {"LOCAL_SIZE": group} | flags(PACK_LEAVE=op.count % 4)
        return Launch((group, prod(op.input) // op.count), arguments, macros, group)


class RmsNorm(OnBuffers):
    """The host gives factors only together with a shift, which `rms_norm` lacks."""

    op = api.RmsNorm
    key = key("no_scale", layouts=("bf", "bfyx"))

    def refusal(self, op):
        return None if op.scale == "no" else "it takes scale=no"

    def affine(self, op):
        return {"epsilon": op.epsilon}, flags(RMSNORM=True)


_PLANES = "input=2x5x3x7:scale_shift=yes"
KERNELS = (
    OnImages.of("layernorm_w", _PLANES),
    OnImages.of("layernorm_hw", f"{_PLANES}:axis=yx", axis="yx"),
    OnImages.of("layernorm_chw", f"{_PLANES}:axis=fyx", axis="fyx"),
    OnBuffers.of("layernorm_buf", "input=3x37:scale_shift=yes"),
    RmsNorm.of("layernorm_buf", "input=3x37:scale=no", name="rms_norm_buf"),
)
