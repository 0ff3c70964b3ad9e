import dataclasses
import itertools

import jax
import numpy as np
import pytest

from holderjax import abstain
from tests.abstain.support import assert_sound, optimum, space_of, worst_case

SOLVERS = ["columns", "ellipsoid"]
SEVEN = np.array([np.isin(range(7), s) for s in ([0, 1], [1, 2], [0, 2], [3], [4], [5], [6])]) * 1.0


def random_losses(rng):
    return rng.random((7, 7)) * (rng.random((7, 7)) < 0.5)


@pytest.mark.parametrize("method", SOLVERS)
def test_the_bracket_holds_the_linear_programme_at_any_limit(method, rng):
    for _ in range(8):
        losses, cost = random_losses(rng), rng.uniform(0.05, 0.6)
        for calls in (0, 1, 3, 10, None):
            plan = abstain.mma(space_of(losses), cost, method, tolerance=1e-5, max_calls=calls)
            assert_sound(plan, losses, cost)
            assert plan.converged == (plan.upper - plan.lower <= 1e-5 * cost)
        assert plan.converged and plan.certified and plan.upper.dtype == np.float64
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("method", SOLVERS)
def test_fractions_matter(method):
    space = space_of(SEVEN)
    plan = abstain.mma(space, 0.4, method, tolerance=1e-6)
    assert plan.upper == pytest.approx(1.6 / 7, abs=1e-6)
    np.testing.assert_allclose(plan.probability, [0.5] * 3 + [0] * 4, atol=1e-3)
    sets = itertools.product([0, 1], repeat=7)
    assert min(abstain.certify(space, s, 0.4) for s in sets) == pytest.approx(1.8 / 7)
    assert 1.8 / 7 - 1e-12 <= plan.bound <= 2 / 7
    assert abstain.pointwise(space, 0.4)[1] == pytest.approx(2.8 / 7)


def test_properties_of_the_objective_and_its_optimum(rng):
    def best(losses, cost):
        return abstain.mma(space_of(losses), cost, tolerance=1e-6).upper

    for _ in range(5):
        losses, (first, second) = random_losses(rng), rng.random((2, 7))
        at = [
            abstain.certify(space_of(losses), a, 0.3)
            for a in (first, second, (first + second) / 2, np.ones(7), np.zeros(7))
        ]
        assert at[0] == pytest.approx(worst_case(losses, first, 0.3))
        assert at[2] <= (at[0] + at[1]) / 2 + 1e-12 and at[3] == pytest.approx(0.3)
        value, fewer = best(losses, 0.3), losses * (np.arange(7) < 4)[:, None]
        assert (
            value <= min(0.3, at[4]) + 1e-6
            and value <= abstain.pointwise(space_of(losses), 0.3)[1] + 1e-6
        )
        assert best(fewer, 0.3) - 1e-6 <= value <= best(losses, 0.5) + 1e-6
        for same in (rng.permutation(losses, 1), np.tile(losses, 2)):
            assert best(same, 0.3) == pytest.approx(value, abs=1e-6)


def test_one_row_takes_bisection():
    for loss, want in (0.2, 0.2), (0.9, 0.5):
        plan = abstain.mma(space_of(np.array([[loss]])), 0.5, "ellipsoid")
        assert plan.converged and plan.bound == pytest.approx(want)


@pytest.mark.parametrize("method", SOLVERS)
def test_an_oracle_of_ones_own_on_the_host(method, rng):
    losses = random_losses(rng) + 0.1  # so the predictor is not a member

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Mine(abstain.Space):
        on_host = True

        def oracle(self, probability):
            values = losses @ (1 - probability) / 7
            return abstain.Response(losses[values.argmax()], values.max())

    plan = abstain.mma(Mine(prediction=np.array(list("abcdefg"))), 0.4, method)
    assert plan.converged and plan.prediction[0] == "a"
    assert_sound(plan, losses, 0.4)


def test_under_jit_and_vmap(x64):
    costs = np.array([0.1, 0.4, 0.9])
    plans = jax.jit(jax.vmap(lambda cost: abstain.mma(space_of(SEVEN), cost, "ellipsoid")))(costs)
    np.testing.assert_allclose(plans.upper, [optimum(SEVEN, cost) for cost in costs], atol=1e-3)


def test_what_is_refused():
    with pytest.raises(ValueError, match="64-bit mode"):
        jax.jit(lambda cost: abstain.mma(space_of(SEVEN), cost).bound)(0.4)
    for arguments, message in (
        ((space_of(np.ones((1, 401))), 0.4, "ellipsoid"), "cannot finish 401"),
        ((space_of(SEVEN), 0.4, "factored"), "For this space, method must be"),
        ((space_of(SEVEN), -1), "cost must be"),
    ):
        with pytest.raises(ValueError, match=message):
            abstain.mma(*arguments)
