"""Relabelling by a primal-dual iteration (PDHG), with a certificate and no n × n array.

The programme has a constraint |z_i - z_j| <= s_i w_ij for every pair. The iteration keeps a flow
on only a few pairs a node, in a table. After each round a search for every node's steepest
neighbour gives the true objective, an upper bound, and the pairs that the table lacks. Any flows
give a lower bound on the whole programme, whatever the table holds.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from holderjax.kernels import search, slopes
from holderjax.kernels.arrays import expand, iota, materialise, repeat, take
from holderjax.kernels.cones import Question
from holderjax.learn.losses import Absolute

SLOTS = 8  # pairs in the table for each node
STEPS = 100  # in a round
AVERAGED = 50  # the last steps of a round, whose mean is judged
NEWTON_STEPS = 3


class Programme(NamedTuple):
    """Minimise mean loss + penalty · average slope, or mean loss with average slope <= budget."""

    question: Question
    points: Array  # [capacity, d]
    size: Any  # the real nodes
    loss: Absolute
    level: Array  # the budget or the penalty
    balance: Array  # the ratio of the dual step to the primal one
    centre: Array  # the best constant


class Table(NamedTuple):
    other: Array  # [SLOTS, capacity]; a node's own number marks an empty slot
    weight: Array

    def divergence(self, flow: Array) -> Array:
        return flow.sum(0).at[self.other.ravel()].add(-flow.ravel(), mode="promise_in_bounds")


class Iterate(NamedTuple):
    z: Array
    flow: Array
    price: Array  # of average slope: the penalty, or the budget's multiplier


class Certificate(NamedTuple):
    z: Array  # the best feasible labels so far
    average_slope: Array
    upper: Array
    lower: Array
    rounds: Array


def _project(
    flow: Array, table: Table, programme: Programme, price: Array, budgeted: bool
) -> tuple[Array, Array]:
    """Project each node's flows on sum w |flow| <= count · price. An inexact step would stall."""
    counts, weight = programme.loss.counts, table.weight
    size = materialise(jnp.abs(flow) / weight)
    # Over the slots at least as loaded as each one: comparing all beats sorting so few.
    above = [jnp.where(size[b, None] >= size, weight[b] ** 2, 0) for b in range(SLOTS)]
    load = materialise(sum(square * size[b, None] for b, square in enumerate(above)))
    inverse = materialise(1 / sum(above))

    def thresholds(price: Array) -> tuple[Array, Array]:
        candidates = (load - counts[None] * price) * inverse
        return candidates, materialise(jnp.maximum(reduce(jnp.maximum, candidates), 0))

    def newton(_: Array, price: Array) -> Array:
        candidates, threshold = thresholds(price)
        binding = (candidates >= threshold[None] * (1 - 1e-9)) & (threshold[None] > 0)
        rate = reduce(jnp.maximum, jnp.where(binding, inverse, 0))
        surplus = counts @ threshold - programme.balance / 2 * counts.sum() * programme.level
        total = counts**2 @ materialise(rate)
        return jnp.maximum(price / 2, jnp.where(total > 0, price + surplus / total, 0))

    if budgeted:
        price = repeat(NEWTON_STEPS, newton, price)
    return jnp.sign(flow) * jnp.maximum(size - thresholds(price)[1][None], 0) * weight, price


def _iterate(
    programme: Programme, table: Table, start: Iterate, steps: Array, budgeted: bool
) -> tuple[Iterate, Iterate]:
    """The last iterate, and the mean of the last few."""
    uses = jnp.full_like(start.z, SLOTS).at[table.other.ravel()].add(1)
    primal_step = 1 / (programme.balance * uses)

    def step(number: Array, state: tuple[Any, ...]) -> tuple[Any, ...]:
        (z, flow, price), ahead, mean = state
        flow = materialise(flow + programme.balance / 2 * (ahead[None] - take(ahead, table.other)))
        flow, price = materialise(_project(flow, table, programme, price, budgeted))
        moved = jnp.clip(
            programme.loss.proximal(z - primal_step * table.divergence(flow), primal_step), 0, 1
        )
        share = 1 / jnp.maximum(number + 1 - (STEPS - AVERAGED), 1).astype(z.dtype)
        mean = Iterate(
            mean.z + share * (moved - mean.z), mean.flow + share * (flow - mean.flow), price
        )
        return Iterate(moved, flow, price), 2 * moved - z, mean

    last, _, mean = repeat(steps, step, (start, start.z, start))
    return last, mean


def _lower_bound(programme: Programme, table: Table, mean: Iterate, budgeted: bool) -> Array:
    loss = programme.loss
    allowed, used = loss.counts * mean.price, (table.weight * jnp.abs(mean.flow)).sum(0)
    tilt = table.divergence(mean.flow * jnp.where(used > allowed, allowed / used, 1)[None])
    z = loss.tilted_minimiser(tilt)
    bound = (loss.total(z) + tilt @ (z - programme.centre)) / loss.counts.sum()
    return bound - mean.price * programme.level if budgeted else bound


def _admit(
    table: Table, flow: Array, mean: Iterate, slope: Array, newcomer: Table
) -> tuple[Table, Array]:
    """Give each steepest neighbour that the table lacks the slot that matters least."""
    held = slopes.ratio(mean.z[None] - take(mean.z, table.other), table.weight)
    usefulness = jnp.where(mean.flow == 0, -1 / (1e-300 + held), table.weight * jnp.abs(mean.flow))
    evicted = iota(SLOTS)[:, None] == lax.argmin(usefulness, 0, jnp.int32)[None]
    evicted &= (slope > held.max(0) * (1 + 1e-6))[None]
    table = Table(*(jnp.where(evicted, new, old) for new, old in zip(newcomer, table, strict=True)))
    return table, jnp.where(evicted, 0, flow)


def solve(
    programme: Programme,
    neighbours: Array,
    start: Array,
    tolerance: Array,
    max_rounds: Array,
    kind: str,
    budgeted: bool,
) -> Certificate:
    """From labels `start` and a table `neighbours`, until upper - lower <= tolerance · upper."""
    question, loss, centre = programme.question, programme.loss, programme.centre
    nodes, rows = iota(len(start)), loss.counts.sum()
    sites = question.space.sites(programme.points)

    def pairs(other: Array) -> Table:
        weight = question.weight(expand(sites, 0), take(sites, other))
        return Table(other, jnp.where(weight > 0, weight, 1))

    def one_round(state: tuple[Any, ...]) -> tuple[Any, ...]:
        best, table, iterate = state
        # Round 0 only judges the start, which is optimal if the constraint does not bind.
        iterate, mean = _iterate(
            programme, table, iterate, jnp.where(best.rounds < 0, 0, STEPS), budgeted
        )
        values = take(mean.z, jnp.minimum(nodes, programme.size - 1))[:, None]
        indexes = search.build(
            kind,
            question.space,
            programme.points,
            None,
            search.normalised(values)[0],
            programme.size,
        )[1]
        slope, steepest = (
            a[:, 0] for a in slopes.slopes(indexes, question, sites, values, programme.size)
        )
        average = loss.counts @ slope / rows

        shrink = (
            jnp.where(average > programme.level, programme.level / average, 1) if budgeted else 1
        )
        z, average = centre + shrink * (mean.z - centre), shrink * average
        upper = loss.total(z) / rows + (0 if budgeted else programme.level * average)
        better = (upper < best.upper) & jnp.isfinite(average)
        best = jax.tree.map(
            partial(jnp.where, better), best._replace(z=z, average_slope=average, upper=upper), best
        )
        lower = jnp.maximum(best.lower, _lower_bound(programme, table, mean, budgeted))
        table, flow = _admit(table, iterate.flow, mean, slope, pairs(steepest[None]))
        return (
            best._replace(lower=lower, rounds=best.rounds + 1),
            table,
            iterate._replace(flow=flow),
        )

    def unfinished(state: tuple[Any, ...]) -> Array:
        best = state[0]
        return (best.upper - best.lower > tolerance * best.upper) & (best.rounds < max_rounds)

    constant, zero = jnp.full_like(start, centre), jnp.zeros_like(centre)
    best = Certificate(constant, zero, loss.total(constant) / rows, zero, jnp.int32(-1))
    iterate = Iterate(
        start, jnp.zeros(neighbours.shape, start.dtype), zero if budgeted else programme.level
    )
    return lax.while_loop(unfinished, one_round, (best, pairs(neighbours), iterate))[0]
