"""clDNN's known answers (Intel, Apache-2.0), as cases. The data is not part of this repository."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from clverify.reference.ops.catalogue import OPS
from clverify.reference.tensors.dtypes import DType
from clverify.reference.tensors.tensor import shape_text

FILE = Path(__file__).parents[3] / "shared" / "data" / "cldnn-vectors.json"


@dataclass
class KnownAnswer:
    op: object
    inputs: dict
    expected: dict
    tolerance: dict
    step: object = None

    def check(self, outputs):
        for name, stored in self.expected.items():
            want = stored.astype(np.float32)
            got = self._derived(name, outputs).astype(np.float32).reshape(want.shape)
            limit = self.tolerance["atol"] + self.tolerance["rtol"] * np.abs(want)
            limit += self.tolerance["ulps"] * np.spacing(np.abs(want))
            assert (np.abs(got - want) <= limit).all(), (name, got, want)

    def _derived(self, name, outputs):
        if name == "normalized":
            scale, shift = (self.inputs[key].reshape(-1, 1, 1) for key in ("scale", "shift"))
            return (outputs["output"] - shift) / scale
        if name == "output_max":
            axes = tuple(map("bfyx".index, self.op.class_axes))
            np.testing.assert_allclose(outputs["output"].sum(axes), 1, rtol=1e-5)
            return outputs["output"].max(axes)
        if self.step:
            return self.step(name, outputs)
        return outputs[name]


def _array(record):
    return np.array(record["data"], DType(record["dtype"]).numpy).reshape(record["shape"])


def _convolution_values(params, inputs):
    shape, window = np.array(inputs["input"].shape[2:]), np.array(inputs["weights"].shape[2:])
    lower = np.subtract(params["padding_above"], params["input_offset"])
    upper = np.subtract(params["padding_below"], params["input_offset"])
    # clDNN gives a window that is too large one output; here that takes trailing padding.
    upper = np.maximum(upper, (window - 1) * params["dilation"] + 1 - shape - lower)
    return {
        "filters": len(inputs["weights"]),
        "window": shape_text(window),
        "padding": shape_text([*lower, *upper]),
        **{key: shape_text(params[key]) for key in ("stride", "dilation")},
        **{key: params[key] for key in ("groups", "split")},
    }


def _own_values(record, inputs):
    params = record["params"]
    match record["op"]:
        case "convolution":
            return _convolution_values(params, inputs)
        case "softmax":
            return {"axis": params["dim"].lower().replace("feature", "f")}
        case "batch_norm":
            return {
                "stats": params["statistics"],
                "epsilon": params["epsilon"],
                "scale_shift": "yes",
                "mean_var": "yes" if "mean" in record["expected"] else "no",
            }
        case "batch_norm_grad":
            inputs["inv_var"] = inputs["inv_variance"]
            return {"clip": params["clip"]}
    return {"outputs": len(inputs["weights"])}


def _descent_step(params, before, name, outputs):
    """clDNN's layer moves the weights and the bias; here they are moved by the gradients."""
    if name == "bias":
        return before[name] - params["learning_rate"] * outputs["bias_grad"]
    decay = params["weights_decay"] * before[name]
    return before[name] - params["learning_rate"] * (outputs["output"] + decay)


def _known_answer(record):
    params = record["params"]
    inputs = {name: _array(tensor) for name, tensor in record["inputs"].items()}
    dtype = params.get("convert_input_to") or next(iter(record["inputs"].values()))["dtype"]
    values = {"input": shape_text(inputs["input"].shape), "layout": record["layout"]}
    values |= {"dtype": dtype, **_own_values(record, inputs)}
    if record["op"] in ("convolution", "fully_connected") and "bias" not in inputs:
        values["bias"] = "none"
    if activation := params.get("activation"):
        values["activation"] = "@".join(map(str, activation.values())).lower()
    if "weights_qf" in inputs:
        values |= {"quant": "channel", "bias_dtype": "i32", "out_dtype": params["output_dtype"]}
        inputs["weights_scale"] = inputs["weights_qf"]
        inputs |= {f"{side}_scale": np.array(params[f"{side}_qf"]) for side in ("input", "output")}
    op = OPS[record["op"]].from_text({key: str(value) for key, value in values.items()})
    return KnownAnswer(
        op,
        {n: inputs[n].astype(t.dtype.numpy).reshape(t.shape) for n, t in op.input_tensors.items()},
        {name: _array(tensor) for name, tensor in record["expected"].items()},
        record["tolerance"],
        partial(_descent_step, params, inputs) if "learning_rate" in params else None,
    )


def known_answers():
    """A pytest parameter for each answer."""
    if not FILE.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{FILE} is absent"))]
    records = json.loads(FILE.read_text())["cases"]
    return [pytest.param(_known_answer(r), id=r["test"]) for r in records]
