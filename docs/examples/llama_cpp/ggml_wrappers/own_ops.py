"""Three ops of ggml's that clverify does not have."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from clverify.harness import api


@dataclass(frozen=True, kw_only=True)
class UnevenGroupNorm(api.Op):
    """Groups have features / groups members, rounded up, so the last may be short."""

    name = "uneven_group_norm"
    dtypes = (api.DType.F32,)

    groups: int = api.key(api.Count("1"))
    epsilon: float = api.key(api.Real("1e-5", sample="0.001"))

    @classmethod
    def random_keys(cls, rng):
        features = rng.randint(1, 40)
        shape = rng.randint(1, 3), features, rng.randint(1, 9), rng.randint(1, 9)
        return {"input": "x".join(map(str, shape)), "groups": rng.randint(1, min(features, 8))}

    def validate(self):
        super().validate()
        if self.groups > self.input[1]:
            raise api.InputError(f"groups={self.groups} is more than the {self.input[1]} features")

    @property
    def group_features(self):
        return api.ceil_div(self.input[1], self.groups)

    def _parts(self):
        """The whole groups and then the short one, each as its first feature and a built-in op."""
        batch, features, *rest = self.input
        whole, short = divmod(features, self.group_features)
        for start, count, groups in ((0, features - short, whole), (features - short, short, 1)):
            if count:
                keys = {"groups": groups, "axis": "fyx", "epsilon": self.epsilon}
                yield (
                    start,
                    api.Mvn(input=(batch, count, *rest), arithmetic=self.arithmetic, **keys),
                )

    def reference(self, inputs):
        for start, norm in self._parts():
            values = inputs["input"][:, start : start + norm.input[1]]
            for _, (batch, features, *rest), interval in norm.reference({"input": values}):
                moved = slice(start + features.start, start + features.stop)
                yield api.Expected("output", (batch, moved, *rest), self.activated(interval))

    def patterns(self):
        def side_by_side(parts, random):
            shape = self.input[0], -1, *self.input[2:]
            values = [each.make(random)["input"].reshape(shape) for each in parts]
            return {"input": np.concatenate(values, 1)}

        first, *others = ({each.name: each for each in op.patterns()} for _, op in self._parts())
        return [
            replace(each, make=partial(side_by_side, [each, *(rest[name] for rest in others)]))
            for name, each in first.items()
            if all(name in rest for rest in others)
        ]


@dataclass(frozen=True, kw_only=True)
class SoftmaxWithSinks(api.Op):
    """Over the last axis. Each head has one more logit, whose share is not written."""

    name = "softmax_with_sinks"
    dtypes = (api.DType.F32,)

    @property
    def _heads(self):
        return self.input[-3] if len(self.input) > 2 else 1

    @property
    def input_tensors(self):
        return super().input_tensors | {"sinks": api.Tensor((self._heads,), self.dtype)}

    @property
    def _widened(self):
        shape = (*self.input[:-1], self.input[-1] + 1)
        axis = "x" if len(shape) > 2 else "f"
        return api.Softmax(input=shape, axis=axis, arithmetic=self.arithmetic)

    def reference(self, inputs):
        sinks = np.broadcast_to(inputs["sinks"][:, None], (1, *self.input[:-1]))[0]
        logits, classes = np.concatenate([inputs["input"], sinks[..., None]], -1), self.input[-1]
        for _, (*rows, columns), interval in self._widened.reference({"input": logits}):
            kept = slice(columns.start, min(columns.stop, classes))
            if count := kept.stop - kept.start:
                part = api.Interval(*(each[..., :count] for each in vars(interval).values()))
                yield api.Expected("output", (*rows, kept), self.activated(part))

    def patterns(self):
        def with_sinks(pattern, random):
            # Among the largest logits, a sink that is lost changes the result most.
            logits = pattern.make(random)["input"]
            by_head = logits.reshape(-1, self._heads, logits.shape[-2] * logits.shape[-1])[0]
            return {"input": logits[..., :-1], "sinks": by_head.max(-1)}

        return [replace(each, make=partial(with_sinks, each)) for each in self._widened.patterns()]


@dataclass(frozen=True, kw_only=True)
class L2Norm(api.Op):
    """Each row is divided by its length, or by epsilon if that is more."""

    name = "l2_norm"
    dtypes = (api.DType.F32,)

    epsilon: float = api.key(api.Real("1e-6", sample="0.001"))

    def reference(self, inputs):
        for region in api.blocks(self.input, whole=(len(self.input) - 1,)):
            values = inputs["input"][region].astype(np.float64)
            total = np.square(values).sum(-1, keepdims=True)
            is_exact = (values == np.rint(values)).all(-1, keepdims=True) & (total < 2**24)
            # The root halves the sum's error. OpenCL allows it 3 ulp, and a reciprocal 2.5.
            roundings = np.where(is_exact, 0, self.input[-1] / 2 + 1) + 2 * (3 + 2.5) + 1
            result = values / np.maximum(np.sqrt(total), self.epsilon)
            error = np.abs(result) * np.expm1(roundings * 2.0**-24) + 2.0**-126
            yield api.Expected("output", region, self.activated(api.Interval.around(result, error)))

    def patterns(self):
        def scaled(factor, random):
            return {"input": np.float32(factor * random.standard_normal(self.input))}

        def integers(random):
            return {"input": np.float32(random.choice((-2, -1, 1, 2), self.input))}

        return [
            # The sum is exact, so one lost element shows.
            api.Pattern("integers", integers, essential=True),
            # Rows are about as long as epsilon.
            api.Pattern("short", partial(scaled, self.epsilon / self.input[-1] ** 0.5)),
            api.Pattern("zeros", partial(scaled, 0)),
            api.Pattern("normal", partial(scaled, 1), essential=True),
        ]


OPS = (UnevenGroupNorm, SoftmaxWithSinks, L2Norm)
