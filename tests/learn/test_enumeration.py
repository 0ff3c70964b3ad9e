"""Theorem 5.1's learner."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import holderjax as hj
from tests.spaces import SETTINGS, distance_matrix, ratios


def check_cover(points, labels, budget, epsilon, beta, metric):
    f = hj.learn.cover(points, labels, budget, epsilon, beta, metric)
    half, report, step = len(labels) // 2, f.report, epsilon / 4 * np.ptp(labels)
    weights = distance_matrix(points[:half], metric) ** beta
    grid = labels.min() + step * np.array(
        list(itertools.product(range(round(4 / epsilon) + 1), repeat=half))
    )
    members = [z for z in grid if ratios(z, weights).max(1).mean() <= budget * (1 + 1e-12)]
    assert pdist(report.candidates, "cityblock").min() / half > step * (1 + 1e-9)
    assert cdist(members, report.candidates, "cityblock").min(1).max() / half <= step * (1 + 1e-9)
    assert cdist(members, report.candidates).min(0).max() < 1e-9
    assert report.training_errors.max() <= step
    assert np.abs(f(points[half:]) - labels[half:]).mean() == pytest.approx(report.errors.min())
    return report


def test_four_points_on_a_line():
    points = np.array([0.125, 0.375, 0.625, 0.875, 0.2, 0.4, 0.6, 0.8])
    report = check_cover(
        points, np.array([0, 0.3, 0.6, 1, 0.1, 0.4, 0.6, 0.9]), 1.5, 0.5, 1, "euclidean"
    )
    assert report.grid_size == 6561
    assert 50 <= len(report.candidates) <= 70
    assert report.errors.min() < 0.1


@pytest.mark.parametrize(("metric", "beta"), SETTINGS)
def test_other_metrics_units_and_a_repeated_point(metric, beta, rng):
    points = rng.uniform(-50, 50, (9, 2))
    points[2] = points[0]
    budget = 20 / distance_matrix(points, metric).mean() ** beta
    check_cover(points, rng.uniform(10, 40, 9), budget, 0.8, beta, metric)


def test_sizes_that_it_cannot_finish_are_refused():
    with pytest.raises(ValueError, match=r"9\^50 labellings.*learn.agnostic"):
        hj.learn.cover(np.arange(100), np.arange(100), 1, 0.5)
