"""Ways to compute a transformer's small layers in NumPy, right and wrong."""

import numpy as np

from clverify.harness.verdict.elements import judge

f32 = np.float32


def verdicts(op, model):
    """By pattern. The model gets the case, and its float inputs in f32."""
    found = {}
    for pattern in op.patterns():
        inputs = op.generate(pattern, 0)
        widened = {n: v if v.dtype.kind == "i" else v.astype(f32) for n, v in inputs.items()}
        with np.errstate(all="ignore"):
            made = model(op, **widened)
            made = made if isinstance(made, dict) else {"output": made}
            outputs = {n: v.astype(op.tensors[n].dtype.numpy) for n, v in made.items()}
        (found[pattern.name],) = judge(op, inputs, [outputs])
    return found


def failing(op, model):
    found = verdicts(op, model)
    assert any(verdict.informative for verdict in found.values())
    return {name for name, verdict in found.items() if verdict.faults}


def unchanged(values):
    return values


def through(dtype):
    return lambda values: values.astype(dtype).astype(f32)


def in_turn(values):
    return np.cumsum(values, -1, f32)[..., -1:]


def rms_norm(
    op,
    input,
    scale=None,
    residual=0,
    bias=0,
    *,
    step=unchanged,
    added=lambda input, residual, bias: input + residual + bias,
    mean_square=lambda x: in_turn(x * x) / f32(x.shape[-1]),
    root=lambda mean_square, epsilon: np.sqrt(mean_square + epsilon),
):
    total = step(added(input, residual, bias))
    output = step(total / root(mean_square(total), f32(op.epsilon)))
    if scale is not None:
        output = output * step(scale + (op.scale == "plus_one"))
    return {"output": output, "sum": total} if op.sum == "yes" else output


def by_power(op):
    """As Hugging Face's models have it."""
    return 1 / f32(op.base) ** (np.arange(0, op.rotated, 2, f32) / f32(op.rotated))


def by_logarithm(op):
    return np.exp(np.arange(0, op.rotated, 2, f32) * (-np.log(f32(op.base)) / f32(op.rotated)))


def by_running_product(op):
    """As on ggml's CPU."""
    ratios = np.full(op.rotated // 2, f32(op.base) ** (f32(-2) / f32(op.rotated)))
    return np.cumprod(np.append(f32(1), ratios[1:]), dtype=f32)


def rope(
    op,
    input,
    positions=None,
    cosines=None,
    sines=None,
    factors=1,
    *,
    frequencies=by_power,
    position=unchanged,
    angle=unchanged,
    step=unchanged,
    pairs=None,
):
    if op.angles == "base":
        at = position(np.arange(op.tokens)[None] if positions is None else positions)
        angles = at.astype(f32)[..., None] * frequencies(op) / factors * f32(op.frequency_scale)
        cosines, sines = (f32(op.magnitude) * each(angle(angles)) for each in (np.cos, np.sin))
    elif positions is not None:
        cosines, sines = (table[position(positions) % op.context] for table in (cosines, sines))
    cos, sin = (step(np.expand_dims(each, op.order.index("h"))) for each in (cosines, sines))
    places = np.arange(op.rotated)
    first, second = (
        places.reshape(2, -1) if (pairs or op.pairs) == "halves" else places.reshape(-1, 2).T
    )
    a, b, output = input[..., first], input[..., second], input.copy()
    output[..., first] = step(a * cos) - step(b * sin)
    output[..., second] = step(a * sin) + step(b * cos)
    return output


def group_norm(op, input, scale, shift, *, groups=None, of_features=unchanged):
    sets = input.reshape(len(input), groups or op.groups, -1)
    deviations = sets - in_turn(sets) / f32(sets.shape[-1])
    variance = in_turn(deviations**2) / f32(sets.shape[-1])
    scale, shift = (of_features(each).reshape(op.scale_shape) for each in (scale, shift))
    return (deviations / np.sqrt(variance + f32(op.epsilon))).reshape(op.input) * scale + shift
