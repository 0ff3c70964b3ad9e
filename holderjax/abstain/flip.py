"""FLIP oracles that run on the host: halfspaces by MILP, and any scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from holderjax.abstain.contract import Response, Space
from holderjax.abstain.tables import require_members

MOST_BINARIES = 2000
SECONDS_A_CALL = 20  # the bound of an unfinished MILP still holds


def flip_weights(probability: np.ndarray, training: int, copies: bool = False) -> np.ndarray:
    """For the training rows, then the flipped test rows. `copies` are the paper's whole numbers."""
    count = len(probability)
    if copies:
        return np.r_[np.full(training, 4 * count**2), np.floor(3 * count * (1 - probability))]
    return np.r_[np.full(training, count + 1), 1 - probability]


@dataclass(frozen=True, kw_only=True)
class EstimatorSpace(Space):
    """A fit is no exact minimiser, so its value is taken for the bound."""

    estimator: Any
    points: np.ndarray  # training rows, then test rows
    labels: np.ndarray  # theirs, the test rows' flipped
    errors: float
    certified: ClassVar[bool] = False
    on_host: ClassVar[bool] = True

    def oracle(self, probability: np.ndarray) -> Response:
        from sklearn.base import clone

        training = len(self.labels) - len(probability)
        losses, weights = np.zeros(len(probability)), flip_weights(probability, training)
        # With an allowance, lighter training rows let a fit trade errors for flips.
        for weight in np.geomspace(weights[0], 0.25, 6 if self.errors else 1):
            weights[:training] = weight
            model = clone(self.estimator).fit(self.points, self.labels, sample_weight=weights)
            agrees = model.predict(self.points) == self.labels
            fits = np.count_nonzero(~agrees[:training]) <= self.errors
            if fits and (1 - probability) @ (agrees[training:] - losses) > 0:
                losses = agrees[training:].astype(float)
        return Response(losses, np.mean((1 - probability) * losses))


def estimator_fields(
    training: np.ndarray, labels: np.ndarray, test: np.ndarray, errors: float, estimator: Any
) -> tuple[np.ndarray, dict[str, Any]]:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    if not (hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")):
        raise ValueError(
            "model must be the name of a class, or a classifier that takes sample_weight."
        )
    weights = flip_weights(np.ones(len(test)), len(training))[: len(training)]
    model = clone(estimator).fit(training, labels, sample_weight=weights)
    require_members(np.sum(model.predict(training) != labels), errors)
    predicted = model.predict(test).astype(bool)
    rows = {"points": np.vstack([training, test]), "labels": np.r_[labels, ~predicted]}
    return predicted, {"estimator": estimator, "errors": errors, **rows}


def _most_satisfied(
    sides: np.ndarray, worth: np.ndarray, training: int, errors: float, margin: float
) -> Any:
    """Choose rows with sides @ theta >= margin: most `worth`, and all but `errors` of training."""
    count, dim = sides.shape
    big = np.abs(sides).sum(1) + margin
    chosen = LinearConstraint(sparse.hstack([sides, sparse.diags(-big)]), margin - big)
    enough = LinearConstraint(np.r_[np.zeros(dim), np.arange(count) < training], training - errors)
    binary = np.r_[np.zeros(dim), np.ones(count)]
    return milp(
        np.r_[np.zeros(dim), -worth],
        constraints=[chosen, enough],
        integrality=binary,
        bounds=Bounds(binary - 1, 1),
        options={"time_limit": SECONDS_A_CALL, "mip_rel_gap": 1e-6},
    )


@dataclass(frozen=True, kw_only=True)
class HalfspaceSpace(Space):
    sides: np.ndarray  # training rows times their signs, then test rows times the flipped ones
    errors: float
    margin: float
    on_host: ClassVar[bool] = True

    def oracle(self, probability: np.ndarray) -> Response:
        count, training = len(probability), len(self.sides) - len(probability)
        worth = np.r_[np.zeros(training), 1 - probability]
        found = _most_satisfied(self.sides, worth, training, self.errors, self.margin)
        if found.x is None:
            return Response(np.zeros(count), worth.sum() / count)
        losses = found.x[-count:].round()
        return Response(losses, max(-found.mip_dual_bound, worth[training:] @ losses) / count)


def halfspace_fields(
    training: np.ndarray, labels: np.ndarray, test: np.ndarray, errors: float, margin: float
) -> tuple[np.ndarray, dict[str, Any]]:
    """Of the halfspaces with fewest errors, one of widest margin predicts."""
    if len(test) + len(training) * bool(errors) > MOST_BINARIES:
        raise ValueError(
            f"Halfspaces are solved exactly, for at most {MOST_BINARIES:,} test rows (and training "
            "rows, with errors). Use stumps, or a linear scikit-learn classifier."
        )
    spread = np.where(np.ptp(training, axis=0) > 0, training.std(0), 1)
    lifted, queries = (
        np.c_[(a - training.mean(0)) / spread, np.ones(len(a))] for a in (training, test)
    )
    sides, dim = lifted * (2 * labels - 1)[:, None], lifted.shape[1]
    kept = _most_satisfied(sides, np.ones(len(sides)), 0, 0, margin).x[dim:] > 0.5
    require_members(np.sum(~kept), errors)
    slack = np.c_[-sides[kept], np.ones(kept.sum())]
    widest = linprog(-np.eye(dim + 1)[-1], slack, np.zeros(len(slack)), bounds=(-1, 1)).x[:-1]
    predicted = queries @ widest > 0
    flipped = queries * np.where(predicted, -1, 1)[:, None]
    return predicted, {"sides": np.vstack([sides, flipped]), "errors": errors, "margin": margin}
