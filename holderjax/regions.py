"""Regular grids: where their nodes lie."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

DEFAULT_NODES = {1: 1001, 2: 501, 3: 101}  # along the longest side
MOST_AXES = max(DEFAULT_NODES)
SLAB_NODES = 2**22
MOST_NODES, MOST_ALONG, MOST_ACROSS = 10**12, 2**26, 2**24  # in all; on an axis; in one slice


@dataclass(frozen=True)
class Grid:
    """`shape` values along each axis of `region`: on its nodes, or at its cells' centres."""

    region: np.ndarray  # [axis, 2]
    shape: tuple[int, ...]
    pixel: bool
    grew: bool = False  # to a whole number of cells

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def spacing(self) -> np.ndarray:
        return np.ptp(self.region, axis=1) / (np.array(self.shape) - (not self.pixel))

    @cached_property
    def axes(self) -> list[np.ndarray]:
        inset = self.spacing / 2 * self.pixel
        return [
            np.linspace(low + e, high - e, n)
            for (low, high), e, n in zip(self.region, inset, self.shape, strict=True)
        ]

    @property
    def slab_height(self) -> int:
        """Slabs cut across the last axis, which varies slowest."""
        slabs = math.ceil(self.shape[-1] / max(SLAB_NODES // math.prod(self.shape[:-1]), 1))
        return math.ceil(self.shape[-1] / slabs)

    @property
    def slabs(self) -> list[slice]:
        height, end = self.slab_height, self.shape[-1]
        return [slice(start, min(start + height, end)) for start in range(0, end, height)]

    def axes_of(self, slab: slice) -> list[np.ndarray]:
        return [*self.axes[:-1], self.axes[-1][slab]]


def mesh(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Every node as [nodes, d], the first axis varying fastest."""
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], -1).reshape(-1, len(axes))


def unit_vectors(degrees: np.ndarray) -> np.ndarray:
    east, north = np.radians(degrees).T
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )


def _bounding_region(points: np.ndarray, geographic: bool) -> np.ndarray:
    """The samples' box. An axis on which they do not vary gets the length of the longest."""
    low, high = points.min(0), points.max(0)
    if geographic and high[0] - low[0] > 180:  # they may lie on both sides of a seam
        ranked = np.sort((points[:, 0] + 180) % 360 - 180)
        gaps = np.diff(ranked, append=ranked[0] + 360)
        if gaps.max() > max(90, 360 - (high[0] - low[0]) + 1e-6):
            low[0] = ranked[(gaps.argmax() + 1) % len(ranked)]
            high[0] = low[0] + 360 - gaps.max()
    room = ((high - low).max() or 1) / 2 * (low == high)
    box = np.column_stack([low - room, high + room])
    if geographic:
        box[1] = box[1].clip(-90, 90)
    return box


def too_many_axes(dim: int) -> str:
    return f"A grid has at most {MOST_AXES} axes, but there are {dim} coordinates."


def _region(points: np.ndarray, geographic: bool, given: Any) -> np.ndarray:
    dim = points.shape[1]
    if dim > MOST_AXES:
        raise ValueError(f"{too_many_axes(dim)} Fit a model on fewer.")
    if given is None:
        return _bounding_region(points, geographic)
    if np.size(given) != 2 * dim:
        raise ValueError(f"`region` needs {2 * dim} numbers: the two ends of each coordinate.")
    region = np.array(given, float).reshape(dim, 2)
    if geographic and region[0, 0] > region[0, 1]:  # eastwards, across the seam
        region[0, 1] += 360
    if geographic and np.abs(region[0]).max() > 720:
        raise ValueError("`region` is in degrees here, since the coordinates are in degrees.")
    return region


def plan_grid(
    points: np.ndarray, geographic: bool, region: Any, spacing: Any, shape: Any, pixel: bool
) -> Grid:
    """A spacing that does not divide the region is kept, and the region grows to the next node."""
    region = _region(points, geographic, region)
    spacing, shape = (None if a is None else np.ravel(a).tolist() for a in (spacing, shape))
    low, high = region.T
    dim, ends = len(region), int(not pixel)
    if not (np.isfinite(region).all() and (low < high).all()):
        raise ValueError(
            "`region` must give each axis's low end and then its high end, as in W,E,S,N."
        )
    if spacing and shape:
        raise ValueError("Give `spacing` or `shape`, not both.")
    if len(spacing or shape or [0]) not in (1, dim):
        raise ValueError(
            f"`spacing` and `shape` take one number, or one for each of the {dim} axes."
        )
    if spacing:
        if not all(0 < step < np.inf for step in spacing):
            raise ValueError("`spacing` must be positive.")
        if geographic and max(spacing[:2]) > (side := (high - low)[:2].max()) * (1 + 1e-6):
            raise ValueError(
                f"`spacing` is in degrees here, and {max(spacing[:2]):g} is more than the "
                f"region's {side:.6g}. A kilometre is about 0.009 degrees of latitude."
            )
        with np.errstate(over="ignore"):
            cells = np.maximum(np.ceil((high - low) / spacing - 1e-6), 1)
        reach = low + cells * spacing
        high = np.where(np.abs(reach - high) <= 1e-6 * np.array(spacing), high, reach)
        counts = cells + ends
    elif shape:
        counts = np.broadcast_to(shape, dim)
        if not all(float(n).is_integer() and n > ends for n in counts):
            raise ValueError(f"`shape` must be whole numbers, each at least {1 + ends}.")
    else:
        counts = (
            np.maximum(np.round((high - low) / (high - low).max() * (DEFAULT_NODES[dim] - 1)), 1)
            + ends
        )
    if (
        math.prod(counts.tolist()) > MOST_NODES
        or max(counts) > MOST_ALONG
        or math.prod(counts[:-1]) > MOST_ACROSS
    ):
        raise ValueError(
            f"A grid of {' × '.join(f'{n:,.0f}' for n in counts)} cannot fit. Use a larger "
            "`spacing`, a smaller `shape` or a smaller `region`."
        )
    box = np.column_stack([low, high])
    if geographic and region[1, 1] <= 90 < box[1, 1]:  # grow southwards instead
        box[1] = 90 - np.ptp(box[1]), 90
    grid = Grid(box, tuple(int(n) for n in counts), pixel, not np.array_equal(box, region))
    if geographic and np.abs(grid.axes[1]).max() > 90:
        raise ValueError(
            "The grid would pass a pole. Give a `region` within latitudes -90 to 90 that "
            "`spacing`, in degrees, divides."
        )
    return grid
