"""Experiments that draw the claims of Hanneke, Kontorovich and Kornowski."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import holderjax as hj
from bench.workloads import step
from holderjax import theory

Record = dict[str, Any]


def _exponent(sizes: Sequence[int], measured: Any) -> float:
    return float(np.polyfit(np.log(sizes), np.log(measured), 1)[0])


def learning_curves(
    figure: Figure, sizes: list[int], dims: list[int], beta: float, repeats: int
) -> Record:
    """The realizable learner's risk on a step, against the rate n^(-beta / (d + beta)).

    The step's Hölder constant is infinite, but its average slope is finite for beta < 1. The
    rate is the worst case over all such functions, so one function may be learnt faster.
    """
    results = {}
    for dim, axes in zip(dims, figure.subplots(1, len(dims), squeeze=False)[0], strict=True):
        rng = np.random.default_rng(dim)
        fresh = rng.random((50_000, dim))

        risks = []
        for size in sizes:
            fits = (
                hj.learn.realizable(x, step(x), beta=beta) for x in rng.random((repeats, size, dim))
            )
            risks.append(np.mean([np.abs(f(fresh) - step(fresh)).mean() for f in fits]))
        predicted, measured = -beta / (dim + beta), _exponent(sizes, risks)
        axes.loglog(sizes, risks, "o-", label=f"measured, exponent {measured:.2f}")
        axes.loglog(
            sizes,
            risks[0] * (np.array(sizes) / sizes[0]) ** predicted,
            "--",
            label=f"worst-case rate, {predicted:.2f}",
        )
        axes.set(
            xlabel="samples", ylabel="mean absolute error", title=f"{dim}-D step, beta {beta:g}"
        )
        axes.legend()
        results[f"{dim}-D"] = {"risks": risks, "exponent": measured, "predicted": predicted}
    return results


def average_against_worst(figure: Figure, sizes: list[int], beta: float, repeats: int) -> Record:
    """Claims 7.1 and 7.2: which measures of slope settle as the sample grows, and which do not."""
    results = {}
    examples = {"strong": theory.strong_example(beta), "weak": theory.weak_example(beta)}
    for (name, example), axes in zip(examples.items(), figure.subplots(1, 2), strict=True):
        found = [
            [hj.smoothness(*example.sample(size, seed), [beta, 1]) for seed in range(repeats)]
            for size in sizes
        ]
        curves = {}
        for label, field, which in (
            ("worst case", "max", 0),
            ("weak Lipschitz average", "weak", 1),
            ("strong average", "mean", 0),
            ("weak average", "weak", 0),
        ):
            curves[label] = [
                float(np.median([getattr(one, field)[which] for one in runs])) for runs in found
            ]
            limit = {
                "strong average": example.mean_slope(beta),
                "weak average": example.weak_slope(beta),
            }.get(label, np.inf)
            (line,) = axes.loglog(sizes, curves[label], "o-", label=f"{label} (truly {limit:.3g})")
            if np.isfinite(limit):
                axes.axhline(limit, color=line.get_color(), linestyle=":")
        axes.set(
            xlabel="samples",
            ylabel="slope, median of repeats",
            title=f"The {name} example, beta {beta:g}",
        )
        axes.legend()
        results[name] = curves
    return results


def lower_bound(
    figure: Figure, sizes: list[int], side: int, slope: float, epsilon: float, repeats: int
) -> Record:
    """Theorem 6.1: on the hard instance, no learner's risk is below the curve."""
    space = np.indices((side, side)).reshape(2, -1).T / (side - 1)
    instance = theory.hard_instance(space, slope, epsilon)
    points = space[instance.rows]
    curves: Record = {"PMSE": [], "realizable learner": []}
    for size in sizes:
        risks = []
        for seed in range(repeats):
            labels, seen = instance.labels(seed), instance.sample(size, repeats + seed)
            fits = (
                learner(points[seen], labels[seen]) for learner in (hj.extend, hj.learn.realizable)
            )
            risks.append([instance.mass @ np.abs(f(points) - labels) for f in fits])
        for curve, risk in zip(curves.values(), np.mean(risks, 0), strict=True):
            curve.append(risk)
    axes = figure.subplots()
    for label, curve in curves.items():
        axes.semilogx(sizes, curve, "o", label=label)
    between = np.geomspace(sizes[0], sizes[-1], 200)
    axes.semilogx(between, instance.least_risk(between), "k-", label="least risk of any learner")
    axes.axvline(
        instance.too_few_samples,
        color="grey",
        linestyle=":",
        label="risk is 7ε/32 or more up to here",
    )
    axes.set(
        xlabel="samples", ylabel="risk", title=f"{len(points) - 1} light points, ε = {epsilon:g}"
    )
    axes.legend()
    return curves | {"least": instance.least_risk(sizes).tolist()}
