"""Ways to compute batch statistics in f32, right and wrong. Each takes (lanes, steps) values."""

import numpy as np

f32 = np.float32


def _total(values):
    return np.cumsum(np.cumsum(values, axis=1, dtype=f32)[:, -1], dtype=f32)[-1]


def two_pass(x):
    mean = _total(x) / f32(x.size)
    return mean, _total((x - mean) ** 2) / f32(x.size)


def welford(x):
    """Each lane keeps a running mean, and the lanes are merged in turn."""
    means, squares = np.zeros((2, len(x)), f32)
    for count, values in enumerate(x.T, 1):
        change = values - means
        means += change / f32(count)
        squares += change * (values - means)
    mean, total, each = means[0], squares[0], f32(x.shape[1])
    for lane in range(1, len(x)):
        change, share = means[lane] - mean, f32(1) / f32(lane + 1)
        mean += change * share
        total += squares[lane] + change * change * f32(lane) * each * share
    return mean, total / f32(x.size)


def one_pass(x):
    mean = _total(x) / f32(x.size)
    return mean, max(f32(0), _total(x * x) / f32(x.size) - mean * mean)


def unbiased(x):
    mean, variance = two_pass(x)
    return mean, variance * f32(x.size) / f32(x.size - 1)


def drops_the_last(x):
    kept = x.copy()
    kept[-1, -1] = 0
    return _total(kept) / f32(x.size), two_pass(x)[1]


def normalised(op, values, statistics, lanes, *, interleaved):
    output = np.empty(op.input, f32)
    for feature in range(op.input[1]):
        x = values[:, feature].astype(f32)
        mean, variance = statistics(x.reshape(-1, lanes).T if interleaved else x.reshape(lanes, -1))
        output[:, feature] = (x - mean) / np.sqrt(variance + f32(op.epsilon))
    return output.astype(op.out_dtype.numpy)
