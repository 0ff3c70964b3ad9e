"""`fit`, `validate`, and the methods that they brought."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import holderjax as hj
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.methods import Settings
from holderjax.validation import blocked_folds, compare


@pytest.fixture
def survey(command, rng):
    frame = pd.DataFrame(rng.random((150, 2)), columns=["x", "y"])
    frame["depth"] = np.sin(4 * frame.x) * frame.y + rng.normal(0, 0.1, 150)
    frame.to_csv("s.csv", index=False)
    return frame


@pytest.mark.parametrize("method", ["exact", "boosted"])
def test_a_saved_model_gives_what_its_samples_give(command, survey, method):
    assert command(f"fit s.csv -o m.npz --method {method}").status == 0
    Path("q.csv").write_text("Y,id,X\n0.5,a,0.25\n")
    for source, stem in ("m.npz", "saved"), (f"s.csv --method {method}", "fresh"):
        assert "against" in command(f"grid {source} -o {stem}.nc --shape 5").out
        assert command(f"predict {source} q.csv -o {stem}.csv --layers interval").status == 0
    xr.testing.assert_equal(xr.load_dataset("saved.nc"), xr.load_dataset("fresh.nc"))
    assert Path("saved.csv").read_text() == Path("fresh.csv").read_text()
    found, model, query = (
        pd.read_csv("saved.csv"),
        hj.load("m.npz"),
        pd.DataFrame({"x": [0.25], "y": [0.5]}),
    )
    np.testing.assert_allclose(found.prediction, model.predict(query))
    np.testing.assert_allclose(found[["lower", "upper"]].T, model.predict_interval(query))
    assert "--beta cannot change" in command("grid m.npz -o g.nc --beta 0.5").status


def test_an_extension_saved_in_python(command):
    hj.save("f", hj.extend([[0, 0], [4, 0], [0, 3]], [1, 5, 2]))
    Path("q.csv").write_text("2,2\n")
    assert command("predict f q.csv -o p.npy").status == 0
    assert np.load("p.npy")[0, 2] == pytest.approx(3)
    assert "End its name in .npz" in command("fit t.csv -o t.csv").status


def test_features_get_a_learnt_metric_and_places_do_not(command, survey):
    survey.rename(columns={"x": "age", "y": "dose"}).to_csv("f.csv", index=False)
    for name, metric in ("s", "euclidean"), ("f", "learnt euclidean"):
        command(f"fit {name}.csv -o m.npz")
        assert hj.load("m.npz").fitted_[0].provenance["metric"] == metric


def test_the_summary_says_when_idw_is_better(command, survey):
    assert "try --method boosted" in command("grid s.csv -o g.npy --shape 3").out
    summary = json.loads(command("grid s.csv -o g.npy --shape 3 --method auto --json").out)
    assert summary["method"] != "exact"
    assert summary["held_out_rmse"] < 1.1 * summary["idw_rmse"]


def test_validate(command, survey):
    outcome = command("validate s.csv --methods exact,boosted -o v.png -o v.csv")
    assert outcome.out.splitlines()[-1].startswith("Use boosted")
    scores = pd.read_csv("v.csv").set_index(["scheme", "method"])
    assert scores.rmse["random", "mean"] == pytest.approx(survey.depth.std(), rel=0.02)
    assert scores.rmse["random", "nearest"] < scores.rmse["blocked", "nearest"]
    assert (scores.mae < scores.rmse).all() and 0.8 < scores.coverage["random", "boosted"] < 0.97
    assert "10 positions or more" in command("validate t.csv").status


def test_blocks_are_compact_and_a_baseline_can_win(rng):
    data = checked_dataset(np.arange(400.0), rng.normal(size=400), None, 1, "euclidean", None)
    assert np.count_nonzero(np.diff(blocked_folds(data, 20, 0))) < 20
    assert (
        "'mean' does best" in compare(data, Settings(learn_metric=False), ["exact"]).recommendation
    )
