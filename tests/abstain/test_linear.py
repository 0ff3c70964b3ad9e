import numpy as np
import pytest
from scipy import stats

from holderjax import abstain
from tests.abstain.support import assert_sound


@pytest.fixture
def task(rng):
    training, test = rng.normal(size=(60, 3)), rng.normal(size=(20, 3))
    test[:7] += rng.normal(0, 4, (7, 3))
    return training, training @ [0.3, -0.2, 0.1] + 0.2 + rng.normal(0, 0.3, 60), test


def lifted(rows):
    return np.c_[rows, np.ones(len(rows))]


def worst_losses(space):
    return (space.rows**2).sum(1)


@pytest.mark.parametrize("method", ["factored", "columns", "ellipsoid"])
def test_the_bracket_holds_the_semidefinite_programme_at_any_limit(method, task):
    cvxpy = pytest.importorskip("cvxpy")
    training, labels, test = lifted(task[0]), task[1], lifted(task[2])
    fit, squares = np.linalg.lstsq(training, labels)[:2]
    radius = 4 * squares[0] / 56 * stats.f.ppf(0.95, 4, 56) / 60
    spread = cvxpy.Variable((4, 4), PSD=True)
    losses = cvxpy.sum(cvxpy.multiply(test @ spread, test), axis=1)
    goal = cvxpy.Maximize(cvxpy.sum(cvxpy.minimum(losses, 0.1)) / 20)
    best = cvxpy.Problem(goal, [cvxpy.trace(training.T @ training / 60 @ spread) <= radius]).solve(
        "CLARABEL"
    )
    space = abstain.linear_space(*task)
    np.testing.assert_allclose(space.prediction, test @ fit)
    for calls in (1, 2, 7, None):
        plan = abstain.mma(space, 0.1, method, tolerance=1e-5, max_calls=calls)
        assert plan.lower - 1e-8 <= best <= plan.upper + 1e-8
        assert abstain.certify(space, plan.abstain, 0.1) == pytest.approx(plan.bound)
    assert plan.converged and plan.upper < abstain.pointwise(space, 0.1)[1]


@pytest.mark.parametrize("method", ["columns", "ellipsoid"])
@pytest.mark.every(2)
def test_a_norm_ball_against_the_members_of_a_fine_grid(method, rng):
    training, test = rng.normal(size=(30, 2)), rng.normal(0, 3, (8, 2))
    labels = training @ [0.9, 0.7]
    space = abstain.linear_space(training, labels, test, radius=0.1, norm_bound=1, intercept=False)
    fit, circle = (
        np.linalg.lstsq(test, space.prediction)[0],
        np.exp(2j * np.pi * np.arange(20_000) / 20_000).view(float).reshape(-1, 2),
    )
    errors = np.mean((circle @ training.T - labels) ** 2, axis=1)
    np.testing.assert_allclose(fit, circle[errors.argmin()], atol=1e-3)  # not the rescaled fit
    root = np.linalg.cholesky(np.linalg.inv(training.T @ training / 30) * 0.1)
    edge = np.vstack([circle, fit + circle @ root.T])
    distance = np.mean(((edge - fit) @ training.T) ** 2, axis=1)
    inside = (distance <= 0.1 + 1e-12) & ((edge**2).sum(1) <= 1 + 1e-12)
    plan = abstain.mma(space, 0.5, method)
    assert plan.converged
    assert_sound(plan, ((edge[inside] - fit) @ test.T) ** 2, 0.5, slack=1e-3)

    # Lemma 13, with the ball active; and Appendix H's point.
    excess = np.mean((edge @ training.T - labels) ** 2, axis=1) - np.mean(
        (training @ fit - labels) ** 2
    )
    assert (distance[inside] <= excess[inside] + 1e-9).all() and (distance < excess - 0.01)[
        inside
    ].any()
    tightened = abstain.theory.tightened_point(edge[inside], fit, 0.1, 0.002)
    assert np.mean(((tightened - fit) @ training.T) ** 2, axis=1).max() <= 0.098
    assert np.linalg.norm(tightened, axis=1).max() <= 0.998 + 1e-9


def test_lemma_13_is_an_equality_without_a_ball(task, rng):
    training, labels, _ = task
    fit, other = (
        abstain.linear_space(training, labels, training).prediction,
        lifted(training) @ rng.normal(size=4),
    )
    assert np.mean((other - fit) ** 2) == pytest.approx(
        np.mean((other - labels) ** 2 - (fit - labels) ** 2)
    )


@pytest.mark.parametrize(
    ("radius", "uneven", "low", "high"),
    [("confidence", 0, 0.92, 0.98), ("confidence", 1, 0, 0.85), ("sandwich", 1, 0.88, 0.98)],
)
def test_how_often_the_truth_is_in_the_space(radius, uneven, low, high, rng):
    inside = []
    for _ in range(500):
        training = rng.normal(size=(200, 2))
        noise = rng.normal(size=200) * (training**2).sum(1) ** uneven
        space = abstain.linear_space(training, noise, np.eye(3, 2), radius=radius)
        inside.append(np.linalg.norm(np.linalg.solve(space.rows, space.prediction)) <= 1)
    assert low < np.mean(inside) < high


def test_offsets_units_and_options(task):
    training, labels, test = task
    plain, moved = (
        abstain.linear_space(training * s + o, labels, test * s + o)
        for s, o in ((1, 0), (np.array([1e-6, 1, 1e6]), np.array([0, 1e7, 0])))
    )
    np.testing.assert_allclose(worst_losses(moved), worst_losses(plain), rtol=1e-6)
    curved = abstain.linear_space(training, training[:, 0] * training[:, 1], test, quadratic=True)
    np.testing.assert_allclose(curved.prediction, test[:, 0] * test[:, 1])
    known = abstain.linear_space(training, labels, training, noise=0.3)
    assert worst_losses(known).mean() == pytest.approx(4 * 0.09 * stats.chi2.ppf(0.95, 4) / 60)
    assert abstain.mma(abstain.linear_space(*task, radius="paper"), 0.09).abstain.all()


@pytest.mark.parametrize("method", ["factored", "columns"])
def test_a_row_outside_the_span_is_declined_at_any_cost(method, task):
    training, labels, test = task
    training[:, 2], test[:, 2] = training[:, 0], test[:, 0] + (np.arange(20) == 12) * 1e-3
    space = abstain.linear_space(training, labels, test)
    plan = abstain.mma(space, 1e4, method)
    assert list(np.flatnonzero(plan.abstain)) == [12] and plan.converged
    assert abstain.certify(space, np.zeros(20), 1) == np.inf


@pytest.mark.quick
def test_many_heavy_tailed_rows_and_a_frozen_rule(rng):
    training, (test, fresh) = rng.normal(size=(300, 10)), rng.standard_t(2, (2, 50_000, 10))

    def space_for(rows):
        return abstain.linear_space(training, training[:, 0] + np.sin(np.arange(300)), rows)

    plan = abstain.mma(space_for(test), 0.25)
    assert plan.converged and plan.gap < 2e-3 * 0.25 and 0 < plan.abstain.mean() < 1
    chances = abstain.frozen_rule(space_for, test, 0.25)(fresh)[1]
    assert abstain.certify(space_for(fresh), chances, 0.25) < 1.2 * plan.bound
