"""Every search and feature on the device in use: checked against float64, and timed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import jax
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import holderjax as hj
from bench import reference, workloads
from bench.claims import Record
from bench.measure import in_new_process, require, steady
from holderjax.kernels import search

CHECKED = 64
# A name, the call, and from its result the error against float64 as a share of the range.
Feature = tuple[str, Callable[[], Any], Callable[[Any], float]]


def _worst(found: Any, want: Any) -> float:
    return float(np.abs(np.asarray(found)[..., :CHECKED] - want).max())


def _problem(samples: int, queries: int, dim: int = 2) -> tuple[np.ndarray, ...]:
    """In float32, so that the host and the device have the same numbers. Values span [0, 1]."""
    points, values = workloads.synthetic("noisy", samples, dim)
    places = workloads.scattered(np.zeros(dim), np.ones(dim), queries)
    return tuple(a.astype(np.float32) for a in (points, values, places))


def _searches(samples: int, queries: int) -> Iterator[Feature]:
    for kind, dim, share in (("dense", 2, 8), ("tree", 2, 1), ("bands", 8, 8)):
        points, values, places = _problem(samples // share, queries // share, dim)
        error = partial(_worst, want=reference.pmse(points, values, places[:CHECKED])[0])
        f, there = hj.extend(points, values), jax.device_put(places)
        forced = mock.Mock(return_value=kind)
        with mock.patch.multiple(search, choose=forced, choose_on_cpu=forced):
            yield f"{kind}, from the host", partial(f, places), error
            yield f"{kind}, on the device", partial(jax.jit(f.__call__), there), error


def _extension(samples: int, queries: int) -> Iterator[Feature]:
    points, values, places = (a.astype(float) for a in _problem(samples, queries))
    f, first = hj.extend(points, values), places[:CHECKED]
    axis = np.linspace(0, 1, max(round(queries**0.5), CHECKED))
    diagonal = reference.pmse(points, values, np.c_[axis, axis][:CHECKED])[0]
    yield "grid", partial(f.grid, axis, axis), lambda found: _worst(found.diagonal(), diagonal)

    weights = np.array(list(reference.distances(points, first)))
    ends = (values - 3 * weights).max(1), (values + 3 * weights).min(1)
    yield "envelope", partial(f.envelope, places, 3), partial(_worst, want=ends)

    on_sphere, asked = ((a - 0.5) * [360, 180] for a in (points, places))
    want = reference.pmse(on_sphere, values, asked[:CHECKED], 0.7, "great_circle")[0]
    g = hj.extend(on_sphere, values, 0.7, "great_circle")
    yield "sphere, beta 0.7", partial(g, asked), partial(_worst, want=want)

    # The extension is linear in the values near these, so its gradient gives it back.
    few = jax.device_put(first.astype(np.float32))
    gradient = jax.jit(jax.grad(lambda v: hj.pmse(points, v, few).mean()))
    mean = reference.pmse(points, values, first)[0].mean()
    yield (
        "gradient",
        partial(gradient, values),
        lambda found: abs(np.asarray(found) @ values - mean),
    )


def _among_samples(samples: int) -> Iterator[Feature]:
    points, values, _ = (a.astype(float) for a in _problem(samples, 1))
    want = reference.pmse(points, values, points[:CHECKED])[1]
    call: Any = partial(hj.smoothness, points, values)
    yield "smoothness", call, lambda found: _worst(found.pointwise[:CHECKED] / want, 1)

    radius = 3 / samples**0.5

    def uncovered(rows: np.ndarray) -> float:
        centres = KDTree(points[rows])
        require(not centres.query_pairs(radius), "the net packs")
        return max(centres.query(points)[0].max() - radius, 0)

    yield "net", partial(hj.net, points, radius), uncovered


def _learning(samples: int, queries: int) -> Iterator[Feature]:
    points, values, places = (a.astype(float) for a in _problem(samples, queries))
    first = places[:CHECKED]

    def off_budget(found: Any) -> float:
        require(found.converged, "relabelling converges")
        return abs(reference.pmse(points, found.values, points)[1].mean() / found.average_slope - 1)

    yield "relabel", partial(hj.learn.relabel, points, values, 3), off_budget

    def off_stages(model: Any) -> float:
        boosted = model.fitted_[0].function
        total = np.full(len(first), boosted.trend[0])
        for band in boosted.bands:
            for rows in np.split(np.arange(len(band.values)), np.cumsum(band.counts)[:-1]):
                anchors = boosted.points[band.anchors[rows]]
                total += boosted.unit * reference.pmse(anchors, band.values[rows], first)[0]
        return _worst(model.predict(first), total.clip(*boosted.limits))

    yield (
        "boosting",
        partial(hj.HolderRegressor(learn_metric=False).fit, points, values),
        off_stages,
    )

    def abstain() -> Any:
        plan = hj.abstain.mma(hj.abstain.holder_space(points, values, places), 0.01)
        require(plan.converged, "the plan is optimal")
        return plan.prediction

    yield "abstention", abstain, partial(_worst, want=reference.pmse(points, values, first)[0])


def measured(samples: int, queries: int, learnt_from: int) -> Record:
    results = {}
    groups = (
        _searches(samples, queries),
        _extension(samples // 8, queries),
        _among_samples(samples),
        _learning(learnt_from, queries // 8),
    )
    with jax.default_device(jax.devices()[0]):  # or small jobs would go to the CPU
        for name, call, error_of in (feature for group in groups for feature in group):
            first, later, found = steady(partial(lambda call: jax.block_until_ready(call()), call))
            error = float(error_of(found))
            require(error <= 1e-5, f"'{name}' matches float64 (it is off by {error:.2g})")
            results[name] = {"first_s": first, "later_s": later, "error": error}
    return results


def features(figure: Figure, samples: int, queries: int, learnt_from: int) -> Record:
    """Each first call compiles whatever those before it did not."""
    results = in_new_process(measured, samples, queries, learnt_from)
    axes = figure.subplots()
    for field in ("first_s", "later_s"):
        axes.barh(list(results), [result[field] for result in results.values()], label=field)
    axes.set(xscale="log", xlabel="seconds")
    axes.legend()
    return results
