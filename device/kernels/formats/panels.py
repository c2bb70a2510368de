from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.shared.formatted_weights import FormattedWeights
from ....reference.tensors.dtypes import DType
from ....reference.tensors.formats.format import BlockFormat
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.formats import Coding, coding_of, with_decoder
from ...codegen.sizes import ceil_div, evenly
from ...kernel import Constants, Dispatch, Priority, Step, TunableKernel
from .products import DecodingKernel, FormattedT, input_constants, matrices_of, rows_of

# The outputs of a panel, and the terms of a run.
_PANEL, _RUN = 16, 32
# Of an item's inputs, which should stay in the first cache.
_STAGED_BYTES = 32 << 10
# Enough for threads that run at different speeds to end together.
_ITEMS_PER_UNIT = 4
# Their compilers are Clang, and make machine code themselves.
_PREFETCHING_PLATFORMS = ("Intel(R) OpenCL", "Portable Computing Language")
# AMD's Zen cores take a denormal into a multiply-add at full speed. Others may trap to microcode.
_FAST_ON_DENORMALS = ("EPYC", "Ryzen")
# Their codes' zero is not the format's own, so a sum that subtracted it last would cancel too much.
_SIGNED_FORMATS = ("q8_0", "iq4_nl", "iq4_xs", "mxfp4")


@dataclass(frozen=True)
class Share:
    """What one work item takes."""

    rows: int
    panels: int
    # Whether codes are multiplied as denormals, which takes two instructions and not three.
    denormals: bool


class Panels(DecodingKernel[FormattedT], TunableKernel[FormattedT, Share]):
    """For CPUs: a set-up launch repacks the codes, so that a vector holds those of 16 outputs."""

    def priority(self, op: FormattedT, device: Capabilities) -> Priority:
        return Priority.P2 if device.is_cpu else Priority.P9

    def variants(self, op: FormattedT, device: Capabilities) -> Iterable[Share]:
        # Each row takes a vector of 16 sums, which is two registers or more on a narrower CPU.
        usual = 8 if device.float_vector_width >= _PANEL else 4
        denormals = _suits_denormals(op, device)
        for most_rows, most_panels, form in (
            (usual, 16, denormals),
            (2 * usual, 16, denormals),
            (usual, 4, denormals),
            (usual, 16, False),
        ):
            # Rows can share the weights only if they all meet the same matrix.
            rows = evenly(rows_of(op), most_rows) if matrices_of(op) == 1 else 1
            items = ceil_div(_ITEMS_PER_UNIT * device.compute_units, ceil_div(rows_of(op), rows))
            panels = evenly(_panels(op), min(most_panels, ceil_div(_panels(op), items)))
            yield Share(rows, panels, form)

    def dispatch_variant(self, op: FormattedT, device: Capabilities, variant: Share) -> Dispatch:
        coding = coding_of(op)
        assert coding
        scratch, layout = _packed(op, coding)
        span, runs = min(_RUN, coding.group), ceil_div(op.input[-1], _RUN)
        run_bytes = 4 * variant.rows * (_RUN + 2 * _RUN // span)
        chunk = evenly(runs, max(1, min(_STAGED_BYTES, device.local_bytes) // run_bytes))
        panel_blocks = ceil_div(_panels(op), variant.panels)
        constants = {
            **input_constants(op),
            **layout,
            "SPAN": span,
            "CHUNK_RUNS": chunk,
            "ITEM_ROWS": variant.rows,
            "ITEM_PANELS": variant.panels,
            "PANEL_BLOCKS": panel_blocks,
            "DENORMAL_CODES": variant.denormals,
            "HAS_PREFETCH": device.is_cpu and device.platform in _PREFETCHING_PLATFORMS,
        }
        steps = [
            Step("pack_panels", (matrices_of(op) * _panels(op),), (1,), setup=True),
            Step(self.name, (ceil_div(rows_of(op), variant.rows) * panel_blocks,), (1,)),
        ]
        return with_decoder(op, device, Dispatch(steps, constants, scratch, chunk * run_bytes))


def _panels(op: FormattedWeights) -> int:
    return ceil_div(op.output_shape[-1], _PANEL)


def _suits_denormals(op: FormattedWeights, device: Capabilities) -> bool:
    is_fast = any(brand in device.name for brand in _FAST_ON_DENORMALS)
    is_signed = op.weight_format.name in _SIGNED_FORMATS
    return is_fast and "denorm" in device.float_features and not is_signed


def _packed(op: FormattedWeights, coding: Coding) -> tuple[dict[str, Tensor], Constants]:
    """The buffers and constants of panels.h."""
    form, runs = op.weight_format, ceil_div(op.input[-1], _RUN)
    columns = matrices_of(op) * _panels(op) * _PANEL

    def shared_by(terms: int, dtype: DType) -> Tensor:
        return Tensor((columns * ceil_div(runs * _RUN, terms),), dtype)

    scratch = {"code_panels": Tensor((columns * runs * coding.bits,), DType.I32)}
    constants = {"PANELS": _panels(op), "RUNS": runs}
    for index, kind in enumerate(("scale", "shift") if coding.has_shifts else ("scale",)):
        if isinstance(form, BlockFormat) and form.block > coding.group:
            # Such a block's floats are the unit of its scales, and then that of its shifts.
            fields = (form.structure.fields or {}).values()
            units = [field[1] for field in fields if field[0].kind == "f"]
            constants[f"{kind}_UNIT_BYTE"] = units[index]
            scratch[f"{kind}_units"] = shared_by(form.block, DType.F16)
            scratch[f"{kind}_panels"] = shared_by(coding.group, DType.I8)
        else:
            scratch[f"{kind}_panels"] = shared_by(coding.group, coding.scale_dtype)
    return scratch, constants
