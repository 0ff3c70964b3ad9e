"""The estimators on rows with wild cells, repeats and junk."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import holderjax as hj
from bench import datasets, dirt
from holderjax import abstain
from holderjax.layers import Layers
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.fitted import Fitted
from holderjax.learn.methods import Settings
from holderjax.validation import quick_errors


def draw(count, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((count, 3))
    return points, np.sin(6 * points[:, 0]) + points[:, 1] + rng.normal(0, 0.05, count)


(X, Y), (QUERIES, TRUTH) = draw(200, 0), draw(1000, 1)
OUTWARD = np.vstack([np.eye(3), -np.eye(3)])[np.arange(1000) % 6]


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


DIRTY = changed(changed(X, (7, 0), 99999), (11, 2), -9999), changed(Y, 3, 1000)


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


def median_error(model):
    return np.median(np.abs(model.predict(QUERIES) - TRUTH))


def coverage(model, queries, truth):
    lower, upper = model.predict_interval(queries)
    return np.mean((lower <= truth) & (truth <= upper))


def widths(model, queries):
    lower, upper = model.predict_interval(queries)
    return upper - lower


@pytest.fixture(scope="module")
def clean():
    return hj.HolderRegressor().fit(X, Y)


@pytest.mark.parametrize(
    ("points", "values", "wild"),
    [
        (changed(X, (7, 0), 99999), Y, []),
        (X, changed(Y, 7, 1000), [7]),
        (X, changed(Y, 7, 4), [7]),  # inside the fence
        (changed(DIRTY[0], (5, 1), 1e300), changed(DIRTY[1], 9, -1e300), [3, 9]),
    ],
    ids=["cell", "label", "spike", "several"],
)
@pytest.mark.every(2)
def test_wild_rows_change_next_to_nothing(points, values, wild, clean):
    model = hj.HolderRegressor().fit(points, values)
    assert median_error(model) < 0.046 and list(np.flatnonzero(model.wild_labels_)) == wild
    assert model.held_out_rmse_ == pytest.approx(clean.held_out_rmse_, rel=0.15)
    assert widths(model, QUERIES).mean() == pytest.approx(widths(clean, QUERIES).mean(), rel=0.25)
    assert np.abs(model.predict(QUERIES + OUTWARD)).max() < 2.4
    assert model.feature_scales_.argmax() == 0 and model.feature_scales_.argmin() == 2


@pytest.mark.filterwarnings("ignore::holderjax.ScaleWarning")
@pytest.mark.parametrize("far", [99999, slow(1e12)])
def test_a_map_ignores_wild_rows_and_keeps_to_its_samples_range(far):
    model = hj.HolderRegressor(learn_metric=False).fit(changed(X, (7, 0), far), DIRTY[1])
    found = model.predict(np.vstack([QUERIES, X]))
    assert median_error(model) < 0.1 and model.held_out_rmse_ < 0.17
    assert Y.min() <= found.min() and found.max() <= Y.max()


def test_a_map_of_a_cliff_does_not_overshoot():
    depth = np.where(X[:, 0] > 0.5, -9.0, -3000)
    found = hj.HolderRegressor(learn_metric=False).fit(X, depth).predict(QUERIES)
    assert (found.min(), found.max()) == (-3000, -9)


def test_a_narrow_peak_survives_beside_a_blunder():
    distance = np.hypot(*(X[:, :2] - 0.5).T)
    values = Y + 100 * np.exp(-((distance / 0.07) ** 2))
    model = hj.HolderRegressor().fit(X, changed(values, 3, 1e5))
    assert list(np.flatnonzero(model.wild_labels_)) == [3]
    assert model.predict(X)[distance.argmin()] > 0.8 * values.max()


def test_the_relabelling_method_sets_a_blunder_aside():
    model = hj.HolderRegressor("relabel", budget=4)
    want = median_error(model.fit(X, Y))
    assert median_error(model.fit(X, changed(Y, 7, 1e30))) < 1.05 * want
    assert list(np.flatnonzero(model.wild_labels_)) == [7]


@pytest.mark.slow
def test_one_mistyped_label_of_the_power_plant(data):
    points, values, queries, truth = next(datasets.splits("power plant"))
    errors = [
        np.abs(hj.HolderRegressor().fit(points, labels).predict(queries) - truth).mean()
        for labels in (values, changed(values, 7, 100 * values[7]))
    ]
    assert errors[1] < 1.02 * errors[0]


@pytest.mark.parametrize("method", [slow("boosted"), "exact", slow("relabel")])
def test_intervals_cover_where_rows_repeat_and_between(method, rng):
    points = rng.integers(4, size=(4000, 3))
    values = points.sum(1) + rng.normal(size=4000)
    model = hj.HolderRegressor(method, budget=1.7).fit(points[:1000], values[:1000])
    assert 0.87 < coverage(model, points[1000:], values[1000:]) < 0.93
    for step in (1e-9, 1e-3, 0.3):
        assert 0.87 < coverage(model, points[1000:] + step, values[1000:] + 3 * step) < 0.99


@pytest.mark.parametrize("method", ["boosted", "exact"])
def test_seen_and_new_positions_are_each_covered(method, rng):
    def labels(points):
        return np.sin(6 * points[:, 0]) + points[:, 1] + rng.normal(0, 0.05, len(points))

    points = X[rng.integers(200, size=600)]
    model, again = hj.HolderRegressor(method).fit(points, labels(points)), points.repeat(2, axis=0)
    assert 0.86 < coverage(model, again, labels(again)) < 0.94
    assert 0.85 < coverage(model, QUERIES, TRUTH) < 0.95


@pytest.mark.slow
def test_intervals_cover_real_repeats(data):
    found = dirt.coverage_with_repeats("airfoil, angle, chord and speed")
    assert found.pop("seen") == 1 and all(0.87 < share < 0.95 for share in found.values())


@pytest.mark.parametrize("method", ["boosted", "exact"])
def test_intervals_widen_on_every_side_of_the_data(method, clean):
    model = clean if method == "boosted" else hj.HolderRegressor(method).fit(X, Y)
    edge = np.clip(QUERIES + OUTWARD, 0, 1)
    found = np.array([widths(model, edge + boxes * OUTWARD) for boxes in (0, 0.3, 1, 10)])
    assert (np.diff(found, axis=0) > 0).all()
    assert found[2].min() > 2 * np.median(widths(model, QUERIES))


def test_junk_rows_of_no_weight_leave_intervals_alone(clean, rng):
    points, values = np.vstack([X, rng.random((50, 3))]), np.r_[Y, rng.normal(0, 100, 50)]
    model = hj.HolderRegressor().fit(points, values, np.r_[np.ones(200), np.full(50, 1e-9)])
    np.testing.assert_array_equal(model.predict_interval(QUERIES), clean.predict_interval(QUERIES))
    model.fit(points, values, np.r_[np.ones(200), np.full(50, 1e-3)])
    assert widths(model, QUERIES).mean() < 0.25 and model.held_out_rmse_ < 0.08


def test_rows_are_taken_to_arrive_as_their_weights_say(rng):
    def sample(count, noisy):
        return rng.random((count, 3)), rng.normal(0, np.where(noisy, 1, 0.05), count)

    noisy = np.arange(250) % 2 == 0
    model = hj.HolderRegressor().fit(*sample(250, noisy), np.where(noisy, 0.03, 1))
    assert 0.85 < coverage(model, *sample(1000, rng.random(1000) < 0.03)) < 0.96


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("method", ["boosted", "exact"])
def test_intervals_keep_to_their_side_of_zero(method, sign):
    model = hj.HolderRegressor(method, learn_metric=False).fit(X, sign * np.exp(3 * Y))
    ends = sign * np.array(model.predict_interval(QUERIES))
    assert ends.min() == 0 and coverage(model, QUERIES, sign * np.exp(3 * TRUTH)) > 0.85
    layers = Layers(model.fitted_[0], ["interval"]).at(QUERIES)
    np.testing.assert_array_equal(sign * np.array(layers[1:]), ends)


@pytest.mark.parametrize("count", [200, slow(30_000)])
def test_every_method_is_held_to_the_same_rows(count):
    points, values = draw(count, 2)
    data = checked_dataset(points, changed(values, 3, 1000), None, 1, "euclidean", None)
    exact, boosted = (Fitted.of(data, Settings(method, False)) for method in ("exact", "boosted"))
    np.testing.assert_array_equal(exact.held_out.fold, boosted.held_out.fold)
    assert quick_errors(exact)[1] == quick_errors(boosted)[1]


@pytest.mark.filterwarnings("ignore::holderjax.ScaleWarning")
def test_validation_is_not_scored_on_wild_rows():
    points, values = changed(X, (0, 0), 1e30), changed(Y, 3, 1000)
    scores = {
        (name, score.scheme, score.method): score
        for name, rows in (("clean", (X, Y)), ("cell", (points, Y)), ("label", (X, values)))
        for score in hj.validate(
            *rows, methods=["boosted"] if name == "label" else ["exact"]
        ).scores
    }
    want = scores["clean", "random", "IDW"].rmse
    assert scores["cell", "random", "IDW"].rmse == pytest.approx(want, rel=0.1)
    assert scores["label", "random", "boosted"].rmse < want < scores["label", "random", "IDW"].rmse


@pytest.mark.filterwarnings("ignore::holderjax.ScaleWarning")
@pytest.mark.parametrize(
    "model", ["holder", "linear", "quadratic", slow("exact"), KNeighborsRegressor()]
)
def test_wild_rows_do_not_switch_abstention_off(model):
    want = hj.AbstainingRegressor(model=model).fit(X, Y)
    found = hj.AbstainingRegressor(model=model).fit(*DIRTY)
    assert found.cost_ == pytest.approx(want.cost_, rel=0.15)
    assert found.abstain(QUERIES + 100 * OUTWARD).all()
    if model != "exact":  # which takes the label at its word
        assert found.abstain(QUERIES).mean() < 0.04 and found.wild_rows_[3]
        assert median_error(found) < 1.15 * median_error(want)


def test_a_linear_space_is_that_of_the_other_rows():
    others = np.delete(np.arange(200), [3, 7, 11])
    found, want = (abstain.linear_space(*rows, QUERIES) for rows in (DIRTY, (X[others], Y[others])))
    np.testing.assert_allclose(found.prediction, want.prediction)
    np.testing.assert_allclose(found.worst_losses(), want.worst_losses())


def test_a_wild_cell_in_most_rows(rng):
    points, queries = rng.normal(5, 1, (2, 2000, 200))
    values = points[:, :20].sum(1)
    space = abstain.linear_space(dirt.spoilt(points, rng), values, queries)
    assert np.abs(space.prediction - queries[:, :20].sum(1)).mean() < 0.15


class Foreign(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_, self.level_ = True, np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


def test_a_space_around_a_given_regressor(clean):
    space = abstain.holder_space(X, Y, QUERIES, regressor=Foreign().fit(X, Y))
    np.testing.assert_array_equal(space.prediction, Y.mean())
    space = abstain.holder_space(X, Y, QUERIES, regressor=clean)
    np.testing.assert_array_equal(space.prediction, clean.predict(QUERIES))
    for rows, message in (((X, 2 * Y), "other labels than y"), ((2 * X, Y), "other rows than X")):
        with pytest.raises(ValueError, match=message):
            abstain.holder_space(*rows, QUERIES, regressor=clean)


def test_any_random_state_of_scikit_learn():
    def cost(state):
        return hj.AbstainingRegressor(model="linear", random_state=state).fit(X, Y).cost_

    assert cost(np.random.RandomState(4)) == cost(np.random.RandomState(4)) != cost(5)
    assert cost(None) == pytest.approx(cost(5), rel=0.1)


@pytest.mark.parametrize(
    "model",
    ["exact", KNeighborsRegressor(metric="precomputed"), slow("holder")],
)
def test_precomputed_distances_in_cross_validation(model):
    distances = pd.DataFrame(cdist(X[:, :2], X[:, :2])).add_prefix("to ")
    estimator = hj.AbstainingRegressor(model=model, metric="precomputed")
    assert cross_val_score(estimator, distances.to_numpy(), Y, cv=2).min() > 0.85
    if model != "exact":
        assert estimator.fit(distances, DIRTY[1]).score(distances, Y) > 0.9
