"""Finds the kernels in the user's checkout, and reads what each file asks of a device."""

import os
import re
from functools import cache
from pathlib import Path

from clverify.harness import api

KERNELS = Path("ggml", "src", "ggml-opencl", "kernels")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
# A whole file must build, so one kernel's needs are its neighbours' too.
_EXTENSIONS = {
    "cl_khr_fp16": re.compile(r'(?<!")\bhalf[0-9]*\b'),
    "cl_intel_required_subgroup_size": re.compile(r"\b(get_(max_|num_)?)?sub_group\w*\s*\("),
}


def kernel_folder():
    if not (root := os.environ.get("LLAMA_CPP")):
        raise api.InputError("set LLAMA_CPP to the folder of your llama.cpp checkout")
    folder = Path(root).expanduser().resolve() / KERNELS
    if not folder.is_dir():
        raise api.InputError(f"LLAMA_CPP={root} has no {KERNELS}; set it to a llama.cpp checkout")
    return folder


@cache
def path_of(file):
    """None if this version lacks the file."""
    path = kernel_folder() / f"{file}.cl"
    return path if path.is_file() else None


@cache
def code_of(file):
    path = path_of(file)
    return _COMMENT.sub("", path.read_text("utf-8", "replace")) if path else ""


@cache
def mentions(file, word):
    return re.search(rf"\b{re.escape(word)}\b", code_of(file)) is not None


@cache
def extensions_of(file):
    return [name for name, use in _EXTENSIONS.items() if use.search(code_of(file))]
