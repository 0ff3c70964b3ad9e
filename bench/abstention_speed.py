"""The abstention solvers beside SCIP, ellalgo, a least-squares fit and the PMSE."""

import importlib.util
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import holderjax as hj
from bench import workloads
from bench.claims import Record
from bench.measure import in_new_process, peak_megabytes, require, steady, timed
from holderjax import abstain

COST = 0.25


def hard_instances(dim: int) -> Iterator[tuple[Any, float]]:
    """Those of Burer and Anstreicher, each with its maximum."""
    stored = np.load(workloads.data_folder() / "cdt" / "burer_anstreicher_212.npz")
    for q, c, h, least in zip(
        *(stored[f"{name}{dim}"] for name in ("Q", "c", "H", "opt")), strict=True
    ):
        ball, other = ((shape, np.zeros(dim), -(dim**2)) for shape in (np.eye(dim), np.diag(h)))
        yield ((-q, -c, 0), ball, other), -least


def _scip(problem: Any, seconds: float) -> float:
    from pyscipopt import Model, quicksum

    model, dim = Model(), len(problem[0][1])
    model.hideOutput()
    model.setParams({"limits/gap": 1e-6, "limits/time": seconds})
    reach = dim / np.sqrt(np.maximum(problem[2][0].diagonal(), 1))
    x, height = [model.addVar(lb=-r, ub=r) for r in reach], model.addVar(lb=None)
    for (a, b, c), floor in zip(problem, (height, None, None), strict=True):
        terms = (
            quicksum(a[i, j] * x[i] * x[j] for i, j in np.argwhere(a))
            + quicksum(map(operator.mul, b, x))
            + c
        )
        model.addCons(terms <= 0 if floor is None else terms >= floor)
    model.setObjective(height, "maximize")
    return timed(model.optimize)[0]


def two_ellipsoids(
    figure: Figure, dims: list[int], scip_dims: list[int], scip_seconds: float
) -> Record:
    """Medians. A SCIP run that is cut short counts only the time that it had."""
    results, axes = {}, figure.subplots()
    for dim in dims:
        problems, best = zip(*hard_instances(dim), strict=True)
        first = timed(partial(abstain.cdt, *problems[0]))[0]
        seconds, found = zip(
            *(timed(partial(abstain.cdt, *problem)) for problem in problems), strict=True
        )
        gap = max(one.gap / abs(value) for one, value in zip(found, best, strict=True))
        require(gap <= 1e-6, "every instance closes")
        result = {"first_s": first, "median_s": np.median(seconds), "worst_gap": gap}
        if dim in scip_dims and importlib.util.find_spec("pyscipopt"):
            peer = np.array([_scip(problem, scip_seconds) for problem in problems])
            result |= {"scip_s": np.median(peer), "times_faster": np.median(peer / seconds)}
        results[str(dim)] = result
        axes.ecdf(seconds, label=f"d = {dim}")
    axes.set(xscale="log", xlabel="seconds")
    axes.legend()
    return results


def _shifted(rows: int, dim: int) -> tuple[np.ndarray, ...]:
    """Gaussian rows, 30% of the test ones moved far."""
    rng = np.random.default_rng(0)
    training, test = rng.normal(size=(20 * dim, dim)), rng.normal(size=(rows, dim))
    test[: rows * 3 // 10] += 6 / dim**0.5
    return training, training.sum(1) / dim + rng.normal(size=len(training)), test


def _ellalgo(rows: np.ndarray, gap: float) -> float:
    """The same cuts and the same test for stopping, on ellalgo's ellipsoid."""
    from ellalgo.ell import Ell

    count = len(rows)
    body, least, lower = Ell(count / 4, np.full(count, 0.5)), COST, 0.0
    while least - lower > gap:
        centre = body.xc()
        worst = np.abs(centre - 0.5).argmax()
        if (excess := abs(centre[worst] - 0.5) - 0.5) > 0:
            normal = np.zeros(count)
            normal[worst] = np.sign(centre[worst] - 0.5)
            body.update_bias_cut((normal, excess))
            continue
        spectrum, axes = np.linalg.eigh((rows.T * (1 - centre)) @ rows / count)
        value = COST * centre.mean() + spectrum[-1]
        least = min(least, value)
        body.update_bias_cut(((COST - (rows @ axes[:, -1]) ** 2) / count, value - least))
        lower = max(lower, min(value - body.tsq() ** 0.5, least))
    return least


def ellipsoid_method(figure: Figure, sizes: list[int], gap: float) -> Record:
    """To an absolute `gap`, on the eigenvalue oracle in five dimensions. ellalgo runs the first."""
    results = {}
    for size in sizes:
        space: Any = abstain.linear_space(*_shifted(size, 4))
        solve = partial(abstain.mma, space, COST, tolerance=gap / COST)
        solve("ellipsoid", max_calls=1)
        seconds, paper = timed(partial(solve, "ellipsoid"))
        _, default_s, default = steady(solve)
        require(
            paper.converged and default.converged and abs(paper.upper - default.upper) <= gap,
            "the solvers agree",
        )
        result = {
            "ellipsoid_s": seconds,
            "default_s": default_s,
            "default_times_faster": seconds / default_s,
        }
        if size == sizes[0] and importlib.util.find_spec("ellalgo"):
            peer, value = timed(partial(_ellalgo, space.rows, gap))
            require(abs(value - paper.upper) <= gap, "ellalgo agrees")
            result |= {"ellalgo_s": peer, "times_faster_than_ellalgo": peer / seconds}
        results[str(size)] = result
    figure.subplots().loglog(
        sizes, [[r["ellipsoid_s"], r["default_s"]] for r in results.values()], "o-"
    )
    return results


def workload(name: str, rows: int) -> tuple[Any, float, Any]:
    """What makes the space, the cost, and the call that it is compared with."""
    if name == "holder":
        points, values = workloads.synthetic("smooth", max(rows // 100, 50), 2)
        task = points, values, workloads.scattered(np.zeros(2), np.array([1.3, 1]), rows)
        return partial(abstain.holder_space, *task), 0.01, partial(hj.pmse, *task)
    if name == "linear":
        training, labels, test = _shifted(rows, 20)
        fit = partial(np.linalg.lstsq, test, test[:, 0] ** 2)
        return partial(abstain.linear_space, training, labels, test), COST, fit
    if name == "cdt":
        return partial(abstain.linear_space, *_shifted(rows, 4), norm_bound=0.6), COST, None
    rng = np.random.default_rng(0)
    tied = rng.normal(size=(100, 1)) + 0.02 * rng.normal(size=(100, 20))
    tied += np.sign(tied[:, :1]) / 4
    test = rng.normal(size=(rows // 5, 1)) + 0.3 * rng.normal(size=(rows // 5, 20))
    return partial(abstain.classifier_space, tied, tied[:, 0] > 0, test), COST, None


def _many(name: str, rows: int) -> Record:
    make, cost, peer = workload(name, rows)
    first, seconds, plan = steady(lambda: abstain.mma(make(), cost), 2)
    require(plan.converged, f"{name} converged")
    return {
        "first_s": first,
        "steady_s": seconds,
        "peak_mb": peak_megabytes(),
        "time_ratio": peer and seconds / steady(peer)[1],
        "calls": int(plan.calls),
        "gap_over_cost": (plan.upper - plan.lower) / cost,
        "rounded_gap_over_cost": plan.gap / cost,
        "declined": plan.abstain.mean(),
    }


def many_test_rows(figure: Figure, names: list[str], rows: int) -> Record:
    """From raw arrays to a plan, each in a new process. Stumps get a fifth of the rows."""
    results = {name: in_new_process(_many, name, rows) for name in names}
    figure.subplots().barh(names, [result["steady_s"] for result in results.values()])
    return results
