"""Regular grids: where their nodes lie, and their files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.engine.checks import require_memory
from holderjax.io.output import distinct, variable_name, write_csv, write_netcdf

DEFAULT_NODES = {1: 1001, 2: 501, 3: 101}  # along the longest side
NETCDF_BYTES = 2**31 - 4  # of one variable, in the classic format
CSV_ROWS = 2**18
DEGREES = (("longitude", "degrees_east"), ("latitude", "degrees_north"))


@dataclass(frozen=True)
class Grid:
    """`shape` values along each axis of `region`: on its nodes, or at its cells' centres."""

    region: np.ndarray  # [axis, 2]
    shape: tuple[int, ...]
    pixel: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def spacing(self) -> np.ndarray:
        return np.ptp(self.region, axis=1) / (np.array(self.shape) - (not self.pixel))

    @property
    def axes(self) -> list[np.ndarray]:
        inset = self.spacing / 2 * self.pixel
        return [
            np.linspace(low + e, high - e, n)
            for (low, high), e, n in zip(self.region, inset, self.shape, strict=True)
        ]


def bounding_region(points: np.ndarray) -> np.ndarray:
    """The samples' box. An axis on which they do not vary gets the length of the longest."""
    low, high = points.min(0), points.max(0)
    room = ((high - low).max() or 1) / 2 * (low == high)
    return np.column_stack([low - room, high + room])


def plan_grid(
    region: np.ndarray, spacing: Sequence[float] | None, shape: Sequence[float] | None, pixel: bool
) -> Grid:
    """A spacing that does not divide the region is kept, and the region grows to the next node."""
    low, high = region.T
    dim, ends = len(region), int(not pixel)
    if not (np.isfinite(region).all() and (low < high).all()):
        raise ValueError(
            "--region must give each axis's low end and then its high end, as in --region=W,E,S,N."
        )
    if spacing and shape:
        raise ValueError("Give --spacing or --shape, not both.")
    if len(spacing or shape or [0]) not in (1, dim):
        raise ValueError(
            f"--spacing and --shape take one number, or one for each of the {dim} axes."
        )
    if spacing:
        if not all(0 < step < np.inf for step in spacing):
            raise ValueError("--spacing must be positive.")
        with np.errstate(over="ignore"):
            cells = np.maximum(np.ceil((high - low) / spacing - 1e-6), 1)
        reach = low + cells * spacing
        high = np.where(np.abs(reach - high) <= 1e-6 * np.array(spacing), high, reach)
        counts = cells + ends
    elif shape:
        counts = np.broadcast_to(shape, dim)
        if not all(float(n).is_integer() and n > ends for n in counts):
            raise ValueError(f"--shape must be whole numbers, each at least {1 + ends}.")
    else:
        counts = (
            np.maximum(np.round((high - low) / (high - low).max() * (DEFAULT_NODES[dim] - 1)), 1)
            + ends
        )
    # Writing a file takes up to three more copies.
    size = " × ".join(f"{n:,.0f}" for n in counts)
    require_memory(
        32 * math.prod(counts.tolist()),
        f"A grid of {size}",
        "Use a larger --spacing, a smaller --shape or a smaller --region.",
    )
    return Grid(np.column_stack([low, high]), tuple(int(n) for n in counts), pixel)


def check_format(path: Path, grid: Grid) -> None:
    if path.suffix.lower() == ".nc" and 8 * grid.size > NETCDF_BYTES:
        raise ValueError(
            f"A NetCDF grid holds at most {NETCDF_BYTES // 8:,} values, not {grid.size:,}. Write "
            ".npy, or use a coarser grid."
        )


def _rows(grid: Grid, values: np.ndarray) -> Iterator[list[np.ndarray]]:
    axes = grid.axes
    for start in range(0, grid.size, CSV_ROWS):
        flat = np.arange(start, min(start + CSV_ROWS, grid.size))
        positions = np.unravel_index(flat, values.shape)[::-1]
        yield [*(axis[i] for axis, i in zip(axes, positions, strict=True)), values.ravel()[flat]]


def write_grid(
    path: Path,
    grid: Grid,
    values: np.ndarray,
    names: Sequence[str],
    geographic: bool,
    attributes: dict[str, Any],
) -> None:
    """`values` is [y, x], and `names` are those of the coordinates and then of the value."""
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".csv":
        write_csv(path, names, _rows(grid, values))
    else:
        dims = list("xyz"[: len(grid.shape)])
        coords = {}
        for k, (dim, axis) in enumerate(zip(dims, grid.axes, strict=True)):
            degrees = (
                dict(zip(("standard_name", "units"), DEGREES[k], strict=True)) if geographic else {}
            )
            coords[dim] = (
                dim,
                axis,
                {
                    "axis": dim.upper(),
                    "long_name": names[k],
                    "actual_range": grid.region[k],
                    **degrees,
                },
            )
        name = distinct([*dims, variable_name(names[-1])])[-1]
        registration = {
            "registration": "pixel" if grid.pixel else "node",
            "node_offset": np.int32(grid.pixel),
        }
        described = {"long_name": names[-1], "actual_range": [values.min(), values.max()]}
        write_netcdf(
            path, {name: (dims[::-1], values, described)}, coords, attributes | registration
        )
