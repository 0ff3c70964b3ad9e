"""Sizes that suit a device. They change the speed and never the answer."""

from functools import cache
from typing import Any, NamedTuple

import jax


class Tuning(NamedTuple):
    leaf: int  # anchors in a leaf
    tile: int  # neighbouring queries that walk the tree together
    batches: tuple[int, int]  # queries in one call from the host: of a small job, and of a large
    window: int  # queries that are put in curve order together
    block: int  # queries in one step of the pivot loop
    blocks: int  # the least in a batch, so that one with few queries costs little
    chunk: int  # (tile, node) items in one step of a search
    band_block: int  # queries in one step of the bands search
    band_cells: int  # and the most (query, band) pairs, which take about 32 bytes each
    band_span: int  # anchors in one matrix product of the bands search
    band_chunk: int  # (query, band) items in one step of the bands search
    scanned_once: int  # anchors times queries that are scanned sooner than an index is compiled
    scanned_often: int  # and those that are scanned sooner than a compiled index is searched

    def block_of(self, batch: int) -> int:
        return min(batch, self.block, max(batch // self.blocks, 256))


# Steps that fit the cache. XLA fuses a reduction on CPU only up to 32 wide.
CPU = Tuning(
    leaf=32, tile=32, batches=(2**10, 2**15), window=2**20, block=2**13, blocks=8, chunk=256,
    band_block=256, band_cells=2**25, band_span=2**10, band_chunk=32,
    scanned_once=2**23, scanned_often=2**23,
)  # fmt: skip
# Few, wide steps, because each step of a loop waits for the host.
GPU = Tuning(
    leaf=16, tile=32, batches=(2**20, 2**22), window=2**24, block=2**22, blocks=1, chunk=2**18,
    band_block=2**14, band_cells=2**28, band_span=2**14, band_chunk=2**15,
    scanned_once=2**36, scanned_often=2**29,
)  # fmt: skip
BYTES_A_CELL = 128  # of the device's memory, so that a step takes a quarter at most


def device_in_use() -> Any:
    """The one that `jax.default_device` names in this thread, or else JAX's first."""
    settings: Any = jax.config
    chosen = settings.jax_default_device
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_cpu() -> bool:
    return device_in_use().platform == "cpu"


@cache
def _memory(device: Any) -> int:
    """In bytes. A device that does not say is taken for a T4, of which JAX claims 75%."""
    return (device.memory_stats() or {}).get("bytes_limit", 11 * 10**9)


def current() -> Tuning:
    if on_cpu():
        return CPU
    fitting = 1 << (_memory(device_in_use()) // BYTES_A_CELL).bit_length() - 1
    return GPU._replace(band_cells=min(GPU.band_cells, fitting))
