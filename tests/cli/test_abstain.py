import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

import holderjax as hj


@pytest.fixture
def frames(command, rng):
    training, test = (
        pd.DataFrame(rng.normal(size=(250, 3)), columns=["age", "dose", "mass"]) for _ in range(2)
    )
    training["effect"] = np.sin(training.age) + training.dose + rng.normal(0, 0.3, 250)
    test.loc[200:, "mass"] += 10
    training.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    return training, test


def test_the_defaults_decline_only_the_far_rows_as_the_estimator_does(command, frames):
    with Path("test.csv").open("a") as file:
        file.write("1,,2\n")
    outcome = command("abstain train.csv test.csv -o p.csv -o p.png")
    assert "Worst case over the version space" in outcome.out and "It assumes" in " ".join(
        outcome.out.split()
    )
    found = pd.read_csv("p.csv")
    assert (
        found.abstain[:200].mean() < 0.05
        and found.abstain[200:].all()
        and np.isnan(found.prediction[250])
    )
    training, test = frames
    model = hj.AbstainingRegressor().fit(training[list(test)], training.effect)
    assert model.cost_ == 2 * model.rmse_ and 0.3 < model.rmse_ < 0.4
    assert np.mean(model.abstain(test) != found.abstain[:250]) < 0.02
    np.testing.assert_allclose(model.predict(test), found.prediction[:250], atol=0.2)


def test_the_cost_is_an_error_in_the_values_units(command):
    Path("q.csv").write_text("x,y\n1,1\n40,30\n")
    for cost, declined in (0.1, 2), (1, 1), (50, 0):
        summary = json.loads(
            command(f"abstain t.csv q.csv -o p.csv --model exact --cost {cost} --json").out
        )
        assert summary["declined"] == declined and summary["bound"] <= cost**2
    assert "cost must be" in command("abstain t.csv q.csv -o p.csv --cost 0").status
    assert "use the exact model" in command("abstain t.csv q.csv -o p.csv").status


@pytest.mark.parametrize("model", ["quadratic", KNeighborsRegressor()])
def test_other_models(frames, model):
    training, test = frames
    fitted = clone(hj.AbstainingRegressor(model=model)).fit(training[list(test)], training.effect)
    declined = pickle.loads(pickle.dumps(fitted)).abstain(test)
    assert declined[:200].mean() < 0.05 and declined[200:].mean() > 0.9


def test_a_feature_that_never_varied_is_not_trusted_to(frames):
    training, test = frames
    model = hj.AbstainingRegressor(model=KNeighborsRegressor()).fit(
        training[list(test)].assign(mass=1), training.effect
    )
    assert (
        model.abstain(test.assign(mass=1.5)).all()
        and model.abstain(test.assign(mass=1)).mean() < 0.1
    )


@pytest.mark.quick
def test_scikit_learn_checks():
    check_estimator(hj.AbstainingRegressor(cost=1, model="linear"), on_skip=None)


def test_a_wild_line_is_named_and_leaves_the_cost_alone(command, frames):
    line = "abstain train.csv test.csv -o p.csv --model quadratic --json"
    want = json.loads(command(line).out)
    with Path("train.csv").open("a") as file:
        file.write("0,0,-77777,1\n")
    outcome = command(line)
    assert "Set aside line 252" in outcome.err
    assert json.loads(outcome.out)["cost"] == want["cost"]
