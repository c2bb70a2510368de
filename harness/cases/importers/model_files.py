"""What goes wrong with a model's file, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import BinaryIO

from ....reference.errors import InputError, quoted

_LFS_POINTER = b"version https://git-lfs"


@contextmanager
def opened_model(path: Path) -> Iterator[BinaryIO]:
    if not isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        raise InputError(f"there is no model {quoted(str(path))}; check its path")
    try:
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise InputError(
                    f"{path} is a Git LFS pointer, and not the model; run `git lfs pull`"
                )
            file.seek(0)
            yield file
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
