"""Exact FLIP oracles for classes that cut one feature: thresholds, stumps and intervals.

A feature's distinct values, of training and test rows together, are numbered in order. The cut c
lies below number c.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from holderjax.abstain.contract import Response, Space
from holderjax.abstain.tables import require_members
from holderjax.engine.checks import Array, require_memory
from holderjax.kernels.arrays import iota


def _ranked(training: np.ndarray, labels: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
    """The test rows' numbers; and below each cut, the negative labels less the positive ones."""
    rank = np.unique(np.r_[training, test], return_inverse=True)[1].astype(np.int32)
    surplus = np.bincount(rank[: len(training)], 1 - 2 * labels, len(rank))
    return rank[len(training) :], np.r_[0, np.cumsum(surplus)].astype(int)


def _below(rank: Array, predicted: Array, probability: Array, cuts: int) -> Array:
    """What calling the test rows below each cut positive, and not negative, adds to the loss."""
    signed = (1 - probability) * jnp.where(predicted, -1, 1)
    return jnp.cumsum(jax.ops.segment_sum(signed, rank + 1, cuts))


def _response(positive: Array, predicted: Array, probability: Array) -> Response:
    losses = (positive != predicted).astype(float)
    return Response(losses, jnp.mean((1 - probability) * losses))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class StumpSpace(Space):
    predicted: Array
    ranks: Array  # [feature, row]
    allowed: Array  # [feature, 2, cut]: positive above the cut, and positive below it

    def oracle(self, probability: Array) -> Response:
        cuts = self.allowed.shape[-1]
        below = jax.vmap(lambda rank: _below(rank, self.predicted, probability, cuts))(self.ranks)
        gains = jnp.where(self.allowed, jnp.stack([below[:, -1:] - below, below], 1), -jnp.inf)
        feature, downwards, cut = jnp.unravel_index(gains.argmax(), gains.shape)
        positive = (self.ranks[feature] >= cut.astype(jnp.int32)) != (downwards > 0)
        return _response(positive, self.predicted, probability)

    def worst_losses(self) -> Array:
        ranks, cut = jnp.asarray(self.ranks)[:, None], iota(self.allowed.shape[-1])
        first = jnp.where(self.allowed, cut, len(cut)).min(-1, keepdims=True)
        last = jnp.where(self.allowed, cut, -1).max(-1, keepdims=True)
        as_above = self.predicted[None] != jnp.array([[False], [True]])
        return jnp.where(as_above, ranks < last, ranks >= first).any((0, 1)).astype(float)


def stump_fields(
    training: np.ndarray, labels: np.ndarray, test: np.ndarray, errors: float, both_ways: bool
) -> tuple[np.ndarray, dict[str, Any]]:
    """The middle one of the best cuts predicts."""
    ranks, surplus = map(
        np.array,
        zip(*(_ranked(a, labels, b) for a, b in zip(training.T, test.T, strict=True)), strict=True),
    )
    wrong = np.stack([np.sum(1 - labels) - surplus, labels.sum() + surplus], 1).astype(float)
    wrong[:, 1] += 0 if both_ways else np.inf
    require_members(wrong.min(), errors)
    best = wrong == wrong.min()
    feature, downwards = np.unravel_index(best.sum(-1).argmax(), best.shape[:2])
    cuts = np.flatnonzero(best[feature, downwards])
    predicted = (ranks[feature] >= cuts[len(cuts) // 2]) != downwards
    used = (wrong <= errors).any((1, 2))
    return predicted, {
        "predicted": predicted,
        "ranks": ranks[used],
        "allowed": wrong[used] <= errors,
    }


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class IntervalSpace(Space):
    """Left cuts are grouped by their training errors, so that each group has a running minimum."""

    predicted: Array
    rank: Array
    order: Array  # the cuts, by group and then by place
    leads: Array  # in that order, the first of each group
    partners: Array  # [allowance, right cut]: the last left cut of a group that fits, or -1

    def oracle(self, probability: Array) -> Response:
        below = _below(self.rank, self.predicted, probability, len(self.order))

        def least(earlier: Any, later: Any) -> Any:
            keep = ~later[0] & (earlier[1] <= later[1])
            return earlier[0] | later[0], *(
                jnp.where(keep, a, b) for a, b in zip(earlier[1:], later[1:], strict=True)
            )

        _, lowest, where = lax.associative_scan(least, (self.leads, below[self.order], self.order))
        gains = jnp.where(self.partners >= 0, below[None] - lowest[self.partners], -jnp.inf)
        group, right = jnp.unravel_index(gains.argmax(), gains.shape)
        left, rank = where[self.partners[group, right]], self.rank.astype(int)
        return _response((rank >= left) & (rank < right), self.predicted, probability)


def interval_fields(
    training: np.ndarray, labels: np.ndarray, test: np.ndarray, errors: float
) -> tuple[np.ndarray, dict[str, Any]]:
    rank, surplus = _ranked(training[:, 0], labels, test[:, 0])
    wrong = labels.sum() + surplus - np.maximum.accumulate(surplus)  # with the best left cut
    require_members(wrong.min(), errors)
    right = int(wrong.argmin())
    left = right - int(surplus[right::-1].argmax())
    size, allowances = len(surplus), np.arange(wrong.min(), min(int(errors), len(labels)) + 1)
    require_memory(40 * size * len(allowances), "That allowance", "Allow fewer errors.")
    keys = surplus * size + np.arange(size)
    order = keys.argsort()
    wanted = surplus + labels.sum() - allowances[:, None]
    place = np.searchsorted(keys[order], wanted * size + np.arange(size), "right") - 1
    partners = np.where(surplus[order][place] == wanted, place, -1)
    padding = (0, (1 << (len(partners) - 1).bit_length()) - len(partners)), (0, 0)
    predicted = (rank >= left) & (rank < right)
    return predicted, {
        "predicted": predicted,
        "rank": rank,
        "order": order,
        "leads": np.r_[True, np.diff(surplus[order]) != 0],
        "partners": np.pad(partners, padding, constant_values=-1),
    }
