"""Prints the oldest versions that pyproject.toml allows, as requirements: those of the package, and of these extras."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirements in (project["dependencies"], *(project["optional-dependencies"][extra] for extra in sys.argv[1:])):
    print(*(requirement.replace(">=", "==") for requirement in requirements), sep="\n")
