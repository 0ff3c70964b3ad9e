"""Cross-validation of our methods beside the baselines, at random and in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from holderjax.baselines import BASELINES, inverse_distance
from holderjax.engine.checks import check_number
from holderjax.engine.geometry import Metric
from holderjax.learn.dataset import Dataset, checked_dataset
from holderjax.learn.fitted import Fitted
from holderjax.learn.folds import FOLDS, HeldOut, hold_out, random_folds, row_folds
from holderjax.learn.methods import METHODS, Settings, can_learn
from holderjax.learn.neighbours import neighbours
from holderjax.learn.wild import standardised, unscored

FEWEST_POSITIONS = 10
ENOUGH_VALIDATED = 5000
TIE = 1.02  # an error within this factor of the least is as good
COVERAGE = 0.9


class Score(NamedTuple):
    scheme: str  # "random" or "blocked"
    method: str
    rmse: float
    mae: float
    coverage: float | None  # of our 90% intervals


class Validation(NamedTuple):
    """`best` is the method of ours to use: the simplest of those that do best in blocks."""

    scores: list[Score]
    best: str
    recommendation: str


def blocked_folds(data: Dataset, blocks: int | None, seed: int) -> np.ndarray:
    """Blocks are the cells of random positions, so that they hold about equally many."""
    count, rng = len(data.positions.points), np.random.default_rng(seed)
    blocks = int(check_number("blocks", blocks or max(2 * count**0.5, FOLDS), FOLDS, count, "[]"))
    centres = np.sort(rng.choice(data.positions.rows, blocks, replace=False))
    block = neighbours(data.geometry, data.points[centres], 1)(data.points)[1][:, 0]
    return random_folds(blocks, seed, 2 * ENOUGH_VALIDATED * blocks / count)[block]


def _ours(
    data: Dataset, settings: Settings, fold: np.ndarray, wild: np.ndarray, covering: bool
) -> tuple[HeldOut, float | None]:
    """The errors, and if `covering` the share of values in their intervals."""
    intervals = []

    def fit(training: Dataset) -> Callable[[np.ndarray], np.ndarray]:
        nonlocal settings
        fitted = Fitted.of(training, settings)
        settings = fitted.trained.settings  # later folds keep the first one's budget

        def predict(queries: np.ndarray) -> np.ndarray:
            centre = fitted.function(queries)
            if covering:
                intervals.append(fitted.interval(queries, centre, COVERAGE))
            return centre

        return predict

    held, covered = hold_out(data, fold, fit, wild), np.zeros(len(data))
    for number, (lower, upper) in enumerate(intervals):
        values = data.values[fold == number]
        covered[fold == number] = (lower <= values) & (values <= upper)
    return held, float(np.average(covered, weights=held.say)) if covering else None


def _recommend(scores: list[Score], methods: Sequence[str]) -> tuple[str, str]:
    blocked = {score.method: score.rmse for score in scores if score.scheme == "blocked"}
    least = min(blocked[method] for method in methods)
    best = next(m for m in METHODS if m in methods and blocked[m] <= TIE * least)
    rival = min(BASELINES, key=lambda name: blocked[name])
    verdict = f"an RMSE of {blocked[best]:.4g} in held-out blocks, against {blocked[rival]:.4g}"
    if TIE * blocked[rival] < blocked[best]:
        return best, f"The baseline '{rival}' does best here. Of ours, {best} has {verdict}."
    return best, f"Use {best}: it has {verdict} for the best baseline, '{rival}'."


def compare(
    data: Dataset,
    settings: Settings,
    methods: Sequence[str] = METHODS,
    blocks: int | None = None,
    thorough: bool = True,
    progress: Callable[[int], None] = lambda _: None,
) -> Validation:
    """Unless `thorough`, only in blocks and without intervals. `progress` counts each score."""
    if len(data.positions.points) < FEWEST_POSITIONS:
        raise ValueError(f"Cross-validation needs samples at {FEWEST_POSITIONS} positions or more.")
    own = [replace(settings, method=method) for method in methods]
    # Features in units of their own are standardised for methods that cannot learn a metric.
    measured = standardised(data) if settings.learn_metric else data
    wild, scores = unscored(data, settings.learn_metric), []
    schemes = {
        "random": row_folds(data, settings.seed, enough=ENOUGH_VALIDATED),
        "blocked": blocked_folds(measured, blocks, settings.seed),
    }
    for scheme, fold in list(schemes.items())[not thorough :]:
        for name, fit in BASELINES.items():
            held = hold_out(measured, fold, fit, wild)
            scores.append(Score(scheme, name, held.rmse, held.mae, None))
        for one in own:
            held, coverage = _ours(data, one, fold, wild, thorough)
            scores.append(Score(scheme, one.method, held.rmse, held.mae, coverage))
            progress(1)
    return Validation(scores, *_recommend(scores, methods))


def quick_errors(fitted: Fitted) -> tuple[float, float] | None:
    """The RMSE of a model's method and of IDW, on random rows. None if there are too few."""
    if len(fitted.data.positions.points) < FEWEST_POSITIONS:
        return None
    held, measured = fitted.held_out, standardised(fitted.data) if fitted.learnt else fitted.data
    return held.rmse, hold_out(measured, held.fold, inverse_distance, held.say == 0).rmse


def validate(
    points: Any,
    values: Any,
    beta: float = 1.0,
    metric: Metric = "euclidean",
    *,
    scale: Any = None,
    learn_metric: bool = False,
    methods: Sequence[str] = METHODS,
    blocks: int | None = None,
    seed: int = 0,
) -> Validation:
    """Five-fold cross-validation, of random positions and of whole blocks of them.

    Random folds measure the error beside the samples, and blocks that in the gaps between them.

    Args:
        points: As for `extend`, with a named metric.
        values: [n].
        beta: As for `extend`.
        metric: As for `extend`.
        scale: As for `extend`.
        learn_metric: As for `HolderRegressor`; the baselines then get standardised features.
        methods: Those of ours to try.
        blocks: How many. By default, twice the square root of the number of positions.
        seed: Chooses the folds and the blocks.
    """
    learn_metric = learn_metric and can_learn(metric, scale)
    data = checked_dataset(points, values, None, beta, metric, scale, not learn_metric)
    return compare(data, Settings(learn_metric=learn_metric, seed=seed), methods, blocks)
