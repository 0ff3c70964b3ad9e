"""Experiments that time slopes, nets and relabelling beside their peers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import holderjax as hj
from bench import reference, workloads
from bench.claims import Record
from bench.measure import peak_megabytes, require, steady, timed
from bench.programme import highs_optimum

CHECKED = 50


def slopes_and_nets(figure: Figure, samples: int, kinds: list[str], radii: list[float]) -> Record:
    """From raw arrays, against building a KDTree and finding 8 neighbours of each sample."""
    results = {}

    def record(name: str, points: np.ndarray, call: Callable[[], Any]) -> Any:
        peer = steady(lambda: KDTree(points).query(points, 8, workers=-1))[1]
        first, seconds, result = steady(call)
        results[name] = {
            "first_s": first,
            "steady_s": seconds,
            "kdtree_s": peer,
            "time_ratio": seconds / peer,
        }
        return result

    for kind in kinds:
        points, values = workloads.synthetic(kind, samples, 2)
        found = record(f"smoothness, {kind}", points, partial(hj.smoothness, points, values))
        want = reference.pmse(points, values, points[:CHECKED])[1]
        require(
            np.allclose(found.pointwise[:CHECKED], want, rtol=1e-5, atol=0),
            "the slopes match float64",
        )
    for radius in radii:
        centres = KDTree(
            points[record(f"net, radius {radius:g}", points, partial(hj.net, points, radius))]
        )
        require(
            centres.query(points, workers=-1)[0].max() <= radius
            and not centres.query_pairs(radius),
            "the net covers and packs",
        )
    axes = figure.subplots()
    axes.barh(list(results), [result["time_ratio"] for result in results.values()])
    axes.set(xlabel="time, as a multiple of KDTree's", title=f"{samples:,} samples in the plane")
    return results


def relabelling(figure: Figure, sizes: list[int], highs_up_to: int) -> Record:
    """To a gap of 1% on a noisy step, with the true function's average slope as the budget."""
    results = {}
    for size in sizes:
        points, truth, labels = workloads.noisy_step(size, 2, noise=0.1)
        budget = hj.smoothness(points, truth).mean
        first, seconds, found = steady(
            partial(hj.learn.relabel, points, labels, budget), 1 + 2 * (size <= highs_up_to)
        )
        require(
            found.converged and hj.smoothness(points, found.values).mean <= budget * (1 + 1e-5),
            "the labels are feasible and near the optimum",
        )
        result = {
            "first_s": first,
            "steady_s": seconds,
            "rounds": found.rounds,
            "peak_mb": peak_megabytes(),
        }
        if size <= highs_up_to:
            highs_s, optimum = timed(partial(highs_optimum, cdist(points, points), labels, budget))
            require(
                found.lower - 1e-9 <= optimum <= found.objective + 1e-9,
                "the bounds hold the optimum",
            )
            result |= {"highs_s": highs_s, "times_faster": highs_s / seconds}
        results[str(size)] = result
    axes = figure.subplots()
    for field, label in (("steady_s", "holderjax"), ("highs_s", "HiGHS, full programme")):
        known = {int(size): result[field] for size, result in results.items() if field in result}
        axes.loglog(list(known), list(known.values()), "o-", label=label)
    axes.set(xlabel="samples", ylabel="seconds")
    axes.legend()
    return results
