import jax
import numpy as np
import pytest
from scipy.optimize import minimize

from bench.abstention_speed import hard_instances
from holderjax import abstain


def at(quadratic, x):
    return x @ quadratic[0] @ x + quadratic[1] @ x + quadratic[2]


def ellipsoid(shape, centre):
    return shape, -2 * shape @ centre, centre @ shape @ centre - 1


def instance(rng, kind, dim=5):
    roots = rng.normal(size=(3, dim, dim))
    shapes = roots @ roots.swapaxes(1, 2) / dim + 0.05 * np.eye(dim)
    if kind == "ill-conditioned":
        shapes[2] += 1e6 * np.outer(*[roots[0, 0]] * 2)
    centres = rng.normal(0, 0.1, (2, dim)) * (kind not in ("concentric", "not unique"))
    matrix = {
        "indefinite": roots[0] + roots[0].T,
        "concave": -shapes[0],
        "singular": np.outer(roots[0, 1], roots[0, 1]),
        "not unique": shapes[1] + shapes[2],
    }.get(kind, shapes[0])
    linear = rng.normal(size=dim) * centres.any()
    return (matrix, linear, 3.0), *map(ellipsoid, shapes[1:], centres)


def local_best(objective, *constraints, rng):
    limits = [{"type": "ineq", "fun": lambda x, q=q: -at(q, x) - 1e-9} for q in constraints]
    found = (
        minimize(
            lambda x: -at(objective, x), rng.normal(size=5), method="SLSQP", constraints=limits
        ).x
        for _ in range(4)
    )
    return max(
        (at(objective, x) for x in found if all(at(q, x) <= 0 for q in constraints)),
        default=-np.inf,
    )


@pytest.mark.parametrize(
    "kind",
    ["convex", "indefinite", "concave", "concentric", "ill-conditioned", "singular", "not unique"],
)
@pytest.mark.every(4)
def test_random_instances_close_and_no_local_search_beats_them(kind, rng):
    for _ in range(8):
        objective, *constraints = problem = instance(rng, kind)
        found, early = abstain.cdt(*problem), abstain.cdt(*problem, max_nodes=0)
        assert found.converged and found.gap <= 1e-5 * abs(found.value)
        assert all(at(q, found.point) <= 1e-13 * np.trace(q[0]) for q in constraints)
        assert at(objective, found.point) == pytest.approx(found.value)
        assert local_best(*problem, rng=rng) <= found.bound + 1e-9
        assert early.value - 1e-9 <= found.value <= early.bound + 1e-9


@pytest.mark.slow
def test_the_212_hard_instances(data):
    instances = [one for dim in (5, 10, 20) for one in hard_instances(dim)]
    assert len(instances) == 212
    for problem, best in instances:
        found, early = abstain.cdt(*problem), abstain.cdt(*problem, max_nodes=2)
        assert found.converged and found.gap <= 1e-6 * abs(best)
        assert max(at(q, found.point) for q in problem[1:]) <= 0
        assert (
            found.value - 1e-8 * abs(best)
            <= best
            <= min(found.bound, early.bound) + 1e-8 * abs(best)
        )


@pytest.mark.quick
def test_empty_touching_and_constant_problems():
    ball, axis = ellipsoid(np.eye(5), np.zeros(5)), np.eye(5)[0]
    objective = np.eye(5), np.ones(5), 0
    for other in (ellipsoid(np.eye(5), 2.1 * axis), (np.eye(5), np.zeros(5), 1)):
        found = abstain.cdt(objective, ball, other)
        assert np.isnan(found.point).all() and found.bound == -np.inf
    np.testing.assert_allclose(
        abstain.cdt(objective, ball, ellipsoid(np.eye(5), 2 * axis)).point, axis, atol=1e-6
    )
    assert abstain.cdt((np.zeros((5, 5)), np.zeros(5), 7), ball, ball)[1:4] == (7, 7, True)
    with pytest.raises(ValueError, match="positive definite"):
        abstain.cdt(objective, ball, (-np.eye(5), np.zeros(5), -1))


@pytest.mark.slow
def test_under_jit_and_vmap(x64, rng):
    problems = [instance(rng, "indefinite") for _ in range(6)]
    found = jax.jit(jax.vmap(abstain.cdt))(*jax.tree.map(lambda *a: np.stack(a), *problems))
    np.testing.assert_allclose(
        found.value, [abstain.cdt(*problem).value for problem in problems], rtol=1e-5
    )
