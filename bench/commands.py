"""Whole processes: the command line beside GDAL, GMT and a SciPy script, and its memory."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench import workloads
from bench.claims import Record
from bench.measure import megabytes, require
from holderjax.engine.host import store
from holderjax.io.rows import row_file

OURS = f"{sys.executable} -m holderjax"
SCRIPT = """
import numpy as np, pandas as pd, xarray as xr
from scipy.interpolate import griddata
rows = pd.read_csv("s.csv").to_numpy()
x, y = (np.linspace(c.min(), c.max(), {side}) for c in rows.T[:2])
z = griddata(rows[:, :2], rows[:, 2], (x[None], y[:, None]))
xr.Dataset(dict(z=(("y", "x"), z)), dict(x=x, y=y)).to_netcdf("scipy.nc", engine="scipy")
"""
LAYER = """<OGRVRTDataSource><OGRVRTLayer name="s"><SrcDataSource>s.csv</SrcDataSource>
<GeometryField encoding="PointFromColumns" x="lon" y="lat" z="bathymetry_m"/>
</OGRVRTLayer></OGRVRTDataSource>"""


def environment_in(folder: Path) -> dict[str, str]:
    """Programs are kept in `folder`, so the first run is cold. Bytecode is kept as usual."""
    usual = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    return usual | {store.SETTING: str(folder / "cache")}


def run_line(line: str, folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(
        line, shell=True, cwd=folder, env=environment_in(folder), stdout=quiet, stderr=quiet
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"`{line}` succeeds")
    return time.perf_counter() - started, megabytes(usage.ru_maxrss)


def _write_rows(path: Path, names: str, count: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with row_file(path, list(names), {}) as write:
        for start in range(0, count, 2**18):
            x, y = rng.random((2, min(2**18, count - start))).round(7)
            write([x, y, np.sin(6 * x) * y][: len(names)])


def command_line(figure: Figure, side: int, repeats: int) -> Record:
    """Seconds from the Baja soundings to a raster. GDAL and GMT join in if they are installed."""
    (west, south), (east, north) = np.percentile(workloads.real("baja")[0], [0, 100], axis=0)
    gdal = (
        f"gdal_grid -q -outsize {side} {side} --config GDAL_NUM_THREADS ALL_CPUS s.vrt gdal.tif -a"
    )
    dx, dy = (east - west) / (side - 1), (north - south) / (side - 1)
    region = f"-R{west}/{east}/{south}/{north} -I{dx}/{dy}"
    lines = {
        "holderjax": f"{OURS} grid s.csv --shape {side} -o ours.nc",
        "scipy": f"{sys.executable} script.py",
        "100 samples": f"{OURS} grid few.csv -o few.nc",
        "help": f"{OURS} --help",
    }
    once = {
        "gdal_grid linear": f"{gdal} linear",
        "gdal_grid invdistnn": f"{gdal} invdistnn:radius=0.1:max_points=8",
        "gmt surface": f"gmt blockmean s.csv -h1 {region} | gmt surface {region} -Ggmt.nc",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(workloads.data_folder() / workloads.REAL["baja"], folder / "s.csv")
        (folder / "s.vrt").write_text(LAYER)
        (folder / "script.py").write_text(SCRIPT.format(side=side))
        _write_rows(folder / "few.csv", "xyz", 100, 0)
        first, *later = (
            {k: run_line(line, folder)[0] for k, line in lines.items()} for _ in range(1 + repeats)
        )
        results = {key: statistics.median(run[key] for run in later) for key in lines}
        results |= {f"{key}, first run": first[key] for key in ("holderjax", "100 samples")}
        results |= {
            k: run_line(line, folder)[0]
            for k, line in once.items()
            if shutil.which(line.split()[0])
        }
    figure.subplots().barh(list(results), list(results.values()))
    return results


def out_of_core(figure: Figure, sides: list[int], rows: list[int]) -> Record:
    """Peak memory of `grid` and `predict` from 10,000 samples, once their code is compiled."""
    results = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_rows(folder / "s.csv", "xyz", 10_000, 0)
        run_line(f"{OURS} grid s.csv -o g.nc", folder)
        for side in sides:
            results[f"grid of {side}²"] = run_line(
                f"{OURS} grid s.csv --shape {side} -o g.nc", folder
            )
        for count in rows:
            _write_rows(folder / "q.csv", "xy", count, 1)
            results[f"{count:,} rows"] = run_line(f"{OURS} predict s.csv q.csv -o p.csv", folder)
    figure.subplots().barh(list(results), [peak for _, peak in results.values()])
    return {job: {"seconds": seconds, "peak_mb": peak} for job, (seconds, peak) in results.items()}
