from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from bench import reference

PREDICTIONS = [3.32408121, np.nan, 2.23606798]


def test_queries_keep_their_columns_order_and_spelling(command):
    Path("q.csv").write_text(
        'id,Y,X,name\n007,6,8.0,"Ré, île"\n008,,1,=1+1\n009,1,1,-\n', encoding="utf-8"
    )
    outcome = command("predict t.csv q.csv -o p.csv -o p.nc -o p.npy -o p.png")
    assert "No prediction for 1 " in outcome.err
    text = pd.read_csv("p.csv", dtype=str)
    assert list(text) == ["id", "Y", "X", "name", "prediction", "slope"]
    assert (list(text.id), text.X[0]) == (["007", "008", "009"], "8.0")
    assert list(text.name) == ["Ré, île", "'=1+1", "-"]
    dataset = xr.load_dataset("p.nc")
    assert (dataset.id.values[0], dataset["name"].values[0]) == ("007", "Ré, île")
    for found in (text.prediction.astype(float), dataset.prediction, np.load("p.npy")[:, -2]):
        np.testing.assert_allclose(found, PREDICTIONS)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_decimal_commas_come_out_as_points_and_no_column_is_lost(command):
    Path("q.csv").write_text("x;y;slope\n2,8;0,9;12,5\n")
    assert "prediction, slope_2" in command("predict t.csv q.csv -o p.csv").err
    np.testing.assert_allclose(pd.read_csv("p.csv").iloc[0, :4], [2.8, 0.9, 12.5, 3.64897978])


def test_arrays_metric_and_scale(command, rng):
    samples, queries = rng.random((30, 6)) * [1, 9, 99, 2, 5, 1], rng.random((20, 5))
    np.save("s.npy", samples)
    np.save("q.npy", queries)
    command("predict s.npy q.npy -o p.npy --beta 0.5 --metric Manhattan --scale range")
    points = samples[:, :-1]
    want = reference.pmse(
        points, samples[:, -1], queries, 0.5, "manhattan", 1 / np.ptp(points, axis=0)
    )
    np.testing.assert_allclose(np.load("p.npy"), np.column_stack([queries, *want]))


def test_swiss_rainfall(command, data):
    train, test = data / "sic97_train.csv", data / "sic97_test.csv"
    assert command("predict -o p.csv", train, test).status == 0
    found, samples = pd.read_csv("p.csv"), pd.read_csv(train)
    pd.testing.assert_frame_equal(found.iloc[:, :3], pd.read_csv(test))
    want = reference.pmse(samples[["x", "y"]], samples.rainfall, found[["x", "y"]])
    np.testing.assert_allclose(found[["prediction", "slope"]].T, want)
