"""The regressor on real sets with wild cells, and its intervals where rows repeat."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

import holderjax as hj
from bench import datasets
from bench.claims import Record
from bench.datasets import Split

WILD_SHARE, WILD_FACTOR = 0.005, 1000
DRAWS = 5  # of wild cells for each set, over its splits in turn
REPEATED = {  # the set, and the features kept; with fewer, more rows share a position
    "airfoil, angle, chord and speed": ("airfoil", [1, 2, 3]),
    "airfoil, frequency, angle and chord": ("airfoil", [0, 1, 2]),
    "concrete, without age": ("concrete", [0, 1, 2, 3, 4, 5, 6]),
    "energy, shape and glazing": ("energy", [0, 4, 6]),
    "red wine": ("red wine", list(range(11))),
    "california, place": ("california", [0, 1]),
}


def spoilt(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With that share of the cells, rounded up, multiplied."""
    result, count = numbers.copy(), int(np.ceil(WILD_SHARE * numbers.size))
    result.flat[rng.choice(numbers.size, count, replace=False)] *= WILD_FACTOR
    return result


def with_wild_cells(name: str, clean_maes: list[float]) -> Record:
    """The error on clean test rows after a fit to spoilt ones, beside that of each clean split."""
    pairs = []
    runs = islice(cycle(zip(datasets.splits(name), clean_maes, strict=True)), DRAWS)
    for seed, (split, clean) in enumerate(runs):
        rng = np.random.default_rng([1, seed])
        model = hj.HolderRegressor().fit(spoilt(split.points, rng), spoilt(split.values, rng))
        pairs.append((clean, np.abs(model.predict(split.queries) - split.truth).mean()))
    clean, dirty = np.mean(pairs, axis=0)
    worst = max(after / before for before, after in pairs)
    return {"clean_mae": clean, "dirty_mae": dirty, "ratio": dirty / clean, "worst_ratio": worst}


def _repeated_splits(name: str) -> Iterator[Split]:
    if name == "lattice":
        rng = np.random.default_rng(0)
        points = rng.integers(4, size=(3000, 3)).astype(float)
        rows = np.column_stack([points, points.sum(1) + rng.normal(size=3000)])
    else:
        source, features = REPEATED[name]
        rows = datasets.table(source)[:, [*features, -1]]
    return (datasets.random_split(rows, seed) for seed in range(3))


def coverage_with_repeats(name: str) -> Record:
    """Of each method's 90% intervals. `seen` is the share of test rows at a training position."""
    found: dict[str, list[float]] = {}
    for points, values, queries, truth in _repeated_splits(name):
        known = set(map(tuple, points))
        found.setdefault("seen", []).extend(tuple(query) in known for query in queries)
        for method in ("boosted", "exact", "relabel"):
            scale = None if method == "boosted" else 1 / points.std(0)
            model = hj.HolderRegressor(method, scale=scale).fit(points, values)
            lower, upper = model.predict_interval(queries)
            found.setdefault(method, []).extend((lower <= truth) & (truth <= upper))
    return {key: float(np.mean(shares)) for key, shares in found.items()}
