"""The ways in which kernels compute attention, in NumPy's f32, with room for faults."""

from dataclasses import dataclass

import numpy as np

_LOWEST = np.finfo(np.float32).min
_LOG2_E = np.float32(np.log2(np.e))


def kept_in(dtype):
    return lambda values: values.astype(dtype).astype(np.float32)


def as_is(values):
    return values


def _times(rows, matrices):
    """Each matrix serves a group of heads."""
    batch, shared, terms, _ = matrices.shape
    return (rows.reshape(batch, shared, -1, terms) @ matrices).reshape(*rows.shape[:3], -1)


def _sum(values):
    return np.add.accumulate(values, -1)[..., -1:]


def visible(op, lengths):
    """(B, 1, S, T), by the lengths and the band."""
    lengths = np.reshape(lengths, (-1, 1, 1, 1))
    queries, keys = np.ogrid[: op.queries, : op.cache_size]
    last = queries + op.ahead + (lengths - op.queries if op.causal == "last" else 0)
    seen = (keys < lengths) & ((keys <= last) | (op.causal == "no"))
    return seen & (keys > last - op.window) if op.window else seen


@dataclass(frozen=True)
class Model:
    # plain, online, split, or running, which divides by the total at every tile.
    form: str = "online"
    tile: int = 16
    # What is done to the operands of products, to probabilities, to sums, and to other steps.
    operand: object = as_is
    probability: object = as_is
    sum: object = as_is
    step: object = as_is
    exp: object = np.exp
    tanh: object = np.tanh
    times: object = _times
    fault: str = ""

    def __call__(self, op, inputs):
        with np.errstate(all="ignore"):
            arrays = {name: values.astype(np.float32) for name, values in inputs.items()}
            lengths = inputs.get("lengths", [op.cache_size])
            is_real = np.arange(op.cache_size)[:, None] < np.reshape(lengths, (-1, 1, 1, 1))
            values = arrays["input_2"]
            if self.fault != "multiplies garbage by zero":
                values = np.where(is_real, values, 0)
            logits = np.where(visible(op, lengths), self._logits(op, arrays), -np.inf)
            sinks = arrays.get("sinks", np.float32([-np.inf]))[:, None, None]
            result = getattr(self, f"_{self.form}")(logits, self.operand(values), sinks)
            return {"output": result.astype(op.out_dtype.numpy)}

    def _logits(self, op, arrays):
        root = self.step(np.sqrt(np.float32(op.scale)))
        queries, keys = (self.operand(self.step(arrays[n] * root)) for n in ("input", "input_1"))
        scores = self.step(self._product(queries, keys.swapaxes(2, 3)))
        bias = arrays.get("mask", np.float32(0))
        if op.mask == "bool":
            bias = np.where(bias, 0, np.float32(-np.inf))
        if self.fault == "masks before the cap":
            scores, bias = scores + bias, np.where(bias > -np.inf, 0, bias)
        if op.softcap:
            scores = self.step(self.step(self.tanh(self.step(scores / op.softcap))) * op.softcap)
        return self.step(scores + bias)

    def _product(self, rows, matrices):
        if self.sum is as_is:
            return self.times(rows, matrices)
        total = 0
        for n in range(rows.shape[-1]):
            total = self.sum(total + self.sum(_times(rows[..., n, None], matrices[:, :, n, None])))
        return total

    def _top(self, logits, floor):
        start = 0 if self.fault == "starts the maximum at 0" else _LOWEST
        top = np.maximum(logits.max(-1, keepdims=True, initial=start), floor)
        return np.zeros_like(top) if self.fault == "subtracts no maximum" else top

    def _weights(self, logits, top):
        return self.step(self.exp(self.step(logits - top)))

    def _weighted(self, weights, values):
        return self._product(self.operand(self.probability(self.step(weights))), values)

    def _divided(self, sums, total):
        return sums / (total if self.fault == "divides 0 by 0" else np.where(total == 0, 1, total))

    def _tiles(self, logits, values):
        for start in range(0, logits.shape[-1], self.tile):
            span = slice(start, start + self.tile)
            yield logits[..., span], values[:, :, span]

    def _plain(self, logits, values, sinks):
        top = self._top(logits, sinks)
        weights = self._weights(logits, top)
        total = self.step(_sum(weights) + self._weights(sinks, top))
        return self._weighted(self._divided(weights, total), values)

    def _online(self, logits, values, sinks):
        top, total, sums = np.float32(_LOWEST), np.float32(0), np.float32(0)
        for some, theirs in self._tiles(logits, values):
            raised = self._top(some, top)
            factor, weights, top = self.exp(top - raised), self._weights(some, raised), raised
            total = self.sum(total * (1 if self.fault == "keeps the total" else factor))
            sums = self.sum(sums * (1 if self.fault == "keeps the sums" else factor))
            total = self.sum(total + _sum(self.probability(weights)))
            sums = self.sum(sums + self._weighted(weights, theirs))
        return self._divided(sums, total + self.exp(sinks - top))

    def _running(self, logits, values, sinks):
        top = np.maximum(sinks, _LOWEST)
        total, mean = self.exp(sinks - top), np.float32(0)
        for some, theirs in self._tiles(logits, values):
            raised = self._top(some, top)
            before, weights = total * self.exp(top - raised), self._weights(some, raised)
            top, total = raised, before + _sum(weights)
            mean = self._divided(mean * before + self._weighted(weights, theirs), total)
        return mean

    def _split(self, logits, values, sinks):
        """Each split is normalised, and they are joined by their totals' logarithms."""
        means, logarithms = [], []
        for some, theirs in self._tiles(logits, values):
            top = self._top(some, _LOWEST)
            weights = self._weights(some, top)
            means.append(self.step(self._weighted(self._divided(weights, _sum(weights)), theirs)))
            logarithms.append(top + np.log(_sum(weights)))
        top = np.maximum(np.max(logarithms, 0, initial=_LOWEST), sinks)
        shares = [self.exp(each - top) for each in logarithms]
        sums = sum(share * mean for share, mean in zip(shares, means, strict=True))
        return self._divided(sums, sum(shares) + self.exp(sinks - top))


def by_exp2(values):
    return np.exp2(values * _LOG2_E)
