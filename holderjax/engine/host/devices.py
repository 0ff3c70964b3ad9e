"""Where the host's jobs run."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import jax
import numpy as np

from holderjax.engine.forks import refuse_if_forked
from holderjax.engine.precision import working_in
from holderjax.kernels import search, tuning

SUPPORTED = ("cpu", "gpu")
# A CPU finishes so many pairs, or walks a tree for so many queries, before a GPU has begun.
FEW_PAIRS, FEW_QUERIES = 2**26, 2**14


def is_small(anchors: int, queries: float, box_dim: int | None) -> bool:
    return anchors * queries <= FEW_PAIRS or (search.has_tree(box_dim) and queries <= FEW_QUERIES)


@cache
def _say_unsupported(platform: str) -> None:
    warnings.warn(
        f"holderjax has no kernels for the {platform} backend, so it runs on the CPU.", stacklevel=1
    )


def chosen_device() -> Any:
    """The one that `jax.default_device` names, if any."""
    settings: Any = jax.config
    return settings.jax_default_device


def device_for(small: bool) -> Any:
    """The device for a job, or None for all the local ones. The caller's own choice stands."""
    platform = tuning.device_in_use().platform
    if platform not in SUPPORTED:
        _say_unsupported(platform)
    elif platform == "cpu" or not small or chosen_device():
        return chosen_device()
    with suppress(RuntimeError):  # JAX_PLATFORMS may have left the CPU out
        return jax.local_devices(backend="cpu")[0]
    return chosen_device()


def devices_in_use() -> tuple[Any, ...]:
    return (tuning.device_in_use(),) if chosen_device() else tuple(jax.local_devices())


@contextmanager
def using(device: Any) -> Iterator[None]:
    """Work on that device, outside any trace that the caller is in."""
    refuse_if_forked()
    core: Any = jax.core
    with core.eval_context(), jax.default_device(device):
        yield


def in_double(task: Callable[[], Any], small: bool) -> Any:
    """Run `task` in 64-bit mode, and bring its arrays to the host."""
    with using(device_for(small)), working_in(np.float64):
        return jax.device_get(task())
