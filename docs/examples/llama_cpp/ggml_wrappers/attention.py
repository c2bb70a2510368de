"""Flash attention, for a prompt and for one query. The host gives a causal band as a mask."""

from dataclasses import replace

import numpy as np

from clverify.harness import api

from .softmax import NO_ALIBI
from .wrapper import SUB_GROUP, Launch, Wrapper, is_intel, key

# By the sizes of a key and a value: the queries and the keys in a tile.
TILES = {(size, size): (64, 32) for size in (40, 64, 80, 96, 112, 128)}
TILES |= dict.fromkeys([(192, 128), (192, 192), (256, 256)], (16, 16))
_HEADS = {"layouts": ("bfyx", "byfx"), "features": api.Feature.SAME_TYPES}
_FEATURES = ("grouped_queries", "value_size", "softcap", "sinks", "cache_dtype", "cache_layout")


def head_sizes(op):
    return op.input[-1], op.output_shape[-1]


def query_group(device):
    return SUB_GROUP if is_intel(device) else 64


class OneQuery(Wrapper):
    op = api.Attention
    sources = ("input", "input_1", "input_2", "mask", "sinks")
    is_for_prompts = False

    def refusal(self, op):
        if head_sizes(op) not in TILES:
            return "the host has no tile for heads of this size"
        if (op.input[2] > 1) != self.is_for_prompts:
            return "the host sends one query, and only one, to the _q1 kernels"
        scores = op.input[2], op.input_shapes[1][2]
        if op.mask != "none" and op.mask_shape[2:] != scores:
            return "its mask is broadcast only over heads and batch items"
        return None

    def constants(self, op, device):
        sizes = head_sizes(op)
        values = (*sizes, *TILES[sizes], query_group(device))
        constants = dict(zip(("DK", "DV", "BLOCK_M", "BLOCK_N", "FA_SG"), values, strict=True))
        # These leave out the file's other kernels, which take a CPU driver minutes to build.
        parts = ["PREFILL_ONLY"] if self.is_for_prompts else ["DECODE_ONLY", "DECODE_MINIMAL"]
        return constants | {f"FA_{part}": 1 for part in parts if op.cache_dtype != op.dtype}

    def stored(self, op, device):
        # Sinks are f32, whatever the queries are.
        sinks = {"sinks": api.Repacked(np.float32)} if op.sinks else {}
        return super().stored(op, device) | sinks

    def launch(self, op, device, q, k, v, mask, sinks, dst):
        batch, heads, queries, _ = op.input
        arguments = {"scale": op.scale, "logit_softcap": op.softcap, "is_causal": 0, **NO_ALIBI}
        arguments |= {"n_q": queries, "n_kv": k.ne[1], "n_head": heads, "n_head_kv": k.ne[2]}
        arguments |= {"n_batch": batch, "mask_ne2": mask.ne[2], "mask_ne3": mask.ne[3]}
        # The result has heads inside tokens.
        result = replace(dst, nb=tuple(dst.nb[axis] for axis in (0, 2, 1, 3)))
        for name, operand in {"q": q, "k": k, "v": v, "mask": mask, "o": result}.items():
            arguments |= {f"{name}_void": operand.buffer, f"{name}_offset": operand.offset}
            arguments |= {f"{name}_nb{axis}": stride for axis, stride in enumerate(operand.nb)}
        arguments |= {"sinks_void": "sinks" if op.sinks else None, "sinks_offset": 0}
        if op.mask == "none":
            arguments["mask_void"] = None
        width = TILES[head_sizes(op)][0] if self.is_for_prompts else query_group(device)
        return Launch((api.round_up(queries, width), heads * batch), (width, 1), arguments)


class Prompt(OneQuery):
    is_for_prompts = True
    arithmetic = "native_functions"


class PromptOnF16Cache(Prompt):
    """Earlier launches pad a partial tile of the cache and the mask, and sort the mask's tiles."""

    def dispatch(self, op, device):
        dispatch = super().dispatch(op, device)
        (last,) = dispatch.steps
        given, (rows, keys) = last.defaults, TILES[head_sizes(op)]
        queries, masks = given["n_q"], given["mask_ne2"] * given["mask_ne3"]
        caches = given["n_head_kv"], given["n_batch"]
        tiles = api.ceil_div(given["n_kv"], keys), api.ceil_div(queries, rows)
        is_partial, is_masked = given["n_kv"] % keys, op.mask != "none"
        launches, sizes = {}, {}
        if is_partial:
            launches["kv_pad"] = (keys, *caches)
            for name in "kv":
                sizes[f"{name}_pad_void"] = given[f"{name}_nb1"] * keys * caches[0] * caches[1]
        if is_partial and is_masked:
            launches["mask_pad"] = (keys, queries, masks)
            sizes["mask_pad_void"] = 2 * keys * queries * masks
        if is_masked:
            launches["blk"], sizes["blk"] = (*tiles, masks), tiles[0] * tiles[1] * masks
        values = given | dict.fromkeys(("k_pad_void", "v_pad_void", "mask_pad_void", "blk"))
        values |= {name: name for name in sizes} | {"n_kv_blocks": tiles[0]}
        values |= {"mask_pad_nb1": 2 * keys, "mask_pad_nb2": 2 * keys * queries}
        values["mask_pad_nb3"] = 2 * keys * queries * given["mask_ne2"]
        first = (api.Step(f"flash_attn_{name}_f16", size) for name, size in launches.items())
        steps = [replace(each, arguments={}, defaults=values) for each in (*first, last)]
        scratch = {name: api.Tensor((size,), api.DType.U8) for name, size in sizes.items()}
        return replace(dispatch, steps=steps, scratch=scratch)


def _kernels(file, dtype, cache_dtype, for_prompts, earlier=()):
    tensors = {"input_1": api.TensorKey(dtypes=(cache_dtype,))}
    tensors["mask"] = api.TensorKey(dtypes=("f16",))
    features = (*_FEATURES, "added_mask", "mask_shape", "mask_dtype")
    own = key(_HEADS, *features, dtypes=(dtype,), tensors=tensors, out_layouts=("bfyx", "byfx"))
    keys = f"dtype={dtype}:cache_dtype={cache_dtype}:mask=added:mask_dtype=f16:sinks=yes"
    example = f"input=1x4x{{}}x40+1x2x70x40+1x2x70x40:{keys}:out_layout=byfx".format
    yield for_prompts.of(file, (*earlier, file), example(5), key=own)
    yield OneQuery.of(f"{file}_q1", (*earlier, file), example(1), key=own)


KERNELS = [
    *_kernels("flash_attn_f32", "f32", "f32", Prompt),
    *_kernels("flash_attn_f16", "f16", "f16", Prompt),
    *_kernels("flash_attn_f32_f16", "f32", "f16", PromptOnF16Cache, ["flash_attn_pre_f16"]),
]
