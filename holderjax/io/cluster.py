"""One Zarr grid from several processes, which appears only if all of them finish.

They meet through JAX's coordinator alone. Its collectives would open more ports, on whatever
address a host's name has there, give up on a late process, and need as many devices in each.
"""

import signal
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
from jax._src import distributed

from holderjax.io.addresses import reachable
from holderjax.io.atomic import atomically
from holderjax.io.labels import Labels
from holderjax.io.launchers import launch
from holderjax.io.rasters import Write, create_store, finish_store, store_writer

SILENCE_SECONDS = 30  # after which a process counts as dead


def join(coordinator: str, processes: int | None, process: int | None) -> None:
    """Call it before any other use of JAX."""
    if launched := launch():
        processes = launched.processes if processes is None else processes
        process = launched.process if process is None else process
    if processes is None or process is None:
        raise ValueError("Give `processes` and `process`, or start them with srun or mpirun.")
    if not 0 <= process < processes:
        raise ValueError(f"`process` counts from 0, and must be less than {processes}.")
    address, handler = reachable(coordinator), signal.getsignal(signal.SIGTERM)
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_recoverability", True)  # so that the living can clear up
    jax.distributed.initialize(
        address,
        processes,
        process,
        local_device_ids=launched.gpus if launched else None,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
        heartbeat_timeout_seconds=SILENCE_SECONDS,
    )
    signal.signal(signal.SIGTERM, handler)  # JAX would take it as a notice, and carry on
    jax.local_devices()  # backends meet as they start, and wait only two minutes


@contextmanager
def leaving_together() -> Iterator[None]:
    """Process 0 stays until the others have gone, since JAX aborts any that outlives it."""

    def outlast() -> None:
        while jax.process_index() == 0 and _living() > 1:
            time.sleep(0.01)

    try:
        yield
    except Exception:  # but not Ctrl-C, which should not wait
        outlast()
        raise
    outlast()


def own(slabs: list[slice]) -> list[slice]:
    return slabs[jax.process_index() :: jax.process_count()]


def _coordinator() -> Any:
    return distributed.global_state.client


def _living() -> int:
    """How many processes are alive, once each of those has asked, however long that takes."""
    return len(_coordinator().get_live_nodes(list(range(jax.process_count()))))


def _gather(topic: str, message: str = "-") -> list[str]:
    """Every process's message, in order."""
    keys = [f"holderjax/{topic}/{process}" for process in range(jax.process_count())]
    _coordinator().key_value_set(keys[jax.process_index()], message)
    _living()
    sent = dict(_coordinator().key_value_dir_get(f"holderjax/{topic}"))
    if silent := [process for process, key in enumerate(keys) if key not in sent]:
        raise RuntimeError(f"Process {silent[0]} stopped, so the grid was not written.")
    return [sent[key] for key in keys]


@contextmanager
def shared_store(path: Path, labels: Labels) -> Iterator[Write]:
    """Process 0 makes the store under a hidden name, and renames it when all have written."""
    job = repr((labels.grid, labels.layer_names, labels.crs, labels.provenance)).encode()
    if len(set(_gather("job", str(zlib.crc32(job))))) > 1:
        raise ValueError("The processes were given different samples or options.")
    with ExitStack() as stack:
        name = "-"
        if jax.process_index() == 0:
            scratch = stack.enter_context(atomically(path))
            create_store(scratch, labels)
            name = scratch.name
        scratch = path.resolve().with_name(_gather("store", name)[0])
        if not scratch.is_dir():
            raise ValueError(f"Every process must see the same folder {path.parent}.")
        yield store_writer(scratch, labels)
        _gather("written")
        if jax.process_index() == 0:
            finish_store(scratch, labels)
    _gather("renamed")
