"""Right implementations that round otherwise than the standard bounds allow."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import logsumexp

# The transforms of Winograd's F(2, 3) and F(4, 3): of the output, the filter and the input.
_WINOGRAD = {
    2: (
        [[1, 1, 1, 0], [0, 1, -1, -1]],
        [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]],
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
    ),
    4: (
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
        np.divide([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24),
        [
            *([4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0]),
            *([0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]),
        ],
    ),
}


def winograd(tile, input, weights, bias):
    out, of_filter, of_input = (np.array(each, np.float32) for each in _WINOGRAD[tile])
    batch, _, height, width = input.shape
    sides = [(0, 0), (0, 0), (0, -(height - 2) % tile), (0, -(width - 2) % tile)]
    tiles = sliding_window_view(np.pad(input, sides), (tile + 2,) * 2, (2, 3))[:, :, ::tile, ::tile]
    data, filters = of_input @ tiles @ of_input.T, of_filter @ weights @ of_filter.T
    result = (out @ np.einsum("bcyxij,fcij->bfyxij", data, filters) @ out.T).swapaxes(3, 4)
    result = result.reshape(batch, len(weights), result.shape[2] * tile, -1)
    return result[:, :, : height - 2, : width - 2] + bias[:, None, None]


def by_fft(input, weights, bias):
    size, window = input.shape[2:], weights.shape[2:]
    spectra = np.einsum("bcyx,fcyx->bfyx", fft.rfft2(input), fft.rfft2(weights, size).conj())
    valid = fft.irfft2(spectra, size)[:, :, : size[0] - window[0] + 1, : size[1] - window[1] + 1]
    return valid + bias[:, None, None]


def cut(values, bits, *, rounds):
    dropped = 24 - bits
    words = values.view(np.uint32) + np.uint32(rounds << dropped - 1)
    return np.where(np.isfinite(values), (words >> dropped << dropped).view(np.float32), values)


def short_operands(bits, input, input_1, rounds=True):
    return cut(input, bits, rounds=rounds) @ cut(input_1, bits, rounds=rounds)


def product_in_f32(input, weights):
    return input.astype(np.float32) @ weights.astype(np.float32).T


def late_bias(input, weights, bias):
    return product_in_f32(input, weights).astype(np.float16) + bias


def saturating(input, weights, bias):
    sums = product_in_f32(input, weights) + bias
    return np.where(np.isinf(sums), sums, sums.clip(-65504, 65504))


def flushing(input, weights, bias):
    input, weights, bias = (v * (abs(v) >= 2.0**-14) for v in (input, weights, bias))
    return product_in_f32(input, weights) + bias


def f16_sums(input, weights, bias):
    return np.add.accumulate(input[:, None] * weights, axis=2)[:, :, -1] + bias


def requantised(rounded, lowest, input, weights, bias, weights_scale, input_scale, output_scale):
    sums = (input.astype(np.int64) @ weights.T.astype(np.int64)).astype(np.float32)
    scaled = (sums * (weights_scale * input_scale) + bias) * output_scale
    return rounded(scaled.astype(np.float64)).clip(lowest, 127)


def half_away(values):
    return np.trunc(values + np.copysign(0.5, values))


def by_log(input):
    result = np.exp(input - logsumexp(input, axis=1, keepdims=True).astype(np.float32))
    return np.where(np.isfinite(input.max(1, keepdims=True)), result, np.nan)


def one_pass(input):
    mean = input.mean(1, keepdims=True)
    return (input - mean) / np.sqrt((input * input).mean(1, keepdims=True) - mean * mean + 1e-5)


def given_statistics(input, mean, variance):
    return (input.astype(np.float32) - mean) / np.sqrt(variance.astype(np.float32) + 1e-5)


def scaled_terms(input):
    terms = input.reshape(*input.shape[:2], -1) / np.float32(input[0, 0].size)
    return np.add.accumulate(terms, axis=2)[:, :, -1:, None]


def sliding_lrn(input):
    squares = np.pad(input * input, [(0, 0), (5, 2)])
    sums = np.add.accumulate(squares[:, 5:] - squares[:, :-5], axis=1)[:, 2:]
    return input * (1 + np.float32(2e-5) * sums) ** np.float32(-0.75)


def tanh_gelu(input):
    return 0.5 * input * (1 + np.tanh(np.float32(0.7978845608) * (input + 0.044715 * input**3)))
