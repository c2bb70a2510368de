"""Makes small ONNX models."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

LIGHT_MODELS = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"))


def node(kind, inputs, output="y", **attributes):
    return helper.make_node(kind, inputs.split(" "), output.split(" "), **attributes)


def model(nodes, inputs, constants=None, opset=17, dtype=np.float32):
    """`inputs` has shapes of that dtype, or arrays to take both from."""

    def declared(name, given):
        own, shape = (given.dtype, given.shape) if hasattr(given, "shape") else (dtype, given)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(own))
        return helper.make_tensor_value_info(name, element, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [declared(*each) for each in inputs.items()],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def saved(folder, made):
    onnx.save(made, path := folder / "model.onnx")
    return path


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)
