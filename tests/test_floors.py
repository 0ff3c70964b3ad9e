import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_every_floor_is_a_version_that_ci_runs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["geo"], *extras["zarr"], *extras["test"]]
    floors = {
        requirement.name.lower(): Version(bound.version)
        for requirement in map(Requirement, declared)
        if not requirement.marker or requirement.marker.evaluate({"python_version": "3.13"})
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    text = "".join((ROOT / ".ci" / name).read_text() for name in ("colab.txt", "floors.txt"))
    pins = {name.lower(): Version(pin) for name, pin in re.findall(r"(?m)^(\S+)==(\S+)", text)}
    assert floors == {name: pin for name, pin in pins.items() if name != "jaxlib"}
