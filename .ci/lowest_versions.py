"""Writes pip constraints that hold each requirement of pyproject.toml to its lowest version."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
groups = [project["dependencies"], *project["optional-dependencies"].values()]
floors = (re.match(r"([\w-]+)>=([\d.]+)", each) for group in groups for each in group)
pins = sorted({f"{floor[1]}=={floor[2]}\n" for floor in floors if floor})
Path(sys.argv[1]).write_text("".join(pins), encoding="utf-8")
