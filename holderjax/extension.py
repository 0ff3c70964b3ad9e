"""The pointwise minimal slope extension: `extend`, `pmse` and `Extension`."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import jax
import numpy as np

from holderjax.engine import pure, results
from holderjax.engine.checks import (
    Array,
    as_numbers,
    check_choice,
    default_float,
    is_traced,
)
from holderjax.engine.geometry import Metric
from holderjax.engine.host.answers import answer
from holderjax.engine.host.queries import Gridded, Scattered
from holderjax.engine.host.runner import Progress
from holderjax.engine.host.solver import Solver
from holderjax.engine.leaves import ByContent, Leaves
from holderjax.engine.model import Model, build_model
from holderjax.engine.results import Evaluation, Request
from holderjax.engine.samples import Samples, check_again, clean_samples, read_samples
from holderjax.engine.steepest import holder_constant
from holderjax.kernels import search
from holderjax.kernels.arrays import is_jax

TRACED_QUERIES = 2**12  # a traced call is planned for at least this many: `vmap` hides the rest
BEYOND_FLOAT32 = (
    "These samples are too large, or some are too far from the rest, for JAX's 32-bit mode. Pass "
    "the queries as NumPy arrays, or call jax.config.update('jax_enable_x64', True) first."
)


@jax.tree_util.register_pytree_with_keys_class
class Extension:
    """The least steep function through some samples. Make one with `extend`.

    Host input (NumPy, lists, data frames) comes back as NumPy. JAX input stays on its device and
    works under `jit`, `vmap` and `grad`. An extension can be pickled. It is a pytree whose leaves
    are its samples, so `grad` gives their derivatives, and a change to them changes the function.

    On host input, `progress` is called with the number of queries in each finished batch.
    """

    def __init__(
        self, samples: Samples | Leaves, leaves: dict[Any, Leaves] | None = None, report: Any = None
    ) -> None:
        self._given = samples
        self._leaves = leaves or {}  # for each of JAX's modes
        self.report = report  # from a learner: the quantities that its guarantee speaks of

    def __call__(self, queries: Any, *, progress: Progress | None = None) -> Array:
        """The value at queries [..., d], as [...] or [..., k]; NaN where a query is not finite."""
        return self._at(queries, results.VALUE, progress)[0]

    def evaluate(self, queries: Any, *, progress: Progress | None = None) -> Evaluation:
        """The value, the slope, and the two samples that decide them."""
        return Evaluation(*self._at(queries, results.EVALUATION, progress))

    def grid(self, *axes: Any, progress: Progress | None = None) -> Array:
        """The value at every node of 1-D axes: `grid(x, y)` is [len(y), len(x)]."""
        return self._on_grid(axes, results.VALUE, progress)[0]

    def evaluate_grid(self, *axes: Any, progress: Progress | None = None) -> Evaluation:
        """`evaluate` at every node of 1-D axes."""
        return Evaluation(*self._on_grid(axes, results.EVALUATION, progress))

    def envelope(
        self, queries: Any, slope: Any = None, *, progress: Progress | None = None
    ) -> tuple[Array, Array]:
        """The least and greatest value of any function through the samples with this slope.

        `slope` is a Hölder constant, or one for each value column. By default it is `max_slope`.
        Below that no such function exists, and lower exceeds upper somewhere.
        """
        slope = self.max_slope if slope is None else slope
        slope, columns = as_numbers(slope, "slope"), self._samples.values.shape[1]
        slope = slope.astype(float) if is_traced(slope) else np.asarray(slope, float)
        if slope.shape not in ((), (columns,)) or not (
            is_traced(slope) or np.all((slope >= 0) & (slope < np.inf))
        ):
            raise ValueError(
                f"slope must be finite and >= 0, for all columns or for each; got {slope}."
            )
        lower, upper = self._at(queries, results.envelope(slope), progress)
        return lower, upper

    def prepare(self, queries: int) -> str:
        """Build now the index for calls of this many host queries, and name its search.

        Optional: the first call does it otherwise.
        """
        plan = self._solver.plan(queries)
        self._solver.indexes(plan)
        return plan.search

    @property
    def samples(self) -> Samples:
        """Checked and merged, on the host; or, once it has been a pytree, as its leaves are."""
        return self._samples

    @property
    def sample_count(self) -> int:
        """The samples, less those merged into another at the same position."""
        return len(self._given.rows) if isinstance(self._given, Samples) else self._given.count

    @property
    def max_slope(self) -> Array:
        """The samples' Hölder constant, or one for each column: the least slope that fits them."""
        samples = self._samples
        slope = holder_constant(samples) if self._traced else self._host_max_slope
        return slope[0] if samples.one_column else slope

    def __repr__(self) -> str:
        beta, metric = self._given.geometry.beta, self._given.geometry.metric
        return f"Extension({self.sample_count:,} samples, {beta=}, {metric=})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Extension, (self._given, None, self.report)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Leaves]], ByContent]:
        kept = {} if self._traced else self._leaves
        if (mode := default_float()) not in kept:
            kept[mode] = self._as_leaves()
        return [(jax.tree_util.GetAttrKey("samples"), kept[mode])], ByContent(self.report)

    @classmethod
    def tree_unflatten(cls, report: ByContent, children: Sequence[Leaves]) -> "Extension":
        return cls(children[0], report=report.content)

    # What is made from tracers belongs to the trace that made it, so only host results are kept.

    @property
    def _samples(self) -> Samples:
        if isinstance(self._given, Samples):
            return self._given
        return self._given.samples() if self._traced else self._host_samples

    @cached_property
    def _traced(self) -> bool:
        return is_traced(self._given)

    @cached_property
    def _host_samples(self) -> Samples:
        assert isinstance(self._given, Leaves)
        return self._given.samples()

    @cached_property
    def _host_max_slope(self) -> np.ndarray:
        return holder_constant(self._solver.samples)

    @cached_property
    def _solver(self) -> Solver:
        samples = self._samples
        return Solver(samples if isinstance(self._given, Samples) else check_again(samples))

    def _as_leaves(self) -> Leaves:
        if isinstance(self._given, Leaves):
            return self._given.rounded_afresh()
        order = None
        if self._search(math.inf) == "tree":
            rows = (
                self._model(math.inf).indexes.rows[0] if self._traced else self._solver.tree_order()
            )
            order = rows[: self.sample_count].astype(default_float())
        return Leaves.of(self._given, order)

    def _search(self, queries: float) -> str:
        return search.choose(self.sample_count, queries, self._samples.geometry.box_dim)

    def _model(self, queries: float) -> Model:
        """The model for JAX input."""
        given, dtype = self._given, default_float()
        if isinstance(given, Leaves) and self._traced:
            kind = self._search(queries) if given.order is None else "tree"
            return build_model(self._samples, kind, dtype, fine=given.fine(), order=given.order)
        if is_jax(self._samples):
            return build_model(self._samples, self._search(queries), dtype)
        model = self._solver.model(self._search(queries), dtype)
        if not model.sound.all():
            raise ValueError(BEYOND_FLOAT32)
        return model

    def _shaped(self, fields: Sequence[Array], shape: tuple[int, ...]) -> list[Array]:
        columns = () if self._samples.one_column else self._samples.values.shape[1:]
        return [field.reshape(shape + columns) for field in fields]

    def _at(
        self, queries: Any, request: Request, progress: Progress | None, on_device: bool = False
    ) -> list[Array]:
        rows, shape = self._samples.geometry.query_rows(queries)
        if on_device or is_jax(rows) or self._traced or is_traced(request):
            planned = max(len(rows), TRACED_QUERIES * is_traced(rows))
            return self._shaped(pure.run(self._samples, self._model(planned), request, rows), shape)
        return self._shaped(answer(self._solver, request, Scattered(rows), progress), shape)

    def _on_grid(
        self, given: Sequence[Any], request: Request, progress: Progress | None
    ) -> list[Array]:
        axes = self._samples.geometry.grid_axes(given)
        shape = tuple(len(axis) for axis in reversed(axes))
        count = math.prod(shape)
        if is_jax(axes) or self._traced:
            return self._shaped(
                pure.run_grid(self._samples, self._model(count), request, axes), shape
            )
        return self._shaped(answer(self._solver, request, Gridded(axes), progress), shape)


def extend(
    points: Any,
    values: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    duplicates: Literal["mean", "error"] = "mean",
) -> Extension:
    """The function through the samples that is least steep at every point.

    Args:
        points: [n, d], or [n] in one dimension.
        values: [n], or [n, k] for k independent extensions.
        beta: The Hölder exponent, in (0, 1]. Slope is rise / distance ** beta.
        metric: "euclidean", "manhattan", "chebyshev", "great_circle" (longitude and latitude
            in degrees; kilometres), "precomputed" (points are [n, n] distances and queries
            [m, n]), or a JAX function of two points.
        scale: Multiplies each axis before measuring, or as a matrix maps x to `scale @ x`.
        duplicates: Whether samples at one position with different values are averaged, with
            a warning, or are an error.

    Example:
        >>> f = extend([[0, 0], [4, 0], [0, 3]], [1, 5, 2])
        >>> f([[1, 1], [2, 2]]).round(6)
        array([2.236068, 3.      ])
    """
    check_choice("duplicates", duplicates, ("mean", "error"))
    samples, given = read_samples(points, values, beta, metric, scale)
    return Extension(
        samples if is_traced(samples, given) else clean_samples(samples, given, duplicates)[0]
    )


def pmse(
    points: Any,
    values: Any,
    queries: Any,
    beta: Any = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
) -> Array:
    """`extend(points, values, ...)(queries)`, as one pure function of JAX input.

    It works under `jit`, `vmap` and `grad` in the points, values, queries, beta and scale. JAX
    samples are not checked or merged, so they must be distinct and finite. At a sample, where the
    derivative in the query does not exist, it is given as 0.

    Example:
        >>> float(jax.grad(lambda x: pmse([0.0, 2.0], [0.0, 1.0], x))(0.5))
        0.5
    """
    samples, given = read_samples(points, values, beta, metric, scale)
    on_device = is_jax(samples, given)
    extension = Extension(samples if on_device else clean_samples(samples, given, "mean")[0])
    if not on_device:
        extension._solver = Solver(extension._samples, one_call=True)
    return extension._at(queries, results.VALUE, None, on_device)[0]
