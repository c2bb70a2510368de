"""PyTorch's side of `gpu_against_pytorch.py`. Processes compile together, and time in turn."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from itertools import cycle
from multiprocessing import get_context
from statistics import median

from opencl_side import FLUSHED_BYTES, SAMPLES, WARM_UPS

from clverify.harness.api import parse_case

_PROCESSES = 12
# The GPU idles this many cycles first, so that the host's latency is not timed.
_HEAD_START = 6_000_000


@cache
def _torch():
    """The parent, which runs OpenCL, does not load it."""
    torch = import_module("torch")
    warnings.simplefilter("ignore")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    import_module("torch._dynamo.config").recompile_limit = 1000
    inductor = import_module("torch._inductor.config")
    inductor.compile_threads, inductor.autotune_local_cache = 1, False
    torch.set_grad_enabled(False)
    return torch


@cache
def _flushed():
    return _torch().randn(FLUSHED_BYTES // 4, device="cuda")


def _call_us(call):
    cuda, spans = _torch().cuda, []
    _flushed().sum()
    cuda._sleep(_HEAD_START)
    for _ in range(WARM_UPS + SAMPLES):
        start, end = (cuda.Event(enable_timing=True) for _ in range(2))
        _flushed().sum()
        start.record()
        call()
        end.record()
        spans.append((start, end))
    cuda.synchronize()
    return 1000 * median(start.elapsed_time(end) for start, end in spans[WARM_UPS:])


@cache
def _tensors(case):
    _torch()
    return import_module("pytorch_calls").random_tensors(parse_case(case), "cuda")


def _working_ways(case):
    """Each has run once. Only a back end of attention may refuse."""
    tensors, working = _tensors(case), {}
    for name, call in import_module("pytorch_calls").calls(parse_case(case), tensors).items():
        try:
            call()
            working[name] = call
        except RuntimeError as error:
            if not case.startswith("attention"):
                raise
            if "No available kernel" not in str(error):
                print(f"{name} fails on {case}: {error}", flush=True)
    _torch().cuda.synchronize()
    return working


def _compile(case):
    # cuDNN would tune a convolution now, on a busy GPU, and keep its choice.
    (_tensors if case.startswith("convolution") else _working_ways)(case)


def _fastest(case):
    # The compiled kernels stay on disk, but Inductor chooses among them again, on an idle GPU.
    _torch().compiler.reset()
    import_module("torch._inductor.utils").clear_caches()
    return min((_call_us(call), name) for name, call in _working_ways(case).items())


def _facts():
    torch = _torch()
    copy_us = _call_us(partial(torch.empty_like(_flushed()).copy_, _flushed()))
    return {
        "device": torch.cuda.get_device_name(),
        "version": f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}",
        "empty_us": _call_us(torch.zeros(1, device="cuda").neg_),
        "bytes_per_us": 2 * FLUSHED_BYTES / copy_us,
    }


class PyTorchSide(ExitStack):
    """Compiles in the background from the start."""

    def __init__(self, cases):
        super().__init__()
        self._processes = [ProcessPoolExecutor(1, get_context("spawn")) for _ in range(_PROCESSES)]
        for process in self._processes:
            self.callback(process.shutdown, cancel_futures=True)
        self._owners = dict(zip(cases, cycle(self._processes)))
        self._compiling = [owner.submit(_compile, op.id) for op, owner in self._owners.items()]

    def facts_once_compiled(self):
        """Nothing may be timed before this returns."""
        for each in self._compiling:
            each.result()
        return self._processes[0].submit(_facts).result()

    def fastest(self, op):
        """The least time, and the name of the call that has it."""
        return self._owners[op].submit(_fastest, op.id).result()
