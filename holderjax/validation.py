"""Cross-validation of our methods beside the baselines, at random and in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from holderjax.baselines import BASELINES, inverse_distance, neighbours
from holderjax.engine.checks import check_number
from holderjax.engine.geometry import Metric
from holderjax.learn.boosting.features import Features
from holderjax.learn.dataset import FOLDS, Dataset, checked_dataset, random_folds
from holderjax.learn.fitted import Fitted
from holderjax.learn.methods import METHODS, Settings, can_learn, hold_out, row_folds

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


def _as_measured(data: Dataset, settings: Settings) -> Dataset:
    """Features in units of their own are standardised for methods that cannot learn a metric."""
    if not settings.learn_metric:
        return data
    scale = Features.of(data.points).scale
    return replace(data, geometry=replace(data.geometry, scale=np.where(scale > 0, scale, 1)))


def blocked_folds(data: Dataset, blocks: int | None, seed: int) -> np.ndarray:
    """Blocks are the cells of random positions, so that they hold about equally many."""
    count, rng = len(data.positions.points), np.random.default_rng(seed)
    blocks = int(check_number("blocks", blocks or max(2 * count**0.5, FOLDS), FOLDS, count, "[]"))
    centres = np.zeros(len(data), bool)
    centres[rng.choice(data.positions.rows, blocks, replace=False)] = True
    block = neighbours(data.subset(centres), 1)(data.points)[1][:, 0]
    return random_folds(blocks, seed, 2 * ENOUGH_VALIDATED * blocks / count)[block]


def _score(scheme: str, method: str, errors: Any, covered: list[np.ndarray]) -> Score:
    coverage = float(np.concatenate(covered).mean()) if covered else None
    return Score(scheme, method, errors.rmse, float(np.nanmean(np.abs(errors.errors))), coverage)


def _ours(
    data: Dataset, settings: Settings, scheme: str, fold: np.ndarray, covering: bool
) -> Score:
    widths = []

    def fit(training: Dataset) -> Callable[[np.ndarray], np.ndarray]:
        nonlocal settings
        fitted = Fitted.of(training, settings)
        settings = fitted.trained.settings  # later folds keep the first one's budget

        def predict(queries: np.ndarray) -> np.ndarray:
            if covering:
                widths.append(fitted.half_width(queries, COVERAGE))
            return fitted.function(queries)

        return predict

    held = hold_out(data, fold, fit)
    covered = [np.abs(held.errors[fold == k]) <= width for k, width in enumerate(widths)]
    return _score(scheme, settings.method, held, covered)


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
    measured, scores = _as_measured(data, settings), []
    schemes = {
        "random": row_folds(data, settings.seed, enough=ENOUGH_VALIDATED),
        "blocked": blocked_folds(measured, blocks, settings.seed),
    }
    for scheme, fold in list(schemes.items())[not thorough :]:
        for name, fit in BASELINES.items():
            scores.append(_score(scheme, name, hold_out(measured, fold, fit), []))
        for one in own:
            scores.append(_ours(data, one, scheme, fold, thorough))
            progress(1)
    return Validation(scores, *_recommend(scores, methods))


def quick_errors(fitted: Fitted) -> tuple[float, float] | None:
    """The RMSE of a model's method and of IDW, on random rows. None if there are too few."""
    data, (_, settings, held) = fitted.data, fitted.trained
    count = len(data.positions.points)
    if count < FEWEST_POSITIONS:
        return None
    if held is None:
        fold = row_folds(data, settings.seed)
        # Of a large fold, no more than is enough. So many also share the job's own program.
        share = ENOUGH_VALIDATED * FOLDS / count
        chosen = np.random.default_rng(settings.seed).random(count) < share
        fold = np.where(chosen[data.positions.place], fold, -1)
        held = hold_out(data, fold, lambda training: Fitted.of(training, settings).function)
    measured = _as_measured(data, settings) if fitted.learnt else data
    return held.rmse, hold_out(measured, held.fold, inverse_distance).rmse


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
