"""A benchmark's config file, expanded into single measurements."""

import itertools
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bench import workloads


@dataclass(frozen=True)
class Case:
    kind: str = "smooth"
    samples: int = 10_000
    queries: int = 1_000_000
    dim: int = 2
    beta: float = 1.0
    metric: str = "euclidean"
    layout: str = "scattered"  # or "grid", or "far": over 100 times the samples' extent
    dtype: str = "float64"
    seed: int = 0


@dataclass(frozen=True)
class Problem:
    case: Case
    points: np.ndarray
    values: np.ndarray
    queries: np.ndarray
    axes: list[np.ndarray] | None  # if the queries are the nodes of a grid


@dataclass(frozen=True)
class Sweep:
    """Cases that share a table. `plot` names the field that they are drawn against, if any."""

    name: str
    methods: list[str]
    cases: list[Case]
    plot: str | None


def read_sweeps(config: dict[str, Any], quick: bool = False) -> list[Sweep]:
    """Each [[sweep]] is the product of its lists of `Case` fields, some of which `quick` resets."""
    sweeps = []
    for entry in config.get("sweep", []):
        if quick and "quick" not in entry:
            raise ValueError(f"sweep {entry['name']!r} has no quick preset. Give it one.")
        preset = entry.pop("quick", {})
        entry = entry | preset if quick else entry
        name, methods, plot = entry.pop("name"), entry.pop("methods"), entry.pop("plot", None)
        if unknown := set(entry) - {field.name for field in fields(Case)}:
            raise ValueError(f"sweep {name!r} has unknown keys {sorted(unknown)}.")
        lists: list[Any] = [v if isinstance(v, list) else [v] for v in entry.values()]
        cases = [Case(**dict(zip(entry, one, strict=True))) for one in itertools.product(*lists)]
        sweeps.append(Sweep(name, methods, cases, plot))
    return [sweep for sweep in sweeps if sweep.methods]


def make_problem(case: Case) -> Problem:
    if case.kind in workloads.REAL:
        points, values = workloads.real(case.kind)
        low, high = points.min(0), points.max(0)
    else:
        points, values = workloads.synthetic(case.kind, case.samples, case.dim, case.seed)
        low, high = np.zeros(case.dim), np.ones(case.dim)
        if case.metric == "great_circle":
            low, high = np.array([-180, -90]), np.array([180, 90])
            points = low + points.clip(0, 1) * (high - low)
    points, kept = np.unique(points.astype(case.dtype), axis=0, return_index=True)
    order = kept.argsort()
    points, values = points[order], values[kept[order]].astype(case.dtype)
    if case.layout == "far":
        low, high = low - 50 * (high - low), high + 50 * (high - low)
    if case.layout != "grid":
        queries = workloads.scattered(low, high, case.queries, case.seed + 1)
        return Problem(case, points, values, queries.astype(case.dtype, copy=False), None)
    side = round(case.queries ** (1 / case.dim))
    axes = [np.linspace(*ends, side).astype(case.dtype) for ends in zip(low, high, strict=True)]
    mesh = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], -1)
    return Problem(case, points, values, mesh.reshape(-1, case.dim), axes)
