"""Theorems 1 to 5 of Kalai and Kanade, at sizes where declining all rows or none breaks them."""

from functools import partial

import numpy as np
import pytest

from holderjax import abstain
from holderjax.abstain import theory

N, COST = 2048, 0.3
# Training never sees the middle third of the line, in which the true threshold lies.
P, Q = np.array([0.5, 0, 0.5]), np.array([0.3, 0.4, 0.3])
# No one prediction suits both, so a rule must hold for each.
THRESHOLDS = 1.01, 1.99


def draw(mass, count, rng):
    return rng.choice(3, count, p=mass) + rng.random(count)


def assert_only_ours_keeps(bound, errors, chances, cost):
    """`errors` has a row for each truth that the training rows allow."""

    def loss(declined):
        return np.mean(cost * declined + (1 - declined) * np.array(errors), axis=1).max()

    assert loss(chances) <= bound < min(loss(0), loss(1))


def mistakes(prediction, rows):
    return [prediction != (rows > threshold) for threshold in THRESHOLDS]


@pytest.fixture
def space_for(rng):
    training = draw(P, N, rng)
    return partial(abstain.classifier_space, training, training > 1.5, model="thresholds")


def test_theorem_1_on_a_shifted_test_set(space_for, rng):
    rows = draw(Q, N, rng)
    plan = abstain.mma(space_for(rows), COST)
    bound = theory.transductive_bound(N, 1, COST, theory.divergence(P, Q))
    assert_only_ours_keeps(bound, mistakes(plan.prediction, rows), plan.probability, COST)


def test_theorem_2_on_fresh_points(space_for, rng):
    fresh = np.repeat([0, 1, 2], (10 * Q).round().astype(int)) + np.tile([0.2, 0.8], 5)
    prediction, chances = abstain.fresh_points(space_for, draw(Q, N - 1, rng), COST)(fresh)
    bound = theory.fresh_bound(N, 1, COST, P, Q)
    assert_only_ours_keeps(bound, mistakes(prediction, fresh), chances, COST)


@pytest.mark.parametrize("exact", [False, True], ids=["3", "5"])
def test_theorems_3_and_5_on_corrupted_rows(space_for, rng, exact):
    rows, corrupted = draw(P, N, rng), N // 3
    rows[:corrupted] = 1 + rng.random(corrupted)
    plan = abstain.mma(space_for(rows), COST)
    bound = theory.adversarial_bound(N, 1, COST, corrupted, exact=exact)
    assert_only_ours_keeps(bound, mistakes(plan.prediction, rows), plan.probability, COST)


@pytest.mark.slow
def test_theorem_4_on_linear_regression(rng):
    """Its constants need a million rows. Half the test rows lie on an unexplored axis."""
    count, cost = 2**20, 0.5
    training, rows = rng.uniform(-1, 1, (2, count, 2)) * [1, 0]
    rows[::2] = 0, 1
    labels = rng.uniform(-0.3, 0.3, count)
    space = abstain.linear_space(
        training, labels, rows, radius="paper", norm_bound=1, intercept=False
    )
    plan = abstain.mma(space, cost)
    errors = [(plan.prediction - rows @ truth) ** 2 for truth in ([0, 1], [0, -1])]
    assert_only_ours_keeps(
        theory.regression_bound(count, cost, 0.5), errors, plan.probability, cost
    )
