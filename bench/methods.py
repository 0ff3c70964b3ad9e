"""holderjax and its peers. Each builds what it can ahead, and returns the call to be timed."""

import importlib.util
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree

import holderjax as hj
from bench.cases import Problem
from holderjax.engine.precision import working_in
from holderjax.regions import unit_vectors

Call = Callable[[], Any]
Builder = Callable[[Problem], Call]


def host(problem: Problem) -> Call:
    """NumPy in and out."""
    f = hj.extend(problem.points, problem.values, problem.case.beta, problem.case.metric)
    f.prepare(len(problem.queries))
    return lambda: f.grid(*problem.axes) if problem.axes else f(problem.queries)


def estimator(problem: Problem) -> Call:
    from holderjax.regressor import HolderRegressor

    model = HolderRegressor("exact", beta=problem.case.beta, metric=problem.case.metric)
    return partial(model.fit(problem.points, problem.values).predict, problem.queries)


def in_64_bit_mode(problem: Problem) -> Call:
    in_that_mode = working_in(np.float64)
    return in_that_mode(in_that_mode(host)(problem))


def device(problem: Problem) -> Call:
    """JAX arrays in and out, under `jit`."""
    f = hj.extend(problem.points, problem.values, problem.case.beta, problem.case.metric)
    f, queries = jax.block_until_ready(jax.device_put((f, problem.queries)))
    call = jax.jit(lambda f, queries: f(queries))
    return lambda: call(f, queries).block_until_ready()


def all_pairs(problem: Problem) -> Call:
    """The paper's O(n²) form."""
    arrays: Any = jax.device_put((problem.points, problem.values, problem.queries))
    call = jax.jit(lambda *three: hj.pairwise_pmse(*three, beta=problem.case.beta))  # type: ignore[misc]
    return lambda: call(*arrays).block_until_ready()


def plain_loop(problem: Problem) -> Call:
    """Dinkelbach's iteration over all samples, under `vmap`."""
    points, values, queries = jax.device_put((problem.points, problem.values, problem.queries))

    def one_query(query: jax.Array) -> jax.Array:
        weight = jnp.linalg.norm(points - query[None], axis=1) ** problem.case.beta

        def step(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
            slope = state[1]
            low, high = (values + slope * weight).argmin(), (values - slope * weight).argmax()
            steeper = (values[high] - values[low]) / (weight[low] + weight[high])
            return slope, steeper, values[low] + steeper * weight[low]

        zero = jnp.zeros((), values.dtype)
        return jax.lax.while_loop(lambda s: s[1] > s[0], step, (zero - 1, zero, zero))[2]

    batch = (2**20 if jax.default_backend() == "cpu" else 2**28) // points.size + 1
    call = jax.jit(lambda q: jax.lax.map(one_query, q, batch_size=min(batch, len(q))))
    return lambda: call(queries).block_until_ready()


def keops(problem: Problem) -> Call:
    """The same iteration on KeOps reductions, on the GPU if there is one."""
    import torch
    from pykeops.torch import LazyTensor

    place, beta = "cuda" if torch.cuda.is_available() else "cpu", problem.case.beta
    points, values, queries = (
        torch.tensor(a, dtype=torch.float32, device=place)
        for a in (problem.points, problem.values, problem.queries)
    )
    anchors, heights = LazyTensor(points[None]), LazyTensor(values[None, :, None])

    def call() -> Any:
        result, waiting = torch.zeros_like(queries[:, 0]), torch.arange(len(queries), device=place)
        slope = torch.zeros_like(result)
        while len(waiting):
            own = queries[waiting]
            distance = LazyTensor(own[:, None]).sqdist(anchors).sqrt()
            weight = {1: distance, 0.5: distance.sqrt()}.get(beta, distance**beta)
            cone = weight * LazyTensor(slope[:, None, None])
            ends = (cone + heights).concat(cone - heights).argmin(1)
            reach, level = (points[ends] - own[:, None]).norm(dim=2) ** beta, values[ends]
            steeper = (level[:, 1] - level[:, 0]) / reach.sum(1)
            moved = steeper > slope
            waiting, slope = waiting[moved], steeper[moved]
            result[waiting] = (level[:, 0] + steeper * reach[:, 0])[moved]
        return result  # the loop's last test has waited for the device

    return call


def inverse_distance(problem: Problem) -> Call:
    """The mean of 8 neighbours weighted by 1 / distance², on all cores.

    We sort our queries, so it sorts its scattered ones by cell, which makes it faster too.
    """
    embed: Any = unit_vectors if problem.case.metric == "great_circle" else np.asarray
    tree, queries = KDTree(embed(problem.points)), problem.queries
    dim = min(queries.shape[1], 4)

    @cache  # by the first call, so that it counts neither as building nor in the steady state
    def frame() -> tuple[np.ndarray, np.ndarray]:
        low, high = np.percentile(queries[:, :dim], [0, 100], axis=0)
        return low, (2 ** (16 // dim) - 1) / (high - low + 1e-30)

    def in_order(places: np.ndarray) -> np.ndarray:
        distances, rows = tree.query(embed(places), k=8, workers=-1)
        weights = 1 / (distances * distances + 1e-300)
        return np.einsum("ij,ij->i", weights, problem.values[rows]) / weights.sum(1)

    def sorting() -> np.ndarray:
        cells, result = np.zeros(len(queries), np.uint16), np.empty(len(queries))
        low, factor = frame()
        for k in range(dim):
            cells <<= 16 // dim % 16
            cells |= ((queries[:, k] - low[k]) * factor[k]).astype(np.uint16)
        order = cells.argsort(kind="stable")  # a radix sort
        result[order] = in_order(queries.take(order, 0))
        return result

    return partial(in_order, queries) if problem.axes else sorting


def brute_nearest(problem: Problem) -> Call:
    """scikit-learn's scan for the one nearest neighbour, on all cores."""
    from sklearn.neighbors import KNeighborsRegressor

    model = KNeighborsRegressor(1, algorithm="brute").fit(problem.points, problem.values)
    return partial(model.predict, problem.queries)


def triangles(problem: Problem) -> Call:
    """What `scipy.interpolate.griddata` runs, with its triangulation counted as building."""
    interpolate = LinearNDInterpolator(problem.points, problem.values)
    return lambda: interpolate(problem.queries)


class Method(NamedTuple):
    build: Builder
    ours: bool = False  # then a result that misses the promised accuracy fails the run
    # A slow peer gets only the first queries: about this many, given the samples and dimension.
    affordable: Callable[[int, int], float] = lambda samples, dim: np.inf
    needs: str | None = None

    @property
    def available(self) -> bool:
        return self.needs is None or importlib.util.find_spec(self.needs) is not None


def _work(on_cpu: float) -> float:
    return on_cpu * (1 if jax.default_backend() == "cpu" else 1000)


METHODS = {
    "holderjax": Method(host, ours=True),
    "holderjax-device": Method(device, ours=True),
    "holderjax-estimator": Method(estimator, ours=True),
    "holderjax-64-bit": Method(in_64_bit_mode, ours=True),
    "brute-nearest": Method(brute_nearest),
    "all-pairs": Method(all_pairs, affordable=lambda n, _: _work(4e8) / n**2 * (n <= 10**4)),
    "vmap-loop": Method(plain_loop, affordable=lambda n, dim: _work(2e8) / (n * dim)),
    "keops": Method(keops, affordable=lambda n, dim: _work(4e8) / (n * dim), needs="pykeops"),
    "idw": Method(inverse_distance, affordable=lambda _, dim: np.inf if dim <= 8 else 10**4 / dim),
    "griddata": Method(triangles, affordable=lambda _, dim: np.inf if dim == 2 else 0),
}
