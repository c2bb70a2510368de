from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from ...capabilities import Capabilities
from ...codegen.formats import PIECE, with_decoder
from ...codegen.intrinsics import WARP, shuffles_in
from ...codegen.sizes import ceil_div, evenly, next_power_of_two
from ...kernel import Dispatch, Priority, Step, TunableKernel
from .products import DecodingKernel, FormattedT, input_constants, matrices_of, rows_of

_GROUP_SIZE = 128
# Loads are only hidden behind others with about this many work items on each compute unit.
_BUSY_ITEMS = 1024
# For each compute unit.
_FEW_OUTPUTS = 64


@dataclass(frozen=True)
class Team:
    """The outputs that a team makes, and its work items."""

    rows: int
    columns: int
    lanes: int


class Streams(DecodingKernel[FormattedT], TunableKernel[FormattedT, Team]):
    """For few rows, as in decoding: a team reads some rows of the weights once, into registers."""

    def priority(self, op: FormattedT, device: Capabilities) -> Priority:
        return Priority.P3

    def variants(self, op: FormattedT, device: Capabilities) -> Iterable[Team]:
        def rows(most: int) -> int:
            # Rows can share the weights only if they all meet the same matrix.
            return evenly(rows_of(op), most) if matrices_of(op) == 1 else 1

        if device.is_cpu:
            shapes = (
                [(6, 4), (8, 2), (4, 2)] if device.float_vector_width >= 16 else [(2, 2), (4, 1)]
            )
            return [Team(rows(most), columns, 1) for most, columns in shapes]
        # Several rows gain most by reading the input less often, and one row by having more teams.
        shapes, least = [(4, 8), (4, 4), (8, 4), (8, 2)], WARP
        if rows(2) == 1:
            is_small = prod(op.output_shape) < _FEW_OUTPUTS * device.compute_units
            shapes, least = [(1, 2 if is_small else 4), (1, 4), (1, 2), (1, 8)], 2 * WARP
        pieces = next_power_of_two(ceil_div(op.input[-1], 2 * PIECE))
        offered = []
        for most, columns in shapes:
            teams = ceil_div(rows_of(op), rows(most)) * ceil_div(op.output_shape[-1], columns)
            busy = next_power_of_two(ceil_div(_BUSY_ITEMS * device.compute_units, 2 * teams))
            for lanes in (max(least, busy), WARP, 4 * WARP):
                offered.append(
                    Team(rows(most), columns, device.group_size(min(pieces, lanes, 256)))
                )
        return offered

    def dispatch_variant(self, op: FormattedT, device: Capabilities, variant: Team) -> Dispatch:
        column_teams = ceil_div(op.output_shape[-1], variant.columns)
        teams = ceil_div(rows_of(op), variant.rows) * column_teams
        group = 1 if device.is_cpu else max(variant.lanes, device.group_size(_GROUP_SIZE))
        groups = ceil_div(teams, group // variant.lanes)
        constants = {
            **input_constants(op),
            "TEAM_ROWS": variant.rows,
            "COLUMN_TEAMS": column_teams,
            "SET_WIDTH": variant.columns,
            "LANES": variant.lanes,
            "TEAMS": group // variant.lanes,
            "WIDTH": PIECE if device.is_cpu else 1,
            "PARTS": 1 if device.is_cpu else PIECE,
            "SHUFFLES": shuffles_in(device, group),
        }
        step, local_bytes = (
            Step(self.name, (groups * group,), (group,)),
            4 * variant.columns * group,
        )
        return with_decoder(op, device, Dispatch([step], constants, local_bytes=local_bytes))
