"""What all the wrappers share: the file, the build and the launch."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from clverify.harness import api

from .images import Pixels

STANDARD = api.Arithmetic.STANDARD
# The host tunes the groups of kernels whose items do not cooperate, and rounds the range up.
_TUNED_GROUP = (4, 4, 1)


def key(*features, layouts=("bfyx",), **more):
    features = [api.Feature.BATCHING, *features]
    return api.Key(dtypes=("f32", "f16"), layouts=layouts, features=features, **more)


def group_for(count, device, most):
    """The largest power of two that the work fills."""
    return device.group_size(max(1, min(count, most)))


def type_macros(dtype):
    """Those of the precision `High` for f32, and for f16 of `Normal`, which is MNN's default."""
    stored, suffix = ("half", "h") if dtype == "f16" else ("float", "f")
    types = dict.fromkeys(("FLOAT", "INPUT_TYPE", "OUTPUT_TYPE", "OUTPUT_TYPE_I"), stored)
    types |= {f"CONVERT_{name}": f"convert_{stored}" for name in ("FLOAT", "OUTPUT", "OUTPUT_I")}
    types |= {"COMPUTE_FLOAT": "float", "CONVERT_COMPUTE_FLOAT": "convert_float"}
    macros = {
        f"{name}{n}": f"{value}{n}" for name, value in types.items() for n in ("", 2, 4, 8, 16)
    }
    macros |= dict.fromkeys(("RI_F", "RI_DATA"), f"read_image{suffix}")
    macros |= dict.fromkeys(("WI_F", "WI_DATA"), f"write_image{suffix}")
    return macros | flags(MNN_SUPPORT_FP16=dtype == "f16") | {"SET_ATTRIBUTE": "false"}


def flags(**conditions):
    """MNN's files ask whether a macro is defined."""
    return {name: 1 for name, holds in conditions.items() if holds}


@dataclass(frozen=True)
class Launch:
    items: tuple[int, ...]
    arguments: dict
    macros: dict = field(default_factory=dict)
    # The items that cooperate, along the first axis.
    group: int | None = None


class Wrapper(api.Kernel):
    build_options = ("-cl-mad-enable", "-w")
    function = ""
    # What it declares in f16, beyond `arithmetic`.
    half_arithmetic = ""
    # The rank of the tensors that it takes, if there is only one.
    rank = 4

    @classmethod
    def of(cls, function, example, name=None, **facts):
        """A subclass for one function. `example` has the keys of a case that it takes."""
        own = {"name": f"mnn_{name or function}".lower(), "function": function}
        own |= {"boundaries": {example: ()}, "__module__": cls.__module__}
        return type(cls)(cls.__name__, (cls,), own | facts)

    @property
    def source_files(self):
        if not (folder := os.environ.get("MNN_KERNELS")):
            raise api.InputError("set MNN_KERNELS to MNN's source/backend/opencl/execution/cl")
        return (Path(folder).expanduser().resolve() / self.wraps,)

    def validate(self, op, device):
        if op.dtype == "f16" and "cl_khr_fp16" not in device.extensions:
            return "the host uses f16 only with cl_khr_fp16"
        if self.rank not in (None, len(op.input)):
            return f"it takes tensors of {self.rank} axes"
        return self.refusal(op)

    def refusal(self, op):
        """Why the host would not send this case, if there is a reason."""

    def declared(self, op, device):
        of_halves = self.half_arithmetic if op.dtype == "f16" else None
        return super().declared(op, device) | api.Arithmetic.parse(of_halves)

    @abstractmethod
    def launch(self, op, device): ...

    def dispatch(self, op, device):
        launch = self.launch(op, device)
        rank = len(launch.items)
        group = (launch.group, 1, 1)[:rank] if launch.group else _TUNED_GROUP[:rank]
        extents = {
            f"{prefix}{axis}": count
            for prefix in ("global_size_dim", "global_dim")
            for axis, count in enumerate(launch.items)
        }
        images = {name: each for name, each in launch.arguments.items() if isinstance(each, Pixels)}
        arguments = launch.arguments | {name: each.image(op) for name, each in images.items()}
        whole = tuple(map(api.round_up, launch.items, group))
        step = api.Step(self.function, whole, group, arguments=arguments, defaults=extents)
        stored = {each.tensor: api.Repacked(each.arranged) for each in images.values()}
        return api.Dispatch([step], type_macros(op.dtype) | launch.macros, stored=stored)
