"""The caller's `metric`, `scale` and `beta`: checked, and turned into what the kernels take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from holderjax.engine.bulk import Bulk, along_axes, find_bulk
from holderjax.engine.checks import (
    Array,
    RowError,
    as_numbers,
    check_number,
    is_traced,
)
from holderjax.engine.frames import column_names, in_order_of
from holderjax.kernels import sphere
from holderjax.kernels.arrays import is_jax, namespace
from holderjax.kernels.cones import Steepest
from holderjax.kernels.metrics import (
    STATIC,
    Custom,
    Exponent,
    Limbs,
    Normed,
    Precomputed,
    Space,
    Sphere,
)

Metric = str | Callable[[Array, Array], Array]
NORMS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf}
METRICS = (*NORMS, "great_circle", "precomputed")
CHECKED_AT_ONCE = 2**20


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Geometry:
    """How distance is measured, and how the caller lays out a point."""

    beta: Any
    scale: Array  # [d] or [r, d]; a scalar for the great circle and precomputed distances
    metric: Metric = field(metadata=STATIC)
    fixed_beta: float | None = field(metadata=STATIC)
    dim: int = field(metadata=STATIC)  # numbers in one query
    flat: bool = field(metadata=STATIC)  # the points came as [n]
    names: tuple[str, ...] | None = field(metadata=STATIC)
    latitude_first: bool = field(default=False, metadata=STATIC)  # in the caller's frame alone

    @property
    def box_dim(self) -> int | None:
        """The axes along which a tree can bound this metric, if it can."""
        if self.metric == "great_circle":
            return 3
        return len(self.scale) if self.metric in NORMS else None

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of a public function that give this geometry."""
        scale = None if self.metric == "precomputed" else self.scale
        return {"beta": self.beta, "metric": self.metric, "scale": scale}

    @property
    def for_own_use(self) -> "Geometry":
        """Our own arrays always have longitude first."""
        return replace(self, latitude_first=False)

    def with_beta(self, beta: Any) -> "Geometry":
        if is_traced(beta):
            if as_numbers(beta, "beta").ndim:
                raise ValueError("beta must be one number in (0, 1].")
            return replace(self, beta=beta.astype(float), fixed_beta=None)
        beta = check_number("beta", beta, 0, 1, "(]")
        return replace(self, beta=beta, fixed_beta=beta if beta in (1, 0.5) else None)

    def on_host(self) -> "Geometry":
        """But for what is being traced."""
        beta = self.beta if is_traced(self.beta) else float(self.beta)
        scale = self.scale if is_traced(self.scale) else np.asarray(self.scale, float)
        return replace(self, beta=beta, scale=scale)

    def check(self) -> None:
        """Refuse a beta or a scale that has been changed, since it was read, to a senseless one."""
        self.with_beta(self.beta)
        _check_scale(self.options["scale"], self.metric, self.dim)

    def query_rows(self, queries: Any) -> tuple[Array, tuple[int, ...]]:
        """Queries as [m, d], and the shape that their results take."""
        named = None
        if self.metric != "precomputed" or set(self.names or ()) <= set(
            column_names(queries) or ()
        ):
            named = in_order_of(self.names, queries, self.metric == "great_circle")
        if named is None and self.latitude_first:
            raise ValueError(
                "The samples came as latitude and longitude, so queries without names could be in "
                "either order. Pass a data frame, or give the samples longitude first."
            )
        queries = as_numbers(queries if named is None else named, "queries")
        if self.dim == 1 and (queries.shape[-1:] != (1,) or (self.flat and queries.ndim == 1)):
            queries = queries[..., None]
        if queries.shape == (0,):
            queries = queries.reshape(0, self.dim)
        if queries.shape[-1:] != (self.dim,):
            each = "distances to the samples" if self.metric == "precomputed" else "coordinates"
            raise ValueError(
                f"queries must have shape [..., {self.dim}], a row of {each} for each, "
                f"but have shape {list(queries.shape)}."
            )
        rows = queries.reshape(-1, self.dim)
        if not is_jax(rows):
            self.check_domain(rows, "queries")
        return rows, queries.shape[:-1]

    def grid_axes(self, given: Sequence[Any]) -> list[Array]:
        if self.metric == "precomputed":
            raise ValueError(
                "Precomputed distances have no grid. Pass each node's distances as a query."
            )
        axes = [as_numbers(axis, "A grid's axes") for axis in given]
        if len(axes) != self.dim or any(axis.ndim != 1 for axis in axes):
            raise ValueError(
                f"A grid needs {self.dim} one-dimensional axes, one for each coordinate, not a "
                f"mesh; got shapes {[list(axis.shape) for axis in axes]}."
            )
        if self.metric == "great_circle" and not is_jax(axes):
            self.check_domain(np.column_stack([axes[1], axes[1]]), "grid's axes")
        return axes

    def check_domain(self, points: np.ndarray, name: str) -> None:
        """Refuse finite numbers that the metric has no meaning for."""
        if self.metric not in ("great_circle", "precomputed"):
            return
        step = max(CHECKED_AT_ONCE // self.dim, 1)
        for start in range(0, len(points), step):
            part = points[start : start + step]
            if self.metric == "great_circle":
                bad = (np.abs(part[:, 1]) > 90) & np.isfinite(part[:, 1])
                fault = "a latitude outside [-90, 90]", "Give longitude, then latitude, in degrees."
            else:
                bad = (part < 0).any(1)
                fault = "a negative distance", "Give distances, not similarities."
            if bad.any():
                rows = start + np.flatnonzero(bad)
                raise RowError(f"The {name} have {fault[0]} in {{rows}}. {fault[1]}", rows)

    def canonical(self, points: np.ndarray) -> np.ndarray:
        """Host points in float64, with one spelling for each place on the sphere."""
        points = points.astype(float, copy=False)
        if self.metric != "great_circle":
            return points
        with np.errstate(invalid="ignore"):
            return sphere.canonical(points)

    def question(
        self, points: Array, dtype: Any, bulk: Bulk | None = None
    ) -> tuple[Steepest, Array]:
        """The kernels' question about these samples, and their unit of distance in the caller's."""
        xp = namespace(points, self.scale)
        scale, unit = xp.asarray(self.scale), xp.ones(())
        space: Space
        if self.metric == "great_circle":
            space, unit = Sphere(), sphere.EARTH_RADIUS_KM * scale
        elif self.metric == "precomputed":
            space = Precomputed(scale.astype(dtype))
        elif isinstance(self.metric, str):
            unit = (bulk or find_bulk(points, self.scale, dtype)).unit
            space = Normed((scale / unit).astype(dtype), NORMS[self.metric])
        else:
            space = Custom(scale.astype(dtype), self.metric)
        beta = namespace(self.beta).asarray(self.beta, dtype)
        return Steepest(space, Exponent(beta, self.fixed_beta), np.zeros((), dtype)), unit

    def along_axes(self, lengths: Array) -> Array:
        return along_axes(self.scale, lengths)


def limbs(points: Array, dtype: Any, exact: bool = False) -> Limbs:
    """Points as `dtype`, and what that rounding lost, unless they are `exact` in it."""
    with np.errstate(over="ignore", invalid="ignore"):
        coarse = points.astype(dtype, copy=False)
        if exact or is_jax(points) or dtype == np.float64:
            return coarse, None
        return coarse, (points - coarse).astype(dtype)


def check_geometry(
    points: Array, names: tuple[str, ...] | None, beta: Any, metric: Metric, scale: Any
) -> Geometry:
    if not callable(metric) and metric not in METRICS:
        raise ValueError(
            f"metric must be one of {', '.join(METRICS)}, or a JAX function of two points; got "
            f"{metric!r}."
        )
    if points.ndim not in (1, 2) or points.shape[1:] == (0,):
        raise ValueError(
            f"points must have shape [n, d] or [n], but have shape {list(points.shape)}."
        )
    if not len(points):
        raise ValueError("There are no samples: give at least one point and its value.")
    dim = points.shape[1] if points.ndim == 2 else 1
    if metric == "great_circle" and dim != 2:
        raise ValueError(
            "The great circle needs points [n, 2], longitude and latitude; got "
            f"{list(points.shape)}."
        )
    if metric == "precomputed" and points.shape != (dim, dim):
        raise ValueError(
            "Precomputed points must be the [n, n] distances between the samples; got "
            f"{list(points.shape)}."
        )
    scale = _check_scale(scale, metric, dim)
    return Geometry(1.0, scale, metric, 1.0, dim, points.ndim == 1, names).with_beta(beta)


def _check_scale(given: Any, metric: Metric, dim: int) -> Array:
    scale = as_numbers(1.0 if given is None else given, "scale")
    scale = scale.astype(float) if is_traced(scale) else np.array(scale, float)
    if metric == "precomputed" and given is not None:
        raise ValueError("Precomputed distances take no scale: apply it before computing them.")
    if metric == "great_circle" and scale.ndim:
        raise ValueError(
            "The great circle takes only one number as its scale, which multiplies kilometres. "
            "To weigh directions differently, project the points and use the Euclidean metric."
        )
    if scale.ndim > 2 or (scale.ndim and scale.shape[-1] != dim):
        raise ValueError(
            f"scale must be one number, {dim} numbers or a matrix with {dim} columns; got shape "
            f"{list(scale.shape)}."
        )
    if not is_traced(scale):
        if not np.isfinite(scale).all() or (scale.ndim < 2 and (scale <= 0).any()):
            raise ValueError(
                f"scale must be finite and positive; got {scale}. To ignore an axis, leave it out "
                "of the points."
            )
        if scale.ndim == 2 and np.linalg.matrix_rank(scale / (np.abs(scale).max(0) + 1e-300)) < dim:
            raise ValueError(
                f"The scale matrix must have rank {dim}, or distinct points would coincide. "
                "Project the points instead."
            )
    return (
        scale if scale.ndim or metric in ("great_circle", "precomputed") else scale * np.ones(dim)
    )
