"""Abstention on real data: shifted test sets, unshifted controls, and rows far outside."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import holderjax as hj
from bench import datasets
from bench.claims import Record
from holderjax import abstain

MOST_ROWS = 2000
SHIFTS = {  # the set, and the feature whose lower 60% is trained on
    "concrete, young to old": ("concrete", 7),
    "power plant, cold to hot": ("power plant", 0),
    "wine, white to red": ("white wine", None),
    "terrain, west to east": ("terrain", 0),
}


def _rows(name: str) -> Iterator[np.ndarray]:
    """Training rows, a control from the same place, and the shifted rows."""
    (source, feature), rng = SHIFTS[name], np.random.default_rng(0)
    rows = rng.permutation(datasets.table(source))
    if feature is None:
        near, shifted = rows, datasets.table("red wine")
    else:
        low = rows[:, feature] <= np.percentile(rows[:, feature], 60)
        near, shifted = rows[low], rows[~low]
    return (part[:MOST_ROWS] for part in (*np.split(near, [len(near) * 3 // 4]), shifted))


def _outcomes(model: hj.AbstainingRegressor, rows: np.ndarray) -> Record:
    """Losses are over the cost, and net of the cross-validated error, which stands for noise."""
    cost, plan = model.cost_**2, model.plan(rows[:, :-1])
    excess = ((plan.prediction - rows[:, -1]) ** 2 - model.rmse_**2) / cost
    choices = {
        "ours": plan.abstain,
        "pointwise": abstain.pointwise(model.abstainer_.space_for(rows[:, :-1]), cost)[0],
        "never": np.zeros(len(rows), bool),
        "always": np.ones(len(rows), bool),
    }
    found = {"bound": plan.bound / cost}
    for rule, declined in choices.items():
        found |= {
            f"{rule} loss": np.where(declined, 1, excess).mean(),
            f"{rule} declined": declined.mean(),
        }
    return found


def shifted_data(figure: Figure, names: list[str], models: list[str]) -> Record:
    """`far` is the share declined of control rows with one feature put 10 deviations out."""
    results = {}
    for name in names:
        training, control, shifted = _rows(name)
        points, far = training[:, :-1], control[:, :-1].copy()
        row = np.arange(len(far))
        feature, sign = row % far.shape[1], 1 - 2 * (row // far.shape[1] % 2)
        far[row, feature] = points.mean(0)[feature] + 10 * sign * points.std(0)[feature]
        for kind in models:
            model = hj.AbstainingRegressor(model=kind).fit(points, training[:, -1])
            results[f"{name}: {kind}, control"] = _outcomes(model, control) | {
                "far": model.abstain(far).mean()
            }
            results[f"{name}: {kind}, shifted"] = _outcomes(model, shifted)
    table = pd.DataFrame(results).T[["ours loss", "never loss", "bound"]]
    table.plot.barh(ax=figure.subplots(), xlabel="loss over the cost", fontsize=6).set_xscale(
        "symlog"
    )
    return results
