"""`holderjax demo`."""

import time

import jax
import numpy as np

from holderjax import extend, plot
from holderjax.cli.options import Demo
from holderjax.cli.report import conclude, progress, say
from holderjax.io.atomic import atomically
from holderjax.io.output import check_outputs
from holderjax.terrain import jacksboro

SAMPLES = 20_000
REFINEMENT = 6  # nodes to a cell of the terrain, so that every cell is also a node


def run(options: Demo) -> None:
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    picture = folder / "demo.png"
    check_outputs([picture], [], None)
    terrain = jacksboro()
    points, values, unseen = terrain.sample(SAMPLES)
    x, y = (
        np.linspace(0, axis[-1], (len(axis) - 1) * REFINEMENT + 1)
        for axis in (terrain.east, terrain.north)
    )
    nodes = len(x) * len(y)
    say(
        f"Sampled {SAMPLES:,} of the {terrain.elevation.size:,} cells of the Jacksboro fault's "
        "terrain"
    )

    say("Building the index and compiling")
    started = time.perf_counter()
    extension = extend(points, values)
    extension.grid(x[::4], y[::4])
    ready = time.perf_counter()
    with progress("Extending", nodes) as advance:
        found = extension.evaluate_grid(x, y, progress=advance)
    seconds = time.perf_counter() - ready
    errors = (found.value[::REFINEMENT, ::REFINEMENT] - terrain.elevation)[unseen]
    rmse = float(np.sqrt(np.mean(errors**2)))

    figure, (left, right) = plot.new_figure(2)
    names = "east (km)", "north (km)"
    plot.grid(left, x, y, found.value, points, labels=[*names, "elevation (m)"], cmap="terrain")
    plot.grid(right, x, y, found.slope, points, labels=[*names, "slope (m/km)"], cmap="magma")
    with atomically(picture) as scratch:
        plot.save(figure, scratch)

    backend = jax.default_backend()
    conclude(
        f"Extended to {nodes:,} points in {seconds:.2f} s: {nodes / seconds / 1e6:.1f} million a "
        "second on the "
        f"{backend.upper()}, after {ready - started:.1f} s of set-up\n"
        f"Error on the {len(errors):,} cells that it did not see: {rmse:.1f} m RMS, in "
        f"{np.ptp(terrain.elevation):.0f} m of relief\n"
        f"Drew value and slope in {picture}",
        {
            "samples": SAMPLES,
            "points": nodes,
            "seconds": seconds,
            "setup_seconds": ready - started,
            "backend": backend,
            "unseen": len(errors),
            "rmse": rmse,
            "outputs": [str(picture)],
        },
        options.as_json,
    )
