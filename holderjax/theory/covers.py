"""Covering numbers of whole spaces, in logarithms, since they overflow a float."""

import math
from collections.abc import Callable

from holderjax.engine.checks import check_choice, check_number

LogCover = Callable[[float], float]  # ln t -> ln of an upper bound on N(t)


def cube(dim: int, metric: str = "euclidean") -> LogCover:
    """The unit cube, covered by a regular grid of balls.

    Example:
        >>> round(math.exp(cube(2, "chebyshev")(math.log(0.1))))
        25
    """
    check_number("dim", dim, 1)
    check_choice("metric", metric, ("euclidean", "manhattan", "chebyshev"))
    diagonal = {"euclidean": math.sqrt(dim), "manhattan": dim, "chebyshev": 1}[metric]

    def log_cover(log_radius: float) -> float:
        per_side = math.log(diagonal / 2) - log_radius
        if per_side < 20:  # beyond, rounding up changes nothing that matters
            per_side = math.log(max(math.ceil(math.exp(per_side) * (1 - 1e-12)), 1))
        return dim * per_side

    return log_cover
