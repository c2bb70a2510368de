"""Seeded random cases that use every key of every op."""

from contextlib import suppress
from random import Random

from ....device.select.registry import Registry
from ....reference.data.random_shapes import joined
from ....reference.errors import InputError
from ....reference.op import Op
from ..language import each_value

_MOST_DRAWS = 1000


def _sized(op: type[Op], rng: Random) -> Op:
    required = {name: each.example for name, each in op.keys().items() if each.is_required}
    for _ in range(_MOST_DRAWS):
        values = required | op.random_keys(rng) | {"dtype": rng.choice(op.dtypes)}
        with suppress(InputError):
            return op.from_text({key: str(value) for key, value in values.items()})
    raise InputError(f"random_keys of {op.name} gave no valid case in {_MOST_DRAWS} draws")


def _with(case: Op, **values: str) -> Op:
    """The case with those values, if they make sense there."""
    try:
        return case.from_text(case.to_text() | values)
    except InputError:
        return case


def random_case(name: str, seed: int, registry: Registry, *, activations: bool = True) -> Op:
    rng = Random(f"{name}:{seed}")
    op = registry.ops[name]
    case = _sized(op, rng)
    rare = ("out_dtype",) if name == "activation" else ("out_dtype", "activation")
    for key, syntax in op.keys().items():
        # A format of weights is drawn with the sizes, which it must fit.
        if key in ("dtype", "weights") or (key == "activation" and not activations):
            continue
        if syntax.choices and rng.random() < (0.3 if key in rare else 0.7):
            choices = each_value(op, key, registry)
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
                if (padded := _with(case, **{key: joined(sides)})) is not case:
                    break
            case = padded
    return case


def random_cases(count: int, registry: Registry, *, first_seed: int = 0) -> list[Op]:
    """`count` cases of each op."""
    seeds = range(first_seed, first_seed + count)
    return [random_case(name, seed, registry) for seed in seeds for name in registry.ops]
