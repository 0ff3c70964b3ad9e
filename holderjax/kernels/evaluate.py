"""The differentiable PMSE: search without gradients, then recompute from the pair found."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from holderjax.kernels.arrays import bucket, each, expand, take
from holderjax.kernels.cones import Question
from holderjax.kernels.metrics import Limbs, Sites
from holderjax.kernels.search import Answer, Index, answer


@custom_vmap
def _search(index: Index, question: Question, queries: Limbs) -> Answer:
    count = len(queries[0])
    padded = each(
        lambda a: jnp.pad(a, ((0, bucket(count, 64) - count), (0, 0)), constant_values=1), queries
    )
    return each(lambda a: a[:, :count], answer(index, question, *padded, count))


@_search.def_vmap
def _search_batch(size: int, batched: Any, *arguments: Any) -> tuple[Answer, Any]:
    """A `vmap` over the queries alone is one larger batch, and as fast as one."""

    def spread(flags: Any, tree: Any) -> Any:
        return jax.tree.map(
            lambda flag, a: a if flag else jnp.broadcast_to(a, (size, *jnp.shape(a))), flags, tree
        )

    index, question, queries = arguments
    if any(jax.tree.leaves(batched[:2])):
        found = lax.map(lambda one: _search(*one), spread(tuple(batched), arguments))
    else:
        merged = each(lambda a: a.reshape(-1, a.shape[-1]), spread(batched[2], queries))
        found = each(
            lambda a: a.reshape(len(a), size, -1).swapaxes(0, 1), _search(index, question, merged)
        )
    return found, jax.tree.map(lambda _: True, found)


@jax.jit
def _reweigh(question: Question, sites: Sites, queries: Limbs, found: Answer) -> Answer:
    question, own, _ = question.locate(*queries)
    low, high = (
        question.weight(expand(own, 0), take(sites, end)) for end in (found.low, found.high)
    )
    return found._replace(low_weight=low, high_weight=high)


def differentiable_answer(index: Index, question: Question, sites: Sites, queries: Limbs) -> Answer:
    """An answer whose weights have derivatives in the queries, the sites, the scale and beta."""
    found = _search(*lax.stop_gradient((index, question, queries)))
    return _reweigh(question, sites, queries, found)
