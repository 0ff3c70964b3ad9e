"""The bounds of Kalai and Kanade, beside the losses that they bound."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bench.claims import Record
from holderjax import abstain
from holderjax.abstain import theory

COST, EDGE, FRESH = 0.3, 0.5, 10
# The line in three parts. P avoids the middle one, which holds the threshold.
ENDS, P, Q = np.array([0, 0.4, 0.6, 1]), np.array([0.8, 0, 0.2]), np.array([0.3, 0.2, 0.5])
Pairs = dict[str, tuple[float, float]]  # what was measured, and its bound


def _draw(mass: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    part = rng.choice(3, count, p=mass)
    return rng.uniform(ENDS[part], ENDS[part + 1])


def _loss(prediction: np.ndarray, chances: np.ndarray, rows: np.ndarray) -> float:
    return float(np.mean(COST * chances + (1 - chances) * (prediction != (rows > EDGE))))


def _classification(n: int, rng: np.random.Generator) -> Pairs:
    training, even = _draw(P, n, rng), rng.random((2, n))
    space_for = partial(abstain.classifier_space, training, training > EDGE, model="thresholds")
    test, fresh, corrupted = _draw(Q, n, rng), _draw(Q, FRESH, rng), _draw(P, n, rng)
    corrupted[: n // 10] = rng.uniform(0.4, 0.6, n // 10)
    shifted, attacked = (abstain.mma(space_for(rows), COST) for rows in (test, corrupted))
    spread = abstain.classifier_space(even[0], even[0] > EDGE, even[1], "thresholds")
    rule = abstain.pq_learn(training, training > EDGE, test, 1, "thresholds")
    predicted, chances = rule(fresh)
    rates = (
        np.mean((1 - chances) * (predicted != (fresh > EDGE)))
        + rule(_draw(P, FRESH, rng))[1].mean()
    )
    return {
        "Lemma 7": (abstain.certify(spread, np.zeros(n), 1), theory.generalisation(n, 1).expected),
        "Theorem 1": (
            _loss(shifted.prediction, shifted.probability, test),
            theory.transductive_bound(n, 1, COST, theory.divergence(P, Q)),
        ),
        "Theorem 2": (
            _loss(*abstain.fresh_points(space_for, test[1:], COST)(fresh), fresh),
            theory.fresh_bound(n, 1, COST, P, Q),
        ),
        "Theorems 3 and 5": (
            _loss(attacked.prediction, attacked.probability, corrupted),
            theory.adversarial_bound(n, 1, COST, n // 10, exact=True),
        ),
        "PQ-learning": (rates, theory.pq_bound(n, 1)),
    }


def _regression(n: int, rng: np.random.Generator) -> Pairs:
    training, control, test = rng.uniform(-0.5, 0.5, (3, n, 2)) * [1, 0.05]
    test[rng.random(n) < 0.3, 1] = 0.8
    truth = np.array([0.6, 0.6])
    labels = training @ truth + rng.uniform(-0.3, 0.3, n)
    space_for = partial(
        abstain.linear_space, training, labels, radius="paper", norm_bound=1, intercept=False
    )
    plan = abstain.mma(space_for(test), COST)
    loss = np.mean(
        COST * plan.probability + (1 - plan.probability) * (plan.prediction - test @ truth) ** 2
    )
    return {
        "Lemma 12": (
            abstain.certify(space_for(control), np.zeros(n), 1),
            14 * theory.paper_radius(n),
        ),
        "Theorem 4": (loss, theory.regression_bound(n, COST, 0.3)),
    }


def _lower_bound(n: int, rng: np.random.Generator) -> Pairs:
    """Here the bound is on the chance from below, so the pair is the other way round."""
    losses = [
        abstain.mma(theory.hard_instance(rng.random(n) < 0.5), COST).bound for _ in range(150)
    ]
    chance = np.mean(np.array(losses) >= COST / 2 + COST / n**0.5 - 1e-12)
    return {"Lemma 8 (a floor)": (theory.hard_instance_chance(n), float(chance))}


def abstention_bounds(figure: Figure, sizes: list[int], trials: int) -> Record:
    """For each result and size: the mean of the smaller side, and of the larger."""
    rng = np.random.default_rng(0)
    curves: dict[str, list[Any]] = {}
    for n in sizes:
        runs = [
            _classification(n, rng) | _regression(n, rng) | _lower_bound(n, rng)
            for _ in range(trials)
        ]
        for name in runs[0]:
            curves.setdefault(name, []).append(np.mean([run[name] for run in runs], 0).tolist())
    for axes, (name, curve) in zip(figure.subplots(2, 4).flat, curves.items(), strict=True):
        labels = ["bound", "measured"] if "floor" in name else ["measured", "bound"]
        axes.semilogx(sizes, curve, "o-", label=labels)
        axes.set(title=name, xlabel="n")
        axes.legend()
    return curves
