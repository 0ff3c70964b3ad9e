"""`holderjax grid`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from holderjax.cli import models
from holderjax.cli.options import Grid, numbers, words
from holderjax.cli.outputs import figure_file, writing, wrote
from holderjax.cli.report import conclude, progress, say
from holderjax.cli.survey import Survey
from holderjax.io import cluster
from holderjax.io.crs import Crs, crs_of, in_degrees, parse_crs, uses_lengths
from holderjax.io.labels import Labels
from holderjax.io.output import GRIDS, as_text, check_outputs, require_space
from holderjax.io.pipeline import overlapped
from holderjax.io.rasters import geotiff_holds, raster_file, widen
from holderjax.regions import MOST_AXES, plan_grid, too_many_axes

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


def _crs(source: Survey | models.Model, options: Grid) -> Crs | None:
    layers, own = [layer.lower() for layer in words(options.layers)], source.schema.crs
    if own and options.crs and not parse_crs(own).equals(parse_crs(options.crs), True):
        raise ValueError(
            f"The samples are in {parse_crs(own).name}, and --crs does not move them. Leave it "
            "out, or reproject them first."
        )
    return crs_of(
        options.crs or own,
        source.data.points,
        source.schema.meant,
        source.data.geometry,
        metric_was_chosen=options.metric is not None,
        uses_lengths=uses_lengths(layers, options.slope, options.max_distance),
    )


def _check_geotiff(dim: int, crs: Crs | None) -> None:
    if dim != 2:
        raise ValueError("A GeoTIFF has two axes. Write .nc or .zarr, or choose two with --coords.")
    if crs and not geotiff_holds(crs):
        raise ValueError(
            "A GeoTIFF cannot hold this --crs. Write .nc or .zarr, which can, or give its EPSG "
            "code if it has one."
        )


def run(options: Grid) -> None:
    check_outputs(options.outputs, [options.samples], GRIDS)
    if not options.coordinator:
        if options.processes or options.process is not None:
            raise ValueError("--processes and --process need a --coordinator.")
        return _grid(options)
    if [path.suffix.lower() for path in options.outputs] != [".zarr"]:
        raise ValueError("Several processes can share only one output, a .zarr.")
    cluster.join(options.coordinator, options.processes, options.process)
    with cluster.leaving_together():
        _grid(options)


def _grid(options: Grid) -> None:
    started, outputs = time.perf_counter(), options.outputs
    suffixes = [path.suffix.lower() for path in outputs]
    source = models.open_samples(options.samples, options)
    models.check_drawable(source, outputs)
    if (dim := source.data.geometry.dim) > MOST_AXES:
        raise ValueError(f"{too_many_axes(dim)} Choose some with --coords.")
    crs, on_sphere = _crs(source, options), source.data.geometry.metric == "great_circle"
    if {".tif", ".tiff"} & set(suffixes):
        _check_geotiff(dim, crs)
    sizes = (numbers(getattr(options, key), f"--{key}") for key in ("region", "spacing", "shape"))
    region, spacing, shape = sizes
    geographic, pixel = on_sphere or in_degrees(crs), options.registration == "pixel"
    grid = plan_grid(source.data.points, geographic, region, spacing, shape, pixel)
    if grid.grew:
        box = ",".join(f"{end:.10g}" for end in grid.region.flat)
        say(f"The region grew to {box}, a whole number of cells")
    for path, suffix in zip(outputs, suffixes, strict=True):
        require_space(path, grid.size * {".png": 0, ".zarr": 1}.get(suffix, 8))

    model = models.fit(source, options, "exact", mapping=True)
    layers = models.layers_of(model, options)
    *axis_names, name = model.schema.labels
    provenance = layers.provenance | {"samples_file": as_text(options.samples.name)}
    labels = Labels(grid, axis_names, [name, *layers.names], crs, provenance)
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
