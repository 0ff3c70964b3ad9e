"""The labels nearest to noisy ones that have a small average slope."""

import warnings
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from holderjax.engine.checks import RowError, check_choice, check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.engine.model import padded
from holderjax.kernels import search
from holderjax.kernels.arrays import bucket
from holderjax.learn import primal_dual
from holderjax.learn.dataset import rows_of
from holderjax.learn.losses import Absolute, Squared
from holderjax.learn.wild import wild_labels

Loss = Literal["absolute", "squared"]
TOLERANCE = 1e-2
MAX_ROUNDS = 200
LEAST_SHARE = 1e-4  # of the loss, that labels which are not wild must have
ROUNDING = 1e-12  # of the objective, on labels in [0, 1]


class ConvergenceWarning(UserWarning):
    """A solver ran out of rounds. Its answer is feasible, and its gap says how good."""


class Relabelling(NamedTuple):
    """New labels and their certificate, in the caller's units.

    Attributes:
        values: One for each row; rows at one position share theirs.
        objective: Their mean loss, plus the penalty if there is one.
        lower: No labels can have a smaller objective.
        gap: `objective - lower`.
        converged: Whether the gap is within the tolerance, as a share of the objective.
        average_slope: Of `values`. It never exceeds a budget.
        rounds: Of a hundred steps each.
    """

    values: np.ndarray
    objective: float
    lower: float
    gap: float
    converged: bool
    average_slope: float
    rounds: int


class Relabeller:
    """The programme on one cloud, set up once for any number of budgets or penalties."""

    def __init__(self, cloud: Cloud, loss: Loss) -> None:
        check_choice("loss", loss, ("absolute", "squared"))
        self.cloud, self.power = cloud, 1 if loss == "absolute" else 2
        self.capacity = search.capacity(cloud.search, len(cloud))
        given = cloud.labels[:, 0]
        self.low, self.spread = given.min(), np.ptp(given) or 1.0
        labels = (given - self.low) / self.spread

        order = np.lexsort((labels, cloud.place))
        labels, node = labels[order], cloud.place[order]
        counts = np.bincount(node, minlength=self.capacity)
        first = np.cumsum(counts) - counts
        means = np.bincount(node, labels, self.capacity) / np.maximum(counts, 1)
        size = bucket(len(labels), self.capacity)
        self.loss = (Absolute if loss == "absolute" else Squared)(
            labels=padded(labels, size),
            node=np.pad(node, (0, size - len(node)), constant_values=self.capacity).astype(
                np.int32
            ),
            rank=padded(np.arange(len(node)) - first[node], size).astype(float),
            counts=counts.astype(float),
            means=means,
        )
        medians = sum(labels.take(first + k // 2, mode="clip") for k in (counts - 1, counts)) / 2
        self.start = medians if loss == "absolute" else means
        self.centre = np.median(labels) if loss == "absolute" else labels.mean()
        self.balance = 0.5 / (labels.std() or 1) if loss == "absolute" else 2.0

        self.nearest = cloud.neighbours(primal_dual.SLOTS)
        self.table = np.tile(np.arange(self.capacity, dtype=np.int32), (primal_dual.SLOTS, 1))
        self.table[: self.nearest.shape[1], : len(cloud)] = self.nearest.T

    @cached_property
    def natural_penalty(self) -> float:
        """The one that smooths over about the spacing of the samples."""
        cloud = self.cloud
        spacing = np.median(cloud.weights(np.arange(len(cloud)), self.nearest[:, 0]))
        return float(spacing * cloud.labels.std() ** (self.power - 1))

    def solve(
        self,
        level: float,
        budgeted: bool,
        tolerance: float = TOLERANCE,
        max_rounds: int = MAX_ROUNDS,
    ) -> Relabelling:
        cloud, (question, unit) = self.cloud, self.cloud.question
        slope_unit = self.spread / unit**cloud.samples.geometry.beta
        loss_unit = self.spread**self.power
        own_level = level / slope_unit if budgeted else level * slope_unit / loss_unit
        only_constants = budgeted and level == 0
        programme = primal_dual.Programme(
            question,
            padded(cloud.samples.points, self.capacity),
            np.int32(len(cloud)),
            self.loss,
            *np.array([own_level, self.balance, self.centre]),
        )
        limits = np.float64(tolerance), np.int32(0 if only_constants else max_rounds)
        start = programme, self.table, self.start
        best = cloud.run(primal_dual.solve, *start, *limits, kind=cloud.search, budgeted=budgeted)
        upper = float(best.upper)
        lower = upper if only_constants else min(float(best.lower), upper)
        given = cloud.labels[:, 0]
        return Relabelling(
            values=np.clip(self.low + self.spread * best.z[cloud.place], given.min(), given.max()),
            objective=float(upper * loss_unit),
            lower=float(lower * loss_unit),
            gap=float((upper - lower) * loss_unit),
            converged=upper - lower <= tolerance * upper + ROUNDING**self.power,
            average_slope=float(best.average_slope * slope_unit),
            rounds=max(int(best.rounds), 0),
        )


def _among_wild(
    cloud: Cloud,
    wild: np.ndarray,
    loss: Loss,
    level: float,
    budgeted: bool,
    tolerance: float,
    max_rounds: int,
) -> Relabelling:
    """The loss at `wild` labels would fill the tolerance, so that is narrowed to the others'."""
    given = labels = cloud.labels[:, 0]
    centre = np.median(given)
    if budgeted and loss == "absolute":
        # Labels within the budget span at most twice its rise over the diameter. So beyond that, a
        # label adds a constant to the loss, and can be moved in without changing the optimum.
        span = 2 * level * (2 * cloud.farthest_pair[0]) ** cloud.samples.geometry.beta
        span = max(span, np.abs(given[~wild] - centre).max())
        labels = np.clip(given, centre - span, centre + span)
    sizes = np.abs(labels - centre)
    sizes = (sizes / sizes.max()) ** (1 if loss == "absolute" else 2)
    share = sizes[~wild].sum() / sizes.sum()
    if share < LEAST_SHARE:
        raise RowError(
            "The values in {rows} are so far from the others that the loss would see nothing else. "
            "Correct or drop them, or give a budget with loss='absolute'.",
            np.flatnonzero(wild),
        )
    moved_in = Cloud(cloud.samples, cloud.given, cloud.place, labels[:, None])
    found = Relabeller(moved_in, loss).solve(level, budgeted, tolerance * share, max_rounds)
    constant = float(np.abs(given - labels).mean())
    return found._replace(objective=found.objective + constant, lower=found.lower + constant)


def warn_if_unfinished(found: Relabelling) -> None:
    if not found.converged:
        share = found.gap / found.objective
        message = f"Relabelling stopped after {found.rounds} rounds, with a gap of {share:.2%}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def relabel(
    points: Any,
    values: Any,
    budget: float | None = None,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    penalty: float | None = None,
    loss: Loss = "absolute",
    tolerance: float = TOLERANCE,
    max_rounds: int = MAX_ROUNDS,
) -> Relabelling:
    """Move the values as little as possible to make their average slope small.

    Args:
        points: As for `extend`. Rows may share a position and disagree.
        values: [n], in any unit.
        budget: Minimise the mean loss subject to an average slope of at most this.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        penalty: In place of a budget, minimise mean loss + penalty · average slope.
        loss: |r|, which resists outliers, or r² / 2.
        tolerance: Stop once the gap is this share of the objective.
        max_rounds: Stop then in any case, with a warning.

    Example:
        >>> found = relabel([0, 1, 2, 3, 4], [0, 0, 9, 0, 0], budget=0)
        >>> found.values, found.objective
        (array([0., 0., 0., 0., 0.]), 1.8)
    """
    if (budget is None) == (penalty is None):
        raise ValueError(
            "Give either a budget or a penalty. To have one chosen, use learn.agnostic."
        )
    level = check_number("budget", budget) if penalty is None else check_number("penalty", penalty)
    limits = (
        check_number("tolerance", tolerance, 0, 1),
        int(check_number("max_rounds", max_rounds, 0, 2**31)),
    )
    cloud = Cloud.labelled(points, values, beta, metric, scale, "quiet")
    if (wild := wild_labels(rows_of(cloud), False)).any():
        found = _among_wild(cloud, wild, loss, level, penalty is None, *limits)
    else:
        found = Relabeller(cloud, loss).solve(level, penalty is None, *limits)
    warn_if_unfinished(found)
    return found
