"""llama.cpp's CPU back end as a peer, through ctypes."""

import ctypes
import sys
from contextlib import ExitStack
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p

import gguf
import numpy as np
import torch


class _Parameters(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("has_no_data", c_bool))


# Each function's result, and then its parameters.
_SIGNATURES = {
    "init": (c_void_p, _Parameters),
    "free": (None, c_void_p),
    "version": (c_char_p,),
    "log_set": (None, c_void_p, c_void_p),
    "tensor_overhead": (c_size_t,),
    "graph_overhead_custom": (c_size_t, c_size_t, c_bool),
    "new_tensor_2d": (c_void_p, c_void_p, c_int, c_int64, c_int64),
    "mul_mat": (c_void_p, c_void_p, c_void_p, c_void_p),
    "new_graph_custom": (c_void_p, c_void_p, c_size_t, c_bool),
    "build_forward_expand": (None, c_void_p, c_void_p),
    "backend_cpu_init": (c_void_p,),
    "backend_cpu_set_n_threads": (None, c_void_p, c_int),
    "backend_cpu_buffer_type": (c_void_p,),
    "backend_get_device": (c_void_p, c_void_p),
    "backend_dev_backend_reg": (c_void_p, c_void_p),
    "backend_reg_get_proc_address": (c_void_p, c_void_p, c_char_p),
    "backend_supports_op": (c_bool, c_void_p, c_void_p),
    "backend_alloc_ctx_tensors_from_buft": (c_void_p, c_void_p, c_void_p),
    "backend_buffer_free": (None, c_void_p),
    "backend_tensor_set": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, c_void_p, c_void_p),
}
_IGNORE_LOG = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(lambda *_: None)


class Ggml:
    """Has the library's functions, without their prefix."""

    def __init__(self, path, threads):
        library = ctypes.CDLL(str(path))
        for name, (result, *parameters) in _SIGNATURES.items():
            function = getattr(library, f"ggml_{name}")
            function.restype, function.argtypes = result, parameters
            setattr(self, name, function)
        widest = torch.backends.cpu.get_cpu_capability().lower()
        if widest.startswith("avx") and not getattr(library, f"ggml_cpu_has_{widest}")():
            sys.exit(f"{path} does not use this CPU's {widest}; build it with -DGGML_NATIVE=ON")
        self.log_set(_IGNORE_LOG, None)
        self.backend = self.backend_cpu_init()
        self.backend_cpu_set_n_threads(self.backend, threads)

    def buffer_types(self):
        """For weights: the plain one, and then those that repack them."""
        yield self.backend_cpu_buffer_type()
        device = self.backend_get_device(self.backend)
        name = b"ggml_backend_dev_get_extra_bufts"
        address = self.backend_reg_get_proc_address(self.backend_dev_backend_reg(device), name)
        extras = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(address)(device)
        index = 0
        while extras[index]:
            yield extras[index]
            index += 1


class Products(ExitStack):
    """One graph that multiplies the input by each copy of the weights."""

    def __init__(self, ggml, op, copies, buffer_type):
        super().__init__()
        self._ggml, self._shape = ggml, op.output_shape
        kinds, (rows, terms), nodes = gguf.GGMLQuantizationType, op.input, 2 * copies + 1
        size = nodes * ggml.tensor_overhead() + ggml.graph_overhead_custom(nodes, False)
        of_weights, of_others = (ggml.init(_Parameters(size, None, True)) for _ in range(2))
        kind = kinds[op.weights.name.upper()]
        self._weights = [
            ggml.new_tensor_2d(of_weights, kind, terms, op.outputs) for _ in range(copies)
        ]
        self._input = ggml.new_tensor_2d(of_others, kinds.F32, terms, rows)
        self._graph = ggml.new_graph_custom(of_others, nodes, False)
        for weights in self._weights:
            self._output = ggml.mul_mat(of_others, weights, self._input)
            ggml.build_forward_expand(self._graph, self._output)
        plain = ggml.backend_cpu_buffer_type()
        for context, memory in ((of_weights, buffer_type), (of_others, plain)):
            self.callback(ggml.free, context)
            buffer = ggml.backend_alloc_ctx_tensors_from_buft(context, memory)
            self.callback(ggml.backend_buffer_free, buffer)

    @property
    def is_supported(self):
        return self._ggml.backend_supports_op(self._ggml.backend, self._output)

    def fill(self, data):
        for name, tensors in (("input", [self._input]), ("weights", self._weights)):
            for tensor in tensors:
                self._ggml.backend_tensor_set(tensor, data[name].ctypes.data, 0, data[name].nbytes)

    def run(self):
        if status := self._ggml.backend_graph_compute(self._ggml.backend, self._graph):
            sys.exit(f"ggml's graph ended with status {status}")

    def result(self):
        output = np.empty(self._shape, np.float32)
        self._ggml.backend_tensor_get(self._output, output.ctypes.data, 0, output.nbytes)
        return output
