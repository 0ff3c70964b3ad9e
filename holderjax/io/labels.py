"""The names and CF attributes of a grid, which files and `xarray` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from holderjax.io.output import distinct, require, variable_name
from holderjax.regions import Grid

DEGREES = (("longitude", "degrees_east"), ("latitude", "degrees_north"))


def parse_crs(given: Any, geographic: bool) -> Any:
    """A `pyproj.CRS`, or None. It labels the coordinates, and never moves them."""
    if given is None:
        return None
    require("pyproj", "A coordinate reference system")
    import pyproj

    try:
        crs = pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"{given!r} is not a known CRS. Give a code such as EPSG:32631.") from None
    if geographic and not crs.is_geographic:
        raise ValueError(
            f"The coordinates are longitude and latitude, but {given} is projected. The CRS only "
            "labels them: give theirs, such as EPSG:4326, or project the samples first."
        )
    return crs


@dataclass(frozen=True)
class Labels:
    grid: Grid
    axis_names: Sequence[str]
    layer_names: Sequence[str]  # the value's first
    geographic: bool
    crs: Any
    provenance: dict[str, Any]

    @property
    def dims(self) -> tuple[str, ...]:
        """The slowest first."""
        return tuple("xyz"[: len(self.grid.shape)][::-1])

    @property
    def column_names(self) -> list[str]:
        return distinct([*self.axis_names, *self.layer_names])

    @property
    def attributes(self) -> dict[str, Any]:
        pixel = self.grid.pixel
        registration = {"registration": "pixel" if pixel else "node", "node_offset": int(pixel)}
        return {"Conventions": "CF-1.8"} | self.provenance | registration

    @cached_property
    def coordinates(self) -> dict[str, tuple[Any, dict[str, Any]]]:
        known = {axis.get("axis"): axis for axis in self.crs.cs_to_cf()} if self.crs else {}
        result = {}
        for k, (dim, axis) in enumerate(zip(self.dims[::-1], self.grid.axes, strict=True)):
            attributes = dict(known.get(dim.upper(), {}))
            if self.geographic:
                attributes |= zip(("standard_name", "units"), DEGREES[k], strict=True)
            ends = self.grid.region[k].tolist()
            own = {"axis": dim.upper(), "long_name": self.axis_names[k], "actual_range": ends}
            result[dim] = axis, attributes | own
        return result

    @cached_property
    def fields(self) -> dict[str, dict[str, Any]]:
        taken = [*self.dims, "crs", "scalar"]
        keys = distinct([*taken, *map(variable_name, self.layer_names)])[len(taken) :]
        mapping = {"grid_mapping": "crs"} if self.crs else {}
        return {
            key: {"long_name": name} | mapping
            for key, name in zip(keys, self.layer_names, strict=True)
        }
