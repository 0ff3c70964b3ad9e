import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import holderjax as hj
from holderjax.learn.boosting import chain, fitting
from holderjax.learn.robust import root_mean_square


def wave(points):
    return np.sin(5 * points[:, 0]) + points[:, 1] ** 2


@pytest.fixture(scope="module")
def task():
    rng = np.random.default_rng(3)
    points, queries = rng.random((250, 3)), rng.random((600, 3))
    return points, wave(points) + rng.normal(0, 0.05, 250), queries


@pytest.fixture(scope="module")
def model(task):
    return hj.HolderRegressor().fit(*task[:2])


CHECKS = [
    pytest.param(*pair, id=f"{method}-{getattr(pair[1], 'func', pair[1]).__name__}", marks=marks)
    for method, marks in (("boosted", pytest.mark.slow), ("exact", pytest.mark.quick))
    for pair in estimator_checks_generator(hj.HolderRegressor(method))
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    # The same compiled loops, on a tenth of the stages.
    monkeypatch.setattr(chain, "THOROUGH", chain.THOROUGH._replace(stages=60, steps=(0.2, 0.6)))
    check(estimator)


@pytest.mark.quick
def test_it_beats_one_pmse_and_finds_the_idle_feature(task, model):
    points, values, queries = task
    plain = root_mean_square(hj.extend(points, values)(queries) - wave(queries))
    assert root_mean_square(model.predict(queries) - wave(queries)) < min(plain / 3, 0.05)
    assert model.feature_scales_[2] < model.feature_scales_[0] / 5
    assert 0.05 < model.held_out_rmse_ < 0.1


def test_the_seed_fixes_the_bits_and_units_have_no_say(task, model):
    points, values, queries = task
    want = model.predict(queries)
    np.testing.assert_array_equal(
        clone(model).fit(points[::-1], values[::-1]).predict(queries), want
    )
    assert (hj.HolderRegressor(random_state=1).fit(points, values).predict(queries) != want).any()
    factors, offset = np.array([1e-9, 1, 1e12]), np.array([0, 7e6, 0])
    moved = clone(model).fit(points * factors + offset, values * 1e20)
    assert root_mean_square(moved.predict(queries * factors + offset) / 1e20 - want) < 0.03


def test_noise_is_not_fitted(rng):
    points, noise = rng.random((250, 3)), rng.normal(size=250)
    assert hj.HolderRegressor().fit(points, noise).predict(rng.random((600, 3))).std() < 0.35


def test_a_map_keeps_a_lone_hill(rng):
    points = rng.random((1000, 2))
    hill = np.exp(-((points - 0.5) ** 2).sum(1) / 0.005)
    assert hj.HolderRegressor(learn_metric=False).fit(points, hill).predict(points).max() > 0.8


def test_far_queries_stay_tame_and_their_intervals_grow(task, model):
    far = np.array([[0.5, 0.5, 0.5], [0.5, 5, 0.5], [0.5, 1e9, 0.5]])
    edge = np.array([[0.5, task[0][:, 1].max(), 0.5]] * 2)
    np.testing.assert_array_equal(model.predict(far[1:]), model.predict(edge))
    lower, upper = model.predict_interval(far)
    assert (np.diff(upper - lower) > 0).all()


def test_the_bound_holds_the_slopes_between_test_points(task, model):
    [fitted], queries = model.fitted_, task[2]
    measured = hj.slopes(fitted.learnt.features.standard(queries), model.predict(queries))
    bound = fitted.function.slope_bound(queries)
    assert (measured <= bound).all() and np.median(bound / measured) < 200


@pytest.mark.parametrize("method", ["boosted", "exact"])
def test_intervals_cover_and_follow_the_noise(method, rng):
    def draw(count):
        points = rng.random((count, 3))
        return points, wave(points) + rng.normal(0, 0.02 + 0.5 * points[:, 0] ** 3)

    covered = []
    for _ in range(3):
        model, (queries, truth) = hj.HolderRegressor(method).fit(*draw(250)), draw(1000)
        lower, upper = model.predict_interval(queries)
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
        assert method == "exact" or np.corrcoef(queries[:, 0], upper - lower)[0, 1] > 0.2
    assert 0.86 < np.mean(covered) < 0.94


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_rows(count, rng):
    points, values = rng.random((count, 3)), rng.random(count)
    model = hj.HolderRegressor().fit(points, values)
    assert np.abs(model.predict(points) - values).max() <= np.ptp(values) / 2
    assert np.isinf(model.predict_interval(points)).all()


def test_a_light_row_has_little_say(task):
    points, values, queries = task
    wrong = np.arange(250) % 3 == 0
    model = hj.HolderRegressor().fit(points, values + 3 * wrong, np.where(wrong, 1e-4, 1))
    assert root_mean_square(model.predict(queries) - wave(queries)) < 0.15


@pytest.mark.quick
def test_frames_outputs_and_searches(task, model):
    points, values, queries = task
    frame = pd.DataFrame(points, columns=["a", "b", "c"])
    both = hj.HolderRegressor().fit(frame, np.column_stack([values, points[:, 2]]))
    asked = pd.DataFrame(queries, columns=frame.columns)
    np.testing.assert_array_equal(both.predict(asked)[:, 0], model.predict(queries))
    assert both.predict_interval(asked)[0].shape == (600, 2)
    assert list(both.feature_scales_.argmax(1)) == [0, 2]
    with pytest.raises(ValueError, match="feature names"):
        both.predict(asked[["c", "b", "a"]])
    pipeline = make_pipeline(StandardScaler(), hj.HolderRegressor())
    choices = {"holderregressor__method": ["exact", "boosted"]}
    best = GridSearchCV(pipeline, choices, cv=2).fit(frame, values).best_params_
    assert best == {"holderregressor__method": "boosted"}


def test_the_methods_with_theorems_are_the_learners_themselves(task):
    points, values, queries = task
    for method, want in (
        ("exact", hj.extend(points, values)),
        ("relabel", hj.learn.agnostic(points, values, 3, loss="squared")),
    ):
        found = hj.HolderRegressor(method, budget=3).fit(points, values).predict(queries)
        np.testing.assert_allclose(found, want(queries))


def cityblock(a, b):
    return abs(a - b).sum()


@pytest.mark.parametrize("metric", ["manhattan", "great_circle", "precomputed", cityblock])
@pytest.mark.every(4)
def test_every_metric(metric, task):
    points, values, queries = task[0][:, :2], task[1], task[2][:, :2]
    truth, weights = wave(queries), np.arange(250) % 10 > 0
    if metric == "precomputed":
        points, queries = cdist(points, points), cdist(queries, points)
    if metric == "great_circle":  # ten metres across, astride the antimeridian
        points, queries = ((a * 1e-4 + [359.99995, 180]) % 360 - 180 for a in (points, queries))
    model = hj.HolderRegressor(metric=metric).fit(points, values, weights)
    assert root_mean_square(model.predict(queries) - truth) < 0.09


@pytest.mark.slow
def test_many_rows_take_the_metric_of_a_sample(rng, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_LEARNT_FROM", 4000)
    points, queries = rng.random((11_000, 2)), rng.random((20_000, 2))
    model = hj.HolderRegressor().fit(points, np.sin(40 * points[:, 0]) + rng.normal(0, 0.1, 11_000))
    assert root_mean_square(model.predict(queries) - np.sin(40 * queries[:, 0])) < 0.05
    assert model.feature_scales_[1] < model.feature_scales_[0] / 2


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"method": "magic"}, None, "method must be"),
        ({"beta": 2}, None, "beta must be"),
        ({}, [1, -1, 1], "numbers >= 0"),
        ({"method": "relabel"}, [1, 2, 1], "no sample weights"),
    ],
)
def test_bad_settings(settings, weights, message):
    with pytest.raises(ValueError, match=message):
        hj.HolderRegressor(**settings).fit([[0], [1], [2]], [0, 1, 2], weights)
