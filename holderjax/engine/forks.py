"""A forked child has none of its parent's threads, so JAX would wait for them there for ever."""

import os
from types import SimpleNamespace

from jax._src.xla_bridge import backends_are_initialized

_jax = SimpleNamespace(running_at_fork=False, inherited=False)


def _before_fork() -> None:
    _jax.running_at_fork = backends_are_initialized()


def _in_child() -> None:
    _jax.inherited = _jax.running_at_fork


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def refuse_if_forked() -> None:
    if _jax.inherited:
        raise RuntimeError(
            "This process was forked from one that had already used JAX, which cannot run in such "
            "a child. Start it with multiprocessing.get_context('spawn'), or fork before the "
            "first call."
        )
