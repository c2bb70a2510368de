"""Total time of the selected kernels beside the plain ones, from one stored sweep.

    clverify sweep resnet50 --dtype f32,f16 --batch 32 --out run.db
    python tests/benchmarks/selected_against_plain.py run.db

Each distinct case counts once.
"""

import sys
from collections import defaultdict
from pathlib import Path

from clverify.harness.api import parse_case
from clverify.harness.common.columns import aligned
from clverify.harness.common.text import duration
from clverify.harness.results.run_files.reading import read_run


def main(path):
    run = read_run(Path(path))
    groups = defaultdict(list)
    for row in run.rows:
        if row.status != "pass":
            sys.exit(f"{row.kernel} has status {row.status} on {row.case}; its time means nothing")
        groups[row.op, row.dtype].append(row)

    table = [
        ("op", "dtype", "cases", "plain chosen", "plain", "selected", "ratio", "GFLOP/s", "GB/s")
    ]
    for (op, dtype), rows in groups.items():
        plain = [row for row in rows if row.kernel.endswith(("_ref", "_exact"))]
        selected = [row for row in rows if row.selected]
        plain_us, selected_us = (sum(row.time_us for row in each) for each in (plain, selected))
        cases = [parse_case(row.case) for row in selected]
        table.append(
            (
                op,
                dtype,
                str(len(cases)),
                str(sum(row.selected for row in plain)),
                duration(plain_us),
                duration(selected_us),
                f"{plain_us / selected_us:.1f}",
                f"{sum(case.flops for case in cases) / selected_us / 1e3:,.0f}",
                f"{sum(case.bytes_moved for case in cases) / selected_us / 1e3:,.0f}",
            )
        )
    for device in run.devices.values():
        print(f"{device.name}, driver {device.driver_version}")
    print(*aligned(table, right=range(2, 9)), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
