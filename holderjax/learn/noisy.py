"""The agnostic learner for real use: relabel, then learn from the new labels."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.engine.host.workers import in_parallel
from holderjax.extension import Extension
from holderjax.learn.dataset import rows_of
from holderjax.learn.folds import FOLDS, random_folds
from holderjax.learn.relabelling import Loss, Relabeller, Relabelling, warn_if_unfinished
from holderjax.learn.trimming import RealizableReport, check_gamma, fit_exact
from holderjax.learn.wild import mended, wild_labels

ENOUGH_HELD_OUT = 5000  # further folds are skipped once this many positions have been
# Penalties are tried in place of budgets, since they have a natural unit. The search starts from 1.
STRENGTHS = (0, 0.1, 0.3, 0.6, 1, 1.4, 2, 3, 5, 8, 13, 20, 35)


class AgnosticReport(NamedTuple):
    """In the caller's units.

    Attributes:
        budget: The average slope allowed: as given, or as cross-validation chose.
        relabelling: The new labels, with their certificate.
        fit: The report of the realizable learner on those labels.
        error: The mean absolute error on the original labels.
        error_bound: What `error` can never exceed.
        validation: If the budget was chosen: [tried, 2] budgets and their held-out mean absolute
            errors, or root mean squares for the squared loss.
    """

    budget: float
    relabelling: Relabelling
    fit: RealizableReport
    error: float
    error_bound: float
    validation: np.ndarray | None


def _by_position(cloud: Cloud, values: np.ndarray) -> np.ndarray:
    result = np.empty(len(cloud))
    result[cloud.place] = values
    return result


def _held_out(
    cloud: Cloud, held: np.ndarray, relabeller: Relabeller, strength: float
) -> tuple[float, np.ndarray]:
    """The average slope that a strength leads to, and its errors on the positions `held` out."""
    found, training = (
        relabeller.solve(strength * relabeller.natural_penalty, False),
        relabeller.cloud,
    )
    fitted = Extension(
        training.samples.subset(np.arange(len(training)), _by_position(training, found.values))
    )
    rows = held[cloud.place]
    return found.average_slope, fitted(cloud.given[rows]) - cloud.labels[rows, 0]


def _cross_validate(cloud: Cloud, loss: Loss, seed: int) -> np.ndarray:
    """[tried, 3]: strength, mean budget and held-out error, walking downhill in the error."""
    # Rows at one position stay together, or they would predict one another.
    fold = random_folds(len(cloud), seed, ENOUGH_HELD_OUT)
    masks = [fold == k for k in range(fold.max() + 1)]
    folds = [(held, Relabeller(cloud.subset(~held), loss)) for held in masks]
    power, scores = folds[0][1].power, {}
    waiting = {0, STRENGTHS.index(1)}
    while waiting:
        trials = [(*one, STRENGTHS[step]) for step in waiting for one in folds]
        runs = in_parallel(lambda trial: _held_out(cloud, *trial), trials)
        for step in waiting:
            budgets, errors = zip(*islice(runs, len(folds)), strict=True)
            error = np.mean(np.abs(np.concatenate(errors)) ** power) ** (1 / power)
            scores[step] = STRENGTHS[step], np.mean(budgets), error
        best = min((step for step in scores if step), key=lambda step: scores[step][2])
        waiting = {best - 1, best + 1} & set(range(len(STRENGTHS))) - set(scores)
    return np.array(sorted(scores.values()))


def agnostic(
    points: Any,
    values: Any,
    budget: float | None = None,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    loss: Loss = "absolute",
    gamma: float | None = 0.0,
    seed: int = 0,
) -> Extension:
    """Learn from noisy samples: `relabel`, then extend the new labels.

    A wild label is first replaced by the median of its neighbours'. The result's `report` is an
    `AgnosticReport`.

    Args:
        points: As for `extend`. Rows may share a position and disagree.
        values: [n], in any unit.
        budget: The average slope of the new labels. By default, cross-validation chooses it.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        loss: As for `relabel`.
        gamma: As for `realizable`. The default, 0, extends all the new labels, which predicts
            best. The bound on the average slope away from the samples needs more than 0.
        seed: Chooses the folds and the net.
    """
    cloud = Cloud.labelled(points, values, beta, metric, scale, "quiet")
    labels, data = cloud.labels[:, 0], rows_of(cloud)
    if (wild := wild_labels(data, False)).any():
        cloud = Cloud(cloud.samples, cloud.given, cloud.place, mended(data, wild)[:, None])
    gamma, validation = check_gamma(gamma, len(cloud.place)), None
    if budget is None and len(cloud) < FOLDS:
        raise ValueError(
            f"Cross-validation needs samples at {FOLDS} positions or more. Give a budget."
        )
    budget = None if budget is None else check_number("budget", budget)
    relabeller = Relabeller(cloud, loss)
    if budget is None:
        tried = _cross_validate(cloud, loss, seed)
        validation = tried[:, 1:]
        found = relabeller.solve(tried[tried[:, 2].argmin(), 0] * relabeller.natural_penalty, False)
        budget = found.average_slope
    else:
        found = relabeller.solve(budget, True)
    warn_if_unfinished(found)
    fitted = fit_exact(cloud, _by_position(cloud, found.values), gamma, seed)
    moved = float(np.abs(found.values - labels).mean())
    error = float(np.abs(fitted(cloud.given) - labels).mean()) if gamma else moved
    fitted.report = AgnosticReport(
        budget, found, fitted.report, error, moved + fitted.report.error_bound, validation
    )
    return fitted
