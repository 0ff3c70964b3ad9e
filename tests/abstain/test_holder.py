import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression

import holderjax as hj
from bench import reference
from holderjax import abstain
from tests.support import TRIANGLE


@pytest.fixture
def task(rng):
    points = rng.random((40, 2))
    return points, np.sin(5 * points).sum(1), rng.uniform(0, 1.4, (30, 2))


def literal_tables(points, values, queries, beta, cap, bounds, power):
    """For each row: slopes above the least, and losses, at every meeting of two lines."""
    value, least = reference.pmse(points, values, queries, beta)
    tables = []
    for weight, centre, floor in zip(cdist(queries, points) ** beta, value, least, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            meetings = np.abs((values[:, None] - values) / (weight[:, None] - weight)).ravel()
            slopes = np.r_[
                meetings, (bounds[1] - values) / weight, (values - bounds[0]) / weight, cap
            ]
        slopes = np.r_[floor, np.unique(slopes[(slopes > floor) & (slopes <= cap)])][:, None]
        high, low = np.clip(
            [(values + slopes * weight).min(1), (values - slopes * weight).max(1)], *bounds
        )
        tables.append((slopes[:, 0] - floor, np.maximum(high - centre, centre - low) ** power))
    return tables, least


def relaxed_optimum(tables, spare, cost):
    """max mean(min(cost, loss)) over mixtures of each row's points within the budget."""
    count, row = len(tables), np.concatenate([[k] * len(s) for k, (s, _) in enumerate(tables)])
    slope, loss = map(np.concatenate, zip(*tables, strict=True))
    member = 1.0 * (row == np.arange(count)[:, None])
    rows = np.block(
        [
            [-member * loss, np.eye(count)],
            [member, np.zeros((count, count))],
            [slope[None], np.zeros((1, count))],
        ]
    )
    limits = np.r_[np.zeros(count), np.ones(count), spare * count]
    return -linprog(
        -np.r_[0 * row, np.ones(count)] / count,
        rows,
        limits,
        bounds=[(0, 1)] * len(row) + [(0, cost)] * count,
    ).fun


@pytest.mark.parametrize(
    ("beta", "loss", "bounds"),
    [(1, "squared", None), (1, "squared", (-2, 2)), (0.5, "absolute", (-2, 2.1))],
)
@pytest.mark.every(3)
def test_the_closed_form_is_the_linear_programme_of_the_literal_tables(task, beta, loss, bounds):
    own, power = hj.smoothness(*task[:2], beta), 1 + (loss == "squared")
    tables, least = literal_tables(*task, beta, 2 * own.max, bounds or (-np.inf, np.inf), power)
    space = abstain.holder_space(
        *task, beta, max_slope=2 * own.max, average_slope=own.mean, bounds=bounds, loss=loss
    )
    np.testing.assert_allclose(space.prediction, hj.pmse(*task, beta))
    for cost in (0.05, 0.5, 3):
        best, plan = (
            relaxed_optimum(tables, own.mean - least.mean(), cost),
            abstain.mma(space, cost),
        )
        assert (plan.method, plan.converged) == ("closed", True)
        assert plan.upper - plan.lower < 1e-12 and plan.upper == pytest.approx(best, rel=1e-7)
        assert plan.bound == pytest.approx(abstain.certify(space, plan.abstain, cost))


@pytest.mark.parametrize("method", ["ellipsoid", "columns"])
@pytest.mark.every(2)
def test_the_general_solvers_bracket_the_closed_form(task, method):
    space = abstain.holder_space(*task)
    best = abstain.mma(space, 0.5).upper
    for calls in (1, 5, None):
        plan = abstain.mma(space, 0.5, method, max_calls=calls)
        assert plan.lower - 1e-12 <= best <= plan.upper + 1e-12
    assert plan.upper - plan.lower < 0.005


@pytest.mark.slow
def test_every_search_gives_the_same_curves(search, rng):
    points, queries = rng.random((300, 2)), rng.uniform(-0.3, 1.3, (40_000, 2))
    values, queries[:5] = np.sin(5 * points).sum(1), points[:5]
    space = abstain.holder_space(points, values, queries, max_slope=20, loss="absolute")
    rows = np.r_[0, rng.integers(40_000, size=15)]
    row, _, width, rate = space.segments
    for k, (slope, loss) in zip(
        rows,
        literal_tables(points, values, queries[rows], 1, 20, (-np.inf, np.inf), 1)[0],
        strict=True,
    ):
        price = np.linspace(0, 0.3, 7)[:, None]  # a concave curve is fixed by its conjugate
        ours, want = (
            np.maximum(rate[row == k] - price, 0) @ width[row == k],
            (loss - price * slope).max(1),
        )
        outside = np.abs(queries[k] - 0.5).max() > 0.5  # where corners may be too many to keep
        assert (ours >= want - 1e-9).all() and (ours <= want * (1 + outside / 4) + 1e-9).all()


def test_constant_labels_can_still_fall_to_their_bound(task):
    space = abstain.holder_space(
        task[0], np.ones(40), task[2], max_slope=2, average_slope=2, bounds=(0, 1)
    )
    np.testing.assert_allclose(
        abstain.pointwise(space, 9)[1],
        np.mean(np.minimum(2 * cdist(task[2], task[0]).min(1), 1) ** 2),
    )


def test_the_envelope_closes_at_the_least_slope(task):
    f = hj.extend(*task[:2])
    for query in task[2][:5]:
        value, slope, *_ = f.evaluate(query)
        np.testing.assert_allclose(f.envelope(query, slope), [value, value])
        assert np.subtract(*f.envelope(query, 0.99 * slope)) > 0


@pytest.mark.quick
def test_the_worst_case_constant_and_its_midpoint():
    queries = [[1, 1], [40, 30]]
    space = abstain.holder_space(*TRIANGLE, queries, average_slope=np.inf)
    np.testing.assert_allclose(np.maximum(space.above, space.below), [0.159, 2227], rtol=3e-3)
    plan = abstain.mma(space, 1)
    assert list(plan.abstain) == [False, True] and plan.upper / 2 <= plan.lower < plan.upper
    middle = abstain.joint(abstain.holder_space(*TRIANGLE, queries, predictor="midpoint"), 1)
    assert middle.converged and middle.bound == pytest.approx((0.28824561**2 + 1) / 2)
    both = abstain.mma(abstain.holder_space(*TRIANGLE, queries), 1).upper
    assert (
        both
        <= min(
            plan.upper,
            abstain.mma(abstain.holder_space(*TRIANGLE, queries, max_slope=np.inf), 1).upper,
        )
        + 1e-12
    )


def test_one_familiar_row_among_many_far_ones_is_answered():
    space = abstain.holder_space(*TRIANGLE, [[1, 1]] + [[40, 30]] * 5000, average_slope=np.inf)
    assert list(np.flatnonzero(~abstain.mma(space, 1).abstain)) == [0]


def test_the_bound_holds_for_a_truth_in_the_space(rng):
    points, queries = rng.random((40, 2)), rng.uniform(0, 2, (30, 2))
    values, truth = np.sin(3 * points[:, 0]), np.sin(3 * queries[:, 0])
    for metric, rows in (
        ("euclidean", (points, queries)),
        ("precomputed", (cdist(points, points), cdist(queries, points))),
    ):
        plan = abstain.mma(
            abstain.holder_space(
                rows[0], values, rows[1], metric=metric, max_slope=3, average_slope=3
            ),
            0.2,
        )
        assert (
            np.where(plan.abstain, 0.2, (plan.prediction - truth) ** 2).mean() <= plan.bound < 0.2
        )


def test_the_calibrated_space_around_any_regressor(rng):
    points, control = rng.normal(size=(2, 250, 3)) * [1, 100, 1e-3]
    values = points[:, 0] + rng.normal(0, 0.2, 250)
    far = control + np.eye(3)[np.arange(250) % 3] * 10 * points.std(0)
    for regressor in ("boosted", LinearRegression().fit(points, values)):
        space = abstain.holder_space(
            points, values, np.vstack([control, far, points]), regressor=regressor
        )
        plan = abstain.mma(space, 0.45**2)
        near, out, seen = plan.abstain.reshape(3, -1).mean(1)
        assert near < 0.05 and out == 1 and seen == 0 and plan.gap < 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_slope": 0.5}, "Raise max_slope"),
        ({"average_slope": 0.1}, "raise average_slope"),
        ({"bounds": (0, 2)}, "hold every training label"),
        ({"regressor": "boosted", "max_slope": 1}, "for exact labels"),
    ],
)
def test_an_empty_space_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        abstain.holder_space(*TRIANGLE, [[1, 1], [2, 2]], **options)
