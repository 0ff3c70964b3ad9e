"""A real elevation model that needs no download: the one that matplotlib ships."""

from typing import NamedTuple

import numpy as np
from matplotlib import cbook

from holderjax.kernels.sphere import EARTH_RADIUS_KM


class Terrain(NamedTuple):
    east: np.ndarray  # kilometres
    north: np.ndarray
    elevation: np.ndarray  # metres, [north, east]

    def sample(self, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points and values at random cells, and a mask of the cells left out."""
        cells = np.random.default_rng(seed).choice(self.elevation.size, count, replace=False)
        row, column = np.unravel_index(cells, self.elevation.shape)
        unseen = np.ones(self.elevation.shape, bool)
        unseen[row, column] = False
        return (
            np.column_stack([self.east[column], self.north[row]]),
            self.elevation[row, column],
            unseen,
        )


def jacksboro() -> Terrain:
    """The Jacksboro fault, Tennessee: 344 × 403 cells of 3 arc-seconds."""
    with np.load(str(cbook.get_sample_data("jacksboro_fault_dem.npz", asfileobj=False))) as model:
        elevation = model["elevation"][::-1].astype(float)
        latitude = (model["ymin"] + model["ymax"]) / 2
        east_step, north_step = EARTH_RADIUS_KM * np.radians([model["dx"], model["dy"]])
    rows, columns = elevation.shape
    return Terrain(
        np.arange(columns) * east_step * np.cos(np.radians(latitude)),
        np.arange(rows) * north_step,
        elevation,
    )
