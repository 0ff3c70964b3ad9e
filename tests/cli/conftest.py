from pathlib import Path
from typing import NamedTuple

import pytest

from holderjax import cli


class Outcome(NamedTuple):
    status: int | str  # an error's message stands in for its status
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds the triangle as t.csv."""
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("x,y,height\n0,0,1\n4,0,5\n0,3,2\n")

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            cli.run([*line.split(), *map(str, more)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
