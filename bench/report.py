"""Tables, plots and a record of the machine."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from matplotlib.figure import Figure

CASE = ["kind", "samples", "queries", "dim", "beta", "metric", "layout", "dtype", "seed"]
PACKAGES = ("holderjax", "jax", "jaxlib", "numpy", "scipy", "pykeops", "torch")


def machine(accelerator: str) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "device": accelerator,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
    }


def with_ratios(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Adds `ratio`: how many times faster than this method the case's first method is."""
    frame = pd.DataFrame(records)
    return frame.assign(ratio=frame.groupby(CASE).per_second.transform("first") / frame.per_second)


def table(frame: pd.DataFrame) -> str:
    varying = [name for name in CASE if name in CASE[:3] or frame[name].nunique() > 1]
    shown = frame[
        [
            *varying,
            "method",
            "timed_queries",
            "build_s",
            "rebuild_s",
            "first_s",
            "per_second",
            "ratio",
            "peak_mb",
            "error",
        ]
    ]
    formats = {
        "rebuild_s": "{:.3f}",
        "per_second": "{:,.0f}",
        "ratio": "{:.2f}",
        "peak_mb": "{:.0f}",
        "error": "{:.0e}",
    }
    text = shown.to_string(
        index=False,
        float_format="{:.2f}".format,
        formatters={k: v.format for k, v in formats.items()},
    )
    peers = frame[frame.method != frame.method[0]].groupby("method", sort=False).ratio
    means = (
        f"\n{frame.method[0]} is {np.exp(np.log(ratios).mean()):.2f} times as fast as {name} "
        "(geometric mean)"
        for name, ratios in peers
    )
    return text + "".join(means)


def plot(frame: pd.DataFrame, against: str, title: str, path: Path) -> None:
    figure = Figure(figsize=(6.5, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    for (method, kind), runs in frame.groupby(["method", "kind"], sort=False):
        label = method if frame.kind.nunique() == 1 else f"{method}, {kind}"
        axes.loglog(runs[against], runs.per_second, marker="o", label=label)
    axes.set(xlabel=against, ylabel="queries a second, steady state", title=title)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
