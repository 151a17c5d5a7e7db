"""Passes the lines of `pip freeze` on, with the environment markers that pyproject.toml has."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
declared = sum(project["optional-dependencies"].values(), project["dependencies"])
markers = {name_of(each): each[each.index(";") :] for each in declared if ";" in each}
for pin in sys.stdin.read().splitlines():
    print(pin + markers.pop(name_of(pin), ""))
if markers:
    sys.exit(
        f"This Python or system did not install {', '.join(markers)}. Lock with one that does."
    )
