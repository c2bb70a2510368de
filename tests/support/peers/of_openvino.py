import sys
from functools import lru_cache

from .as_onnx import OPS, has_node, model_of, operands

# Without this package, OpenVINO reports nothing home.
sys.modules["openvino_telemetry"] = None

convert, takes = None, has_node
CASES = [f"{op}:dtype={dtype}" for op in OPS for dtype in ("f32", "f16")]


@lru_cache(maxsize=1)
def _core():
    import openvino

    return openvino.Core()


@lru_cache(maxsize=1)
def _compiled(model):
    # On some CPUs it would otherwise compute everything in bf16.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return _core().compile_model(_core().read_model(model), "CPU", settings)


def compute(op, **inputs):
    model, fed = model_of(op, operands(op, inputs))
    return _compiled(model)(list(fed.values()))[0]
