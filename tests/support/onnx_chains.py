"""Puts the results of an ONNX node to `judge`, through the chain of cases that it becomes.

A case whose output the node gives is judged on that output. So is a case whose output only moves
on its way there. Any other case hands on its reference result, rounded to its type.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import helper
from onnx_models import model

from clverify.harness.api import InputError, judge
from clverify.harness.cases.importers.onnx_graph import Graph
from clverify.harness.cases.importers.onnx_library import dimensions
from clverify.harness.cases.importers.onnx_nodes import lower
from clverify.harness.cases.importers.onnx_nodes.chains import Preparation, Step
from clverify.reference.bounds.interval import round_to
from clverify.reference.tensors.dtypes import DType
from clverify.reference.tensors.packing import pack, unpack

# Above any padding value in the tests, and low enough for f32 to count from.
FIRST_LABEL = 2**22


def nodes_of(model):
    stored = {each.name for each in model.graph.initializer}
    shapes = {e.name: tuple(dimensions(e)) for e in model.graph.input if e.name not in stored}
    return Graph(model, Path(), shapes, {}).nodes()


def one_node_model(proto, operands, varying, opset):
    """The operands that are not named in `varying` are constants."""
    inputs = {name: operands[name] for name in varying}
    made = model([proto], inputs, {n: v for n, v in operands.items() if n not in inputs}, opset)
    later = filter(None, proto.output[1:])
    made.graph.output.extend(map(helper.make_empty_tensor_value_info, later))
    return made


def judged(made, arrays, arithmetic=(), place=0):
    """The verdicts on that node of the model. `arrays` has its operands and results by name."""
    if (node := nodes_of(made)[place]).fault:
        raise InputError(node.fault)
    return Chain(arrays).judgements(lower(node), arithmetic)


def failures(verdicts):
    return [f"{each.case}: {each.message}" for each in verdicts if each.status == "fail"]


def only_moves(op):
    moving = op.name in ("permute", "concatenation", "slice", "gather")
    return moving and op.input_tensors["input"].dtype is op.out_dtype and not op.activation


class Chain:
    def __init__(self, arrays):
        """`arrays` has the operands and the results, by name."""
        self.arrays = arrays
        # By step and output: what the node's results show of it, and which elements those are.
        self.seen = {}
        self.made = {}

    def judgements(self, lowering, arithmetic=()):
        for value, term in lowering.results.items():
            result = np.asarray(self.arrays[value.name])
            assert (result.shape, result.dtype) == (term.shape, term.dtype.numpy)
            if isinstance(term.source, Step):
                self.see(term, np.arange(term.size), result.ravel())
            else:
                np.testing.assert_array_equal(result, self.of(term))
        for step in reversed(lowering.steps):
            if (step, "output") in self.seen and only_moves(step.op):
                self.see_through(step)
        verdicts = []
        for step in lowering.steps:
            inputs = {
                name: unpack(np.ascontiguousarray(self.of(term)).ravel(), step.op.tensors[name])
                for name, term in step.inputs.items()
            }
            outputs = self.outputs(step, inputs)
            if any((step, name) in self.seen for name in outputs):
                verdicts.append(judge(step.op.id, inputs, outputs, arithmetic=arithmetic))
        assert verdicts
        return verdicts

    def of(self, term):
        if isinstance(source := term.source, Step):
            return self.made[source, term.name].reshape(term.shape)
        if not isinstance(source, Preparation):
            return np.reshape(self.arrays[source.name], term.shape)
        result = np.asarray(source.function(*map(self.of, source.arguments)))
        return np.broadcast_to(result, source.shape).astype(term.dtype.numpy).reshape(term.shape)

    def see(self, term, places, values):
        blank = np.zeros(term.size, term.dtype.numpy), np.zeros(term.size, bool)
        known, is_known = self.seen.setdefault((term.source, term.name), blank)
        known[places], is_known[places] = values, True

    def see_through(self, step):
        """Find where each element came from, by moving labels in place of the values."""
        op, labels, first = replace(step.op, dtype=DType.F32, out_dtype=DType.F32), {}, FIRST_LABEL
        for name, term in step.inputs.items():
            if name.startswith("input"):
                labels[name] = np.arange(first, first := first + term.size).reshape(term.shape)
        if not any(isinstance(step.inputs[name].source, Step) for name in labels):
            return
        indices = {n: self.of(term) for n, term in step.inputs.items() if n not in labels}
        moved = op.evaluate(indices | {n: v.astype(np.float32) for n, v in labels.items()})
        known, is_known = self.seen[step, "output"]
        for name, own in labels.items():
            places = moved["output"].ravel().astype(np.int64) - own.min()
            is_own = is_known & (places >= 0) & (places < own.size)
            if isinstance(step.inputs[name].source, Step):
                self.see(step.inputs[name], places[is_own], known[is_own])

    def outputs(self, step, inputs):
        outputs = {}
        for name, exact in step.op.evaluate(inputs).items():
            tensor = step.op.tensors[name]
            result = pack(
                round_to(exact, tensor.dtype, truncate=step.op.truncates), tensor, 0
            ).copy()
            if (step, name) in self.seen:
                known, is_known = self.seen[step, name]
                result[is_known] = known[is_known]
            self.made[step, name], outputs[name] = result, unpack(result, tensor)
        return outputs
