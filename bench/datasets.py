"""Real regression tasks, and their splits into training and test rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from bench.workloads import data_folder

MOST_TRAINING, MOST_TEST = 1000, 2000


class Source(NamedTuple):
    file: str
    test_file: str | None = None  # if the split is published
    columns: tuple[str, ...] | None = None
    mapped: bool = False  # the features are map coordinates, and share one unit


SOURCES = {
    "sic97": Source("sic97_train", "sic97_test", mapped=True),
    "sic2004": Source("sic2004_train", "sic2004_test", mapped=True),
    "joker": Source("sic2004_joker_train", "sic2004_joker_test", mapped=True),
    "walker": Source("walker_sample", "walker_exhaustive", mapped=True),
    "meuse": Source("meuse", columns=("x", "y", "zinc"), mapped=True),
    "terrain": Source("jacksboro_dem_train", mapped=True),
    "concrete": Source("concrete"),
    "airfoil": Source("airfoil"),
    "energy": Source("energy"),
    "yacht": Source("yacht"),
    "power plant": Source("power_plant"),
    "red wine": Source("wine_red"),
    "quakes": Source("quakes", columns=("lon", "lat", "depth_km"), mapped=True),
    "baja": Source("baja_bathymetry", mapped=True),
    "airports": Source("airports_global", mapped=True),
    "california": Source("california_housing"),
    "white wine": Source("wine_white"),
    "diabetes": Source(""),
}


class Split(NamedTuple):
    points: np.ndarray
    values: np.ndarray
    queries: np.ndarray
    truth: np.ndarray


def read(file: str, columns: tuple[str, ...] | None = None) -> np.ndarray:
    """The complete rows of a table, the target last."""
    frame = pd.read_csv(data_folder() / f"{file}.csv")
    return frame[list(columns or frame)].dropna().to_numpy(float, copy=True)


def table(name: str) -> np.ndarray:
    if name == "diabetes":
        return np.column_stack(load_diabetes(return_X_y=True))
    rows = read(SOURCES[name].file, SOURCES[name].columns)
    if name == "meuse":
        rows[:, -1] = np.log(rows[:, -1])
    return rows


def split(training: np.ndarray, test: np.ndarray) -> Split:
    return Split(training[:, :-1], training[:, -1], test[:, :-1], test[:, -1])


def random_split(rows: np.ndarray, seed: int) -> Split:
    """80% for training, within the caps."""
    rows, cut = (
        np.random.default_rng(seed).permutation(rows),
        min(len(rows) * 4 // 5, MOST_TRAINING),
    )
    return split(rows[:cut], rows[cut : cut + MOST_TEST])


def splits(name: str) -> Iterator[Split]:
    """The published split if there is one; else five random ones, or two of a large set."""
    rows, test_file = table(name), SOURCES[name].test_file
    if test_file:
        yield split(rows, np.random.default_rng(0).permutation(read(test_file))[:MOST_TEST])
    else:
        yield from (random_split(rows, seed) for seed in range(5 if len(rows) < 1000 else 2))
