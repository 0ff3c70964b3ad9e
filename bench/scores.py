"""One regressor on one split."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Memory

from bench.datasets import Split
from bench.measure import timed
from bench.regressors import PEERS, Predict


def score(fit: Callable[[np.ndarray, np.ndarray], Predict], split: Split) -> dict[str, float]:
    fit_s, predict = timed(lambda: fit(split.points, split.values))
    predict_s, prediction = timed(lambda: predict(split.queries))
    errors = prediction - split.truth
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
        "fit_s": fit_s,
        "predict_s": predict_s,
    }


def _peer_score(name: str, split: Split, mapped: bool) -> dict[str, float]:
    centre, spread = split.points.mean(0), split.points.std(0)
    spread = spread.mean() if mapped else spread
    points, queries = ((a - centre) / spread for a in (split.points, split.queries))
    return score(PEERS[name], split._replace(points=points, queries=queries))


def peer_score(name: str, split: Split, mapped: bool, cache: Path) -> dict[str, float]:
    """On standardised features. Tuning is slow, so scores are kept in `cache`."""
    return Memory(cache, verbose=0).cache(_peer_score)(name, split, mapped)
