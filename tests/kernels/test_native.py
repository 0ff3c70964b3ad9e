"""The CPU's native loop, wherever a caller's own transformations may put it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import holderjax as hj
from bench import reference, workloads
from holderjax.kernels import tuning
from holderjax.kernels.arrays import repeat
from holderjax.kernels.native import natively
from tests.support import assert_within

pytestmark = [pytest.mark.quick, pytest.mark.skipif(not tuning.on_cpu(), reason="for a CPU")]


def halved(count, start, unread, factor):
    return repeat(count, lambda _, x: x * factor, start)


def test_the_call_stays_whole_with_unread_and_constant_arguments():
    def call(start, unread):
        return natively(halved, 3, start, unread, jnp.float32(0.5))

    arguments = jnp.full(5000, 8.0), jnp.ones(7)
    program = jax.jit(call).lower(*arguments).compile()
    assert 'xla_cpu_small_call="true"' in program.as_text()
    np.testing.assert_array_equal(program(*arguments), 1)
    np.testing.assert_array_equal(jax.jit(lambda: call(*arguments))(), 1)


@pytest.mark.slow
def test_the_tree_search_under_every_transformation(force, rng):
    force("tree")
    points, values = map(np.float32, workloads.synthetic("noisy", 500, 2))
    queries = jnp.asarray(rng.random((2, 40, 2)))
    want = reference.pmse(points, values, queries.reshape(-1, 2))[0].reshape(2, 40)
    f = hj.extend(points, values)
    constant = jax.jit(lambda: f(queries))()
    scanned = jax.lax.map(jax.checkpoint(lambda q: jax.jvp(f, [q], [q])[0]), queries)
    both = jnp.stack([values, 2 * values])
    batched = jax.vmap(lambda v: hj.pmse(points, v, queries))(both)[1] / 2
    assert_within([constant, scanned, batched], [want] * 3, values)
    slopes = jax.vmap(lambda v: hj.slopes(points, v))(both)[1] / 2
    np.testing.assert_allclose(slopes, reference.pmse(points, values, points)[1], rtol=1e-5)
