"""Other libraries' forms of the ops. Each module has CASES, `takes`, `compute` and `convert`."""

from clverify.device.key import Feature, flag_names
from clverify.reference.keys import ActivationCall

# Exploring leaves these out unless a pattern names them.
LATER_ACTIVATIONS = "activation:activation=" + ",".join(ActivationCall().on_request)


def is_basic(op):
    """Without a mask, a weight format or the like. tests/reference/peers has those."""
    has_format = getattr(op, "weights", None)
    return not has_format and set(op.required_features()) <= set(flag_names(~Feature.NONE))
