import itertools

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from holderjax import abstain
from holderjax.abstain.flip import flip_weights
from tests.abstain.support import assert_sound

CUTS = np.arange(-0.5, 9)


def members(model, rows):
    """Every function of the class, on rows of small whole numbers."""
    above = (rows.T[:, None] > CUTS[:, None]).reshape(-1, len(rows))
    if model == "intervals":
        return np.array([a & ~b for a, b in itertools.product(above, repeat=2)])
    return np.vstack([above, ~above]) if model == "stumps" else above


@pytest.mark.parametrize("errors", [0, 2])
@pytest.mark.parametrize("model", ["thresholds", "stumps", "intervals"])
@pytest.mark.every(6)
def test_cuts_against_enumeration(model, errors, rng):
    for _ in range(12):
        rows = rng.integers(9, size=(16, 1 + (model == "stumps")))
        rows[:6, 1:] = rows[:6, :1]  # so that both features fit
        table = members(model, rows)
        labels = rng.choice(table)[:6] ^ (np.arange(6) < errors // 2)
        wrong = (table[:, :6] != labels).sum(1)
        space = abstain.classifier_space(rows[:6], labels, rows[6:], model, errors=errors)
        assert (table[wrong == wrong.min(), 6:] == space.prediction).all(1).any()
        losses, chances = table[wrong <= errors, 6:] != space.prediction, rng.random(10)
        assert abstain.certify(space, chances, 1) == pytest.approx(
            chances.mean() + (losses @ (1 - chances)).max() / 10
        )
        assert_sound(abstain.mma(space, 0.3), losses, 0.3)
        if model != "intervals":
            np.testing.assert_array_equal(abstain.pointwise(space, 0.3)[0], losses.any(0))


@pytest.mark.parametrize(("copies", "slack"), [(False, 1e-12), (True, 1 / 24)])
def test_flip_by_weighted_minimisation(copies, slack, rng):
    for _ in range(50):
        table, chances = rng.random((60, 11)) < 0.5, rng.random(8)
        flipped = np.r_[table[0, :3], ~table[0, 3:]]
        found = table[((table != flipped) @ flip_weights(chances, 3, copies)).argmin()]
        values = (table[:, 3:] != table[0, 3:]) @ (1 - chances) / 8
        best = values[(table[:, :3] == table[0, :3]).all(1)].max()
        assert (found[:3] == table[0, :3]).all()
        assert (found[3:] != table[0, 3:]) @ (1 - chances) / 8 >= best - slack


@pytest.mark.parametrize("errors", [0, 1])
def test_halfspaces_on_a_line_are_stumps(errors):
    rows, labels = (
        np.array([0, 1, 7, 8, 2, 3, 4, 6, 0, 8.0])[:, None],
        np.array(["no", "no", "yes", "yes"]),
    )
    space = abstain.classifier_space(rows[:4], labels, rows[4:], "halfspaces", errors=errors)
    table = members("stumps", rows)
    fitting = table[(table[:, :4] != (labels == "yes")).sum(1) <= errors, 4:]
    plan = abstain.mma(space, 0.3)
    assert plan.converged and plan.certified and "margin of 0.001" in plan.assumption
    assert_sound(plan, fitting != (plan.prediction == "yes"), 0.3, slack=1e-6)


def test_any_classifier_is_uncertified_but_its_lower_bound_holds(rng):
    training, test = np.r_[rng.uniform(0, 3, 10), rng.uniform(6, 9, 10)], rng.uniform(0, 9, 30)
    space = abstain.classifier_space(
        training, training > 4, test, DecisionTreeClassifier(max_depth=1)
    )
    plan = abstain.mma(space, 0.2)
    cuts = np.linspace(training[:10].max(), training[10:].min(), 5000)[:-1]
    assert not plan.certified and plan.abstain.any()
    assert_sound(plan, (test > cuts[:, None]) != plan.prediction, 0.2, slack=0.01)


def test_finite_classes_and_noisy_labels():
    functions = [lambda rows, t=t: np.where(rows[:, 0] > t, "b", "a") for t in range(5)]
    plan = abstain.mma(
        abstain.classifier_space([0.5, 3.5], ["a", "b"], [0, 2.5, 9], functions), 0.2
    )
    assert list(plan.prediction) == ["a", "b", "b"] and list(plan.abstain) == [False, True, False]
    with pytest.raises(ValueError, match="pass errors=1 or more"):
        abstain.classifier_space([0, 1, 2], [0, 1, 0], [1], "stumps")
    with pytest.raises(ValueError, match="two classes"):
        abstain.classifier_space([0, 1, 2], [0, 1, 2], [1])
