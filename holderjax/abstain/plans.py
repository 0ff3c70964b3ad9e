"""`mma`: from a version space and a cost to the rows to decline, with a certificate."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.abstain import columns, ellipsoid, factored, smoothing
from holderjax.abstain.contract import Bracket, Response, Space, in_float64
from holderjax.engine.checks import Array, as_numbers, check_choice, check_number, is_traced
from holderjax.kernels.metrics import STATIC

MOST_CALLS = {"closed": 1, "factored": 2000, "columns": 400, "ellipsoid": 10**6}
THRESHOLDS = (0.5, 0.25, 0.75, 0.1, 1e-3, 0.999)  # at which probabilities are rounded, in turn


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Plan:
    """Losses are means over the test rows, and worst cases over the version space.

    Attributes:
        prediction: For every row, declined or not.
        abstain: The rows to decline.
        bound: The loss of that choice is at most this, if `assumption` holds.
        gap: No choice, random or not, has a worst case below `bound - gap`.
        probability: The best random choice: decline each row with this chance.
        upper: Its worst case is at most this, which can be less than `bound`.
        lower: No choice has a worst case below this.
        converged: `upper - lower` is within the tolerance.
        calls: Of the oracle.
        method: The solver that was used.
        certified: False if the oracle is a heuristic, so that `bound` and `upper` are estimates.
        assumption: That of the space.
    """

    prediction: Array
    abstain: Array
    bound: Array
    gap: Array
    probability: Array
    upper: Array
    lower: Array
    converged: Array
    calls: Array
    method: str = field(metadata=STATIC)
    certified: bool = field(metadata=STATIC)
    assumption: str = field(metadata=STATIC)


class Goal(NamedTuple):
    cost: Array
    gap: Array
    calls: Array


def _floor(space: Space, cost: Array) -> Array:
    """A loss that stands in for an unbounded one: any above the cost has the same optimum."""
    return jnp.zeros(()) if space.unbounded is None else jnp.where(space.unbounded, 2 * cost, 0)


def _respond(space: Space, probability: Array, cost: Array) -> Response:
    losses, bound = space.oracle(np.asarray(probability) if space.on_host else probability)
    floor = _floor(space, cost)
    return Response(losses + floor, bound + jnp.mean((1 - probability) * floor))


def _going(goal: Goal, state: Any) -> Array:
    best = state.best
    return (best.upper - best.lower > goal.gap) & (best.calls < goal.calls) & ~state.stuck


def _iterate(space: Space, goal: Goal, ask: Any, tell: Any, state: Any) -> Any:
    """The one loop of every solver that calls an oracle."""
    if space.on_host:
        ask, tell = jax.jit(ask), jax.jit(tell)

    def step(state: Any) -> Any:
        probability = ask(state, goal.cost)
        return tell(state, probability, _respond(space, probability, goal.cost), goal.cost)

    if not space.on_host:
        return lax.while_loop(partial(_going, goal), step, state)
    while _going(goal, state):
        state = step(state)
    return state


class Rounding(NamedTuple):
    best: Bracket
    stuck: Array
    chances: Array
    lower: Array  # counts only after one try, lest declining every row pass as near enough


def _ask_rounded(state: Rounding, cost: Array) -> Array:
    return (state.chances > jnp.asarray(THRESHOLDS)[state.best.calls]).astype(float)


def _tell_rounded(state: Rounding, chosen: Array, response: Response, cost: Array) -> Rounding:
    whole = (chosen == state.chances).all()
    best = state.best.offer(chosen, response.bound, cost).raised(state.lower)
    return state._replace(best=best, stuck=whole)


def solve_factored(space: Any, goal: Goal) -> factored.State:
    step = partial(factored.step, rows=space.rows, floor=_floor(space, goal.cost), cost=goal.cost)
    return lax.while_loop(partial(_going, goal), step, factored.start(space.rows, goal.cost))


def _solve(space: Space, goal: Goal, method: str) -> Plan:
    count, cost = len(space.prediction), goal.cost
    if method == "closed":
        probability, mixture = space.closed_form(cost)
        probability = jnp.where(_floor(space, cost) > 0, 1, probability)
        best = Bracket.start(count, cost).offer(probability, space.oracle(probability).bound, cost)
        best = best.raised(smoothing.lower(mixture + _floor(space, cost), cost))
    elif method == "factored":
        best = solve_factored(space, goal).best
    else:
        solver: Any = columns if method == "columns" else ellipsoid
        best = _iterate(space, goal, solver.ask, solver.tell, solver.start(count, cost)).best
    probability = jnp.where(_floor(space, cost) > 0, 1, best.probability)

    start = Rounding(Bracket.start(count, cost), jnp.asarray(False), probability, best.lower)
    near = goal._replace(gap=jnp.maximum(goal.gap, best.upper - best.lower), calls=len(THRESHOLDS))
    whole = _iterate(space, near, _ask_rounded, _tell_rounded, start).best
    upper = jnp.minimum(best.upper, whole.upper)
    lower = jnp.minimum(best.lower, upper)
    return Plan(
        prediction=None,
        abstain=whole.probability > 0,
        bound=whole.upper,
        gap=whole.upper - lower,
        probability=jnp.where(whole.upper < best.upper, whole.probability, probability),
        upper=upper,
        lower=lower,
        converged=upper - lower <= goal.gap,
        calls=best.calls + whole.calls,
        method=method,
        certified=space.certified,
        assumption="",
    )


def _numeric(space: Space) -> Space:
    """Without the text, which the solvers do not need, and each change of which would compile."""
    return replace(space, prediction=np.zeros(len(space.prediction), bool), assumption="")


def _checked_cost(cost: Any) -> Any:
    if is_traced(cost):
        return cost.astype(float)
    return np.float64(check_number("cost", cost, ends="()"))


def mma(
    space: Space,
    cost: Any,
    method: str | None = None,
    *,
    tolerance: float = 1e-3,
    max_calls: int | None = None,
) -> Plan:
    """Choose the rows to decline, so that the worst case over `space` is least.

    Called eagerly it works in float64 and returns NumPy. Under `jit` or `vmap` it needs JAX's
    64-bit mode.

    Args:
        space: From `linear_space`, `holder_space`, `classifier_space` or `table_space`.
        cost: Of declining one row, in units of the loss.
        method: By default the fastest that fits: "closed", "factored" or "columns". "ellipsoid"
            is the paper's, for at most 400 rows.
        tolerance: On `upper - lower`, as a share of the cost.
        max_calls: Of the oracle, and a few more to round. The bounds hold whenever it stops.

    Example:
        >>> from holderjax.abstain import holder_space
        >>> space = holder_space([[0, 0], [4, 0], [0, 3]], [1, 5, 2], [[1, 1], [40, 30]])
        >>> mma(space, cost=1).abstain
        array([False,  True])
    """
    method, count = method or space.solver, len(space.prediction)
    check_choice(
        "For this space, method", method, [*dict.fromkeys([space.solver, "columns", "ellipsoid"])]
    )
    if method == "ellipsoid" and count > ellipsoid.MOST_ROWS:
        raise ValueError(
            f"The ellipsoid method cannot finish {count:,} test rows, since its time grows as the "
            f"fourth power. Give it at most {ellipsoid.MOST_ROWS}, or use the default method."
        )
    cost = _checked_cost(cost)
    calls = MOST_CALLS[method] if max_calls is None else int(check_number("max_calls", max_calls))
    goal = Goal(cost, cost * check_number("tolerance", tolerance), np.int64(calls))
    if space.on_host and is_traced(cost):
        raise ValueError("This space's oracle runs on the host, so it cannot be under jit or vmap.")
    plan = in_float64(_solve, _numeric(space), goal, method=method)
    return replace(plan, prediction=space.prediction, assumption=space.assumption)


def _worst_case(space: Space, chances: Array, cost: Array) -> Array:
    exposed = (_floor(space, cost) * (1 - chances) > 0).any()
    return jnp.where(exposed, jnp.inf, cost * chances.mean() + space.oracle(chances).bound)


def _by_row(space: Space, cost: Array) -> tuple[Array, Array]:
    worst = space.worst_losses() + _floor(space, cost)
    return worst > cost, smoothing.lower(worst, cost)


def certify(space: Space, probability: Any, cost: float) -> Any:
    """A bound on the worst case of any choice: probabilities of declining, or a 0/1 decision."""
    chances = as_numbers(probability, "probability").astype(float)
    if chances.shape != (len(space.prediction),) or not (
        is_traced(chances) or ((chances >= 0) & (chances <= 1)).all()
    ):
        raise ValueError("Give one probability in [0, 1] for each test row.")
    return in_float64(_worst_case, _numeric(space), chances, _checked_cost(cost))


def pointwise(space: Space, cost: float) -> tuple[Any, Any]:
    """The baseline: decline each row whose own worst case exceeds the cost. Also its bound."""
    return in_float64(_by_row, _numeric(space), _checked_cost(cost))
