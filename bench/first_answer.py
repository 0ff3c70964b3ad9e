"""The time to the first answer: whole scripts, second processes and small calls."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench import methods, workloads
from bench.cases import Case, make_problem
from bench.claims import Record
from bench.commands import environment_in, run_line
from bench.measure import steady

LOAD = """
import sys
import numpy as np
points, values, queries = (np.load(f"{name}.npy") for name in sys.argv[1:])
"""
OURS = "import holderjax as hj\nhj.extend(points, values)(queries)"
IDW = """
from scipy.spatial import KDTree
cells = (queries * 255).astype(np.uint16)
order = np.argsort(cells[:, 0] << 8 | cells[:, 1], kind="stable")
distances, rows = KDTree(points).query(queries.take(order, 0), 8, workers=-1)
weights, result = 1 / (distances * distances + 1e-300), np.empty(len(queries))
result[order] = np.einsum("ij,ij->i", weights, values[rows]) / weights.sum(1)
"""
CALLS = {
    "regressor": "hj.HolderRegressor().fit(points[:1000], values[:1000]).predict(queries[:1000])",
    "regressor, map": "hj.HolderRegressor(learn_metric=False).fit(points, values).predict(queries)",
    "smoothness": "hj.smoothness(points, values)",
    "holder_space": "hj.abstain.holder_space(points, values, queries)",
}
TWICE = """
import timeit
import holderjax as hj
print(*timeit.repeat(lambda: {call}, "gc.enable()", number=1, repeat=2))
"""


def _save(folder: Path, kind: str, samples: int, queries: int, seed: int) -> None:
    points, values = workloads.synthetic(kind, samples, 2, seed)
    places = workloads.scattered(np.zeros(2), np.ones(2), queries, seed + 1)
    for name, array in zip("pvq", (points, values, places), strict=True):
        np.save(folder / f"{name}.npy", array)


def _script(folder: Path, body: str) -> float:
    (folder / "script.py").write_text(LOAD + body)
    return run_line(f"{sys.executable} script.py p v q", folder)[0]


def whole_scripts(
    figure: Figure, kinds: list[str], samples: list[int], queries: list[int], repeats: int
) -> Record:
    """From `python` to the result. Other data, 15% fewer, fill the store for the later runs."""
    results = {}
    for kind, size, count in ((k, n, m) for m in queries for k in kinds for n in samples):
        runs = []
        for seed in range(repeats):
            with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryDirectory() as warm:
                _save(Path(warm), "cliff", int(0.85 * size), min(count, 850_000), 99)
                _script(Path(warm), OURS)
                for folder in (cold, warm):
                    _save(Path(folder), kind, size, count, 50 + seed)
                scripts = (cold, OURS), (warm, OURS), (warm, IDW)
                runs.append([_script(Path(folder), body) for folder, body in scripts])
        first, later, idw = np.median(runs, axis=0).tolist()
        name = f"{kind}, {size:,} samples, {count:,} queries"
        results[name] = {"very_first_s": first, "later_s": later, "idw_s": idw}
    axes = figure.subplots()
    for field in ("very_first_s", "later_s"):
        axes.barh(list(results), [r[field] / r["idw_s"] for r in results.values()], label=field)
    axes.set(xlabel="time, as a multiple of the IDW script's")
    axes.legend()
    return results


def second_processes(figure: Figure, samples: int, queries: int) -> Record:
    """A first call beside a repeated one, with the imports that it brings about."""
    results = {}
    for name, call in CALLS.items():
        with tempfile.TemporaryDirectory() as where:
            folder, seconds = Path(where), []
            command = [sys.executable, "-c", LOAD + TWICE.format(call=call), *"pvq"]
            for seed in range(2):
                _save(folder, "noisy", samples, queries, seed)
                printed = subprocess.check_output(command, cwd=folder, env=environment_in(folder))
                seconds.append(list(map(float, printed.split())))
        (very_first, _), (first, repeated) = seconds
        results[name] = {"very_first_s": very_first, "first_s": first, "repeated_s": repeated}
    axes = figure.subplots()
    axes.barh(list(results), [r["first_s"] - r["repeated_s"] for r in results.values()])
    axes.set(xlabel="seconds more than a repeated call")
    return results


def small_calls(figure: Figure, kinds: list[str], samples: list[int], queries: list[int]) -> Record:
    """Milliseconds for holderjax and for IDW, as medians over several sets of data."""
    results, axes = {}, figure.subplots()

    def milliseconds(build: methods.Builder, case: Case) -> float:
        return 1e3 * steady(build(make_problem(case)), 21)[1]

    for kind, size in ((kind, size) for kind in kinds for size in samples):
        name, times = f"{kind}, {size:,} samples", {}
        for count in queries:
            cases = [Case(kind, size, count, seed=50 + seed) for seed in range(5)]
            times[str(count)] = [
                statistics.median(map(partial(milliseconds, build), cases))
                for build in (methods.host, methods.inverse_distance)
            ]
        results[name] = times
        axes.semilogx(queries, [ours for ours, _ in times.values()], "o-", label=name)
    axes.set(xlabel="queries", ylabel="milliseconds")
    axes.legend()
    return results
