"""The three ways from labelled rows to a function, behind one call, and their held-out errors."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_choice
from holderjax.engine.geometry import NORMS, Metric
from holderjax.engine.samples import Samples, ScaleWarning
from holderjax.extension import Extension
from holderjax.learn.dataset import Dataset, pooled
from holderjax.learn.folds import HeldOut
from holderjax.learn.noisy import agnostic
from holderjax.learn.wild import spikes, wild_labels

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
    wild: np.ndarray  # the rows whose labels were set aside


def seed_of(random_state: Any) -> int:
    """From anything that scikit-learn takes."""
    from sklearn.utils import check_random_state

    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def through(data: Dataset, used: np.ndarray | None = None) -> Extension:
    """The PMSE of the weighted mean of the `used` rows at each position, with no warning."""
    points, values, _, rows, place = data.positions
    if used is not None and not used.all():
        values, weights = pooled(data.values, data.weights * used, place)
        points, values, rows = (a[weights > 0] for a in (points, values, rows))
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
        return Trained(through(data), settings, None, np.zeros(len(data), bool))
    if settings.method == "relabel":
        function = _relabelled(data, settings)
        settings = replace(settings, budget=function.report.budget)
        return Trained(function, settings, None, wild_labels(data, False))
    from holderjax.learn.boosting.fitting import fit_boosted  # optax is slow to import

    wild = wild_labels(data, settings.learn_metric)
    model, held_out = fit_boosted(data, wild, settings.learn_metric, settings.seed)
    if (lone := spikes(lambda: measured(data, model), held_out, wild)).any():
        wild = wild | lone
        model, held_out = fit_boosted(data, wild, settings.learn_metric, settings.seed)
    return Trained(model, settings, held_out, wild)


def measured(data: Dataset, function: Any) -> Dataset:
    """The rows, in the metric that the function uses."""
    if not (learnt := getattr(function, "learnt", None)):
        return data
    geometry = replace(data.geometry, scale=np.ones(data.geometry.dim))
    return replace(
        data, points=learnt.image(learnt.features.bounded(data.points)), geometry=geometry
    )
