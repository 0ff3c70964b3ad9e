"""Version spaces of linear functions: an ellipsoid of coefficients, within a ball or not."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from holderjax.abstain.contract import Response, Space, finite_rows, in_float64, training_and_test
from holderjax.abstain.factored import weighted_gram
from holderjax.abstain.theory import paper_radius
from holderjax.abstain.trust_region import on_ball
from holderjax.abstain.two_ellipsoids import maximise
from holderjax.engine.checks import Array, check_choice, check_number, require_memory
from holderjax.engine.geometry import check_geometry
from holderjax.learn.dataset import Dataset
from holderjax.learn.screened import tamed
from holderjax.learn.wild import wild_labels

FLAT = 1e-9  # a direction in which the training rows spread less, relatively, is unseen


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class EllipsoidSpace(Space):
    """The losses are (rows @ v)², for |v| <= 1."""

    rows: Array
    solver: ClassVar[str] = "factored"

    def oracle(self, probability: Array) -> Response:
        spectrum, axes = jnp.linalg.eigh(weighted_gram(self.rows, probability))
        return Response((self.rows @ axes[:, -1]) ** 2, spectrum[-1])

    def worst_losses(self) -> Array:
        return (self.rows**2).sum(1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class TwoEllipsoidSpace(Space):
    """The losses are (rows @ v)², for v in a ball and in an ellipsoid."""

    rows: Array
    ball: tuple[Array, Array, Array]
    ellipsoid: tuple[Array, Array, Array]

    def _worst(self, gram: Array) -> Any:
        return maximise((gram, jnp.zeros(len(gram)), jnp.zeros(())), self.ball, self.ellipsoid)

    def oracle(self, probability: Array) -> Response:
        found = self._worst(weighted_gram(self.rows, probability))
        return Response((self.rows @ found.point) ** 2, found.bound)

    def worst_losses(self) -> Array:
        return jax.lax.map(lambda row: self._worst(jnp.outer(row, row)).bound, self.rows)


def _design(
    training: np.ndarray, test: np.ndarray, intercept: bool, quadratic: bool, free: bool
) -> list[np.ndarray]:
    """If `free`, only the span of the features matters, so they are centred and scaled."""
    first, second = np.triu_indices(training.shape[1] * quadratic)
    size = 16 * (len(training) + len(test)) * len(first)
    require_memory(size, "Quadratic features", "Use fewer features, or the linear ones.")
    centre = np.median(training, axis=0) * (free and intercept)
    extent = np.abs(training - centre).max(0)
    scale = 1 / np.where(extent > 0, extent, 1) if free else 1

    def features(rows: np.ndarray) -> np.ndarray:
        result = np.ones((len(rows), rows.shape[1] + len(first) + intercept))
        plain = np.subtract(rows, centre, out=result[:, : rows.shape[1]])
        plain *= scale
        result[:, rows.shape[1] :][:, : len(first)] = plain[:, first] * plain[:, second]
        return result

    return [features(training), features(test)]


def _solve(training: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, a map [d, rank] that whitens the rows, and their axes, the seen first."""
    factor = np.linalg.qr(np.column_stack([training, labels]), "r")
    left, sizes, axes = np.linalg.svd(factor[:, :-1])
    rank = int(np.count_nonzero(sizes > FLAT * sizes[0]))
    if not rank:
        raise ValueError("Every training feature is 0, and there is no intercept to fit.")
    whiten = axes[:rank].T / sizes[:rank]
    return whiten @ (factor[:, -1] @ left[:, :rank]), whiten, axes


def least_squares(quadratic: bool, data: Dataset, queries: np.ndarray) -> np.ndarray:
    """The prediction alone, from all these rows."""
    training, test = _design(data.points, queries, True, quadratic, True)
    return test @ _solve(training, data.values)[0]


def _confidence_radius(residual: np.ndarray, rank: int, delta: float, noise: float | None) -> float:
    count = len(residual)
    if noise is not None:
        return check_number("noise", noise) ** 2 * special.chdtri(rank, delta) / count
    if count <= rank:
        raise ValueError(
            f"{count} training rows cannot show the noise of {rank} coefficients. Give more rows, "
            "or `noise`, or a `radius`."
        )
    variance = residual @ residual / (count - rank)
    return rank * variance * special.fdtri(rank, count - rank, 1 - delta) / count


def linear_space(
    X: Any,
    y: Any,
    X_test: Any,
    *,
    radius: float | Literal["confidence", "sandwich", "paper", "paper-safe"] = "confidence",
    delta: float = 0.05,
    noise: float | None = None,
    norm_bound: float | None = None,
    quadratic: bool = False,
    intercept: bool = True,
) -> Space:
    """The linear functions near the least-squares fit, under the squared loss.

    It covers the error of estimation, and not that of the model. Training rows with a wild cell or
    label are left out, since one alone would decide the fit.

    Args:
        X: Training rows [m, d].
        y: Their labels.
        X_test: Test rows [n, d].
        radius: The mean squared distance from the fit, on the training rows, that is allowed.
            "confidence" gives the classical confidence ellipsoid, and "sandwich" the HC3 one for
            noise of unequal variance. "paper" is that of Lemma 12, which declines nearly always,
            and "paper-safe" the same with corrected constants.
        delta: The chance allowed that the truth is outside.
        noise: Its standard deviation, if it is known.
        norm_bound: On the coefficients, the intercept among them, as in the paper.
        quadratic: Add the squares and products of the features.
        intercept: Add a constant feature.
    """
    labels, delta = finite_rows(y, "y").ravel(), check_number("delta", delta, 0, 1, "()")
    points, queries = training_and_test(X, len(labels), X_test)
    geometry = check_geometry(points, None, 1, "euclidean", None)
    data = Dataset(points, labels, np.ones(len(labels)), geometry)
    data = tamed(data, wild_labels(data, True))[0]
    labels = data.values
    training, test = _design(data.points, queries, intercept, quadratic, norm_bound is None)
    count, dim = training.shape
    coefficients, whiten, axes = _solve(training, labels)
    rank = whiten.shape[1]
    if norm_bound is not None:
        limit = check_number("norm_bound", norm_bound, ends="()")
        if np.linalg.norm(coefficients) > limit:
            gram, pull = training.T @ training, labels @ training
            coefficients = limit * in_float64(on_ball, -limit * gram, pull)[0]
    residual = labels - training @ coefficients

    kind = "linear in the features" + ", their squares and products" * quadratic
    assumption = f"The mean of y is {kind}, on the test rows too"
    if not isinstance(radius, str):
        reach = check_number("radius", radius)
        assumption += ", and within the given radius of the fit."
    elif radius in ("paper", "paper-safe"):
        unit = 1 if np.abs(labels).max() <= 1 else np.ptp(labels) / 2
        reach = unit**2 * paper_radius(count, delta, safe=radius == "paper-safe")
        assumption += ", and is bounded as the labels are."
    else:
        check_choice("radius", radius, ("confidence", "sandwich", "paper", "paper-safe"))
        reach = _confidence_radius(residual, rank, delta, noise)
        errors = "independent" if radius == "sandwich" else "independent Gaussian, of one variance"
        assumption += f", and the noise is {errors}. Then it holds {1 - delta:.1%} of the time."
    root = np.sqrt(count * reach) * whiten  # takes the unit ball to the ellipsoid
    if radius == "sandwich":
        basis = training @ whiten
        deleted = residual / np.maximum(1 - (basis**2).sum(1), 1e-6)
        quantile = rank * special.fdtri(rank, max(count - rank, 1), 1 - delta)
        root = np.sqrt(quantile) * whiten @ np.linalg.qr(basis * deleted[:, None], "r").T

    common: dict[str, Any] = {"prediction": test @ coefficients, "assumption": assumption}
    if norm_bound is None:
        rows, unbounded = test @ root, None
        if rank < dim:
            unbounded = np.abs(test @ axes[rank:].T).max(1) > 100 * FLAT * np.abs(test).max(1)
            rows[unbounded] = 0
        return EllipsoidSpace(rows=rows, unbounded=unbounded, **common)
    # A little of the ball keeps the ellipsoid bounded, and only enlarges the space.
    inverse = np.linalg.pinv(root if root.any() else FLAT * limit * axes[:rank].T)
    shape = inverse.T @ inverse + FLAT * np.eye(dim) / (4 * limit**2)
    ball = np.eye(dim), 2 * coefficients, np.float64(coefficients @ coefficients - limit**2)
    ellipsoid = shape, np.zeros(dim), np.float64(-1 - FLAT)
    return TwoEllipsoidSpace(rows=test, ball=ball, ellipsoid=ellipsoid, **common)
