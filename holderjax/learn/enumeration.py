"""The paper's agnostic learner, taken literally. It is exponential, and only a reference."""

import math
from typing import Any, NamedTuple

import numpy as np

from holderjax.engine.checks import check_number
from holderjax.engine.cloud import Cloud
from holderjax.engine.geometry import Metric
from holderjax.extension import Extension
from holderjax.kernels.slopes import ratio
from holderjax.learn.trimming import trimmed_net

MAX_GRID = 10**6
MAX_CANDIDATES = 5000
TOO_LARGE = "Use fewer samples or a larger epsilon, or learn.agnostic, which takes any size."


class CoverReport(NamedTuple):
    """The quantities of Theorem 5.1, in the caller's units.

    Attributes:
        grid_size: The labellings of the first half that were enumerated.
        candidates: [N, half]: a maximal packing of those within the budget.
        training_errors: Of each candidate's function against its own labels: at most epsilon / 4.
        errors: Of each candidate's function on the second half.
        chosen: The candidate with the least.
        gamma: That of the realizable learner.
        selection_bound: With probability 1 - delta, the chosen function's risk exceeds the best
            candidate's by at most this.
    """

    grid_size: int
    candidates: np.ndarray
    training_errors: np.ndarray
    errors: np.ndarray
    chosen: int
    gamma: float
    selection_bound: float


def _slopes(labellings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[labellings, rows], by the definition: there are only a few rows."""
    return np.column_stack(
        [
            ratio(labellings - own[:, None], w, np).max(1)
            for own, w in zip(labellings.T, weights, strict=True)
        ]
    )


def _pack(members: np.ndarray) -> np.ndarray:
    """Greedily, in order: whole-number labellings more than one step apart on average."""
    packing: list[np.ndarray] = []
    while len(members):
        if len(packing) == MAX_CANDIDATES:
            raise ValueError(f"The packing has over {MAX_CANDIDATES:,} members. {TOO_LARGE}")
        packing.append(members[0].copy())
        members = members[np.abs(members - members[0]).sum(1) > members.shape[1]]
    return np.array(packing)


def cover(
    points: Any,
    values: Any,
    budget: float,
    epsilon: float,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    delta: float = 0.05,
    seed: int = 0,
) -> Extension:
    """Cover the smooth labellings of the first half, and keep the one best on the second half.

    It enumerates (4 / epsilon + 1) ** (n // 2) labellings and refuses more than a million, so
    n is at most 13 for epsilon = 1/2. The result's `report` is a `CoverReport`.

    Args:
        points: As for `extend`, in random order.
        values: [n], in any unit.
        budget: The greatest average slope of a labelling.
        epsilon: The excess risk aimed at, as a share of the range of the values.
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        delta: The failure probability of the reported bound.
        seed: Chooses the nets.
    """
    budget, step = check_number("budget", budget), check_number("epsilon", epsilon, 0, 1, "(]") / 4
    delta = check_number("delta", delta, 0, 1, "()")
    whole = Cloud.labelled(points, values, beta, metric, scale, "quiet")
    labels, half, levels = whole.labels[:, 0], len(whole.place) // 2, int(1 / step + 1e-9) + 1
    if not half:
        raise ValueError("Two halves need at least two samples.")
    if half * math.log(levels) > math.log(MAX_GRID) + 1e-9:
        raise ValueError(
            f"There are {levels}^{half} labellings to try, and at most {MAX_GRID:,} can be. "
            f"{TOO_LARGE}"
        )

    # Positions are numbered as rows first meet them, so the first half's come first.
    place = whole.place[:half]
    positions = np.arange(place.max() + 1)
    cloud = Cloud(
        whole.samples.subset(positions, np.zeros(len(positions))),
        whole.given,
        place,
        whole.labels[:half],
    )
    weights, spread = cloud.weights(place[:, None], place), float(np.ptp(labels))
    grid = np.indices([levels] * half, np.int32).reshape(half, -1).T
    members = grid[_slopes(grid * (step * spread), weights).mean(1) <= budget * (1 + 1e-12)]
    candidates = labels.min() + _pack(members if spread else members[:1]) * (step * spread)

    gamma = step / (1 + 2 * budget * weights.max() / (spread or 1))
    first_row = np.unique(place, return_index=True)[1]

    def fit(labelling: np.ndarray, slope: np.ndarray) -> Extension:
        anchors = trimmed_net(cloud, slope, gamma, seed)[1]
        return Extension(cloud.samples.subset(anchors, labelling[first_row[anchors]]))

    slopes = _slopes(candidates, weights)
    predictions = np.array(
        [fit(*each)(whole.given) for each in zip(candidates, slopes, strict=True)]
    )
    misses = predictions[:, half:] - labels[half:]
    errors = abs(misses).mean(1)
    chosen = int(errors.argmin())
    fitted = fit(candidates[chosen], slopes[chosen])
    fitted.report = CoverReport(
        grid_size=len(grid),
        candidates=candidates,
        training_errors=np.abs(predictions[:, :half] - candidates).mean(1),
        errors=errors,
        chosen=chosen,
        gamma=gamma,
        selection_bound=2
        * spread
        * math.sqrt(math.log(2 * len(candidates) / delta) / (2 * (len(labels) - half))),
    )
    return fitted
