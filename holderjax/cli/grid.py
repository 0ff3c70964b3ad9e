"""`holderjax grid`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.cli import models
from holderjax.cli.options import Grid, numbers
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.report import conclude, progress, say
from holderjax.io import cluster
from holderjax.io.labels import Labels, parse_crs
from holderjax.io.output import GRIDS, check_outputs, require_space
from holderjax.io.pipeline import overlapped
from holderjax.io.rasters import raster_file, widen
from holderjax.regions import plan_grid

MAP_NODES = 2**11  # along a side, of those that are kept for a map


@contextmanager
def _map_file(path: Path, labels: Labels, model: models.Model) -> Iterator[Callable[..., None]]:
    x, y = labels.grid.axes
    across, up = (-(-len(axis) // MAP_NODES) for axis in (x, y))

    def draw(plot: Any, axes: list[Any], kept: list[Any]) -> None:
        values = np.vstack([part for (part,) in kept])
        context = models.map_context(model)
        plot.grid(axes[0], x[::across], y[::up], values, model.data.points, **context)

    with figure_file(path, labels.provenance, draw) as keep:
        yield lambda slab, layers: keep(layers[0][-slab.start % up :: up, ::across].copy())


def run(options: Grid) -> None:
    started, outputs = time.perf_counter(), options.outputs
    check_outputs(outputs, [options.samples], GRIDS)
    suffixes = [path.suffix.lower() for path in outputs]
    if options.coordinator:
        if suffixes != [".zarr"]:
            raise ValueError("Several processes can share only one output, a .zarr.")
        cluster.join(options.coordinator, options.processes, options.process)
    elif options.processes or options.process is not None:
        raise ValueError("--processes and --process need a --coordinator.")

    source = models.open_samples(options.samples, options)
    models.check_drawable(source, outputs)
    geographic = models.is_geographic(source)
    sizes = (numbers(getattr(options, key), f"--{key}") for key in ("region", "spacing", "shape"))
    region, spacing, shape = sizes
    on_sphere = source.data.geometry.metric == "great_circle"
    grid = plan_grid(
        source.data.points, on_sphere, region, spacing, shape, options.registration == "pixel"
    )
    if grid.grew:
        box = ",".join(f"{end:.10g}" for end in grid.region.flat)
        say(f"The region grew to {box}, a whole number of cells")
    if len(grid.shape) != 2 and {".tif", ".tiff"} & set(suffixes):
        raise ValueError("A GeoTIFF has two axes. Write .nc or .zarr, or choose two with --coords.")
    crs = parse_crs(options.crs, geographic)
    for path, suffix in zip(outputs, suffixes, strict=True):
        require_space(path, grid.size * {".png": 0, ".zarr": 1}.get(suffix, 8))

    model = models.fit(source, options, "exact", mapping=True)
    layers = models.layers_of(model, options)
    *axis_names, name = model.schema.labels
    provenance = layers.provenance | {"samples_file": options.samples.name}
    labels = Labels(grid, axis_names, [name, *layers.names], geographic, crs, provenance)
    ends = np.full(2, np.nan)

    def opener(path: Path) -> Any:
        return (
            _map_file(path, labels, model) if path.suffix == ".png" else raster_file(path, labels)
        )

    def compute(slab: slice) -> list[np.ndarray]:
        found = layers.on(grid.axes_of(slab), advance)
        ends[:] = widen(ends, found[0])
        return found

    slabs = cluster.own(grid.slabs) if options.coordinator else grid.slabs
    nodes = sum(slab.stop - slab.start for slab in slabs) * grid.size // grid.shape[-1]
    search = models.search_name(model, grid.size // len(grid.slabs))
    files = (
        cluster.shared_store(outputs[0], labels)
        if options.coordinator
        else writing(outputs, opener)
    )
    with files as write, progress("Gridding", nodes) as advance:
        overlapped(slabs, compute, write)

    seconds, (low, high) = time.perf_counter() - started, ends.tolist()
    empty, whose = np.isnan(low), " (this process's part)" * bool(options.coordinator)
    spread = "values, all empty" if empty else f"values from {low:.6g} to {high:.6g}"
    conclude(
        f"{wrote(outputs)}: {' × '.join(map(str, grid.shape))} {spread}{whose}, by the {search} "
        f"search, in {seconds:.1f} s{model.verdict}",
        model.summary
        | {
            "shape": grid.shape,
            "region": grid.region.ravel().tolist(),
            "spacing": grid.spacing.tolist(),
            "registration": options.registration,
            "min": None if empty else low,
            "max": None if empty else high,
            "search": search,
            "seconds": seconds,
            "outputs": list(map(str, outputs)),
        },
        options.as_json,
    )
