import io
import json
import os
import subprocess
import sys

import pytest
from matplotlib.image import imread

from holderjax.cli.console import tolerate_any_encoding


def test_demo(command):
    summary = json.loads(command("demo -o made/here --json").out)
    assert summary["points"] >= 4e6
    assert 15 < summary["rmse"] < 30  # the terrain's standard deviation is 160 m
    assert imread("made/here/demo.png").shape[1] > 1500


def test_a_real_process_keeps_compiled_code_and_shows_no_traceback(tmp_path):
    (tmp_path / "t.csv").write_text("0,2\n2,3\n")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("HOLDERJAX_CACHE")

    def run(name):
        line = [
            sys.executable,
            "-m",
            "holderjax",
            "grid",
            tmp_path / name,
            "-o",
            tmp_path / "g.npy",
        ]
        return subprocess.run(line, env=environment, capture_output=True, text=True)

    assert run("t.csv").returncode == 0
    cache = tmp_path / "holderjax" / "programs"
    assert any(cache.iterdir())
    assert os.name == "nt" or cache.stat().st_mode & 0o777 == 0o700
    failed = run("absent.csv")
    assert failed.returncode == 1
    assert "No such file" in failed.stderr
    assert "Traceback" not in failed.stderr


@pytest.mark.quick
def test_help_prints_on_a_console_that_lacks_its_characters():
    line = [sys.executable, "-m", "holderjax", "grid", "--help"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1251"}
    assert b"Holder exponent" in subprocess.check_output(line, env=environment)


def test_a_summary_prints_on_a_console_that_lacks_its_characters(command, monkeypatch):
    with monkeypatch.context() as patch:
        console = io.TextIOWrapper(io.BytesIO(), "cp1251")
        patch.setattr(sys, "stdout", console)
        patch.setattr(sys, "stderr", console)
        tolerate_any_encoding()
        assert command("grid t.csv --shape 3 -o ж東.npy").status == 0
        console.seek(0)
        assert "Wrote ж\\u6771.npy: 3 x 3 values" in console.read()
