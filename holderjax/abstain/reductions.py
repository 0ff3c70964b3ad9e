"""Other problems that reduce to abstaining on one test set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from holderjax.abstain import factored, smoothing
from holderjax.abstain.classifiers import classifier_space
from holderjax.abstain.contract import Space, finite_rows, in_float64
from holderjax.abstain.linear import EllipsoidSpace
from holderjax.abstain.plans import MOST_CALLS, Goal, Plan, mma, solve_factored
from holderjax.abstain.slopes import EnvelopeSpace
from holderjax.abstain.tables import TableSpace
from holderjax.engine.checks import check_number

Rule = Callable[[Any], tuple[np.ndarray, np.ndarray]]  # rows -> predictions, chances of declining


def joint(space: Space, cost: float, **options: Any) -> Plan:
    """Selective prediction: choose the predictor among the members too. `options` are `mma`'s."""
    if isinstance(space, TableSpace):
        distinct = np.unique(space.members, axis=0, return_index=True)[1]
        plans = [mma(space.centred_on(member), cost, **options) for member in distinct.tolist()]
        best, lower = min(plans, key=lambda plan: plan.upper), min(plan.lower for plan in plans)
        converged = all(plan.converged for plan in plans)
        return replace(best, lower=lower, gap=best.bound - lower, converged=converged)
    symmetric = isinstance(space, EnvelopeSpace) and np.allclose(space.above, space.below, atol=0)
    if symmetric or isinstance(space, EllipsoidSpace):  # the centre is then the best predictor
        return mma(space, cost, **options)
    raise ValueError(
        "Joint selection needs a table_space, a linear_space without a norm bound, or a "
        "holder_space around a regressor or the midpoint."
    )


def fresh_points(
    space_for: Callable[[np.ndarray], Space],
    unlabelled: Any,
    cost: float,
    *,
    seed: int = 0,
    **options: Any,
) -> Rule:
    """A rule for new points, whose expected loss is that of a test set (Lemma 6).

    Each point joins the `unlabelled` rows at a random place, and costs one solve.

    Args:
        space_for: Makes the version space of some test rows.
        unlabelled: Rows drawn as the new points will be.
        cost: As for `mma`.
        seed: Chooses the places.
        options: For `mma`.
    """
    kept, rng = finite_rows(unlabelled, "unlabelled"), np.random.default_rng(seed)

    def rule(points: Any) -> tuple[np.ndarray, np.ndarray]:
        predictions, chances = [], []
        for point in finite_rows(points, "points"):
            place = int(rng.integers(len(kept) + 1))
            plan = mma(space_for(np.insert(kept, place, point, 0)), cost, **options)
            predictions.append(plan.prediction[place])
            chances.append(plan.probability[place])
        return np.array(predictions), np.array(chances)

    return rule


def frozen_rule(space_for: Callable[[np.ndarray], Space], unlabelled: Any, cost: float) -> Rule:
    """A cheap stand-in for `fresh_points` on a `linear_space`: solve once, and keep the adversary.

    Lemma 6 does not cover it, but `certify` bounds its loss on any batch.
    """
    space, cost = (
        space_for(finite_rows(unlabelled, "unlabelled")),
        check_number("cost", cost, ends="()"),
    )
    if not isinstance(space, EllipsoidSpace):
        raise ValueError("A frozen rule needs a linear_space without a norm bound.")
    goal = Goal(np.float64(cost), np.float64(1e-3 * cost), np.int64(MOST_CALLS["factored"]))
    state = in_float64(solve_factored, space, goal)

    def rule(points: Any) -> tuple[np.ndarray, np.ndarray]:
        new: Any = space_for(finite_rows(points, "points"))
        mixture = factored.mixture_of(new.rows, state.root)
        chances = in_float64(smoothing.probability, mixture, cost, state.width)
        return new.prediction, chances if new.unbounded is None else np.maximum(
            chances, new.unbounded
        )

    return rule


def pq_learn(
    X: Any, y: Any, unlabelled: Any, vc_dim: int, model: Any = "stumps", *, seed: int = 0
) -> Rule:
    """A rule that seldom errs where `unlabelled` comes from, and seldom declines where X does.

    The two rates sum to about sqrt(vc_dim / len(X)), up to logarithms (Appendix C). `model` is as
    for `classifier_space`.
    """
    points, labels, shifted = (
        finite_rows(X, "X"),
        np.ravel(y),
        finite_rows(unlabelled, "unlabelled"),
    )
    if len(points) <= 4 * check_number("vc_dim", vc_dim, 1) or len(labels) != len(points):
        raise ValueError("PQ-learning needs more than 4 * vc_dim rows of X, and a label for each.")
    rng, share = np.random.default_rng(seed), (vc_dim / len(points)) ** 0.5
    training, spare = np.array_split(rng.permutation(len(points)), 2)
    taken = int(rng.binomial(len(spare) - 1, share))
    if taken > len(shifted):
        raise ValueError(f"PQ-learning needs {taken} unlabelled rows here. Give as many as X has.")
    drawn, unused = rng.permutation(shifted)[:taken], points[spare[1 + taken :]]
    pooled = np.vstack([drawn, unused])
    mixed = rng.permutation(pooled)
    space_for = partial(classifier_space, points[training], labels[training], model=model)
    return fresh_points(space_for, mixed, share / (1 - share), seed=seed)
