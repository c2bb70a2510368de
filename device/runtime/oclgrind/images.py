"""Whether Oclgrind 21.10 takes a pixel for uninitialised depends on stray bytes of its memory."""

from ...plan import Plan


def settings_for(plan: Plan) -> dict[str, str]:
    """Those that must differ from the usual ones."""
    return {"OCLGRIND_UNINITIALIZED": "0"} if any(each.images for each in plan.launches) else {}
