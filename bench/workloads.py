"""Seeded synthetic samples, and real ones where they are on disk."""

import os
from pathlib import Path

import numpy as np

SYNTHETIC = ("smooth", "noisy", "cliff", "linear", "clustered")
LINES = 40  # tracks, contours or plateaus
REAL = {"baja": "baja_bathymetry.csv"}
WAVES, CLUSTERS = 6, 40


def data_folder() -> Path:
    return Path(os.environ.get("HOLDERJAX_DATA", Path(__file__).parents[2] / "shared" / "data"))


def _positions(kind: str, count: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    if kind == "tracks":
        ends = rng.random((2, LINES, dim))[:, rng.integers(LINES, size=count)]
        return ends[0] + rng.random((count, 1)) * (ends[1] - ends[0])
    if kind == "contours":
        rays = rng.normal(size=(count, dim))
        radii = rng.integers(1, LINES, size=(count, 1)) / (2 * LINES)
        return 0.5 + rays / np.linalg.norm(rays, axis=1, keepdims=True) * radii
    if kind == "lattice":
        side = int(np.ceil(count ** (1 / dim)))
        return np.column_stack(np.unravel_index(np.arange(count), [side] * dim)) / side
    if kind != "clustered":
        return rng.random((count, dim))
    centres, widths = rng.random((CLUSTERS, dim)), 10 ** rng.uniform(-2.5, -1, (CLUSTERS, 1))
    member = rng.integers(CLUSTERS, size=count)
    return rng.normal(centres[member], widths[member])


def synthetic(kind: str, count: int, dim: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Points in or near the unit cube, with values that span [0, 1].

    smooth is a mean of six plane waves, about a period to the cube; noisy adds 0.05 of noise to
    it; cliff raises the central half of the points by five times as much; linear is a plane;
    clustered, tracks and lattice are smooth, sampled in blobs, on lines and on a grid. contours are
    rings round a hill, and plateaus is smooth, rounded to steps.
    """
    rng = np.random.default_rng(seed)
    frequencies = rng.normal(0, 6 / dim**0.5, (dim, WAVES))
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    points = _positions(kind, count, dim, rng)
    smooth = np.sin(points @ frequencies + phases).mean(1)
    radius = np.linalg.norm(points - 0.5, axis=1)
    values = {
        "smooth": smooth,
        **dict.fromkeys(("clustered", "tracks", "lattice"), smooth),
        "contours": np.cos(5 * radius),
        "plateaus": np.round(smooth * LINES / 4),
        "noisy": rng.normal(smooth, 0.05),
        "cliff": smooth / 5 + (radius < np.median(radius)),
        "linear": points @ frequencies[:, 0],
    }[kind]
    return points, (values - values.min()) / np.ptp(values)


def noisy_step(count: int, dim: int, noise: float, seed: int = 0) -> tuple[np.ndarray, ...]:
    """Points in the unit cube, a step of 1/2 across it, and that with Gaussian noise."""
    rng = np.random.default_rng(seed)
    points = rng.random((count, dim))
    return points, step(points), rng.normal(step(points), noise)


def step(points: np.ndarray) -> np.ndarray:
    return 0.25 + 0.5 * (points.mean(1) > 0.5)


def real(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """A table's samples, with the values at one position averaged so that peers can take them."""
    table = np.loadtxt(data_folder() / REAL[kind], delimiter=",", skiprows=1)
    points, place = np.unique(table[:, :-1], axis=0, return_inverse=True)
    return points, np.bincount(place.ravel(), table[:, -1]) / np.bincount(place.ravel())


def scattered(low: np.ndarray, high: np.ndarray, count: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).uniform(low, high, (count, len(low)))
