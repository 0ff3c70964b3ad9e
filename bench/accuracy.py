"""The regressor beside its peers: errors on real sets, maps, intervals and time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.interpolate import griddata
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import holderjax as hj
from bench import datasets, dirt, workloads
from bench.claims import Record
from bench.datasets import SOURCES, Split
from bench.measure import steady, timed
from bench.regressors import PEERS
from bench.scores import peer_score, score
from holderjax.baselines import inverse_distance
from holderjax.learn.dataset import checked_dataset
from holderjax.learn.robust import root_mean_square

CACHE = Path("results") / "peers"
JUDGES = [name for name in PEERS if name != "GB"]  # the best of these sets each ratio


def _ours(split: Split) -> dict[str, float]:
    models = []

    def fit(points: np.ndarray, values: np.ndarray) -> Any:
        models.append(hj.HolderRegressor().fit(points, values))
        return models[0].predict

    found, [fitted] = score(fit, split), models[0].fitted_
    lower, upper = models[0].predict_interval(split.queries)
    errors = np.abs(fitted.held_out.errors[fitted.held_out.fold >= 0])
    unscaled = 2 * np.quantile(errors, 0.9 * (1 + 1 / len(errors)), method="inverted_cdf")
    covered = (lower <= split.truth) & (split.truth <= upper)
    return found | {"coverage": covered.mean(), "width": (upper - lower).mean() / unscaled}


def accuracy(figure: Figure, groups: dict[str, list[str]], repeats: list[str]) -> Record:
    """RMSE over that of the best peer. `width` is of our 90% intervals, over unscaled ones.

    Each set is also fitted with wild cells, and coverage is measured on the sets with `repeats`.
    """
    results: Record = {"repeats": {name: dirt.coverage_with_repeats(name) for name in repeats}}
    for axes, (group, names) in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups.items(), strict=True
    ):
        rows = [
            {"set": name, "method": method} | found
            for name in names
            for split in datasets.splits(name)
            for method, found in (
                ("ours", _ours(split)),
                *((peer, peer_score(peer, split, SOURCES[name].mapped, CACHE)) for peer in PEERS),
            )
        ]
        ours = pd.DataFrame(rows).query("method == 'ours'").groupby("set", sort=False).mae
        means = pd.DataFrame(rows).groupby(["set", "method"], sort=False).mean()
        rmse = means.rmse.unstack(sort=False)
        ratios = rmse.div(rmse[JUDGES].min(axis=1), axis=0)
        results[group] = {
            "scores": means.reset_index().replace(np.nan, None).to_dict("records"),
            "ratios": ratios.to_dict("index"),
            "geometric_mean": np.exp(np.log(ratios).mean()).to_dict(),
            "wild_cells": {name: dirt.with_wild_cells(name, list(maes)) for name, maes in ours},
        }
        ratios.plot.box(ax=axes, logy=True, title=group, ylabel="RMSE over the best peer's")
    return results


def _map_splits(name: str) -> Iterator[Split]:
    if name == "terrain":
        yield datasets.split(*map(datasets.read, ("jacksboro_dem_train", "jacksboro_dem_test")))
        return
    rows = datasets.read("meuse", ("x", "y", "zinc")) if name == "meuse" else datasets.table("baja")
    unit = np.arange(len(rows))
    if name == "baja blocks":
        unit = np.unique(rows[:, :2] // 0.25, axis=0, return_inverse=True)[1].ravel()
    fold = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % 5
    yield from (datasets.split(rows[fold != k], rows[fold == k]) for k in range(5))


def maps(figure: Figure, names: list[str]) -> Record:
    """Held-out RMSE with the settings for maps. Outside its hull, `griddata` takes the nearest."""

    def predictions(metric: str, split: Split) -> dict[str, np.ndarray]:
        points, values, queries, _ = split
        linear = griddata(points, values, queries)
        model = partial(hj.HolderRegressor, metric=metric, learn_metric=False)
        return {
            "exact": model("exact").fit(points, values).predict(queries),
            "boosted": model().fit(points, values).predict(queries),
            "IDW": inverse_distance(checked_dataset(points, values, None, 1, metric, None))(
                queries
            ),
            "griddata": np.where(
                np.isnan(linear), griddata(points, values, queries, "nearest"), linear
            ),
        }

    results = {}
    for name in names:
        metric = "euclidean" if name == "meuse" else "great_circle"
        errors = pd.concat(
            pd.DataFrame(predictions(metric, split)).sub(split.truth, axis=0)
            for split in _map_splits(name)
        )
        results[name] = {method: root_mean_square(errors[method].to_numpy()) for method in errors}
    table = pd.DataFrame(results)
    (table / table.loc["griddata"]).T.plot.bar(
        ax=figure.subplots(), rot=0, ylabel="RMSE over griddata's"
    )
    return results


def against_a_gaussian_process(figure: Figure, rows: int) -> Record:
    """Seconds to fit the power plant's first `rows`, compiling included if it runs first."""
    table = np.random.default_rng(0).permutation(datasets.table("power plant"))
    table[:, :-1] = (table[:, :-1] - table[:, :-1].mean(0)) / table[:, :-1].std(0)
    split = datasets.split(table[:rows], table[rows:])
    kernel = ConstantKernel() * Matern(np.ones(4), nu=1.5) + WhiteKernel()
    models = {
        "ours": hj.HolderRegressor(),
        "GP": GaussianProcessRegressor(kernel, normalize_y=True),
    }
    results = {
        name: score(lambda x, y, model=model: model.fit(x, y).predict, split)  # type: ignore[misc]
        for name, model in models.items()
    }
    figure.subplots().barh(list(results), [found["fit_s"] for found in results.values()])
    return results | {"times_faster": results["GP"]["fit_s"] / results["ours"]["fit_s"]}


def boosted_map(figure: Figure, samples: int, side: int) -> Record:
    """A map of `side`² nodes from clustered samples, by each method."""
    results, (points, values) = {}, workloads.synthetic("clustered", samples, 2)
    for method in ("exact", "boosted"):
        fit_s, model = timed(
            partial(hj.HolderRegressor(method, learn_metric=False).fit, points, values)
        )
        first, seconds, _ = steady(partial(hj.labelled_grid, model, shape=side), 1)
        results[method] = {"fit_s": fit_s, "first_s": first, "steady_s": seconds}
    figure.subplots().barh(list(results), [found["steady_s"] for found in results.values()])
    return results
