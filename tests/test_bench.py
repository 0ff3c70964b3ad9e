import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench import measure, methods
from bench.cases import Case, read_config

ROOT = Path(__file__).parents[1]
SMALL = Case(samples=60, queries=400)


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda p: p.stem)
def test_configs_name_real_methods(config):
    assert {name for sweep in read_config(config) for name in sweep.methods} <= set(methods.METHODS)


@pytest.mark.parametrize("name", methods.METHODS)
def test_each_method_computes_what_it_claims(name):
    if not methods.METHODS[name].available:
        pytest.skip(f"{name} is not installed")
    error = measure.measure(name, SMALL)["error"]
    assert 1e-3 < error < 0.6 if name in ("idw", "griddata") else error < 1e-5


def test_a_wrong_result_is_caught(monkeypatch):
    monkeypatch.setitem(
        methods.METHODS, "holderjax", methods.Method(methods.inverse_distance, True)
    )
    assert measure.measure("holderjax", SMALL)["wrong"]


def test_a_run_writes_its_table_record_and_plot(tmp_path):
    config = tmp_path / "tiny.toml"
    config.write_text(
        '[[sweep]]\nname = "tiny"\nplot = "samples"\nmethods = ["holderjax", "idw"]\n'
        'layout = "grid"\nsamples = 50\nqueries = 400\n'
    )
    subprocess.run([sys.executable, "-m", "bench", config, "-o", tmp_path], cwd=ROOT, check=True)
    results = json.loads((tmp_path / "results.json").read_text())
    ours, peer = results["sweeps"]["tiny"]
    assert peer["ratio"] == pytest.approx(peer["steady_s"] / ours["steady_s"])
    assert "jax" in results["machine"]["versions"]
    assert "geometric mean" in (tmp_path / "table.txt").read_text()
    assert (tmp_path / "tiny.png").read_bytes().startswith(b"\x89PNG")
