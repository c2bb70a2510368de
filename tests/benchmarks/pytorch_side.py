"""PyTorch's side of `gpu_against_pytorch.py`: its calls for a case, and its timer."""

from functools import partial
from statistics import median

import torch
from opencl_side import FLUSHED_BYTES, SAMPLES, WARM_UPS
from torch.nn import functional

_TYPES = {"f32": torch.float32, "f16": torch.float16, "i8": torch.int8}


def _random(shape, dtype, layout="bfyx"):
    if dtype == "i8":
        return torch.randint(-128, 128, shape, dtype=torch.int8, device="cuda")
    values = torch.randn(shape, dtype=_TYPES[dtype], device="cuda")
    return values.contiguous(memory_format=torch.channels_last) if layout == "byxf" else values


def calls(op):
    """Each way in which PyTorch computes the case. The fastest counts."""
    dtype = op.dtype.value
    given = {
        name: _random(tensor.shape, dtype, op.layout if len(tensor.shape) == 4 else "bfyx")
        for name, tensor in op.input_tensors.items()
    }
    data, weights = given.get("input"), given.get("weights")
    match op.name:
        case "softmax" if op.layout == "byxf":
            return [partial(torch.softmax, data.permute(0, 2, 3, 1), -1)]
        case "softmax":
            return [partial(torch.softmax, data, 1)]
        case "batch_norm":
            ones, computed = torch.ones(op.input[1], device="cuda"), op.stats == "computed"
            statistics = (None, None) if computed else (0 * ones, ones)
            # It takes its own kernels without a scale and a shift, and cuDNN's with them.
            return [
                partial(functional.batch_norm, data, *statistics, *affine, training=computed)
                for affine in ((None, None), (ones, 0 * ones))
            ]
        case "reorder":
            return [partial(_random(op.input, dtype, op.out_layout).copy_, data)]
        case "fully_connected" if dtype == "i8":
            return [partial(torch._int_mm, data, w) for w in (weights.T, weights.T.contiguous())]
        case "fully_connected":
            return [partial(functional.linear, data, weights, given["bias"])]
        case "fully_connected_grad_input":
            return [partial(torch.mm, given["output_grad"], weights)]
        case "convolution":
            geometry = {"stride": op.stride, "padding": op.padding.lower, "groups": op.groups}
            return [partial(functional.conv2d, data, weights, **geometry)]
        case "pooling" if op.is_global:
            return [partial(functional.adaptive_avg_pool2d, data, 1)]
        case "pooling":
            geometry = (op.window, op.stride, op.padding.lower)
            if op.mode == "max":
                return [partial(functional.max_pool2d, data, *geometry)]
            return [partial(functional.avg_pool2d, data, *geometry, count_include_pad=False)]
        case "eltwise":
            return [partial({"sum": torch.add, "prod": torch.mul}[op.mode], *given.values())]
        case "mvn":
            affine = given["scale"], given["shift"]
            return [partial(functional.layer_norm, data, op.input[-1:], *affine)]
        case "lrn":
            return [partial(functional.local_response_norm, data, op.size)]
        case "concatenation":
            return [partial(torch.cat, list(given.values()), 1)]
        case "permute":
            return [data.permute(*map("bfyx".index, op.order)).contiguous]
        case "gemm":
            other = given["input_1"]
            return [partial(torch.matmul, data, other.mT if op.is_transposed("b") else other)]
    raise NotImplementedError(op.id)


class PyTorchSide:
    def __init__(self):
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        torch.set_grad_enabled(False)
        self.device_name = torch.cuda.get_device_name()
        self.version = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
        self._flushed = _random((FLUSHED_BYTES // 4,), "f32")

    def _call_us(self, call):
        spans = []
        for _ in range(WARM_UPS + SAMPLES):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            self._flushed.sum()
            start.record()
            call()
            end.record()
            spans.append((start, end))
        torch.cuda.synchronize()
        return 1000 * median(start.elapsed_time(end) for start, end in spans[WARM_UPS:])

    def time_us(self, op):
        return min(map(self._call_us, calls(op)))

    def empty_launch_us(self):
        return self._call_us(_random((1,), "f32").neg_)

    def bytes_per_us(self):
        copy = partial(torch.empty_like(self._flushed).copy_, self._flushed)
        return 2 * FLUSHED_BYTES / self._call_us(copy)
