"""What makes two copies of clverify the same."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from ... import device as device_package
from ... import harness, reference


@cache
def source_digest() -> str:
    """Unlike the version number, this tells two commits apart."""
    digest = sha256()
    for package in (reference, device_package, harness):
        for file in sorted(Path(package.__path__[0]).rglob("*"), key=Path.as_posix):
            if file.suffix in (".py", ".cl", ".h", ".suite"):
                digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
