"""Keeps the names of the machine and its user out of a bug report."""

import getpass
import platform
import re
from contextlib import suppress

# The folders of an absolute path, where a home folder's name would be.
_FOLDERS = re.compile(
    r"(?:(?<=-[IL])|(?<![\w.)\]]))(?:[A-Za-z]:\\|/)(?:[\w.@+~$-]+(?: [\w.@+~$-]+)*[\\/])+"
)


def anonymous(text: str) -> str:
    """For text from the driver or the environment."""
    host = platform.node()
    names = {host: "HOST", host.partition(".")[0]: "HOST"}
    with suppress(OSError, KeyError):  # a container's user may have no name
        names[getpass.getuser()] = "USER"
    text = _FOLDERS.sub(".../", text)
    for name in filter(None, names):
        text = re.sub(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", names[name], text)
    return text
