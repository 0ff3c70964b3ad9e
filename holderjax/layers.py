"""What is reported at a place besides the value, and where nothing is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from holderjax.engine.checks import check_choice, check_number
from holderjax.engine.host.runner import Progress
from holderjax.extension import Extension
from holderjax.learn.fitted import Fitted
from holderjax.learn.intervals import Gauge
from holderjax.learn.methods import through
from holderjax.regions import mesh, unit_vectors

LAYERS = {
    "slope": ("slope",),
    "distance": ("distance",),
    "envelope": ("envelope_lower", "envelope_upper"),
    "interval": ("lower", "upper"),
}


def hull_test(points: np.ndarray, on_sphere: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Whether places lie in the convex hull of `points`, its edge included."""
    from scipy.spatial import ConvexHull, QhullError

    if points.shape[1] > 3:
        raise ValueError("A hull needs at most three coordinates. Mask by distance instead.")
    low, extent = points.min(0), np.ptp(points, axis=0)

    def lift(places: np.ndarray) -> np.ndarray:
        return unit_vectors(places) if on_sphere else (places - low) / np.where(extent, extent, 1)

    if points.shape[1] == 1:
        faces = np.array([[-1.0, 0], [1, -float(extent[0] > 0)]])
    else:
        try:
            corners = np.vstack(
                [lift(points), np.zeros((int(on_sphere), points.shape[1] + on_sphere))]
            )
            faces = ConvexHull(corners).equations
        except QhullError:
            raise ValueError(
                "The samples lie on a line or a plane, so their hull is empty. Mask by distance."
            ) from None
        if on_sphere:  # the cone from the centre, which has no faces if it is the whole sphere
            faces = faces[np.abs(faces[:, -1]) < 1e-12]

    def inside(places: np.ndarray) -> np.ndarray:
        lifted, result = lift(places), np.ones(len(places), bool)
        for face in faces:
            result &= lifted @ face[:-1] + face[-1] <= 1e-12
        return result

    return inside


@dataclass(frozen=True)
class Layers:
    """The value of a fitted function, then the `wanted` layers. Masked places are NaN."""

    fitted: Fitted
    wanted: Sequence[str] = ()
    slope: float | None = None  # of the envelope; by default the least that fits the function
    coverage: float = 0.9
    max_distance: float | None = None
    hull: bool = False

    def __post_init__(self) -> None:
        for name in self.wanted:
            check_choice("A layer", name, tuple(LAYERS))
        check_number("coverage", self.coverage, 0, 1, "()")
        check_number("The envelope's slope", self.slope or 0)
        check_number("The greatest distance", self.max_distance or 0)

    @property
    def names(self) -> list[str]:
        """Of the layers after the value."""
        return [name for layer in self.wanted for name in LAYERS[layer]]

    @property
    def provenance(self) -> dict[str, Any]:
        made = {
            "envelope_slope": self._envelope_slope if "envelope" in self.wanted else None,
            "coverage": self.coverage if "interval" in self.wanted else None,
            "max_distance": self.max_distance,
            "mask": "convex hull" if self.hull else None,
        }
        return self.fitted.provenance | {k: v for k, v in made.items() if v is not None}

    @cached_property
    def _extension(self) -> Extension:
        """The PMSE of the function's values at the samples: itself, unless it is boosted."""
        function, data = self.fitted.function, self.fitted.data
        if isinstance(function, Extension):
            return function
        return through(replace(data, values=function(data.points)))

    @cached_property
    def _envelope_slope(self) -> float:
        return float(self._extension.max_slope) if self.slope is None else self.slope

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.fitted.data)

    @cached_property
    def _inside(self) -> Callable[[np.ndarray], np.ndarray]:
        data = self.fitted.data
        return hull_test(data.points, data.geometry.metric == "great_circle")

    def on(self, axes: Sequence[np.ndarray], progress: Progress | None = None) -> list[np.ndarray]:
        """At the nodes of a grid."""
        if not (self.wanted or self.hull or self.max_distance is not None):
            return [self.fitted.function.grid(*axes, progress=progress)]
        shape = [len(axis) for axis in reversed(axes)]
        return [layer.reshape(shape) for layer in self.at(mesh(axes), progress)]

    def at(self, places: np.ndarray, progress: Progress | None = None) -> list[np.ndarray]:
        """At places [m, d]."""
        function, found, masked = self.fitted.function, {}, np.zeros(len(places), bool)
        if "slope" in self.wanted and isinstance(function, Extension):  # one search gives both
            value, found["slope"], *_ = function.evaluate(places, progress=progress)
        else:
            value = function(places, progress=progress)
            if "slope" in self.wanted:
                found["slope"] = self._extension.evaluate(places).slope
        if "distance" in self.wanted or self.max_distance is not None:
            found["distance"] = self._gauge.weight(places) ** (1 / self.fitted.data.geometry.beta)
        if "envelope" in self.wanted:
            ends = self._extension.envelope(places, self._envelope_slope)
            found["envelope_lower"], found["envelope_upper"] = ends
        if "interval" in self.wanted:
            found["lower"], found["upper"] = self.fitted.interval(places, value, self.coverage)
        if self.max_distance is not None:
            masked |= found["distance"] > self.max_distance * (1 + 1e-12)
        if self.hull:
            with np.errstate(invalid="ignore"):
                masked |= ~self._inside(places)
        layers = [value, *(found[name] for name in self.names)]
        return [np.where(masked, np.nan, layer) for layer in layers] if masked.any() else layers
