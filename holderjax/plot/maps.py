"""Maps of a surface or of samples.

Each takes `labels` for x, y and the colours; `geographic` if x and y are longitude and latitude;
and the metric's `scale`, which sets the aspect.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch
from scipy.spatial import KDTree

PIXELS = 1400  # along a side; a finer grid is thinned before it is drawn
MASK_PIXELS = 400
LABELS = "x", "y", "value"
GREY = (0.75, 0.75, 0.75, 0.85)
ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "ncols": 2,
    "frameon": False,
}


class Frame(NamedTuple):
    """What the maps of one set of samples share."""

    samples: np.ndarray  # [n, 2]
    labels: Sequence[str]
    geographic: bool
    scale: Any

    def stretch(self, y: np.ndarray) -> np.ndarray:
        """The length of a unit along each axis, around these y."""
        if self.geographic:
            return np.array([max(np.cos(np.radians(np.nanmean(y))), 0.1), 1])
        return np.ones(2) * self.scale

    def samples_near(self, x: np.ndarray) -> np.ndarray:
        """The samples, with longitudes spelled as those of `x` are."""
        if not self.geographic:
            return self.samples
        turns = np.round((self.samples[:, 0] - (np.nanmin(x) + np.nanmax(x)) / 2) / 360)
        return self.samples - np.outer(turns, [360, 0])


def _far_from(samples: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Beyond twice the spacing of as many even samples, and beyond 2% of their extent."""
    extent = np.ptp(samples, axis=0)
    reach = max(
        2 * np.sqrt(extent.prod() / len(samples)), np.hypot(*extent) / min(50, len(samples))
    )
    return np.isinf(KDTree(samples).query(places, distance_upper_bound=reach)[0])


def _label(axes: Axes, drawn: Any, frame: Frame, stretch: np.ndarray, label: str) -> None:
    width, height = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * stretch
    axes.set_aspect(stretch[1] / stretch[0] if 0.1 < width / height < 10 else "auto")
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(axis="x", nbins=6)
    # Labels are the user's own text: a dollar sign must not start a formula.
    axes.set_xlabel(frame.labels[0], parse_math=False)
    axes.set_ylabel(frame.labels[1], parse_math=False)
    axes.figure.colorbar(drawn, ax=axes).set_label(label, parse_math=False)


def _finish(
    axes: Axes,
    drawn: Any,
    frame: Frame,
    samples: np.ndarray,
    stretch: np.ndarray,
    label: str,
    greyed: bool,
) -> None:
    limits = axes.get_xlim(), axes.get_ylim()
    size = np.clip(80 / np.sqrt(len(samples)), 0.6, 5)
    handles: list[Any] = [
        *axes.plot(*samples.T, "k.", markersize=size, markeredgewidth=0, label="samples")
    ]
    if greyed:
        handles.append(Patch(color=GREY, label="far from any sample"))
    axes.set(xlim=limits[0], ylim=limits[1])
    _label(axes, drawn, frame, stretch, label)
    axes.legend(handles=handles, markerscale=6 / size, **ABOVE)


def grid(
    axes: Axes,
    x: Any,
    y: Any,
    values: Any,
    samples: Any,
    *,
    labels: Sequence[str] = LABELS,
    geographic: bool = False,
    scale: Any = 1,
    **style: Any,
) -> None:
    """Draw `values` [y, x] on evenly spaced axes, grey far from `samples`. `style` is imshow's."""
    x, y, values, samples = map(np.asarray, (x, y, values, samples))
    frame, label = Frame(samples, labels, geographic, scale), labels[-1]

    def edges(axis: np.ndarray) -> tuple[float, float]:
        half = np.ptp(axis) / (2 * len(axis) - 2) if len(axis) > 1 else 0.5
        return axis[0] - half, axis[-1] + half

    def thinned(axis: np.ndarray, count: int) -> np.ndarray:
        return np.linspace(0, len(axis) - 1, min(count, len(axis))).round().astype(int)

    placed: dict[str, Any] = {"origin": "lower", "extent": (*edges(x), *edges(y))}
    shown = values[np.ix_(thinned(y, PIXELS), thinned(x, PIXELS))]
    drawn = axes.imshow(shown, **placed, **style)
    samples, stretch = frame.samples_near(x), frame.stretch(y)
    places = np.stack(np.meshgrid(*(axis[thinned(axis, MASK_PIXELS)] for axis in (x, y))), -1)
    far = _far_from(samples * stretch, places * stretch)
    far &= np.isfinite(values[np.ix_(thinned(y, MASK_PIXELS), thinned(x, MASK_PIXELS))])
    axes.imshow(
        np.where(far, 1, np.nan), cmap=ListedColormap([GREY]), interpolation="nearest", **placed
    )
    _finish(axes, drawn, frame, samples, stretch, label, bool(far.any()))


def points(
    axes: Axes,
    places: Any,
    values: Any,
    samples: Any,
    *,
    labels: Sequence[str] = LABELS,
    geographic: bool = False,
    scale: Any = 1,
) -> None:
    """Draw `values` at scattered `places` [m, 2], grey far from `samples`."""
    places, values, samples = map(np.asarray, (places, values, samples))
    frame, label = Frame(samples, labels, geographic, scale), labels[-1]
    places, values = places[np.isfinite(values)], values[np.isfinite(values)]
    if not len(values):
        raise ValueError("No place has a value, so there is nothing to draw.")
    samples, stretch = frame.samples_near(places[:, 0]), frame.stretch(places[:, 1])
    far, size = _far_from(samples * stretch, places * stretch), np.clip(2e4 / len(values), 1, 50)
    drawn = axes.scatter(places[:, 0], places[:, 1], s=size, c=values, linewidths=0)
    axes.scatter(places[far, 0], places[far, 1], s=size, color=GREY, linewidths=0)
    _finish(axes, drawn, frame, samples, stretch, label, bool(far.any()))


def slopes(
    axes: Axes,
    samples: Any,
    slopes: Any,
    suspects: Any = (),
    *,
    labels: Sequence[str] = LABELS,
    geographic: bool = False,
    scale: Any = 1,
) -> None:
    """The samples, coloured by slope with the steepest on top, and rings round rows `suspects`."""
    frame = Frame(np.asarray(samples), labels, geographic, scale)
    slopes, suspects = np.asarray(slopes), np.asarray(suspects, int)
    order, (x, y) = np.argsort(slopes), frame.samples.T
    norm = LogNorm(*np.quantile(slopes[slopes > 0], [0.01, 0.999])) if slopes.any() else None
    drawn = axes.scatter(
        x[order],
        y[order],
        s=np.clip(2e4 / len(x), 2, 50),
        c=slopes[order],
        norm=norm,
        linewidths=0,
    )
    rings = axes.scatter(
        x[suspects], y[suspects], s=130, facecolors="none", edgecolors="red", label="suspects"
    )
    _label(axes, drawn, frame, frame.stretch(y), "slope")
    if len(suspects):
        axes.legend(handles=[rings], **ABOVE)
