"""Test data for attention.

On ordinary data one key among thousands weighs less than the bound allows for. So `level` and
`graded` give each key a column of its own among few others, and `needles` gives one key all.
"""

from collections.abc import Callable
from functools import partial
from math import log, log2
from typing import TypeAlias

import numpy as np

from ...bounds.arithmetic import Arithmetic
from ...data.patterns import (
    TYPICAL,
    Arrays,
    Pattern,
    Random,
    constant,
    fill,
    fill_regions,
    normal,
    signed,
)
from ...tensors.blocks import Region, blocks, extents
from ...tensors.dtypes import DType
from ...tensors.tensor import Array
from .attention_case import AttentionCase
from .masks import as_bias

# Which elements of a block of the mask are kept, given their rows' numbers and their keys.
_Kept: TypeAlias = Callable[[Array, Array], Array]

# Its exp overflows, and that of its negative vanishes.
_FAR = 200
# One coded value, divided by a million keys, still has some bits in f16.
_CODE = 16
# With this many coded values in a column, probabilities in bf16 err by half of one.
_MOST_CODES = 128
_MOST_PARTS = 8
# The first three queries of a cache head weigh keys in cycles of these lengths.
_CYCLES = np.array([23, 29, 31])


def attention_patterns(op: AttentionCase) -> list[Pattern]:
    span = _seen_span(op)
    parts = min(_MOST_PARTS, max(1, -(-len(span) // (_MOST_CODES * op.value_size))))
    levels = (
        Pattern(f"level_{n + 1}" if n else "level", partial(_level, op, n, parts), essential=True)
        for n in range(parts)
    )
    has_padding = op.mask != "none" or op.lengths
    others = {
        # Without the maximum subtracted these overflow; with it started at 0 they vanish.
        "shifted_up": partial(_shifted, op, _FAR),
        "shifted_down": partial(_shifted, op, -_FAR),
        "drifting": partial(_drifting, op),
        "large": partial(_large, op),
        "denormal": partial(_denormal, op) if op.cache_dtype is DType.F16 else None,
        "padded": partial(_padded, op) if has_padding else None,
        "finite_mask": partial(_finite_mask, op) if op.mask == "added" else None,
        "empty_rows": partial(_empty_rows, op) if has_padding else None,
        "special": partial(_special, op),
    }
    return [
        # A huge case runs only the first, which must therefore depend on keys and values alike.
        Pattern("graded", partial(_graded, op), essential=True),
        *levels,
        Pattern("needles", partial(_needles, op), essential=True),
        *(Pattern(name, make) for name, make in others.items() if make),
        Pattern(TYPICAL, partial(_typical, op), essential=True),
    ]


def _seen_span(op: AttentionCase) -> range:
    """The keys of a full cache that any query sees."""
    first, stop = op.band(np.array([0, op.queries - 1]), op.cache_size)
    return range(first[0], stop[1])


def _row_keys(op: AttentionCase) -> int:
    """About the most that one query sees, its sink included."""
    return min(op.window or op.cache_size, len(_seen_span(op))) + 1


def _operand(op: AttentionCase, score: float, terms: int = 1) -> float:
    """The size of queries and keys whose products add up to that score, as far as f16 allows."""
    return float(np.clip((abs(score) / (op.scale * terms)) ** 0.5, 2.0**-10, 2.0**10))


def _capped(op: AttentionCase, score: float) -> float:
    return float(op.softcap * np.tanh(score / op.softcap)) if op.softcap else score


def _mask(op: AttentionCase, random: Random, kept: _Kept, spread: float = 0) -> Arrays:
    def part(region: Region) -> Array:
        item, head, query, keys = np.ogrid[region]
        bias = normal(random, spread)(extents(region)) if spread else 0
        return op.mask_values(kept(item + head + query, keys), bias)

    return {} if op.mask == "none" else {"mask": fill_regions(op.tensors["mask"], part)}


def _with_holes(op: AttentionCase, random: Random) -> Arrays:
    """Its finite values show a mask that is added before the soft cap or the scale."""

    def kept(rows: Array, keys: Array) -> Array:
        return random.random(np.broadcast(rows, keys).shape, np.float32) < 7 / 8

    return _mask(op, random, kept, spread=1.5)


def _with_runs(op: AttentionCase, random: Random) -> Arrays:
    """Hides the first keys, as left padding does, a later run, and every seventh row.

    An online softmax that starts on hidden keys subtracts -inf from -inf.
    """
    span, is_by_key = _seen_span(op), op.mask_shape[3:] != (1,)

    def kept(rows: Array, keys: Array) -> Array:
        place = (keys - span.start + rows % 3) * 8 // max(8, len(span))
        return np.asarray((rows % 7 != 3) & ~(np.isin(place, (0, 1, 5)) & is_by_key))

    return _mask(op, random, kept, spread=1.5)


def _lengths(op: AttentionCase, random: Random, least_share: float) -> Array:
    """Short of the cache, if there are lengths and it has room for several keys."""
    most = op.cache_size - (op.lengths and op.cache_size > 1)
    least = max(1, int(most * least_share)) if op.lengths else most
    return random.integers(least, most, op.input[0], np.int32, endpoint=True)


def _cut_to(op: AttentionCase, arrays: Arrays, lengths: Array) -> Arrays:
    """With garbage past each length, which shows a key that is read and multiplied by zero."""
    if not op.lengths:
        return arrays
    garbage = 1000 if Arithmetic.FINITE_ONLY in op.arithmetic else np.nan
    for item, length in enumerate(lengths):
        arrays["input_1"][item, :, length:] = arrays["input_2"][item, :, length:] = garbage
    return arrays | {"lengths": lengths}


def _ordinary(op: AttentionCase, random: Random, spread: float = 0) -> Arrays:
    """With a full cache, and scores of that deviation. Sinks are large enough to take a share."""
    keys = _row_keys(op)
    # As in trained models, a few keys have most of the weight, however many there are.
    spread = spread or max(3, 0.4 * log(keys))
    deviation = _operand(op, spread, op.head_size**0.5)
    peak = _capped(op, 0.8 * spread * (2 * log(keys)) ** 0.5)
    return {
        "input": fill(op.tensors["input"], normal(random, deviation)),
        "input_1": fill(op.tensors["input_1"], normal(random, deviation)),
        "input_2": fill(op.tensors["input_2"], normal(random)),
        **_with_holes(op, random),
        "lengths": np.full(op.input[0], op.cache_size),
        "sinks": normal(random, 1, max(peak, log(keys)))((op.heads,)),
    }


def _typical(op: AttentionCase, random: Random) -> Arrays:
    return _cut_to(op, _ordinary(op, random), _lengths(op, random, 7 / 8))


def _ranks(op: AttentionCase) -> tuple[Array, Array, int]:
    """Each key's rank, whether it is the second of that rank, and the number of such pairs.

    The two of a pair lie far apart, and have the same key and opposite values. So sums are small
    at any length, and no run of keys cancels. The last keys, one for each column, are single.
    """
    span = _seen_span(op)
    pairs = max(0, len(span) - op.value_size) // 2
    places = np.arange(op.cache_size) - span.start
    return places - pairs * (places >= pairs), (pairs <= places) & (places < 2 * pairs), pairs


def _coded(op: AttentionCase, random: Random, columns: Array, used: Array | bool) -> Arrays:
    """Each key that is used has one value that is not zero, in its column. Nothing is hidden."""
    ranks, is_second, _ = _ranks(op)
    values = np.zeros(op.later_inputs[1], op.cache_dtype.numpy)
    heads = values.reshape(-1, *values.shape[2:])
    for region in blocks(heads.shape[:2], whole=(1,)):
        shape = extents(region)
        signs = random.choice((-_CODE, _CODE), shape)[:, ranks - ranks.min()]
        turned = (columns + random.integers(op.value_size, size=(shape[0], 1))) % op.value_size
        heads[*np.ogrid[region], turned] = np.where(is_second, -signs, signs) * used
    return {
        "input_2": values,
        **_mask(op, random, lambda *_: np.array(True)),
        "lengths": np.full(op.input[0], op.cache_size),
        "sinks": random.uniform(-1.5, 0, op.heads) + log(_row_keys(op)),
    }


def _level(op: AttentionCase, part: int, parts: int, random: Random) -> Arrays:
    """All scores are 0. A key that is dropped, doubled or past the band moves a sum by a whole
    value. A long cache is covered in several parts."""
    ranks, _, pairs = _ranks(op)
    # Where the other parts are overfull, the first one still pins its sums.
    first = min(-(-pairs // parts), _MOST_CODES * op.value_size // 2)
    owners = np.where(ranks < first, 0, 1 + (ranks - first) * (parts - 1) // max(1, pairs - first))
    is_used = (ranks < 0) | (ranks >= pairs) | (owners == part)
    keys = fill(op.tensors["input_1"], normal(random))
    queries = np.zeros(op.input, op.dtype.numpy)
    # Skewed, so that keys a power of two apart have different columns.
    columns = ranks + ranks // op.value_size
    return {"input": queries, "input_1": keys, **_coded(op, random, columns, is_used)}


def _graded(op: AttentionCase, random: Random) -> Arrays:
    """Each score is one product, and weights step evenly up to 1: shows a key that is read from
    another place, or meets another's value. Keys that share a column in `level` do not here."""
    ranks, size = _ranks(op)[0], 2.0 ** round(log2(_operand(op, 1)))
    cycles = np.resize(_CYCLES, op.head_size)
    starts = random.integers(cycles, size=(op.input[0], op.cache_heads, 1, op.head_size))

    def keys(region: Region) -> Array:
        *heads, own_keys, dimensions = region
        steps = 7 * ranks[own_keys, None] + starts[*heads, :, dimensions]
        weights = (steps % cycles[dimensions] + 1) / cycles[dimensions]
        return np.asarray((np.log(weights) / (op.scale * size)).clip(-(2**14)))

    def queries(region: Region) -> Array:
        _, head, query, dimension = np.ogrid[region]
        return np.asarray(size * ((head % op.group + query * op.group) % op.head_size == dimension))

    return {
        "input": fill_regions(op.tensors["input"], queries),
        "input_1": fill_regions(op.tensors["input_1"], keys),
        **_coded(op, random, ranks, True),
    }


def _needles(op: AttentionCase, random: Random) -> Arrays:
    """Each query is a copy of one key, and scores far higher on it than on any other.

    This shows a wrong head, and sums that are not rescaled. One key has nearly all the weight, so
    the bound stays tight where declarations leave the scores few bits.
    """
    # A soft cap would flatten higher scores, and with them the needle's lead.
    size = _operand(op, min(_FAR, 1.3 * op.softcap or _FAR), op.head_size)
    keys = fill(op.tensors["input_1"], signed(random, constant(size)))
    lengths, mask = _lengths(op, random, 1 / 2), _with_runs(op, random)
    item, head, _ = np.ogrid[*map(slice, op.input[:3])]
    arrays = {
        "input": keys[item, head // op.group, _aims(op, random, lengths, mask.get("mask"))],
        "input_1": keys,
        "input_2": fill(op.tensors["input_2"], normal(random)),
        **mask,
        "sinks": normal(random)((op.heads,)),
    }
    return _cut_to(op, arrays, lengths)


def _aims(op: AttentionCase, random: Random, lengths: Array, mask: Array | None) -> Array:
    """For each query: the last key that it sees, the first, any between, or a lure just outside."""
    item, head, query = np.ogrid[*map(slice, op.input[:3])]
    first, stop = op.band(query, lengths[item])

    def between() -> Array:
        return np.asarray(first + (random.random(op.input[:3]) * (stop - first)).astype(int))

    edges = {1: stop - 1, 2: first, 4: stop, 9: first - 1}
    turn = (item + head + query) % 11
    aims = np.select([turn == each for each in edges], list(edges.values()), between())
    last = op.cache_size - 1
    if mask is not None:
        whole = np.broadcast_to(mask, op.logits_shape)
        # A few stay on hidden keys, as further lures.
        for _ in range(3):
            is_kept = as_bias(whole[item, head, query, aims.clip(0, last)]) > op.hidden_logit
            aims = np.where(is_kept, aims, between())
    return aims.clip(0, last)


def _moved(op: AttentionCase, arrays: Arrays, score: float, shares: Array | float = 1) -> Arrays:
    """The last dimension adds that score to every key's, or a share of it to each."""
    size = _operand(op, score)
    arrays["input"][..., -1], arrays["input_1"][..., -1] = size, np.copysign(size, score) * shares
    arrays["sinks"] += _capped(op, np.copysign(min(size * size * op.scale, 2**15), score))
    return arrays


def _shifted(op: AttentionCase, score: float, random: Random) -> Arrays:
    return _moved(op, _ordinary(op, random), score)


def _drifting(op: AttentionCase, random: Random) -> Arrays:
    """Scores rise along the keys, or in every other head fall: each tile rescales the last."""
    arrays = _moved(op, _ordinary(op, random, 1), 8, np.linspace(-1, 1, op.cache_size))
    arrays["input"][:, 1::2, :, -1] *= -1
    arrays["sinks"] -= _capped(op, 8) / 2
    return arrays


def _large(op: AttentionCase, random: Random) -> Arrays:
    """Scores before their scale, and sums of values before their division, pass 65504."""
    arrays = _moved(op, _ordinary(op, random, 1 / 4), 7e4 * op.scale)
    return arrays | {"input_2": fill(op.tensors["input_2"], normal(random, 3000, 30000))}


def _denormal(op: AttentionCase, random: Random) -> Arrays:
    """Shows values that are read as zero."""
    values = fill(op.tensors["input_2"], normal(random, 2.0**-17, 2.0**-16))
    return _ordinary(op, random) | {"input_2": values}


def _padded(op: AttentionCase, random: Random) -> Arrays:
    """Whole tiles are hidden, and lengths may be below the number of queries."""
    return _cut_to(op, _ordinary(op, random) | _with_runs(op, random), _lengths(op, random, 0))


def _finite_mask(op: AttentionCase, random: Random) -> Arrays:
    """Exported models hide keys with their type's lowest number, which overflows when scaled."""
    arrays = _ordinary(op, random)
    lowest = op.mask_dtype.numpy.type(float(op.mask_dtype.limits[0]))
    return arrays | {"mask": np.maximum(arrays["mask"], lowest)}


def _empty_rows(op: AttentionCase, random: Random) -> Arrays:
    """Every other row of the mask and every other length leave no key: zeros, and not NaN."""
    arrays = _ordinary(op, random) | _mask(op, random, lambda rows, _: rows % 2 == 1)
    lengths = _lengths(op, random, 0)
    lengths[-1::-2] = 0
    return _cut_to(op, arrays, lengths)


def _special(op: AttentionCase, random: Random) -> Arrays:
    """NaN in one query, in one key and in one value, and an infinite value: each must reach the
    outputs that depend on it, and no other head. A sink at -inf takes nothing."""
    arrays = _ordinary(op, random, 1)
    span = _seen_span(op) or range(1)
    middle = span[len(span) // 2]
    if op.input[0] * op.cache_heads > 1:
        arrays["input_1"][0, 0, middle, -1] = np.nan
    if op.heads * op.queries > 1:
        arrays["input"][-1, -1, -1, 0] = np.nan
    arrays["input_2"][-1, -1, middle, 0] = np.inf
    arrays["input_2"][-1, -1, middle, -1] = np.nan
    arrays["sinks"][0] = -np.inf
    return arrays
