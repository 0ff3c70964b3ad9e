"""Data frames mean to Python what files mean to the commands."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import holderjax as hj
from bench import reference
from tests.support import TRIANGLE

pytestmark = pytest.mark.quick

AT_1_2 = reference.pmse(*map(np.array, TRIANGLE), np.array([[1.0, 2.0]]))[0]
ESTIMATORS = [hj.HolderRegressor("exact"), hj.AbstainingRegressor(1, "exact")]


@pytest.fixture
def f():
    return hj.extend(pd.DataFrame(TRIANGLE[0], columns=["x", "Y (m)"]), TRIANGLE[1])


@pytest.fixture
def globe(rng):
    """Samples and queries with latitude first, the values, and the right answers."""
    points, queries = rng.uniform([-40, 50], [40, 80], (2, 12, 2))
    values = rng.random(12)
    frames = (pd.DataFrame(a[:, ::-1], columns=["Lat", "Lon"]) for a in (points, queries))
    return *frames, values, reference.pmse(points, values, queries, 1, "great_circle")[0]


@pytest.mark.parametrize(
    "queries",
    [
        pd.DataFrame({"Y": [2], "X": [1]}),
        pd.DataFrame({"name": ["a"], "y_m": [2], 7: [0], "POINT_X": [1]}),
        pd.Series({"y": 2, "x": 1}),
        pa.table({"y": [2], "x": [1]}),
        pd.DataFrame([[1, 2]]),
        pd.Series([1, 2]),
    ],
)
def test_queries_are_matched_by_name_if_they_have_names(f, queries):
    np.testing.assert_allclose(np.ravel(f(queries)), AT_1_2)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["y", "east"], "no column for the samples' 'x'"),
        (["x", "y_km"], "in km"),
        (["x", "x"], "more than one"),
    ],
)
def test_other_names_are_refused(f, names, message):
    with pytest.raises(ValueError, match=message):
        f(pd.DataFrame([[1, 2]], columns=names))


def test_latitude_may_come_first(globe, tmp_path):
    points, queries, values, want = globe
    f = hj.extend(points, values, metric="great_circle")
    hj.save(tmp_path / "f.npz", f)
    unnamed = hj.extend(points.to_numpy()[:, ::-1], values, metric="great_circle")
    for function in (f, hj.load(tmp_path / "f.npz"), unnamed):
        np.testing.assert_allclose(function(queries), want)
        np.testing.assert_allclose(function(queries.set_axis(["latitude", "lng"], axis=1)), want)
    grid = hj.labelled_grid(f, [queries.Lon[0], 50, queries.Lat[0], 85], shape=2, layers="distance")
    assert grid.value[0, 0] == pytest.approx(want[0])
    with pytest.raises(ValueError, match="either order"):
        f(queries.to_numpy())
    with pytest.raises(ValueError, match="Make them negative"):
        hj.extend(points.rename(columns={"Lat": "Lat (°S)"}), values, metric="great_circle")
    slopes = [hj.slopes(p, values, metric="great_circle") for p in (points, points[["Lon", "Lat"]])]
    np.testing.assert_array_equal(*slopes)


@pytest.mark.parametrize("model", ESTIMATORS, ids=["regressor", "abstaining"])
def test_an_estimator_finds_the_latitude(globe, model):
    points, queries, values, want = globe
    model = type(model)(**model.get_params() | {"metric": "great_circle"}).fit(points, values)
    np.testing.assert_allclose(model.predict(queries), want)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020", periods=3, unit="us"),
        pd.date_range("2020", periods=3, tz="Asia/Tokyo"),
        pd.to_timedelta([1, 2, 3], "D"),
    ],
)
def test_times_are_refused(f, times):
    frame = pd.DataFrame({"x": [0.0, 4, 0], "y": times})
    calls = [
        lambda X: hj.extend(X, [1, 5, 2]),
        f,
        *(lambda X, m=m: m.fit(X, [1, 5, 2]) for m in ESTIMATORS),
    ]
    for call in calls:
        for data in (frame, frame.to_numpy(), pa.Table.from_pandas(frame)):
            with pytest.raises(ValueError, match="holds times"):
                call(data)


@pytest.mark.parametrize("model", ESTIMATORS, ids=["regressor", "abstaining"])
def test_masked_cells_are_missing_to_an_estimator(model):
    points, values = map(np.array, TRIANGLE)
    for X, y in ((np.ma.masked_equal(points, 4), values), (points, np.ma.masked_equal(values, 5))):
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(points, values).predict(np.ma.masked_equal(points, 4))
