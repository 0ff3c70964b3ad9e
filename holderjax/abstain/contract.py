"""What every version space offers the solvers, and what every solver keeps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from holderjax.engine.checks import (
    Array,
    RowError,
    as_numbers,
    check_choice,
    default_float,
    is_traced,
)
from holderjax.engine.frames import column_names
from holderjax.engine.geometry import check_geometry
from holderjax.engine.host import programs
from holderjax.engine.host.devices import in_double
from holderjax.kernels.metrics import STATIC

FEW_NUMBERS = 2**16  # in a problem that a CPU solves sooner than a GPU
POWERS = {"absolute": 1, "squared": 2}


class Response(NamedTuple):
    """An oracle's answer to the probabilities `a` of abstaining.

    Attributes:
        losses: Those of a member of the space, or of a mixture, that nearly maximises
            mean((1 - a) * losses).
        bound: At least that maximum.
    """

    losses: Array
    bound: Array


class Bracket(NamedTuple):
    """The best probabilities so far, whose worst case is at most `upper`. None beats `lower`."""

    probability: Array
    upper: Array
    lower: Array
    calls: Array

    @staticmethod
    def start(count: int, cost: Array) -> "Bracket":
        return Bracket(jnp.ones(count), cost, jnp.zeros(()), jnp.zeros((), int))

    def offer(self, probability: Array, bound: Array, cost: Array) -> "Bracket":
        """After one call of the oracle."""
        upper = cost * probability.mean() + bound
        better = upper < self.upper
        kept = jnp.where(better, probability, self.probability)
        return Bracket(kept, jnp.where(better, upper, self.upper), self.lower, self.calls + 1)

    def raised(self, lower: Array) -> "Bracket":
        return self._replace(lower=jnp.fmax(self.lower, lower))


@dataclass(frozen=True, kw_only=True)
class Space:
    """The functions that might be the truth, seen through their losses on the test rows.

    For an oracle of your own, subclass it as a dataclass and write `oracle`. Unless `on_host`,
    register the subclass with `jax.tree_util.register_dataclass`.

    Attributes:
        prediction: The predictor's value at each test row.
        unbounded: Rows whose loss has no bound, if any. The oracle gives 0 for them.
        assumption: What must hold for the truth to be in the space.
    """

    prediction: Array
    unbounded: Array | None = None
    assumption: str = field(default="The truth is in the version space.", metadata=STATIC)
    certified: ClassVar[bool] = True  # the oracle's bound is proved
    on_host: ClassVar[bool] = False  # the oracle is Python, and cannot be traced
    solver: ClassVar[str] = "columns"  # the one that suits it

    def oracle(self, probability: Array) -> Response:
        raise NotImplementedError

    def worst_losses(self) -> Array:
        """Each row's greatest loss over the space."""
        raise ValueError("This space has no cheap worst case for each row.")

    def closed_form(self, cost: Array) -> tuple[Array, Array]:
        """The optimal probabilities, and a mixture's losses that show it."""
        raise NotImplementedError


def in_float64(function: Callable[..., Any], *arguments: Any, **static: Any) -> Any:
    """Eagerly, run in 64-bit mode and return NumPy. In a trace, require that mode.

    The function is compiled, unless it is given a space whose oracle runs on the host.
    """
    on_host = getattr(arguments[0], "on_host", False)
    run = partial(function if on_host else partial(programs.call, function), **static)
    if not is_traced(arguments):
        small = on_host or sum(map(np.size, jax.tree.leaves(arguments))) <= FEW_NUMBERS
        found = in_double(lambda: run(*jax.device_get(arguments)), small)
        return jax.tree.map(lambda a: np.asarray(a)[()], found)
    if default_float() != np.float64:
        raise ValueError(
            "Under jit or vmap this solver needs JAX's 64-bit mode, since float32 gives false "
            "bounds. Call jax.config.update('jax_enable_x64', True) first, or call it eagerly."
        )
    return run(*arguments)


def power_of(loss: str) -> int:
    check_choice("loss", loss, tuple(POWERS))
    return POWERS[loss]


def finite_rows(rows: Any, name: str) -> np.ndarray:
    """Host rows [n, d] in float64."""
    rows = np.asarray(as_numbers(rows, name), float)
    if not rows.size or rows.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape [n, d] or [n], with at least one row.")
    rows = rows.reshape(len(rows), -1)
    if not np.isfinite(rows).all():
        bad = np.flatnonzero(~np.isfinite(rows).all(1))
        raise RowError(f"{name} is missing or infinite in {{rows}}. Drop or fill those rows.", bad)
    return rows


def training_and_test(X: Any, labels: int, X_test: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checked rows. Data frames are matched by column name."""
    training = finite_rows(X, "X")
    if len(training) != labels:
        raise ValueError(f"y must have one value for each of the {len(training)} rows of X.")
    geometry = check_geometry(training, column_names(X), 1, "euclidean", None)
    return training, finite_rows(geometry.query_rows(X_test)[0], "X_test")
