"""Samples: checked once, with those at one position merged."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from holderjax.engine.bulk import find_bulk, finest
from holderjax.engine.checks import (
    AboutRows,
    Array,
    RowError,
    as_numbers,
    name_rows,
)
from holderjax.engine.frames import check_hemispheres, column_names, is_latitude_first
from holderjax.engine.geometry import NORMS, Geometry, Metric, check_geometry
from holderjax.kernels.arrays import is_jax
from holderjax.kernels.metrics import STATIC
from holderjax.kernels.search import MAX_ANCHORS

LOPSIDED = 1e3  # one axis this many times longer than another draws a warning
LARGEST = 1e300  # differences of larger numbers can overflow


class DuplicateWarning(AboutRows, UserWarning):
    """Samples at one position had different values, and were averaged."""


class ScaleWarning(UserWarning):
    """One axis is so much longer than another that the short one has no say."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Samples:
    points: Array  # [n, d]; for precomputed distances, [n, 1] column numbers
    values: Array  # [n, k]
    rows: Array  # the caller's row of each
    geometry: Geometry
    one_column: bool = field(metadata=STATIC)  # the values came as [n]
    single_points: bool = field(metadata=STATIC)  # the points came as float32
    single_values: bool = field(metadata=STATIC)

    def subset(self, chosen: np.ndarray, values: np.ndarray) -> "Samples":
        """Those samples, with these values [len(chosen)]."""
        return replace(
            self, points=self.points[chosen], values=values[:, None], rows=self.rows[chosen]
        )

    def on_host(self) -> "Samples":
        """The same in NumPy and float64."""
        if not is_jax(self):
            return self
        geometry = self.geometry.on_host()
        points = geometry.canonical(np.asarray(self.points))
        return replace(
            self,
            points=points,
            values=np.asarray(self.values, float),
            rows=np.asarray(self.rows),
            geometry=geometry,
        )


def read_samples(
    points: Any, values: Any, beta: Any, metric: Metric, scale: Any
) -> tuple[Samples, Array]:
    """Check shapes and options, but no sample. Also returns the points as given, [n, d]."""
    names, turned = column_names(points), False
    if names and metric == "great_circle":
        check_hemispheres(points)
        turned = is_latitude_first(points)
    points = as_numbers(points, "points")
    values = as_numbers(values, "values")
    geometry = check_geometry(points, names, beta, metric, scale)
    if names and turned:
        points, geometry = (
            points[:, ::-1],
            replace(geometry, names=names[::-1], latitude_first=True),
        )
    if values.ndim not in (1, 2) or len(values) != len(points) or not values.size:
        raise ValueError(
            f"values must have shape [{len(points)}] or [{len(points)}, k], one row for each "
            f"point, but have shape {list(values.shape)}."
        )
    if len(points) > MAX_ANCHORS:
        raise ValueError(
            f"At most {MAX_ANCHORS:,} samples fit in one extension; got {len(points):,}. Thin "
            "them first."
        )
    rows, given = np.arange(len(points)), points.reshape(len(points), -1)
    if metric == "precomputed":
        stored = rows[:, None].astype(float)
    else:
        stored = given if is_jax(given) else geometry.canonical(np.array(given, float))
    table = values.reshape(len(rows), -1)
    table = table if is_jax(table) else np.array(table, float)
    singles = (array.dtype == np.float32 for array in (points, values))
    return Samples(stored, table, rows, geometry, values.ndim == 1, *singles), given


def check_finite(samples: Samples, given: np.ndarray) -> None:
    for name, array in (("points", given), ("values", samples.values)):
        usable = np.abs(array) <= np.float64(LARGEST)
        if not usable.all():
            raise RowError(
                f"The {name} are missing, infinite or beyond {LARGEST:g} in {{rows}}. "
                "Drop or fill those samples.",
                np.flatnonzero(~usable.all(1)),
            )
    samples.geometry.check_domain(given, "points")


def clean_samples(samples: Samples, given: Array, duplicates: str) -> tuple[Samples, np.ndarray]:
    """Bring samples to the host, refuse those that are not finite, and merge repeats.

    Also returns the sample that each row became. `duplicates` is "mean", "error", "quiet" (the
    mean, with no warning) or "keep".
    """
    merged, place = _checked_and_merged(samples.on_host(), np.asarray(given), duplicates)
    warn_if_lopsided(merged.points, merged.geometry)
    return merged, place


def _checked_and_merged(
    samples: Samples, given: np.ndarray, duplicates: str
) -> tuple[Samples, np.ndarray]:
    check_finite(samples, given)
    points, values, geometry = samples.points, samples.values, samples.geometry
    first = samples.rows
    if duplicates != "keep":
        precomputed = geometry.metric == "precomputed"
        first = first_at_position(given if precomputed else points, precomputed)
    kept = np.flatnonzero(first == samples.rows)
    if len(kept) < len(first):
        points, values = points[kept], _merge(values, first, duplicates)[kept]
    place = (np.cumsum(first == samples.rows) - 1)[first]
    merged = replace(samples, points=points, values=values, rows=kept)
    check_resolution(merged)
    return merged, place


def check_resolution(samples: Samples) -> None:
    """Refuse distinct samples that float64 cannot tell apart, once their distance is squared."""
    points, geometry = samples.points, samples.geometry
    if geometry.metric not in NORMS:
        return
    # Only coordinates that are very close to 0 can differ by so little, and those are rare.
    sizes, gains = np.abs(points), np.abs(geometry.scale[geometry.scale != 0])
    ceiling = finest(np.float64) * sizes.max() * 4 * gains.sum() / gains.min()
    if sizes.min() >= ceiling or not sizes[sizes < ceiling].any():
        return
    bulk = find_bulk(points, geometry.scale, np.float64)
    first = _first_equal(np.where(sizes < finest(np.float64) * bulk.unit / bulk.gain, 0, points))
    if not len(lost := np.flatnonzero(first != _first_equal(points))):
        return
    if not bulk.is_resolved(np.float64):
        raise RowError(
            "The points in {rows} lie over 1e250 times farther out than the rest, which is beyond "
            "float64. Drop or correct those samples.",
            samples.rows[~bulk.holds(points)],
        )
    raise RowError(
        "The points in {rows} differ by too little for float64, beside the distances between the "
        "others. Round them to one position, or drop the samples that are far away.",
        samples.rows[np.union1d(lost, first[lost])],
    )


def check_again(samples: Samples) -> Samples:
    """Check and merge host samples that have been leaves of a pytree, and so may have changed."""
    geometry = samples.geometry
    geometry.check()
    points = geometry.canonical(samples.points)
    counted = replace(samples, points=points, rows=np.arange(len(points)))
    duplicates = "keep" if geometry.metric == "precomputed" else "mean"
    merged = _checked_and_merged(counted, points, duplicates)[0]
    return replace(merged, rows=samples.rows[merged.rows])


def first_at_position(points: np.ndarray, precomputed: bool) -> np.ndarray:
    """For each row of canonical points, or of distances, the first at the same position."""
    return _first_at_zero(points) if precomputed else _first_equal(points)


def _first_equal(points: np.ndarray) -> np.ndarray:
    """Only rows whose hashes meet are sorted."""
    hashes = np.zeros(len(points), np.uint64)
    for column in points.T:
        hashes = (hashes ^ (column + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    ranked, first = np.sort(hashes), np.arange(len(points))
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    if len(repeated):
        nearest = repeated[np.minimum(np.searchsorted(repeated, hashes), len(repeated) - 1)]
        suspects = np.flatnonzero(nearest == hashes)
        _, earliest, place = np.unique(
            points[suspects] + 0.0, axis=0, return_index=True, return_inverse=True
        )
        first[suspects] = suspects[earliest[place.ravel()]]
    return first


def _first_at_zero(distances: np.ndarray) -> np.ndarray:
    # Distances computed by a matrix product leave rounding on the diagonal.
    if len(bad := np.flatnonzero(distances.diagonal() > 1e-3 * distances.max())):
        raise ValueError(
            f"A sample's distance to itself must be 0, but is not in {name_rows(bad)}. "
            "Give distances, not similarities."
        )
    first = ((distances == 0) | np.eye(len(distances), dtype=bool)).argmax(1)
    while (first != first[first]).any():
        first = first[first]
    return first


def report_conflicts(
    values: np.ndarray, first: np.ndarray, duplicates: str, stacklevel: int = 5
) -> None:
    """Warn or raise, as `duplicates` asks, if rows at one position disagree."""
    conflicts = np.unique(first[(values != values[first]).any(1)])
    if not len(conflicts) or duplicates == "quiet":
        return
    example = np.flatnonzero(first == conflicts[0])
    involved = np.isin(first, conflicts).sum()
    where = f"{len(conflicts):,} position{'s' * (len(conflicts) > 1)}"
    if duplicates == "error":
        raise ValueError(
            f"Samples disagree at {where}, first in {name_rows(example)}, so no function passes "
            "through "
            "them all. Remove the wrong ones, or pass duplicates='mean' to average them."
        )
    message = f"{involved:,} samples with different values share {where} and were averaged"
    warnings.warn(DuplicateWarning(message + " (first {rows}).", example), stacklevel=stacklevel)


def _merge(values: np.ndarray, first: np.ndarray, duplicates: str) -> np.ndarray:
    """Put in the first row of each position the mean of its values."""
    departure = values - values[first]  # exactly 0 where the values agree
    if not departure.any():
        return values
    report_conflicts(values, first, duplicates, stacklevel=6)
    total = np.zeros_like(values)
    np.add.at(total, first, departure)
    return values + total / np.maximum(np.bincount(first, minlength=len(first)), 1)[:, None]


def warn_if_lopsided(points: np.ndarray, geometry: Geometry) -> None:
    if geometry.metric not in NORMS or np.any(geometry.scale != 1):
        return
    bulk = find_bulk(points, geometry.scale, np.float64)
    extents = (
        np.ptp(points[bulk.holds(points)], axis=0) if bulk.has_strays else bulk.high - bulk.low
    )
    shortest = extents[extents > 1e-12 * extents.max()].min(initial=np.inf)
    if extents.max() > LOPSIDED * shortest:
        warnings.warn(
            f"The samples span {extents.max():.4g} along one axis and {shortest:.4g} along another"
            f"{', but for a few far ones' * bool(bulk.has_strays)}, so the short axis has almost "
            "no say. If their units differ, set scale, for example to 1 / each of those spans.",
            ScaleWarning,
            stacklevel=4,
        )
