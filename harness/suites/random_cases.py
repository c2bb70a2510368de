"""Seeded random cases that use every key of every op."""

from collections.abc import Iterable
from random import Random

from ...reference.errors import InputError
from ...reference.op import Op
from ...reference.ops import OPS
from ..cases import each_value

# Around the widths of vectors and tiles.
SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 65)
SMALL = (1, 2, 3, 4, 5, 8)


def _joined(values: Iterable[int]) -> str:
    return "x".join(map(str, values))


def _shape(rng: Random, least_rank: int = 2) -> list[int]:
    rank = rng.choice([rank for rank in (2, 3, 4, 4, 4, 5) if rank >= least_rank])
    if rank == 2:
        return [rng.choice((*SIZES, 130)), rng.choice((*SIZES, 128, 300, 1100))]
    spatial = SMALL if rank == 5 else (*SMALL, 9, 12, 16)
    return [rng.choice(SMALL), rng.choice(SIZES), *(rng.choice(spatial) for _ in range(rank - 2))]


def _convolution(rng: Random) -> dict[str, object]:
    shape = _shape(rng, least_rank=3)
    axes = range(len(shape) - 2)
    values: dict[str, object] = {"filters": rng.choice((*SIZES, 130)), "window": 1}
    if rng.random() < 0.75:
        values["window"] = _joined(rng.choice((1, 2, 3, 3, 5)) for _ in axes)
        for name, choices in (("stride", (1, 2, 3)), ("dilation", (1, 2, 3))):
            if rng.random() < 0.3:
                values[name] = _joined(rng.choice(choices) for _ in axes)
        if rng.random() < 0.7:
            values["padding"] = _joined(rng.choice((-1, 0, 1, 1, 2, 4)) for _ in (*axes, *axes))
    if rng.random() < 0.3:
        parts = values[rng.choice(("groups", "split"))] = rng.choice((2, 3, 4))
        shape[1], values["filters"] = (parts * rng.choice(SIZES[:10]) for _ in range(2))
    elif rng.random() < 0.2:
        values["groups"], values["filters"] = shape[1], shape[1] * rng.choice((1, 1, 2))
    return values | {"input": _joined(shape)}


def _own_values(name: str, rng: Random) -> dict[str, object]:
    if name == "convolution":
        return _convolution(rng)
    values: dict[str, object] = {"input": _joined(_shape(rng))}
    if name.startswith("fully_connected"):
        values["outputs"] = rng.choice((*SIZES, 130, 300))
    if name == "batch_norm_grad" and rng.random() < 0.3:
        values["clip"] = 1.5
    return values


def _with(case: Op, **values: str) -> Op:
    """The case with those values, if they make sense there."""
    try:
        return case.from_text(case.to_text() | values)
    except InputError:
        return case


def random_case(name: str, seed: int, *, activations: bool = True) -> Op:
    rng = Random(f"{name}:{seed}")
    op, case = OPS[name], None
    while case is None:
        values = _own_values(name, rng) | {"dtype": rng.choice(op.dtypes)}
        try:
            case = op.from_text({key: str(value) for key, value in values.items()})
        except InputError:
            continue
    rare = ("out_dtype",) if name == "activation" else ("out_dtype", "activation")
    for key, syntax in op.keys().items():
        if key == "dtype" or (key == "activation" and not activations):
            continue
        if syntax.choices and rng.random() < (0.3 if key in rare else 0.7):
            choices = each_value(op, key)
            # Most layouts do not fit a given rank, so another is tried.
            tries = (
                _with(case, **{key: str(rng.choice(choices))}) for _ in range(len(choices) // 4 + 1)
            )
            case = next((tried for tried in tries if tried is not case), case)
    for key, rank in (("in_pad", case.source_rank), ("out_pad", case.output_rank)):
        if rng.random() < 0.25:
            # A blocked layout may be padded only along its last axes.
            for fixed in (0, 1, 2):
                sides = (rng.choice((0, 0, 1, 4)) * (n % rank >= fixed) for n in range(2 * rank))
                if (padded := _with(case, **{key: _joined(sides)})) is not case:
                    break
            case = padded
    return case


def random_cases(count: int, *, first_seed: int = 0) -> list[Op]:
    """`count` cases of each op."""
    seeds = range(first_seed, first_seed + count)
    return [random_case(name, seed) for seed in seeds for name in OPS]
