"""How work items share sets: a team of lanes takes each, and a work-group holds several teams."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from ....reference.op import Op
from ...capabilities import Capabilities
from ...codegen.intrinsics import shuffles_in
from ...codegen.loop_nest import LoopNest
from ...codegen.placement import ALL_AXES
from ...codegen.sizes import ceil_div, next_power_of_two, widest_vector
from ...codegen.strides import Strides
from ...kernel import Constants, OpT, Priority, Step, TunableKernel

_COALESCED_ITEMS = 32
_VALUES_PER_LANE = 32


@dataclass(frozen=True)
class TeamSizes:
    # The largest work-group.
    group: int
    # The loads that a lane makes before more lanes are worth their barriers.
    loads: int
    # Sets are sliced until each compute unit has this many work-groups.
    spread: int


class TeamKernel(TunableKernel[OpT, TeamSizes]):
    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P4

    def variants(self, op: OpT, device: Capabilities) -> Iterable[TeamSizes]:
        if device.is_cpu:
            # A CPU runs a group's items in turn, so more of them only add barriers.
            return team_sizes(device, groups=(2, 1), spreads=(8,))
        return team_sizes(device, groups=(256, 128, 512), spreads=(64, 4))


def team_sizes(
    device: Capabilities, groups: Iterable[int], spreads: Sequence[int]
) -> list[TeamSizes]:
    return [
        TeamSizes(device.group_size(group), loads, spread)
        for group in groups
        for loads in (4, 1, 16)
        for spread in spreads
    ]


def keeping_team_sizes(members: int, device: Capabilities) -> list[TeamSizes]:
    """On a GPU, for a kernel that keeps its sets in registers where they fit."""
    # Small groups wait least at their barriers, and large ones suit long sets.
    wanted = next_power_of_two(ceil_div(members, _VALUES_PER_LANE))
    groups = sorted((128, 256, 512), key=lambda size: abs(size - wanted))
    # Slices cost a second launch, so they only fill the compute units that would idle.
    return team_sizes(device, groups, spreads=(1, 8))


@dataclass(frozen=True)
class Teams:
    sets: LoopNest
    members: LoopNest
    # Whether neighbours in memory belong to different sets. A vector then holds one member each of
    # `width` sets; otherwise it holds `width` members of one.
    across_sets: bool
    width: int
    lanes: int
    teams: int
    shuffles: bool
    spread: int
    targets: tuple[str, ...]

    @classmethod
    def of(
        cls, op: Op, member_axes: str, device: Capabilities, sizes: TeamSizes, **beside: Strides
    ) -> Self:
        """`beside` has other tensors that are traversed with the input, and may replace OUTPUT."""
        operands = {name.upper(): Strides.of(op.tensors[name]) for name in ("input", "output")}
        operands |= beside
        members = LoopNest.over(member_axes, **operands)
        sets = LoopNest.over(
            "".join(axis for axis in ALL_AXES if axis not in member_axes), **operands
        )
        across_sets = members.size == 1 or 0 < sets.step("INPUT") < members.step("INPUT")
        along, other = (sets, members) if across_sets else (members, sets)
        widest = widest_vector(op.dtype, device)
        width = min(
            along.operand_width(t, at.offset, [other], widest) for t, at in operands.items()
        )

        group = sizes.group
        set_vectors = next_power_of_two(sets.size // (width if across_sets else 1))
        member_vectors = members.size // (1 if across_sets else width)
        fewest_teams = min(_COALESCED_ITEMS, set_vectors, group) if across_sets else 1
        lanes = next_power_of_two(ceil_div(member_vectors, sizes.loads))
        lanes = min(lanes, group // fewest_teams)
        teams = min(group // lanes, set_vectors)
        shuffles = shuffles_in(device, lanes * teams)
        return cls(
            sets, members, across_sets, width, lanes, teams, shuffles, sizes.spread, (*operands,)
        )

    @property
    def set_width(self) -> int:
        return self.width if self.across_sets else 1

    @property
    def groups(self) -> int:
        return ceil_div(self.sets.size // self.set_width, self.teams)

    @property
    def steps(self) -> int:
        """Loads that each lane makes to cover a set."""
        return ceil_div(self.members.size, self.lanes * self.width // self.set_width)

    @property
    def local_bytes(self) -> int:
        return 4 * self.lanes * self.teams * self.set_width

    def step(self, function: str, slices: int = 1) -> Step:
        size = self.lanes * self.teams
        return Step(function, (self.groups * slices * size,), (size,))

    def constants(self) -> Constants:
        constants: dict[str, int | str] = {
            "SETS": self.sets.size,
            "MEMBERS": self.members.size,
            "ACROSS_SETS": self.across_sets,
            "WIDTH": self.width,
            "SET_WIDTH": self.set_width,
            "LANES": self.lanes,
            "TEAMS": self.teams,
            "SET_GROUPS": self.groups,
            "SHUFFLES": self.shuffles,
        }
        for target in self.targets:
            moves = (self.sets if self.across_sets else self.members).step(target)
            constants[f"{target}_WIDTH"] = self.width if moves else 1
            constants[f"{target}_SET(i)"] = self.sets.expression(target)
            constants[f"{target}_MEMBER(i)"] = self.members.expression(target)
        return constants
