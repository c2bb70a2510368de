"""What a capture got, and what it missed."""

import shlex
from collections import defaultdict

from ..cases.traces.file import Trace
from ..common.text import counted, size_text

_NOTHING_SEEN = (
    "The program launched no kernel on that driver. Check that it uses OpenCL, and through a "
    "loader (libOpenCL). On a CPU, OpenCV needs OPENCV_OPENCL_DEVICE=:CPU:0; tinygrad needs DEV=CL."
)


def _miss_lines(trace: Trace) -> list[str]:
    subjects: defaultdict[str, set[str]] = defaultdict(set)
    for miss in trace.misses:
        subjects[miss.reason].add(miss.subject)
    return [
        f"not recorded, since {reason}: {', '.join(sorted(names))}"
        for reason, names in subjects.items()
    ]


def summary_lines(trace: Trace, device: str) -> list[str]:
    if not trace.launches:
        return [f"recorded nothing on {device}", *(_miss_lines(trace) or [_NOTHING_SEEN])]
    kernels = {(launch.source, launch.options, launch.kernel) for launch in trace.launches}
    launches = f"{len(trace.launches)} {'launch' if len(trace.launches) == 1 else 'launches'}"
    return [
        f"recorded {launches} of {counted(len(kernels), 'kernel')} on {device} "
        f"in {trace.path} ({size_text(trace.path.stat().st_size)})",
        *_miss_lines(trace),
        f"to check them: clverify sweep {shlex.quote(str(trace.path))}",
    ]
