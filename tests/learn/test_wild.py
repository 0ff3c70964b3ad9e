"""What counts as wild, and what does not. Nothing here compiles a model."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bench import datasets
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.features import Features
from holderjax.learn.folds import row_folds
from holderjax.learn.robust import fence
from holderjax.learn.wild import misplaced, wild_labels


def rows(points, values=None, weights=None, metric="euclidean"):
    values = np.zeros(len(points)) if values is None else values
    return checked_dataset(points, values, weights, 1, metric, None, False)


def found(*arguments, by_feature=True, **options):
    return list(np.flatnonzero(wild_labels(rows(*arguments, **options), by_feature)))


@pytest.mark.parametrize("count", [20, 200, 20_000])
@pytest.mark.parametrize("wild", [99999, -9999, 1e300])
def test_a_few_cells_move_no_scale(count, wild, rng):
    points, spoilt = rng.random((count, 2)), np.arange(count) % 20 == 7
    dirty = points.copy()
    dirty[spoilt, 0] = wild
    features = Features.of(dirty)
    np.testing.assert_allclose(features.spread, [points[~spoilt, 0].std(), points[:, 1].std()])
    assert features.low[0] == points[~spoilt, 0].min() and features.high[0] < 1
    np.testing.assert_array_equal(misplaced(rows(dirty)), spoilt)


def test_wild_numbers_need_no_gap_among_them(rng):
    numbers = rng.normal(size=200_000)
    numbers[:1000] *= 1000
    beyond = fence(numbers).beyond(numbers)
    assert beyond[np.abs(numbers) > 20].all() and not beyond[1000:].any()


def test_honest_tails_and_rare_flags_are_tame(rng):
    for numbers in (
        np.exp(1.5 * rng.normal(size=5000)),
        rng.standard_t(2, 5000),
        1.0 * (np.arange(5000) < 3),
        (rng.random(5000) < 0.05) * rng.exponential(size=5000),
        np.ones(50),
        np.array([1, 2, 4, 8, 100.0]),
    ):
        assert not fence(numbers).beyond(numbers).any()
    flags = np.r_[np.zeros(190), np.ones(9), 1000]
    assert list(flags[fence(flags).beyond(flags)]) == [1000]


def test_a_remote_population_keeps_its_rows_and_leaves_the_scale_alone(rng):
    points = rng.random((200, 2))
    points[:12, 0] += 100
    assert not misplaced(rows(points)).any() and Features.of(points).spread[0] < 0.35


@pytest.mark.parametrize("metric", ["euclidean", "great_circle", "precomputed"])
def test_a_blunder_on_a_peak_is_told_from_the_peak(metric, rng):
    points = rng.random((256, 2))
    distance = np.hypot(*(points - 0.5).T)
    values = 200 * np.exp(-((distance / 0.05) ** 2)) + rng.normal(size=256)
    assert 3 <= np.count_nonzero(fence(values).beyond(values)) <= 8
    given = cdist(points, points) if metric == "precomputed" else points
    assert found(given, values, metric=metric, by_feature=False) == []
    values[blunders := sorted([distance.argmin(), distance.argmax()])] = 1e5
    assert found(given, values, metric=metric, by_feature=False) == blunders


def test_an_effect_of_few_features_among_many_is_believed(rng):
    points, noise = rng.random((1000, 10)), rng.normal(size=1000)
    for effect in points[:, 3] > 0.99, (points[:, 3] > 0.9) & (points[:, 6] < 0.1):
        assert found(points, noise + 100 * effect) == []
        assert len(found(points, noise + 100 * rng.permutation(effect))) == effect.sum()


def test_chance_neighbours_and_copies_are_no_witnesses(rng):
    points, values = rng.random((20_000, 2)), rng.normal(50, 1, 20_000)
    values[:100] *= 1000
    points[1], points[2], values[2] = points[0] + 1e-6, points[3], values[3]
    assert found(points, values) == list(range(100))


def test_a_patch_of_fill_values_is_no_peak(rng):
    points, values = rng.random((500, 2)), rng.normal(size=500)
    values[patch := points[:, 0] < 0.04] = 9.97e36
    assert found(points, values) == list(np.flatnonzero(patch))


def test_repeats_agree_on_a_peak_and_outvote_a_blunder(rng):
    points, values = rng.integers(4, size=(1000, 3)), rng.normal(size=1000)
    values[(points == 2).all(1)] += 500
    values[blunder := np.flatnonzero((points == 0).all(1))[0]] = 500
    assert found(points, values) == [blunder]


def test_real_peaks_and_tails_are_kept(data):
    for table in datasets.table("joker"), datasets.read("meuse", ("x", "y", "zinc")):
        for by_feature in (False, True):
            assert found(table[:, :2], table[:, 2], by_feature=by_feature) == []


@pytest.mark.parametrize(("count", "held"), [(300, 300), (6000, 2400), (30_000, 5000)])
def test_folds_do_not_depend_on_the_order_of_the_rows(count, held, rng):
    points, order = rng.random((count, 2)), rng.permutation(count)
    fold = row_folds(rows(points), 0)
    np.testing.assert_array_equal(row_folds(rows(points[order]), 0), fold[order])
    assert np.count_nonzero(fold >= 0) == held and (fold != row_folds(rows(points), 1)).any()
    np.testing.assert_allclose(points[fold == 0].mean(0), 0.5, atol=2 / np.sqrt(held))
