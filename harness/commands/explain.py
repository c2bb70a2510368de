import json
from typing import Annotated, Any

import typer

from ...device.selector import Candidate, select
from ...reference.tensor import shape_text
from ..cases import parse_case
from ..devices import find_device
from .options import CaseArgument, DeviceOption


def explain_command(
    case: CaseArgument,
    device: DeviceOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with JIT constants.")
    ] = False,
) -> None:
    """Show every kernel of a case's op, and why it was chosen or rejected."""
    op = parse_case(case)
    target = find_device(device)
    candidates = select(op, target.capabilities)
    if as_json:
        print(json.dumps([_record(candidate) for candidate in candidates], indent=2))
        return
    print(f"{op.id}\non {target}")
    for candidate in candidates:
        standing = "eligible" if candidate.eligible else "rejected"
        print(f"\n{candidate.kernel}: {'selected' if candidate.selected else standing}")
        print(f"  {candidate.reason}")
        for step in candidate.dispatch.steps if candidate.dispatch else ():
            sizes = f"global {shape_text(step.global_size)}, local {shape_text(step.local_size)}"
            print(f"  {'set-up' if step.setup else 'launch'} {step.function}: {sizes}")


def _record(candidate: Candidate) -> dict[str, Any]:
    steps = candidate.dispatch.steps if candidate.dispatch else ()
    # The main launch is the one named after the kernel, else the last.
    main = max(reversed(steps), key=lambda step: step.function == candidate.kernel, default=None)
    return {
        "kernel": candidate.kernel,
        "eligible": candidate.eligible,
        "selected": candidate.selected,
        "reason": candidate.reason,
        "priority": candidate.priority,
        "global_size": main.global_size if main else None,
        "local_size": main.local_size if main else None,
        "constants": {
            name: int(value) if isinstance(value, bool) else value
            for name, value in (candidate.dispatch.constants if candidate.dispatch else {}).items()
        },
    }
