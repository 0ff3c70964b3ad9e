"""The Celis-Dennis-Tapia problem: any quadratic's maximum over two ellipsoids, with a bound.

The Lagrangian bound can be loose, so the search branches on slabs across the direction in which
the relaxed solution is least decided.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.abstain.contract import in_float64
from holderjax.abstain.lens import Lens, homogeneous
from holderjax.abstain.relaxation import corner, relax
from holderjax.abstain.trust_region import on_ball
from holderjax.engine.checks import Array, as_numbers, check_number, is_traced

Quadratic = tuple[Any, Any, Any]  # A, b and c of x·Ax + b·x + c
SLABS, SLOTS = 4, 64
TOUCHING = 1e-12  # ellipsoids that overlap by less meet in one point


class Maximum(NamedTuple):
    """The true maximum lies in [value, bound], however the search ended.

    Attributes:
        point: Feasible; NaN if the ellipsoids do not meet.
        value: The objective there; -inf if they do not meet.
        bound: Likewise -inf if they do not.
        converged: The two are within the tolerance.
        nodes: The semidefinite programs that were solved.
    """

    point: Array
    value: Array
    bound: Array
    converged: Array
    nodes: Array

    @property
    def gap(self) -> Array:
        return self.bound - self.value


class Node(NamedTuple):
    """low <= direction·x <= high, for each slab in use."""

    bound: Array
    directions: Array
    ends: Array
    used: Array


class Search(NamedTuple):
    point: Array
    value: Array
    waiting: Node  # [SLOTS]; an empty slot has the bound -inf
    closed: Array  # the greatest bound of the nodes that were pruned or dropped
    nodes: Array


def _slab_matrices(node: Node) -> Array:
    def one(direction: Array, ends: Array) -> Array:
        return homogeneous(jnp.outer(direction, direction), -ends.mean() * direction, ends.prod())

    in_use = (jnp.arange(SLABS) < node.used)[:, None, None]
    return jnp.where(
        in_use, jax.vmap(one)(node.directions, node.ends), -corner(node.directions.shape[1] + 1)
    )


def _branch(
    lens: Lens, node: Node, mean: Array, covariance: Array, axis: Array
) -> tuple[Node, Node]:
    in_use = jnp.arange(SLABS) < node.used
    likeness = jnp.where(in_use, jnp.abs(node.directions @ axis), 0)
    variance = ((node.directions @ covariance) * node.directions).sum(1)
    reuse = likeness.max() > 0.9
    new = ~reuse & (node.used < SLABS)
    slab = jnp.where(reuse, likeness.argmax(), jnp.where(new, node.used, variance.argmax()))
    direction = jnp.where(new, axis, node.directions[slab])
    low, high = jnp.where(new, lens.extent(axis), node.ends[slab])
    cut = jnp.clip(jnp.nan_to_num(direction @ mean), 0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high)
    used = node.used + new.astype(int)
    node = node._replace(directions=node.directions.at[slab].set(direction), used=used)
    below, above = (node.ends.at[slab].set(jnp.stack(pair)) for pair in ((low, cut), (cut, high)))
    return node._replace(ends=below), node._replace(ends=above)


def _search(
    objective: Array, lens: Lens, tolerance: Array, most_nodes: Array
) -> tuple[Search, Array]:
    """Also the greater level at the deepest point, which exceeds 1 if the lens is empty."""
    matrix, linear, inner = objective[:-1, :-1], objective[-1, :-1], lens.deepest()
    depth, constraints, dim = lens.levels(inner).max(), lens.matrices(), len(inner)

    def height(point: Array) -> Array:
        return point @ matrix @ point + 2 * linear @ point

    def best_of(candidates: Array, point: Array) -> tuple[Array, Array]:
        points = jnp.vstack([point, jax.vmap(lens.drawn_in, (0, None))(candidates, inner)])
        values = jnp.nan_to_num(jax.vmap(height)(points), nan=-jnp.inf)
        return points[values.argmax()], values.max()

    def alone(curvature: Array, centre: Array) -> tuple[Array, Array]:
        radii = curvature**-0.5
        point, bound = on_ball(matrix * jnp.outer(radii, radii), radii * (matrix @ centre + linear))
        return centre + radii * point, height(centre) + bound

    def visit(search: Search) -> Search:
        slot = search.waiting.bound.argmax()
        node = jax.tree.map(lambda a: a[slot], search.waiting)
        every = jnp.concatenate([constraints, _slab_matrices(node)])
        bound, moments = relax(objective, every, search.value, tolerance / 10)
        bound, moments = jnp.fmin(bound, node.bound), moments / moments[-1, -1]
        mean = moments[-1, :-1]
        covariance = moments[:-1, :-1] - jnp.outer(mean, mean)
        spectrum, axes = jnp.linalg.eigh(covariance)
        middle, spread = lens.drawn_in(mean, inner), axes @ jnp.sqrt(jnp.maximum(spectrum, 0))
        chord = middle[None] + jnp.outer(lens.chord(middle, axes[:, -1]), axes[:, -1])
        # Where the optimum is not unique, only a point on both boundaries reaches it.
        starts = jnp.stack([mean - spread, mean + spread])
        corners = jax.vmap(lens.onto_both, (0, None))(starts, covariance + 1e-12 * jnp.eye(dim))
        point, value = best_of(jnp.vstack([middle, chord, corners]), search.point)

        split = bound > value + tolerance
        children = _branch(lens, node._replace(bound=bound), mean, covariance, axes[:, -1])
        spare = search.waiting.bound.at[slot].set(jnp.inf).argmin()
        grown = jax.tree.map(
            lambda a, b, c: a.at[slot].set(b).at[spare].set(c), search.waiting, *children
        )
        pruned = search.waiting._replace(bound=search.waiting.bound.at[slot].set(-jnp.inf))
        closed = jnp.maximum(search.closed, jnp.where(split, search.waiting.bound[spare], bound))
        waiting = jax.tree.map(partial(jnp.where, split), grown, pruned)
        return Search(point, value, waiting, closed, search.nodes + 1)

    def going(search: Search) -> Array:
        open_above = search.waiting.bound.max() > search.value + tolerance
        return open_above & (search.nodes < most_nodes) & (depth < 1 - TOUCHING)

    points, bounds = jax.vmap(alone)(*lens)
    root = jnp.full(SLOTS, -jnp.inf).at[0].set(bounds.min())
    waiting = Node(
        root, jnp.zeros((SLOTS, SLABS, dim)), jnp.zeros((SLOTS, SLABS, 2)), jnp.zeros(SLOTS, int)
    )
    first = Search(*best_of(points, inner), waiting, root[1], jnp.asarray(0))
    return lax.while_loop(going, visit, first), depth


def _ellipsoid(quadratic: Quadratic) -> tuple[Array, Array, Array]:
    """Its matrix, centre and squared radius."""
    matrix, linear, constant = quadratic
    matrix = (matrix + matrix.T) / 2
    centre = -jnp.linalg.solve(matrix, linear) / 2
    return matrix, centre, -linear @ centre / 2 - constant


@jax.jit
def maximise(
    objective: Quadratic,
    first: Quadratic,
    second: Quadratic,
    tolerance: Any = 1e-7,
    most_nodes: Any = 200,
) -> Maximum:
    """`cdt`, unchecked and in 64-bit mode."""
    (shape, origin, size), (other, centre, other_size) = _ellipsoid(first), _ellipsoid(second)
    exists, dim = jnp.minimum(size, other_size) >= 0, len(origin)
    size, other_size = (jnp.maximum(s, 1e-200) for s in (size, other_size))
    root = jnp.linalg.cholesky(shape / size)
    whiten = jax.scipy.linalg.solve_triangular(root.T, jnp.eye(dim))
    curvature, turn = jnp.linalg.eigh(whiten.T @ other @ whiten / other_size)
    lens, shift, units = Lens(
        jnp.stack([jnp.ones(dim), jnp.maximum(curvature, 1e-30)]),
        jnp.stack([jnp.zeros(dim), (centre - origin) @ root @ turn]),
    ).rounded()
    origin, axes = origin + whiten @ turn @ shift, whiten @ turn * units[None]
    matrix, linear, constant = objective
    matrix = (matrix + matrix.T) / 2
    base = origin @ matrix @ origin + linear @ origin + constant
    lifted = homogeneous(
        axes.T @ matrix @ axes, (matrix @ origin + linear / 2) @ axes, jnp.zeros(())
    )
    unit = jnp.linalg.norm(lifted)
    found, depth = _search(lifted / jnp.where(unit > 0, unit, 1), lens, tolerance, most_nodes)

    bound = jnp.maximum(jnp.maximum(found.closed, found.waiting.bound.max()), found.value)
    empty = ~exists | (depth > 1 + TOUCHING)
    return Maximum(
        jnp.where(empty, jnp.nan, origin + axes @ found.point),
        jnp.where(empty, -jnp.inf, base + unit * found.value),
        jnp.where(empty, -jnp.inf, base + unit * bound),
        empty | (bound - found.value <= tolerance) | (depth >= 1 - TOUCHING),
        found.nodes,
    )


def _checked(quadratic: Any, name: str, dim: int) -> Quadratic:
    parts = [as_numbers(part, name) for part in quadratic]
    if [part.shape for part in parts] != [(dim, dim), (dim,), ()]:
        raise ValueError(f"{name} must be (A, b, c), with shapes [{dim}, {dim}], [{dim}] and [].")
    matrix, linear, constant = (
        p.astype(float) if is_traced(p) else np.asarray(p, float) for p in parts
    )
    if not is_traced(parts):
        if not all(np.isfinite(part).all() for part in parts):
            raise ValueError(f"{name} must be finite.")
        if name != "objective" and np.linalg.eigvalsh(matrix + matrix.T)[0] <= 0:
            raise ValueError(
                f"The matrix of {name} must be positive definite, to make an ellipsoid."
            )
    return matrix, linear, constant


def cdt(
    objective: Quadratic,
    first: Quadratic,
    second: Quadratic,
    *,
    tolerance: float = 1e-7,
    max_nodes: int = 200,
) -> Maximum:
    """Maximise a quadratic of any sign, globally, where two convex ones are at most 0.

    Called eagerly it works in float64 and returns NumPy. Under `jit` or `vmap` it needs JAX's
    64-bit mode.

    Args:
        objective: (A, b, c), for x·Ax + b·x + c.
        first: Likewise, with A positive definite.
        second: Likewise.
        tolerance: On the gap, as a share of the size of the objective where the ellipsoids meet.
        max_nodes: The bound holds even if they run out.

    Example:
        >>> ball, flat = (np.eye(2), np.zeros(2), -4), (np.diag([1 / 9, 1]), np.zeros(2), -1)
        >>> float(cdt((np.diag([1, 2]), np.zeros(2), 0), ball, flat).value.round(6))
        4.625
    """
    named = {"objective": objective, "first": first, "second": second}
    if any(not isinstance(q, tuple | list) or len(q) != 3 for q in named.values()):
        raise ValueError("Give each quadratic as (A, b, c), for x·Ax + b·x + c.")
    dim = max(as_numbers(objective[1], "objective").size, 1)
    quadratics = [_checked(quadratic, name, dim) for name, quadratic in named.items()]
    limits = check_number("tolerance", tolerance), int(check_number("max_nodes", max_nodes))
    return in_float64(maximise, *quadratics, *limits)
