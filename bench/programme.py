"""Relabelling with the absolute loss as one full linear programme, solved by HiGHS."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def highs_optimum(
    weights: np.ndarray, labels: np.ndarray, budget: float | None = None, penalty: float = 0
) -> float:
    """`weights` is [n, n] distance ** beta. The variables are labels z, slopes s and losses e."""
    count = len(labels)
    own, other = np.nonzero(~np.eye(count, dtype=bool))
    one = sparse.eye_array(count, format="csr")
    rise, allowed = one[own] - one[other], sparse.diags_array(weights[own, other]) @ one[own]
    mean = np.full((1, count), 1 / count)
    blocks = [
        [rise, -allowed, None],
        [-rise, -allowed, None],
        [one, None, -one],
        [-one, None, -one],
    ]
    limits = [np.zeros(2 * len(own)), labels, -labels]
    if budget is not None:
        blocks.append([None, sparse.csr_array(mean), None])
        limits.append(np.array([budget]))
    cost = np.hstack([0 * mean, penalty * mean, mean])[0]
    bounds = [(None, None)] * count + [(0, None)] * (2 * count)
    result = linprog(
        cost, sparse.block_array(blocks), np.concatenate(limits), bounds=bounds, method="highs"
    )
    if not result.success:
        raise RuntimeError(result.message)
    return float(result.fun)
