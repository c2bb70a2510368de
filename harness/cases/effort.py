"""How much of its test data a case is given."""

from ...reference.op import Op

# Past either size a case is large, and runs only its op's essential patterns.
LARGE_FLOPS = 2 * 10**9
LARGE_ELEMENTS = 2**23


def is_large(op: Op) -> bool:
    return op.flops > LARGE_FLOPS or sum(t.size for t in op.tensors.values()) > LARGE_ELEMENTS


def usual_patterns(op: Op) -> tuple[str, ...]:
    patterns = op.patterns()
    essential = [each for each in patterns if each.essential] if is_large(op) else []
    names = tuple(each.name for each in essential or patterns)
    return names[:1] if op.is_huge else names
