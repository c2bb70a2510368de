import shlex
from pathlib import Path
from typing import Annotated

import typer

from ....device.select.registry import BUILT_IN
from ....reference.errors import InputError, choose, quoted
from ... import api
from ...common.files import replace_text
from ...plugins.loading import NAME
from ...plugins.scaffold import scaffold
from ...results.run_files.paths import require_folder


def new_kernel_command(
    op: Annotated[str, typer.Argument(metavar="OP", help="Such as softmax.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as my_softmax.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the files here.")] = Path(),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace such files.")] = False,
) -> None:
    """Write NAME.py and NAME.cl: a plugin that passes, for you to change."""
    registry = BUILT_IN
    kind = registry.ops[choose(op.strip().lower(), registry.ops, "op")]
    if not NAME.fullmatch(name):
        raise InputError(f"{quoted(name)} cannot name a kernel; write one like my_{kind.name}")
    if any(kernel.name == name for kernel in registry.kernels):
        raise InputError(f"there is a kernel named {name} already; choose another name")
    files = scaffold(kind, name, registry, api)
    require_folder(out, files, may_replace=overwrite)
    for file, text in files.items():
        replace_text(out / file, text)
        print(f"wrote {out / file}")
    print(f"check it with: clverify sweep --plugin {shlex.quote(str(out / f'{name}.py'))}")
