"""`labelled_grid`: a model on a regular grid, as an `xarray.Dataset`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from holderjax.engine.checks import check_choice, require_memory
from holderjax.io.crs import crs_of, in_degrees, uses_lengths
from holderjax.io.labels import Labels
from holderjax.layers import Layers
from holderjax.learn.fitted import fitted_of, names_of
from holderjax.regions import plan_grid

if TYPE_CHECKING:
    import xarray


def labelled_grid(
    model: Any,
    region: Sequence[float] | None = None,
    *,
    spacing: float | Sequence[float] | None = None,
    shape: int | Sequence[int] | None = None,
    registration: Literal["node", "pixel"] = "node",
    layers: Sequence[str] = (),
    slope: float | None = None,
    coverage: float = 0.9,
    max_distance: float | None = None,
    hull: bool = False,
    crs: Any = None,
    name: str = "value",
) -> "xarray.Dataset":
    """What `holderjax grid` writes, in memory, with dimensions (z,) (y,) x.

    Args:
        model: An `Extension` or a fitted `HolderRegressor`, of one value column.
        region: The two ends of each axis: west, east, south, north. By default, the samples' box.
        spacing: Between nodes, for all axes or for each.
        shape: Or else the number of values along each axis, x first.
        registration: Values on nodes, or at the centres of cells.
        layers: Any of "slope", "distance", "envelope" and "interval".
        slope: Of the envelope. By default, the least that the samples allow.
        coverage: Of the interval.
        max_distance: Places farther than this from every sample are NaN.
        hull: So are those outside the samples' convex hull.
        crs: Whatever `pyproj.CRS` takes. It labels the coordinates and does not move them. One in
            degrees needs a model on the great circle, which is EPSG:4326 by default.
        name: Of the value.

    Example:
        >>> from holderjax import extend
        >>> f = extend([[0, 0], [4, 0], [0, 3]], [1, 5, 2])
        >>> float(labelled_grid(f, spacing=1).value.sel(x=2, y=2))
        3.0
    """
    import xarray as xr

    check_choice("registration", registration, ("node", "pixel"))
    fitted = fitted_of(model)
    geometry = fitted.data.geometry
    geometry.grid_axes([[0.0]] * geometry.dim)  # refuses a metric that has no grid
    wanted = [layers] if isinstance(layers, str) else layers
    source = Layers(fitted, wanted, slope, coverage, max_distance, hull)
    points, axis_names = fitted.data.points, names_of(model) or "xyz"[: geometry.dim]
    lengths = uses_lengths(wanted, slope, max_distance)
    crs = crs_of(crs, points, axis_names, geometry, uses_lengths=lengths)
    on_sphere, pixel = geometry.metric == "great_circle", registration == "pixel"
    grid = plan_grid(points, on_sphere or in_degrees(crs), region, spacing, shape, pixel)
    names = [name, *source.names]
    labels = Labels(grid, axis_names, names, crs, source.provenance)
    require_memory(
        8 * grid.size * len(names), "The grid", "Use `holderjax grid`, which streams it."
    )
    values = np.empty((len(names), *grid.shape[::-1]))
    for slab in grid.slabs:
        values[:, slab] = source.on(grid.axes_of(slab))
    coordinates: dict[str, Any] = {dim: (dim, *rest) for dim, rest in labels.coordinates.items()}
    if labels.crs:
        coordinates["crs"] = (), 0, labels.crs.mapping
    fields = zip(labels.fields.items(), values, strict=True)
    variables = {key: (labels.dims, layer, described) for (key, described), layer in fields}
    return xr.Dataset(variables, coordinates, labels.attributes)
