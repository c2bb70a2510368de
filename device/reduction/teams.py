"""How work items share sets: a team of lanes takes each, and a work-group holds several teams."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ...reference.op import Op
from ..capabilities import Capabilities
from ..kernel import Constants, OpT, Priority, Step, TunableKernel
from ..placement import ALL_AXES, Placement
from ..sizes import ceil_div, next_power_of_two
from ..walk import Walk

_COALESCED_ITEMS = 32


@dataclass(frozen=True)
class Crew:
    """The largest work-group, and the loads a lane makes before more are worth their barriers."""

    group: int
    loads: int


class TeamKernel(TunableKernel[OpT, Crew]):
    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P4

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Crew]:
        # A CPU runs a group's items in turn, so more of them only add barriers.
        groups = (2, 1) if device.is_cpu else (256, 128, 64)
        return [Crew(device.group_size(group), loads) for group in groups for loads in (4, 1, 16)]


@dataclass(frozen=True)
class Teams:
    sets: Walk
    members: Walk
    # Whether neighbours in memory belong to different sets. A vector then holds one member each of
    # `width` sets; otherwise it holds `width` members of one.
    across_sets: bool
    width: int
    lanes: int
    teams: int

    @classmethod
    def of(cls, op: Op, member_axes: str, device: Capabilities, crew: Crew) -> Self:
        tensors = {"INPUT": op.input_tensors["input"], "OUTPUT": op.output_tensors["output"]}
        places = {name: Placement(tensor) for name, tensor in tensors.items()}
        members = Walk.over(member_axes, **places)
        sets = Walk.over("".join(axis for axis in ALL_AXES if axis not in member_axes), **places)
        across_sets = members.size == 1 or 0 < sets.step("INPUT") < members.step("INPUT")
        along, other = (sets, members) if across_sets else (members, sets)
        widest = 16 if device.is_cpu else 16 // op.dtype.numpy.itemsize
        width = min(along.vector_width(t, at.offset, [other], widest) for t, at in places.items())

        group = crew.group
        set_vectors = next_power_of_two(sets.size // (width if across_sets else 1))
        member_vectors = members.size // (1 if across_sets else width)
        fewest_teams = min(_COALESCED_ITEMS, set_vectors, group) if across_sets else 1
        lanes = next_power_of_two(ceil_div(member_vectors, crew.loads))
        lanes = min(lanes, group // fewest_teams)
        return cls(sets, members, across_sets, width, lanes, min(group // lanes, set_vectors))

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
            "STEPS": self.steps,
        }
        for target in ("INPUT", "OUTPUT"):
            constants[f"{target}_SET(i)"] = self.sets.expression(target)
            constants[f"{target}_MEMBER(i)"] = self.members.expression(target)
        return constants
