"""Sizes that suit a backend. They change the speed and never the answer."""

from typing import NamedTuple

import jax


class Tuning(NamedTuple):
    leaf: int  # anchors in a leaf
    tile: int  # neighbouring queries that walk the tree together
    batch: int  # queries in one call from the host
    window: int  # queries that are put in curve order together
    block: int  # queries in one step of the pivot loop
    blocks: int  # the least in a batch, so that one with few queries costs little
    chunk: int  # (tile, node) items in one step of a search
    band_block: int  # queries in one step of the bands search
    band_span: int  # anchors in one matrix product of the bands search
    band_chunk: int  # (query, band) items in one step of the bands search
    stages: tuple[tuple[int, int], ...]  # (stride, passes) of the pilots that go first
    unroll: bool  # write the leaf scan out anchor by anchor

    def block_of(self, batch: int) -> int:
        return min(batch, self.block, max(batch // self.blocks, 256))


# Steps that fit the cache. XLA fuses a reduction on CPU only up to 32 wide.
CPU = Tuning(
    leaf=32, tile=32, batch=2**17, window=2**20, block=2**13, blocks=8, chunk=256,
    band_block=256, band_span=2**10, band_chunk=32,
    stages=((512, 2), (64, 1), (8, 1)), unroll=False,
)  # fmt: skip
# Few, wide steps, because each step of a loop waits for the host.
GPU = Tuning(
    leaf=16, tile=32, batch=2**22, window=2**24, block=2**22, blocks=1, chunk=2**18,
    band_block=2**14, band_span=2**14, band_chunk=2**15,
    stages=((8, 3),), unroll=True,
)  # fmt: skip


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def current() -> Tuning:
    return CPU if on_cpu() else GPU
