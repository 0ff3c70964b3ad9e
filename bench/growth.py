"""How time and memory grow when a job is ten times the usual size."""

from functools import partial

from matplotlib.figure import Figure

import holderjax as hj
from bench import workloads
from bench.abstention_speed import workload
from bench.claims import Record
from bench.measure import Call, in_new_process, peak_megabytes, timed


def _job(name: str, size: int) -> Call:
    if name in ("holder", "linear"):
        make, cost, _ = workload(name, size)
        return lambda: hj.abstain.mma(make(), cost)
    if name == "relabel":
        points, truth, labels = workloads.noisy_step(size, 2, noise=0.1)
        return partial(hj.learn.relabel, points, labels, hj.smoothness(points, truth).mean)
    points, values = workloads.synthetic("noisy", size, 2)
    jobs: dict[str, Call] = {
        "slopes": partial(hj.smoothness, points, values),
        "net": partial(hj.net, points, 3 / size**0.5),
        "regressor": partial(hj.HolderRegressor().fit, points, values),
    }
    return jobs[name]


def _measured(name: str, size: int) -> Record:
    return {"seconds": timed(_job(name, size))[0], "peak_mb": peak_megabytes()}


def growth(figure: Figure, usual: dict[str, int]) -> Record:
    """One call in a new process, compiling included."""
    results = {
        name: {str(n): in_new_process(_measured, name, n) for n in (size, 10 * size)}
        for name, size in usual.items()
    }
    ratios = [
        large["seconds"] / small["seconds"] for small, large in map(dict.values, results.values())
    ]
    axes = figure.subplots()
    axes.barh(list(results), ratios)
    axes.set(xlabel="time at ten times the size, as a multiple")
    return results
