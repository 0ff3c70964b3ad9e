import itertools

import numpy as np
import pytest

from holderjax import abstain
from holderjax.abstain import theory
from tests.abstain.support import optimum


def test_the_divergence(rng):
    p, q = rng.dirichlet(np.ones(6), 2)
    assert theory.divergence(p, q) == pytest.approx(np.abs(p - q).sum() / 2)
    curve = [theory.divergence(p, q, k) for k in np.linspace(1, (q / p).max(), 30)]
    assert np.diff(curve).max() <= 0 and np.diff(curve, 2).min() > -1e-12 and curve[-1] < 1e-12
    assert theory.divergence(np.r_[p, 0], np.r_[0.7 * q, 0.3], 1e9) == pytest.approx(0.3)


@pytest.mark.parametrize("k", [1, 2.5])
def test_the_coupling(k, rng):
    p, q = np.array([0.5, 0.4, 0.1, 0]), np.array([0.1, 0.2, 0.5, 0.2])
    declined, partners = theory.couple(p, q, k, rng.choice(4, 200_000, p=q), seed=1)
    np.testing.assert_allclose(np.bincount(partners, minlength=4) / 200_000, p, atol=0.005)
    assert declined.mean() == pytest.approx(theory.divergence(p, q, k), abs=0.005)


def test_lemma_9_by_enumeration(rng):
    for _ in range(6):
        table, clean = rng.random((5, 8)) < 0.3, rng.integers(8, size=6)
        test = np.where(rng.random(6) < 0.4, rng.integers(8, size=6), clean)
        space = abstain.table_space(np.zeros((5, 1)), [0], table[:, test])
        single, joint = (
            abstain.mma(space, 0.3, tolerance=1e-6),
            abstain.joint(space, 0.3, tolerance=1e-6),
        )
        assert joint.upper == pytest.approx(
            min(optimum((table != h)[:, test], 0.3) for h in table), abs=1e-6
        )
        for truth, (plan, centre) in (
            (f, case) for f in table for case in ((single, table[0]), (joint, f))
        ):
            loss = np.mean(
                0.3 * plan.probability + (1 - plan.probability) * (plan.prediction != truth[test])
            )
            assert (
                loss
                <= 0.3 * np.mean(test != clean) + (table != centre)[:, clean].mean(1).max() + 1e-6
            )


@pytest.mark.parametrize(("model", "vc_dim"), [("thresholds", 1), ("intervals", 2)])
def test_lemma_7_by_simulation(model, vc_dim, rng):
    spreads = []
    for training, test in rng.random((100, 2, 100)):
        truth = (training > 0.3) & ((training < 0.7) | (model == "thresholds"))
        spreads.append(
            abstain.certify(
                abstain.classifier_space(training, truth, test, model), np.zeros(100), 1
            )
        )
    bounds = theory.generalisation(100, vc_dim)
    # Two members differ by at most twice what each does from the predictor, which is one.
    assert (
        np.quantile(spreads, 0.95) < bounds.from_truth
        and 2 * np.quantile(spreads, 0.95) < bounds.from_each_other
    )
    assert 0 < 2 * np.mean(spreads) < bounds.expected


def test_lemma_8(rng):
    twos = np.array([1, 0, 0, 1, 1, 0, 0], bool)
    plan = abstain.mma(theory.hard_instance(twos), 0.3)
    assert (plan.abstain == twos).all() and plan.bound == pytest.approx(0.3 * 3 / 7)
    chances = {n: theory.hard_instance_chance(n) for n in range(4, 5000)}
    assert (chances[4], chances[7]) == pytest.approx((1 / 32, 1 / 256)) and min(
        chances, key=chances.get
    ) == 7
    assert chances[4999] == pytest.approx(0.0111, abs=1e-4)


def test_lemma_6_exactly():
    table, q = np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1]]), np.array([0.2, 0.3, 0.5])

    def space_for(rows):
        return abstain.table_space(table[:, :1], [0], table[:, np.ravel(rows).astype(int)])

    transductive = fresh = 0
    seeds = {
        int(np.random.default_rng(seed).integers(3)): seed for seed in range(20)
    }.values()  # one a place
    for rows in map(list, itertools.product(range(3), repeat=3)):
        chances, wrong = abstain.mma(space_for(rows), 0.6).probability, table[2, rows]
        transductive += q[rows].prod() * np.mean(0.6 * chances + (1 - chances) * wrong)
        for seed in seeds:
            [chance] = abstain.fresh_points(space_for, rows[:2], 0.6, seed=seed)(rows[2:])[1]
            fresh += q[rows].prod() * (0.6 * chance + (1 - chance) * wrong[2]) / 3
    assert fresh == pytest.approx(transductive, abs=1e-12)


def test_the_mixture_of_pq_learning(rng):
    for _ in range(50):
        (p, q), chances, wrong, share = (
            rng.dirichlet(np.ones(6), 2),
            rng.random(6),
            rng.random(6) < 0.5,
            rng.uniform(0, 0.5),
        )
        mixed, cost = (1 - share) * p + share * q, share / (1 - share)
        assert theory.divergence(p, mixed) == pytest.approx(share * theory.divergence(p, q))
        errs, declines = q @ ((1 - chances) * wrong), p @ chances
        losses = cost * chances + (1 - chances) * wrong
        assert share * (errs + declines) <= mixed @ losses
        assert q @ losses <= cost * (declines + theory.divergence(p, q)) + errs + 1e-12


def test_pq_learning_declines_the_gap_and_not_the_data(rng):
    training = np.r_[rng.uniform(0, 0.3, 100), rng.uniform(0.7, 1, 100)]
    rule = abstain.pq_learn(training, training > 0.5, rng.uniform(0.4, 0.6, 200), 1, "thresholds")
    predictions, chances = rule([0.1, 0.45, 0.9])
    assert list(predictions[::2]) == [False, True] and list(chances.round()) == [0, 1, 0]


def test_rademacher_estimates_and_the_calculators(rng):
    rows = rng.normal(size=(100, 4))
    found = theory.rademacher(rows / np.linalg.norm(rows, axis=1, keepdims=True), linear=True)
    assert 0.08 < found.value < 0.1 + 3 * found.standard_error
    assert theory.rademacher(list(itertools.product([-1, 1], repeat=5))).value == 1
    assert theory.transductive_bound(1000, 10, 0.5, 0) == pytest.approx(0.231, abs=1e-3)
    assert (
        theory.paper_radius(1000) == pytest.approx(0.343, abs=1e-3)
        and theory.paper_radius(1000, safe=True) > 0.8
    )
    assert theory.fresh_bound(10**6, 1, 0.5, [0.9, 0.1], [0.5, 0.5]) == pytest.approx(
        5 * theory.transductive_bound(10**6, 1, 0.5, 0)
    )
    assert theory.adversarial_bound(64, 1, 0.5, 8, 0.25) == pytest.approx((4 + 14 + 2) / 64)
    assert theory.adversarial_bound(64, 1, 0.5, 8, 0.25, exact=True) == pytest.approx(19 / 64)
