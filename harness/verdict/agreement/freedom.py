"""What a kernel's source leaves to the driver, so that two right results of it may differ."""

import re
from dataclasses import dataclass
from typing import Self

from ....device.arguments import Image
from ....device.capabilities import Capabilities
from ....device.codegen.signatures import entry_of
from ....device.codegen.source_lines import without_comments
from ....device.plan import Plan
from ....reference.bounds.arithmetic import Arithmetic, implied_by
from .functions import FUNCTIONS

_FLOATS = re.compile(
    r"(\b|_)(float|half|double)[0-9]*(\b|_rt)|image[fh]\b|_F\b"
    r"|\b[0-9]+( ?\.|[eE][-+0-9])|\. ?[0-9]"
)
_SINGLES = re.compile(r"(\b|_)float[0-9]*(\b|_rt)|[0-9.] ?[fF]\b")
_HALVES = re.compile(r"(\b|_)half[0-9]*(\b|_rt)|imageh\b")
_APPROXIMATE = re.compile(r"\b(native|fast|half)_[a-z0-9]+ ?\(|FILTER_LINEAR")
# An update whose result is not used, and whose order does not matter, is left out.
_ATOMICS = re.compile(r"\batom(ic)?_(?!work_item_fence)\w+ ?\(")
_UNORDERED = re.compile(r"([;{})]|\belse)\s*atom(ic)?_(add|sub|inc|dec|min|max|and|or|xor) ?\(")
_EXCHANGES = re.compile(r"\batom(ic)?_(cmpxchg|xchg|compare_exchange|exchange|load)\w* ?\(")
_SUB_GROUPS = re.compile(r"sub_group")
_FIXED_SUB_GROUPS = re.compile(r"reqd_sub_group_size")
_GROUPS = re.compile(r"\bget_(local_|group_id|num_groups|enqueued_local)")


@dataclass(frozen=True)
class Freedom:
    rounds: bool
    # It may use halves, or functions whose error is far above an f32's last bit.
    approximates: bool
    has_singles: bool
    # Whose error is not fixed, such as `sin`.
    has_functions: bool
    is_finite_only: bool
    # Its atomics may act in any order, and that may show.
    is_unordered: bool
    # They only add up floats, so that their order is a matter of rounding.
    reorders_sums: bool
    # The size of its sub-groups or work-groups is the driver's choice, and that may show.
    has_chosen_sizes: bool
    has_sub_groups: bool

    @classmethod
    def of(cls, plan: Plan, device: Capabilities) -> Self:
        (program,), (launch,) = plan.programs, plan.launches
        if entry := entry_of(program, launch.entry_point, device):
            code = " ".join([entry.code, *(each.type for each in entry.parameters)])
        else:
            code = " ".join([without_comments(program.source), *program.options])
        relaxed = implied_by(program.options)
        is_filtered = any(getattr(each, "filter", "") == "linear" for each in launch.arguments)
        is_filtered |= bool(launch.images) and "FILTER_LINEAR" in program.source
        has_halves = any(isinstance(a, Image) and "HALF" in a.pixels for a in launch.arguments)
        ordered = len(_ATOMICS.findall(code)) - len(_UNORDERED.findall(code))
        written = (
            [p.numbers for p in entry.parameters if p.kind == "pointer" and not p.is_read_only]
            if entry
            else [None]
        )
        reorders_sums = 0 < ordered == len(_EXCHANGES.findall(code)) and all(
            each and each[0].kind == "f" for each in written
        )
        is_approximate = Arithmetic.RELAXED_MATH in relaxed or _APPROXIMATE.search(code)
        has_sub_groups = bool(_SUB_GROUPS.search(code))
        return cls(
            rounds=bool(_FLOATS.search(code)),
            approximates=bool(
                is_approximate or is_filtered or has_halves or _HALVES.search(code) or reorders_sums
            ),
            has_singles=bool(_SINGLES.search(code)),
            has_functions=bool(FUNCTIONS.search(code)),
            is_finite_only=Arithmetic.FINITE_ONLY in relaxed,
            is_unordered=ordered > 0,
            reorders_sums=reorders_sums,
            has_chosen_sizes=(has_sub_groups and not _FIXED_SUB_GROUPS.search(code))
            or bool(_GROUPS.search(code) and not launch.local_size),
            has_sub_groups=has_sub_groups,
        )
