"""Built-in kernels with a line changed, and a command line that has them."""

from pathlib import Path

from clverify.device.registry import KERNELS


def spoilt(name, old, new, folder):
    """The kernel, with an edited copy of its source in `folder`."""
    kernel = next(each for each in KERNELS if each.name == name)
    (source,) = kernel.source_files
    assert old in source.read_text()
    for file in source.parent.glob("*.h"):
        Path(folder, file.name).write_text(file.read_text())
    (copy := Path(folder, source.name)).write_text(source.read_text().replace(old, new))
    return type("Spoilt", (type(kernel),), {"source_files": (copy,)})()
