"""The usual way to test a kernel, to set the score beside: `allclose` on uniform random data."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...device.plan import Plan
from ...device.storage import Stored
from ...reference.bounds.interval import round_to
from ...reference.data.patterns import TYPICAL, Arrays, fill, uniform
from ...reference.op import Op
from ...reference.tensors.dtypes import DType
from ..results.diagnosis import Diagnosis
from ..verdict.holding import Holding
from ..workers.messages import GIVEN_INPUTS, Job
from ..workers.parent.blame import run_job
from ..workers.parent.supervisor import Supervisor

# The others, such as a variance or a scale, keep their typical values, so that results are finite.
_UNIFORM_INPUTS = ("input", "weights", "bias", "output_grad")


@lru_cache(maxsize=256)
def _problem(op: Op, seed: int) -> tuple[Arrays, Arrays]:
    """The inputs, and the outputs that they should give."""
    typical = next(pattern for pattern in op.patterns() if pattern.name == TYPICAL)
    # Cut to an integer, nothing would be left of values below 1.
    reach = 1 if op.out_dtype.is_float else 256
    inputs, draw = op.generate(typical, seed), uniform(np.random.default_rng(seed), -reach, reach)
    for name, tensor in op.input_tensors.items():
        # Typical 8-bit data is uniform already.
        if name in _UNIFORM_INPUTS and op.dtype.is_float:
            inputs[name] = fill(tensor, draw)
    with np.errstate(all="ignore"):
        return inputs, {
            name: round_to(values, op.output_tensors[name].dtype, truncate=op.truncates)
            for name, values in op.evaluate(inputs).items()
        }


def passes_allclose(op: Op, plan: Plan, stored: Stored, supervisor: Supervisor, seed: int) -> bool:
    """One run on zeroed memory. A crash, a hang or an error does not pass."""
    inputs, wanted = _problem(op, seed)
    job = Job(op, (plan,), (GIVEN_INPUTS,), seed, inputs, timing_rounds=0, judged=False)
    (result,) = run_job(supervisor, replace(job, holdings={plan: Holding(stored)}))
    if isinstance(result, Diagnosis) or not (got := result.arrays):
        return False
    tolerance = 1e-2 if {DType.F16, DType.BF16} & {op.dtype, op.out_dtype} else 1e-3
    with np.errstate(all="ignore"):
        return all(
            np.allclose(got[name].astype(np.float64), values, tolerance, tolerance, equal_nan=True)
            for name, values in wanted.items()
        )
