"""The two losses of relabelling, over nodes that may each have several labels in [0, 1]."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Absolute:
    """|z - label|. Padding labels belong to a node past the end."""

    labels: Array
    node: Any
    rank: Array  # of a label among those of its node, from the lowest
    counts: Any  # labels at each node
    means: Any

    def of(self, residual: Array) -> Array:
        return jnp.abs(residual)

    def total(self, z: Array) -> Array:
        return jnp.where(self.node < len(z), self.of(self._spread(z) - self.labels), 0).sum()

    def proximal(self, x: Array, step: Array) -> Array:
        """The z that minimises step · loss + (z - x)² / 2."""
        pulled = self._spread(x) + self._spread(step) * (self._spread(self.counts) - 2 * self.rank)
        return (
            (x - step * self.counts)
            .at[self.node]
            .max(jnp.minimum(self.labels, pulled), mode="drop")
        )

    def tilted_minimiser(self, tilt: Array) -> Array:
        """The z in [0, 1] that minimises loss + tilt · z."""
        passed = jnp.where(2 * self.rank < self._spread(self.counts - tilt), self.labels, 0)
        return (tilt < -self.counts).astype(tilt.dtype).at[self.node].max(passed, mode="drop")

    def _spread(self, by_node: Array) -> Array:
        return by_node.at[self.node].get(mode="clip")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Squared(Absolute):
    """(z - label)² / 2."""

    def of(self, residual: Array) -> Array:
        return residual**2 / 2

    def proximal(self, x: Array, step: Array) -> Array:
        return (x + step * self.counts * self.means) / (1 + step * self.counts)

    def tilted_minimiser(self, tilt: Array) -> Array:
        return jnp.clip(self.means - tilt / jnp.maximum(self.counts, 1), 0, 1)
