"""A right op and kernel, whose Python code ends something where DOUBLING_ENDS says.

That is HOOK:COUNT:ENDING. The hook `anywhere` is each call of clverify's code in another thread.
"""

import _thread
import os
import sys
import threading
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

from clverify.harness import api

HOOK, COUNT, ENDING = os.environ.get("DOUBLING_ENDS", "::").split(":")
_calls = count(1)
_MOST_ENDINGS = 3


def _raise(kind):
    raise kind


def _kill_workers():
    for worker in psutil.Process().children():
        worker.kill()


ENDINGS = {
    "exit": lambda: sys.exit(0),
    "thread": _thread.exit,
    "process": lambda: os._exit(0),
    "stop": lambda: _raise(StopIteration),
    "close": lambda: _raise(GeneratorExit),
    "interrupt": lambda: _raise(KeyboardInterrupt),
    "workers": _kill_workers,
    "nothing": threading.Event().wait,
}


def reached(hook):
    if hook == HOOK and next(_calls) == int(COUNT):
        # Each new worker would come here again, and more restarts show nothing new.
        with Path("ended").open("a") as endings:
            endings.write(".")
        if Path("ended").stat().st_size <= _MOST_ENDINGS:
            ENDINGS[ENDING]()


def _on_call(frame, event, _):
    if event == "call" and frame.f_globals.get("__name__", "").startswith("clverify.harness"):
        reached("anywhere")


if HOOK == "anywhere":
    threading.setprofile(_on_call)


@dataclass(frozen=True, kw_only=True)
class Doubling(api.Op):
    name = "doubling"

    def patterns(self):
        reached("patterns")
        return super().patterns()[:1]

    def reference(self, inputs):
        reached("reference")
        for region in api.blocks(self.input):
            yield api.Expected(
                "output", region, api.Interval.exactly(2.0 * inputs["input"][region])
            )


class DoublingRef(api.Kernel[Doubling]):
    name = "doubling_ref"
    op = Doubling
    wraps = "doubling.cl"
    key = api.Key(dtypes=(api.DType.F32,), layouts=("bf",), features=api.Feature.BATCHING)

    def validate(self, op, device):
        reached("validate")

    def dispatch(self, op, device):
        reached("dispatch")
        return api.Dispatch([api.Step("twice", (op.tensors["output"].size,))])
