import shlex
from pathlib import Path
from typing import Annotated

import typer

from ....device.kernels.catalogue import KERNELS
from ....reference.errors import InputError, choose, quoted
from ....reference.ops.catalogue import OPS
from ...plugins.loading import NAME
from ...plugins.scaffold import scaffold
from ..options.common import require_folder


def new_kernel_command(
    op: Annotated[str, typer.Argument(metavar="OP", help="Such as softmax.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as my_softmax.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the files here.")] = Path(),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace such files.")] = False,
) -> None:
    """Write NAME.py and NAME.cl: a plugin that passes, for you to change."""
    kind = OPS[choose(op.strip().lower(), OPS, "op")]
    if not NAME.fullmatch(name):
        raise InputError(f"{quoted(name)} cannot name a kernel; write one like my_{kind.name}")
    if any(kernel.name == name for kernel in KERNELS):
        raise InputError(f"there is a kernel named {name} already; choose another name")
    files = scaffold(kind, name)
    require_folder(out, files, may_replace=overwrite)
    out.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (out / file).write_text(text, encoding="utf-8")
        print(f"wrote {out / file}")
    print(f"check it with: clverify sweep --plugin {shlex.quote(str(out / f'{name}.py'))}")
