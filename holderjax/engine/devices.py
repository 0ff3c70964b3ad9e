"""One kernel on all local devices at once, each with its own part of the rows."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from holderjax.engine.programs import compiled


def local_devices() -> tuple[Any, ...]:
    """All of them, unless the caller has chosen one."""
    settings: Any = jax.config
    return (None,) if settings.jax_default_device else tuple(jax.local_devices())


@cache
def _spread(kernel: Callable[..., Any], static: tuple[Any, ...], devices: tuple[Any, ...]) -> Any:
    bound = partial(kernel, **dict(static))

    def one_device(shared: Any, own: Any) -> Any:
        return jax.tree.map(lambda a: a[None], bound(*shared, *jax.tree.map(lambda a: a[0], own)))

    whole, split = PartitionSpec(), PartitionSpec("parts")
    mesh = Mesh(devices, "parts")
    return compiled(
        jax.shard_map(
            one_device, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
        )
    )


def replicated(tree: Any) -> Any:
    """A copy on every device, so that no call has to make one."""
    if len(devices := local_devices()) == 1:
        return tree
    return jax.device_put(tree, NamedSharding(Mesh(devices, "parts"), PartitionSpec()))


def parts_of(count: int) -> list[slice]:
    """`count` rows, evenly among the devices. Some parts may be empty."""
    ends = np.linspace(0, count, len(local_devices()) + 1).round().astype(int).tolist()
    return list(map(slice, ends, ends[1:]))


def on_devices(
    kernel: Callable[..., Any],
    shared: tuple[Any, ...],
    parts: Sequence[tuple[Any, ...]],
    **static: Any,
) -> list[Any]:
    """kernel(*shared, *part, **static) for the part of each device, as NumPy arrays."""
    if len(parts) == 1:
        run = compiled(kernel, *static, one_core=True)
        return [jax.tree.map(np.asarray, run(*shared, *parts[0], **static))]
    run = _spread(kernel, tuple(static.items()), local_devices())
    found = jax.tree.map(np.asarray, run(shared, jax.tree.map(lambda *a: np.stack(a), *parts)))
    return [jax.tree.map(lambda a, k=k: a[k], found) for k in range(len(parts))]


def joined(results: list[Any], parts: list[slice]) -> Any:
    """The rows in use of each device's result, end to end along the last axis."""

    def join(*arrays: np.ndarray) -> np.ndarray:
        used = [a[..., : part.stop - part.start] for a, part in zip(arrays, parts, strict=True)]
        return np.concatenate(used, -1) if used[1:] else used[0]

    return jax.tree.map(join, *results)
