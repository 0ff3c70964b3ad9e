import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

import holderjax as hj
from bench import workloads
from bench.programme import highs_optimum
from tests.spaces import SETTINGS, assert_at_most, distance_matrix, make_space


def noisy(space):
    """Labels in arbitrary units that disagree at repeated points, and a budget that binds."""
    truth = 30 * space.function() - 4
    return truth + 5 * space.rng.normal(size=len(truth)), 0.3 * space.slopes(truth).mean()


def quadratic_optimum(weights, labels, budget, penalty):
    count = len(labels)
    own, other = np.nonzero(~np.eye(count, dtype=bool))
    rise, allowed = (
        np.eye(count)[own] - np.eye(count)[other],
        np.eye(count)[own] * weights[own, other, None],
    )
    average = np.append(np.zeros(count), np.full(count, 1 / count))
    limits = [
        LinearConstraint(np.hstack([rise, allowed]), 0),
        LinearConstraint(np.hstack([-rise, allowed]), 0),
        LinearConstraint(average, ub=budget),
    ]

    def objective(x):
        residual = x[:count] - labels
        return (residual**2).mean() / 2 + penalty * average @ x, np.append(
            residual / count, 0 * residual
        ) + penalty * average

    start = np.append(np.full(count, labels.mean()), np.zeros(count))
    return minimize(
        objective,
        start,
        jac=True,
        constraints=limits,
        method="SLSQP",
        options={"ftol": 1e-11, "maxiter": 999},
    ).fun


@pytest.mark.parametrize("form", ["budget", "penalty"])
@pytest.mark.parametrize(("metric", "beta"), SETTINGS)
@pytest.mark.filterwarnings("ignore::holderjax.learn.ConvergenceWarning")
@pytest.mark.every(5)
def test_the_bounds_hold_the_linear_programme_after_any_number_of_rounds(metric, beta, form):
    for seed in range(4):
        space = make_space(seed, metric, beta)
        labels, budget = noisy(space)
        level = {form: budget if form == "budget" else 1 / budget}
        optimum = highs_optimum(space.distances**beta, labels, **level)
        for rounds in (0, 1, 3, 200):
            found = hj.learn.relabel(
                space.points, labels, **level, **space.options, max_rounds=rounds
            )
            assert found.lower - 1e-8 <= optimum <= found.objective + 1e-8
            slope = space.slopes(found.values).mean()
            assert found.average_slope == pytest.approx(slope)
            assert found.objective == pytest.approx(
                np.abs(found.values - labels).mean() + level.get("penalty", 0) * slope
            )
            assert_at_most(slope, level.get("budget", np.inf))
        assert found.converged and found.gap <= 0.01 * found.objective


@pytest.mark.parametrize("form", ["budget", "penalty"])
@pytest.mark.parametrize(("metric", "beta"), SETTINGS[::2])
@pytest.mark.every(4)
def test_the_squared_loss_against_another_solver(metric, beta, form):
    for seed in range(3):
        space = make_space(seed, metric, beta, most=14)
        labels, budget = noisy(space)
        level = {form: budget if form == "budget" else 5 / budget}
        found = hj.learn.relabel(
            space.points, labels, **level, **space.options, loss="squared", tolerance=1e-4
        )
        optimum = quadratic_optimum(
            space.distances**beta, labels, level.get("budget", 1e9), level.get("penalty", 0)
        )
        assert found.lower * (1 - 1e-6) <= optimum <= found.objective * (1 + 1e-6)


@pytest.mark.parametrize("name", ["tree", "bands"])
@pytest.mark.slow
def test_the_other_searches_reach_the_same_optimum(force, name):
    points, truth, labels = workloads.noisy_step(3000, 2, 0.1)
    force("dense")
    dense = hj.learn.relabel(points, labels, 3.0)
    force(name)
    found = hj.learn.relabel(points, labels, 3.0)
    assert max(found.lower, dense.lower) <= min(found.objective, dense.objective)
    assert_at_most(hj.smoothness(points, found.values).mean, 3.0 * (1 + 1e-5))
    assert np.std(found.values - truth) < 0.06


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_cases_that_need_no_iteration(loss):
    def solve(points, labels, **level):
        found = hj.learn.relabel(points, labels, loss=loss, **level)
        assert found.converged and found.rounds == 0
        return found.values

    centre = 1 if loss == "absolute" else 2
    np.testing.assert_allclose(solve([0, 1, 2], [0, 1, 5], budget=0), centre)
    np.testing.assert_allclose(solve([3, 3, 3], [0, 1, 5], budget=1), centre)
    np.testing.assert_allclose(solve([0, 1, 2], [4, 4, 4], penalty=1), 4)
    for level in ({"budget": 99}, {"penalty": 0}):
        np.testing.assert_allclose(solve([0, 0, 0, 1], [0, 1, 5, 9], **level), [centre] * 3 + [9])


def test_precomputed_distances():
    points, _, labels = workloads.noisy_step(60, 2, 0.2)
    between = distance_matrix(points)
    found = hj.learn.relabel(between, labels, 1.0, metric="precomputed")
    assert found.lower <= highs_optimum(between, labels, 1.0) <= found.objective


def test_an_unfinished_answer_says_so():
    points, _, labels = workloads.noisy_step(200, 2, 0.1)
    with pytest.warns(hj.learn.ConvergenceWarning, match="after 1 rounds"):
        assert not hj.learn.relabel(points, labels, 1.0, tolerance=1e-6, max_rounds=1).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a budget"),
        ({"budget": 1, "penalty": 1}, "either a budget"),
        ({"budget": -1}, "budget must"),
        ({"budget": 1, "loss": "huber"}, "loss must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        hj.learn.relabel([0, 1], [0, 1], **options)


@pytest.mark.parametrize("wild", [1e3, 1e6, 1e30, -1e300])
def test_a_wild_label_leaves_the_optimum_of_the_others(wild):
    points, _, labels = workloads.noisy_step(60, 2, 0.2)
    labels[7] = near = np.sign(wild) * 20  # beyond the budget's reach already
    optimum = highs_optimum(distance_matrix(points), labels, 1.0)
    found = hj.learn.relabel(points, np.where(labels == near, wild, labels), 1.0)
    assert found.converged and found.objective == pytest.approx(
        optimum + abs(wild - near) / 60, 0.01
    )
    assert optimum - 1e-8 <= np.abs(found.values - labels).mean() <= optimum + 0.002
    assert found.gap <= 0.002 and found.average_slope <= 1 + 1e-9


@pytest.mark.parametrize("options", [{"penalty": 0.1}, {"budget": 1, "loss": "squared"}])
def test_a_label_that_would_hide_the_others_is_refused(options):
    points, _, labels = workloads.noisy_step(60, 2, 0.2)
    labels[7] = 1e30
    with pytest.raises(ValueError, match=r"row 7 .* Correct or drop"):
        hj.learn.relabel(points, labels, **options)
