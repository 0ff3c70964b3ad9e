import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from bench import features, measure, methods
from bench.__main__ import EXPERIMENTS, experiment
from bench.cases import Case, read_sweeps

ROOT = Path(__file__).parents[1]
SMALL = Case(samples=60, queries=400)


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda p: p.stem)
def test_configs_name_real_methods_and_experiments(config):
    settings = tomllib.loads(config.read_text())
    assert set(settings) <= {"sweep", *EXPERIMENTS}
    assert {name for sweep in read_sweeps(settings) for name in sweep.methods} <= set(
        methods.METHODS
    )


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda p: p.stem)
def test_every_config_has_a_quick_form(config):
    def work(quick):
        sweeps = read_sweeps(tomllib.loads(config.read_text()), quick)
        return sum(len(s.methods) * case.queries for s in sweeps for case in s.cases)

    assert work(quick=True) <= max(work(quick=False) / 4, 10_000)
    for name, settings in tomllib.loads(config.read_text()).items():
        assert name == "sweep" or settings["quick"]


def test_a_sweep_without_a_quick_form_does_not_run_in_full():
    with pytest.raises(ValueError, match="no quick preset"):
        read_sweeps({"sweep": [{"name": "long", "methods": ["idw"]}]}, quick=True)


@pytest.fixture
def quickly(tmp_path):
    def run(stem):
        *_, (name, settings) = tomllib.loads(
            (ROOT / "configs" / f"{stem}.toml").read_text()
        ).items()
        record = experiment(name, settings, True, tmp_path)
        assert (tmp_path / f"{name}.png").exists()
        return record

    return run


def test_learning_is_at_least_as_fast_as_predicted(quickly):
    for curve in quickly("learning-curves").values():
        assert curve["exponent"] < curve["predicted"]


def test_averages_settle_where_the_worst_case_grows(quickly):
    curves = quickly("average-slope")
    for example, settles in (("strong", "strong average"), ("weak", "weak average")):
        growth = {label: curve[-1] / curve[0] for label, curve in curves[example].items()}
        assert growth[settles] < 2 < min(growth["worst case"], growth["weak Lipschitz average"])


def test_no_learner_beats_the_lower_bound(quickly):
    curves = quickly("lower-bound")
    assert curves["PMSE"] == pytest.approx(curves["least"], rel=0.2)
    assert all(
        risk > 0.8 * least
        for risk, least in zip(curves["realizable learner"], curves["least"], strict=True)
    )


@pytest.mark.slow
def test_the_abstention_experiment_gives_a_curve_for_each_result(quickly):
    curves = quickly("abstention-bounds")
    assert len(curves) == 8
    for name, [(smaller, larger)] in curves.items():
        assert 0 < smaller < larger, name


@pytest.mark.slow
def test_the_experiments_on_real_data(quickly, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert quickly("accuracy")["quick"]["geometric_mean"]["ours"] < 1.1
    errors = quickly("maps")["meuse"]
    assert errors["boosted"] < min(errors["IDW"], 1.05 * errors["griddata"])
    control, shifted = quickly("shifts").values()
    assert control["ours declined"] < 0.05 and shifted["ours loss"] < shifted["never loss"] / 5


def test_the_timing_experiments_run_and_check_themselves(quickly):
    assert len(quickly("slopes")) == 3
    assert "highs_s" in quickly("relabel")["40"]


@pytest.mark.parametrize("name", methods.METHODS)
def test_each_method_computes_what_it_claims(name):
    if not methods.METHODS[name].available:
        pytest.skip(f"{name} is not installed")
    error = measure.measure(name, SMALL)["error"]
    assert 1e-3 < error < 0.6 if name in ("idw", "griddata", "brute-nearest") else error < 1e-5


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


@pytest.mark.slow
def test_every_feature_is_checked_against_float64(monkeypatch):
    results = features.measured(samples=1200, queries=2000, learnt_from=100)
    assert len(results) == 15 and max(result["error"] for result in results.values()) < 1e-5
    monkeypatch.setattr(features.reference, "pmse", lambda *_: [0.5])
    with pytest.raises(RuntimeError, match="matches float64"):
        features.measured(samples=1200, queries=2000, learnt_from=100)


def test_a_quick_run_shortens_or_leaves_out_sweeps():
    text = (ROOT / "configs" / "device.toml").read_text()
    whole, quick = (read_sweeps(tomllib.loads(text), quick) for quick in (False, True))
    assert [len(sweep.cases) for sweep in whole] == [6, 1, 2, 1, 4]
    assert [len(sweep.cases) for sweep in quick] == [2, 2]
