"""One Zarr grid from several processes, which appears only if all of them finish."""

import signal
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from holderjax.io.atomic import atomically
from holderjax.io.labels import Labels
from holderjax.io.rasters import Write, create_store, finish_store, store_writer

NAME_BYTES = 255
SILENCE_SECONDS = 30  # after which a process counts as dead


def join(coordinator: str, processes: int | None, process: int | None) -> None:
    """Call it before any other use of JAX. The coordinator listens on its own address alone."""
    handler = signal.getsignal(signal.SIGTERM)
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        coordinator_bind_address=coordinator,
        heartbeat_timeout_seconds=SILENCE_SECONDS,
    )
    signal.signal(signal.SIGTERM, handler)  # JAX would take it as a notice, and carry on


def own(slabs: list[slice]) -> list[slice]:
    return slabs[jax.process_index() :: jax.process_count()]


def _gather(message: Any) -> np.ndarray:
    """Every process's message, once all have sent one."""
    try:
        return np.asarray(multihost_utils.process_allgather(np.asarray(message)))
    except (RuntimeError, ValueError) as error:
        raise RuntimeError(
            f"Another process stopped, so the grid was not written ({error})"
        ) from None


@contextmanager
def shared_store(path: Path, labels: Labels) -> Iterator[Write]:
    """Process 0 makes the store under a hidden name, and renames it when all have written."""
    job = repr((labels.grid, labels.layer_names, labels.provenance)).encode()
    if len(np.unique(_gather([np.uint32(zlib.crc32(job))]))) > 1:
        raise ValueError("The processes were given different samples or options.")
    with ExitStack() as stack:
        name = b""
        if jax.process_index() == 0:
            scratch = stack.enter_context(atomically(path))
            create_store(scratch, labels)
            name = scratch.name.encode()
        name = bytes(_gather(np.frombuffer(name.ljust(NAME_BYTES), np.uint8))[0]).strip()
        scratch = path.resolve().with_name(name.decode())
        if not scratch.is_dir():
            raise ValueError(f"Every process must see the same folder {path.parent}.")
        yield store_writer(scratch, labels)
        _gather([0])
        if jax.process_index() == 0:
            finish_store(scratch, labels)
    _gather([0])
