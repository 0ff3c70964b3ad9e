"""The Lagrangian bound on a quadratic under quadratic constraints, as a small semidefinite program.

With z = (x, 1), it bounds z·Cz where every z·Az <= 0 and |z|² <= 2. The method is a primal-dual
interior-point one, with the HKM direction and Mehrotra's corrector.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

MOST_STEPS, TO_BOUNDARY = 40, 0.95


class Iterate(NamedTuple):
    weights: Array  # the bound, then a multiplier for each constraint
    moments: Array  # of z, under the relaxed solution
    slacks: Array


def corner(size: int) -> Array:
    return jnp.zeros((size, size)).at[-1, -1].set(1)


def _inverse_root(matrix: Array) -> Array:
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True)


def _reach(inverse_root: Array, change: Array, vector: Array, move: Array) -> Array:
    """How far a matrix and a vector can go and stay positive, up to a whole step."""
    least = jnp.linalg.eigvalsh(inverse_root @ change @ inverse_root.T)[0]
    return TO_BOUNDARY / jnp.maximum(-jnp.minimum(least, (move / vector).min()), TO_BOUNDARY)


def _step(objective: Array, basis: Array, now: Iterate) -> Iterate:
    weights, moments, slacks = now
    dual, multipliers = jnp.tensordot(weights, basis, 1) - objective, weights[1:]
    dual_root, moment_root = _inverse_root(dual), _inverse_root(moments)
    inverse = dual_root.T @ dual_root
    system = jnp.einsum("iab,jba->ij", basis, moments @ basis @ inverse)
    system += jnp.diag(jnp.pad(slacks / multipliers, (1, 0)))

    def direction(matrix_aim: Array, vector_aim: Array) -> tuple[Iterate, Array, Array]:
        """The next iterate; and the products of the changes, for the corrector."""
        right = (basis * matrix_aim[None]).sum((1, 2))
        right += jnp.pad(vector_aim, (1, 0), constant_values=-1)
        move = jnp.linalg.solve(system, right)
        dual_move = jnp.tensordot(move, basis, 1)
        moment_move = matrix_aim - moments - moments @ dual_move @ inverse
        moment_move = (moment_move + moment_move.T) / 2
        slack_move = vector_aim - slacks - slacks * move[1:] / multipliers
        primal = _reach(moment_root, moment_move, slacks, slack_move)
        new_weights = weights + _reach(dual_root, dual_move, multipliers, move[1:]) * move
        new = Iterate(new_weights, moments + primal * moment_move, slacks + primal * slack_move)
        return new, moment_move @ dual_move, slack_move * move[1:]

    gap = _gap(objective, basis, now)
    trial, matrix_error, vector_error = direction(0 * inverse, 0 * slacks)
    aim = (_gap(objective, basis, trial) / gap) ** 3 * gap / (len(dual) + len(slacks))
    return direction(aim * inverse - matrix_error @ inverse, (aim - vector_error) / multipliers)[0]


def _gap(objective: Array, basis: Array, now: Iterate) -> Array:
    dual = jnp.tensordot(now.weights, basis, 1) - objective
    return (dual * now.moments).sum() + now.slacks @ now.weights[1:]


def relax(
    objective: Array, constraints: Array, enough: Array, tolerance: Array
) -> tuple[Array, Array]:
    """A bound, and the moments. It stops early once the bound is below `enough`.

    The objective has norm at most 1, and the first constraint is the unit ball.
    """
    size = len(objective)
    basis = jnp.concatenate([corner(size)[None], constraints])
    weights = jnp.ones(len(basis)).at[:2].set(jnp.array([0.0, 2.0]))
    dual = jnp.tensordot(weights, basis, 1) - objective
    least = dual[-1, :-1] @ jnp.linalg.solve(dual[:-1, :-1], dual[-1, :-1]) - dual[-1, -1]
    first = Iterate(weights.at[0].set(least + 1), jnp.eye(size), jnp.ones(len(constraints)))

    def advance(carry: tuple[Array, Iterate]) -> tuple[Array, Iterate]:
        done, now = carry
        new = _step(objective, basis, now)
        sound = jnp.isfinite(new.weights).all() & jnp.isfinite(new.moments).all()
        kept = jax.tree.map(lambda a, b: jnp.where(sound, a, b), new, now)
        return jnp.where(sound, done + 1, MOST_STEPS), kept

    def going(carry: tuple[Array, Iterate]) -> Array:
        done, now = carry
        wide = _gap(objective, basis, now) > tolerance
        return (done < MOST_STEPS) & wide & (now.weights[0] > enough)

    weights, moments, _ = lax.while_loop(going, advance, (jnp.asarray(0), first))[1]
    # Any multipliers give a bound, once what their matrix lacks of being positive is paid for.
    dual = jnp.tensordot(weights, basis, 1) - objective
    rounding = 4 * size * jnp.finfo(dual.dtype).eps * jnp.linalg.norm(dual)
    return weights[0] + 2 * jnp.maximum(rounding - jnp.linalg.eigvalsh(dual)[0], 0), moments
