import onnxruntime

from .as_onnx import OPS, has_node, model_of, operands

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)

convert, takes = None, has_node
CASES = [f"{op}:dtype={dtype}" for op in OPS for dtype in ("f32", "f16")]
CASES += ["convolution:dtype=i8", "convolution:dtype=u8"]


def session_of(serialised):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])


def compute(op, **inputs):
    model, fed = model_of(op, operands(op, inputs))
    return session_of(model).run(None, fed)[0]
