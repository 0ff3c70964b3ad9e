"""One method on one case. It runs in a process of its own, so first calls and peaks are real."""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import jax
import numpy as np

from bench import reference
from bench.cases import Case, make_problem
from bench.methods import METHODS, Call
from holderjax.engine.host import store

REPEATS = 5
LONG_SECONDS = 4  # repeats stop once they have taken this long
CHECKED = 256  # queries compared with float64


def timed(call: Call) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def steady(call: Call, repeats: int = 3) -> tuple[float, float, Any]:
    """Seconds for the first call and for the median of those after it, and the result."""
    first, result = timed(call)
    return first, float(np.median([timed(call)[0] for _ in range(repeats)])), result


def require(holds: Any, claim: str) -> None:
    if not holds:
        raise RuntimeError(f"A timed result is wrong: it is not true that {claim}.")


def _keep_nothing() -> None:
    os.environ[store.SETTING] = "off"


def in_new_process(task: Callable[..., Any], *arguments: Any) -> Any:
    """With no kept programs, so that its first calls compile."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _keep_nothing) as pool:
        return pool.submit(task, *arguments).result()


def megabytes(maxrss: int) -> float:
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def peak_megabytes() -> float:
    return megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def measure(name: str, case: Case) -> dict[str, Any] | None:
    """None if the method cannot take this case here."""
    method, problem = METHODS[name], make_problem(case)
    count = int(min(len(problem.queries), method.affordable(*problem.points.shape)))
    if not count or not method.available:
        return None
    problem = replace(problem, queries=problem.queries[:count])
    rows = np.random.default_rng(0).choice(count, min(count, CHECKED), replace=False)

    def timed_run() -> tuple[float, list[float]]:
        seconds, result = timed(call)
        return seconds, result.reshape(-1)[rows].tolist()

    build, call = timed(lambda: method.build(problem))
    runs = [timed_run(), timed_run()]
    while len(runs) <= REPEATS and sum(seconds for seconds, _ in runs[1:]) < LONG_SECONDS:
        runs.append(timed_run())
    peak, median = peak_megabytes(), statistics.median(seconds for seconds, _ in runs[1:])

    rebuild = min(
        timed(lambda: method.build(problem))[0] for _ in range(1 + 2 * (build < LONG_SECONDS))
    )

    want = reference.pmse(
        problem.points, problem.values, problem.queries[rows], case.beta, case.metric
    )[0]
    errors = np.abs(np.array([result for _, result in runs]) - want) / np.ptp(problem.values)
    error = errors.max() if method.ours else errors[np.isfinite(errors)].max(initial=0)
    return asdict(case) | {
        "samples": len(problem.points),
        "method": name,
        "timed_queries": count,
        "build_s": build,
        "rebuild_s": rebuild,
        "first_s": runs[0][0],
        "steady_s": median,
        "per_second": count / median,
        "peak_mb": peak,
        "error": float(error),
        "wrong": method.ours and not error <= 1e-5,
    }


def accelerator() -> str:
    return jax.devices()[0].device_kind
