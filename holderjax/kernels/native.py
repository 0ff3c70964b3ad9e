"""A whole loop as one function of machine code, on a CPU.

XLA makes each step of a loop a kernel of its own, which costs far more to compile and to start than
a small step does to run. It compiles only tiny loops whole, unless a call is marked as it marks
those. A release that ignored the mark would be slow, and still right.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from holderjax.kernels.arrays import materialise

Result = TypeVar("Result")


def natively(function: Callable[..., Result], count: Array, *arguments: Any) -> Result:
    """function(count, *arguments), for a `count` >= 0. It must not sort or scatter."""

    def reading_all(count: Array, *arguments: Any) -> Result:
        # XLA aborts on an argument that such a call never reads.
        firsts = [a.ravel()[0].astype(bool).astype(jnp.int32) for a in jax.tree.leaves(arguments)]
        return function(jnp.where(count < 0, sum(firsts), count), *arguments)

    @sequential_vmap  # a batched update would be a scatter
    def call(*arguments: Any) -> Result:
        # A constant could be folded in, and so go unread.
        results = jax.jit(reading_all)(*materialise(arguments))
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    return call(jnp.asarray(count, jnp.int32), *arguments)
