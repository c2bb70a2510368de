"""The examples in the manual, which tests run as they stand."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def write_named_files(name, folder):
    """Each block of code that follows its file's name."""
    for file, code in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", page(name), re.M | re.S):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(code, encoding="utf-8")


def python_blocks(name):
    return re.findall(r"^```python\n(.*?)```", page(name), re.M | re.S)
