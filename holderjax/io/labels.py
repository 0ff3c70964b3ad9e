"""The names and CF attributes of a grid, which files and `xarray` share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from holderjax.io.crs import Crs
from holderjax.io.output import distinct, folder_names, variable_name
from holderjax.regions import Grid


@dataclass(frozen=True)
class Labels:
    grid: Grid
    axis_names: Sequence[str]
    layer_names: Sequence[str]  # the value's first
    crs: Crs | None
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

    @property
    def links(self) -> dict[str, str]:
        """Of a field in a file, so that xarray keeps the CRS with it."""
        return {"coordinates": "crs"} if self.crs else {}

    @cached_property
    def coordinates(self) -> dict[str, tuple[Any, dict[str, Any]]]:
        known, result = dict(enumerate(self.crs.axes if self.crs else ())), {}
        for k, (dim, axis) in enumerate(zip(self.dims[::-1], self.grid.axes, strict=True)):
            ends = self.grid.region[k].tolist()
            own = {"axis": dim.upper(), "long_name": self.axis_names[k], "actual_range": ends}
            result[dim] = axis, known.get(k, {}) | own
        return result

    @cached_property
    def fields(self) -> dict[str, dict[str, Any]]:
        def as_gdal_compares(name: str) -> str:  # it would take a field called CRS for the CRS
            return "crs" if name.lower() == "crs" else name

        return self._fields(lambda names: distinct(names, as_gdal_compares))

    @cached_property
    def folders(self) -> dict[str, dict[str, Any]]:
        """The fields, for a format in which each is a folder."""
        return self._fields(folder_names)

    def _fields(self, rename: Callable[[list[str]], list[str]]) -> dict[str, dict[str, Any]]:
        taken = [*self.dims, "crs"]
        keys = rename([*taken, *map(variable_name, self.layer_names)])[len(taken) :]
        mapping = {"grid_mapping": "crs"} if self.crs else {}
        return {
            key: {"long_name": name} | mapping
            for key, name in zip(keys, self.layer_names, strict=True)
        }
