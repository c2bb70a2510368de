"""Softmax over rows, with a scale, a mask in either float type, and sinks."""

from clverify.harness import api

from .own_ops import SoftmaxWithSinks
from .wrapper import CONTIGUOUS, SUB_GROUP, Wrapper, group_for_each_row, key

# With no bias, the slopes of ALiBi are 1.
NO_ALIBI = {"max_bias": 0, "m0": 1, "m1": 1, "n_head_log2": 1}
_FEATURES = ("axis_f", "axis_x", "scale", "added_mask", "mask_shape", "mask_dtype")


class Rows(Wrapper):
    sources = ("input", "mask", "sinks")
    may_overwrite = True
    in_vectors = False

    def refusal(self, op):
        if (op.input[-1] % 4 == 0) != self.in_vectors:
            return "the host sends rows of whole vectors, and only those, to the _4 kernels"
        return None

    def launch(self, op, device, src0, *others):
        scale = getattr(op, "scale", 1)
        return group_for_each_row(src0, min(SUB_GROUP, src0.ne[0]), scale=scale, **NO_ALIBI)


class WithSinks(Rows):
    op = SoftmaxWithSinks
    key = key(CONTIGUOUS)


class Masked(Rows):
    op = api.Softmax
    key = key(CONTIGUOUS, *_FEATURES, tensors={"mask": api.TensorKey(dtypes=("f32",))})

    def refusal(self, op):
        if op.axis != op.tensors["input"].axes[-1]:
            return "its sets are rows"
        if op.mask != "none" and op.mask_shape[-2:] != op.input[-2:]:
            return "its mask is broadcast only over heads and batch items"
        return super().refusal(op)


class MaskedInF16(Masked):
    key = key(CONTIGUOUS, *_FEATURES, tensors={"mask": api.TensorKey(dtypes=("f16",))})

    def refusal(self, op):
        return "it is for a mask in f16" if op.mask == "none" else super().refusal(op)


def _kernels(suffix, classes):
    function, file = f"kernel_soft_max{suffix}", f"softmax{suffix}"
    shape, facts = f"input=2x3x5x{classes}", {"in_vectors": classes % 4 == 0}
    masked = f"{shape}:axis=x:scale=0.125:mask=added:mask_shape=2x1x5x{classes}"
    yield Masked.of(function, f"{file}_f32", masked, **facts)
    yield MaskedInF16.of(f"{function}_f16", f"{file}_f16", f"{masked}:mask_dtype=f16", **facts)
    yield WithSinks.of(function, f"{file}_f32", shape, name=f"soft_max{suffix}_sinks", **facts)


KERNELS = [*_kernels("", 3), *_kernels("_4", 4)]
