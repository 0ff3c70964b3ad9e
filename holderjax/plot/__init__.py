"""The figures that the commands draw. Each function takes your matplotlib axes first."""

import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from holderjax.plot.charts import abstention, tail, validation
from holderjax.plot.maps import grid, points, slopes

__all__ = ["abstention", "grid", "new_figure", "points", "save", "slopes", "tail", "validation"]


def new_figure(panels: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1 + 7 * panels, 7), dpi=150, layout="compressed")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def save(figure: Figure, path: Path, provenance: dict[str, Any] | None = None) -> None:
    metadata = {"Description": json.dumps(provenance)} if provenance else None
    figure.savefig(path, bbox_inches="tight", metadata=metadata)
