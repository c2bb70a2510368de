"""Counts the kernel files of the checkout in LLAMA_CPP by what stands between each and a verdict.

    python docs/examples/llama_cpp/census.py [--names]

A file goes into the first class that fits. Only the wrapped ones have been run: the others are
sorted by their names and their source.
"""

import re
import sys
from collections import defaultdict

import plugin
from ggml_wrappers import checkout

WRAPPED = {file for each in vars(plugin).values() for file in getattr(each, "files", ())}
MISSING_FORMAT = re.compile(r"iq[123]_|q[12]_0")
MISSING_OP = re.compile(
    r"add_id|arange|argsort|cumsum|diag|dsv4_hc|expm1|fill|fwht|gated_delta_net|im2col"
    r"|lightning_indexer|moe_add_id_glu|moe_combine|set_rows|solve_tri|ssm_scan|top_k|tri$|tsembd"
)
QUANTISED_CACHE = re.compile(r"flash_attn_f32_q|flash_attn_q8|mul_mm_q8_(f32_)?kq")
STAGE = re.compile(
    r"cvt|flash_attn_(pv_direct|repack)|moe_(reorder|sort)|mul_mat_id_utils|pack_b|quant_a"
    r"|mul_mm_f16_f32_kq_p8|transpose"
)
QUALCOMM_CALL = re.compile(r"\bqcom_(coop_mat|get_|sub_group)")


def needs_adreno(file):
    """It calls Qualcomm's functions, or assumes its sub-groups, as only mul_mv does not."""
    code = checkout.code_of(file)
    has_sub_groups = "cl_intel_required_subgroup_size" in checkout.extensions_of(file)
    return not file.startswith("mul_mv") and (has_sub_groups or QUALCOMM_CALL.search(code))


def class_of(file):
    extensions = checkout.extensions_of(file)
    devices = "with Intel's sub-groups" if "cl_intel_required_subgroup_size" in extensions else ""
    devices = devices or ("with cl_khr_fp16" if extensions else "on any device")
    classes = {
        f"wrapped, {devices}": file in WRAPPED,
        "lacks a weight format": MISSING_FORMAT.search(file),
        "lacks an op": MISSING_OP.match(file),
        "lacks attention on a quantised cache": QUANTISED_CACHE.match(file),
        "is only a stage of other kernels": STAGE.match(file),
        "needs an Adreno GPU": needs_adreno(file),
        f"needs only a wrapper, {devices}": True,
    }
    return next(name for name, fits in classes.items() if fits)


def main():
    files = defaultdict(list)
    for path in sorted(checkout.kernel_folder().glob("*.cl")):
        files[class_of(path.stem)].append(path.stem)
    for name, own in sorted(files.items()):
        print(f"{len(own):4} {name}", *(own if "--names" in sys.argv else ()))


if __name__ == "__main__":
    main()
