"""The pinned versions install on the oldest Python that the project admits."""

import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_every_pin_admits_the_oldest_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (oldest,) = (each.version for each in SpecifierSet(project["requires-python"]) if each.operator == ">=")
    assert f"Python {oldest} or later" in (ROOT / "README.md").read_text(encoding="utf-8")

    lines = (line.partition("#")[0].strip() for line in (ROOT / "requirements.txt").read_text().splitlines())
    pins = [pin for pin in map(Requirement, filter(None, lines)) if pin.marker is None or pin.marker.evaluate()]
    installed = {canonicalize_name(each.name): each for each in distributions()}
    faults = []
    for pin in pins:
        # Only the pinned version's own metadata says which Pythons it admits.
        package = installed.get(canonicalize_name(pin.name))
        if package is None or package.version not in pin.specifier:
            faults.append(f"{pin} is not what is installed: run make setup")
        elif oldest not in (admitted := SpecifierSet(package.metadata.get("Requires-Python") or "")):
            faults.append(f"{pin} needs Python {admitted}")
    assert pins and not faults, faults
