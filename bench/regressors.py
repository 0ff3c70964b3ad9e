"""The regressor's peers, each tuned on its training rows. Each returns its `predict`."""

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold

Predict = Callable[[np.ndarray], np.ndarray]
NEIGHBOURS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


def _weighted_neighbours(x: np.ndarray, y: np.ndarray, powers: tuple[float, ...]) -> Predict:
    """The count and the power of the distance are chosen by leave-one-out."""
    tree = KDTree(x)

    def mean(distances: np.ndarray, rows: np.ndarray, k: int, power: float) -> np.ndarray:
        near, weights = y[rows[:, :k]], (distances[:, :k] + 1e-9) ** -power
        return np.average(near, axis=1, weights=weights)

    distances, rows = tree.query(x, NEIGHBOURS[-1] + 1)
    others = np.argsort(rows == np.arange(len(x))[:, None], axis=1, kind="stable")
    left_out = [np.take_along_axis(a, others, 1) for a in (distances, rows)]
    k, power = min(
        itertools.product(NEIGHBOURS, powers),
        key=lambda choice: np.mean((mean(left_out[0], left_out[1], *choice) - y) ** 2),
    )

    def predict(queries: np.ndarray) -> np.ndarray:
        distances, rows = tree.query(queries, range(1, k + 1))
        return mean(distances, rows, k, power)

    return predict


def nearest_neighbours(x: np.ndarray, y: np.ndarray) -> Predict:
    return _weighted_neighbours(x, y, (0,))


def inverse_distance(x: np.ndarray, y: np.ndarray) -> Predict:
    return _weighted_neighbours(x, y, (1, 2, 3, 4))


def thin_plate(x: np.ndarray, y: np.ndarray) -> Predict:
    """The smoothing is chosen by leave-one-out, which one eigendecomposition gives."""
    # Its linear part needs features of full rank.
    _, sizes, axes = np.linalg.svd(x - x.mean(0), full_matrices=False)
    basis = axes[sizes > 1e-8 * sizes[0]].T
    x = x @ basis
    distance = cdist(x, x)
    beyond_planes = np.linalg.qr(np.c_[np.ones(len(x)), x], "complete")[0][:, x.shape[1] + 1 :]
    spectrum, modes = np.linalg.eigh(beyond_planes.T @ xlogy(distance**2, distance) @ beyond_planes)
    modes = beyond_planes @ modes

    def error(smoothing: float) -> float:
        inverse = 1 / (spectrum + smoothing)
        return np.mean((modes @ (inverse * (y @ modes)) / (modes**2 @ inverse)) ** 2)

    fitted = RBFInterpolator(x, y, smoothing=min(np.logspace(-6, 3, 28), key=error))
    return lambda queries: fitted(queries @ basis)


def gaussian_process(x: np.ndarray, y: np.ndarray) -> Predict:
    """Matérn 3/2 with a length scale a feature, plus noise, by likelihood. Small sets restart."""
    kernel = ConstantKernel() * Matern(np.ones(x.shape[1]), nu=1.5) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=3 * (len(x) < 500), random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(x, y).predict


def random_forest(x: np.ndarray, y: np.ndarray) -> Predict:
    """The share of features and the size of a leaf are chosen by out-of-bag error."""
    forests = (
        RandomForestRegressor(
            200, max_features=share, min_samples_leaf=leaf, oob_score=True, random_state=0
        ).fit(x, y)
        for share, leaf in itertools.product((0.34, 0.67, 1.0), (1, 5))
    )
    return max(forests, key=lambda forest: forest.oob_score_).predict


def gradient_boosting(x: np.ndarray, y: np.ndarray) -> Predict:
    """The size of a tree and their number are chosen by 3-fold cross-validation."""

    def model(leaves: int, trees: int) -> Any:
        return HistGradientBoostingRegressor(
            learning_rate=0.08, max_iter=trees, max_leaf_nodes=leaves, min_samples_leaf=5
        )

    errors = {
        leaves: sum(
            np.square([*model(leaves, 500).fit(x[a], y[a]).staged_predict(x[b])] - y[b]).sum(1)
            for a, b in KFold(3, shuffle=True, random_state=0).split(x)
        )
        for leaves in (4, 16)
    }
    leaves = min(errors, key=lambda size: np.min(errors[size]))
    return model(leaves, int(np.argmin(errors[leaves])) + 1).fit(x, y).predict


PEERS = {
    "kNN": nearest_neighbours,
    "IDW": inverse_distance,
    "TPS": thin_plate,
    "GP": gaussian_process,
    "RF": random_forest,
    "GB": gradient_boosting,
}
