from math import prod

from ...capabilities import Capabilities
from ...codegen.formats import with_decoder
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch
from .products import DecodingKernel, FormattedT


class Plain(DecodingKernel[FormattedT]):
    """One work item for each output."""

    def dispatch(self, op: FormattedT, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return with_decoder(op, device, Dispatch([step]))
