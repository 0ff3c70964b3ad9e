"""The three ways from labelled rows to a function, behind one call, and their held-out errors."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_choice
from holderjax.engine.geometry import NORMS, Metric
from holderjax.engine.samples import Samples, ScaleWarning
from holderjax.extension import Extension
from holderjax.learn.dataset import Dataset, HeldOut, random_folds
from holderjax.learn.noisy import agnostic

if TYPE_CHECKING:
    from holderjax.learn.boosting.model import Boosted

METHODS = ("exact", "relabel", "boosted")


@dataclass(frozen=True)
class Settings:
    method: str = "boosted"
    learn_metric: bool = True  # only where `can_learn`
    budget: float | None = None
    loss: Any = "squared"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("loss", self.loss, ("squared", "absolute"))


def can_learn(metric: Metric, scale: Any) -> bool:
    """A metric is learnt only for a norm whose scale the caller has left open."""
    return scale is None and metric in NORMS


class Trained(NamedTuple):
    function: "Extension | Boosted"
    settings: Settings  # with the budget that was chosen, so that a refit need not search again
    held_out: HeldOut | None  # if training gave it


def through(data: Dataset) -> Extension:
    """The PMSE of the weighted mean at each position, with no warning about repeats."""
    points, values, _, rows, _ = data.positions
    return Extension(Samples(points, values[:, None], rows, data.geometry, True, False, False))


def _relabelled(data: Dataset, settings: Settings) -> Extension:
    if np.ptp(data.weights):
        raise ValueError(
            "Relabelling takes no sample weights but 0 and one other. Repeat the rows instead, or "
            "use the boosted method."
        )
    with warnings.catch_warnings(action="ignore", category=ScaleWarning):  # given once already
        return agnostic(
            data.points,
            data.values,
            settings.budget,
            loss=settings.loss,
            seed=settings.seed,
            **data.geometry.options,
        )


def train(data: Dataset, settings: Settings) -> Trained:
    if settings.method == "exact":
        return Trained(through(data), settings, None)
    if settings.method == "relabel":
        function = _relabelled(data, settings)
        return Trained(function, replace(settings, budget=function.report.budget), None)
    from holderjax.learn.boosting.fitting import fit_boosted  # optax is slow to import

    model, held_out = fit_boosted(data, settings.learn_metric, settings.seed)
    return Trained(model, settings, held_out)


def row_folds(data: Dataset, seed: int, **enough: float) -> np.ndarray:
    """Random folds. Rows at one position stay together, or they would predict one another."""
    return random_folds(len(data.positions.points), seed, **enough)[data.positions.place]


def hold_out(
    data: Dataset, fold: np.ndarray, fit: Callable[[Dataset], Callable[[np.ndarray], np.ndarray]]
) -> HeldOut:
    errors = np.full(len(data), np.nan)
    for number in range(fold.max() + 1):
        training, queries = data.split(held := fold == number)
        errors[held] = data.values[held] - fit(training)(queries)
    return HeldOut(fold, errors)
