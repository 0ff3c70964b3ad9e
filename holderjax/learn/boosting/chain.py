"""One run through the stages, from a few anchors to a third of the rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from holderjax.engine.geometry import limbs
from holderjax.engine.host import programs
from holderjax.engine.model import padded
from holderjax.engine.precision import working_in
from holderjax.kernels import search
from holderjax.kernels.arrays import bucket
from holderjax.kernels.cones import Question
from holderjax.learn.boosting import stages
from holderjax.learn.boosting.warp import Pieces, Warp, no_warp

BANDS = 10  # of stages. A band is one call of the compiled loop, and gets one weight.
FIRST_ANCHORS, LAST_SHARE = 20, 0.35
MOST_SCANNED = 2**15  # anchors in a stage without a tree, so that time stays linear in the rows
MOST_COLUMNS = 32  # coordinates that are kept in arrays of their own, which suits a dense scan
JITTER = 0.3, 0.12  # of the stretch, at the first stage and the last


class Recipe(NamedTuple):
    """Pairs hold the value at the first stage and at the last."""

    stages: int
    steps: tuple[float, float]
    pooling: tuple[float, float] | None
    clip: tuple[float, float] = (7, 7)


THOROUGH = Recipe(600, (0.025, 0.25), (0.7, 0.15))
BRISK = Recipe(300, (0.035, 0.38), (0.7, 0.15))
FROZEN = Recipe(150, (0.07, 0.5), (0.7, 0.15))
MAPPING = Recipe(60, (0.3, 0.8), None, (3.5, 6))


class Problem(NamedTuple):
    """Distinct positions, with standardised values."""

    question: Question
    box_dim: int | None
    pieces: Pieces | None  # if the metric is a learnt one
    points: np.ndarray
    values: np.ndarray
    taught: "list[Band] | None" = None  # whose warps are taken, in place of learning


class Band(NamedTuple):
    """Stages, with their anchors end to end."""

    counts: np.ndarray
    anchors: np.ndarray
    values: np.ndarray  # the step is in them
    warps: Warp | None


def band_layout(largest: int, own: int, queries: int, box_dim: int | None) -> tuple[str, int]:
    """The search and capacity for a band of `own` anchors, when the last band has `largest`.

    Bands share both, since each pair is compiled. Only a large tree is worth a second size.
    """
    boxed = box_dim is not None and (box_dim <= 3 or largest > 2**13)
    kind = search.choose(largest, queries, box_dim if boxed else None, often=True)
    if box_dim is not None and box_dim > MOST_COLUMNS and largest > search.FEW_ANCHORS:
        kind = "bands"  # a dense scan of so many coordinates does not vectorise
    capacity = search.capacity(kind, largest)
    return kind, capacity // 16 if capacity >= 2**17 and own <= capacity // 16 else capacity


def cast(tree: Any, dtype: Any) -> Any:
    return jax.tree.map(lambda a: np.asarray(a, dtype), tree)


def _anchor_counts(progress: np.ndarray, rows: int, box_dim: int | None) -> np.ndarray:
    first = min(max(rows / 8, 2), FIRST_ANCHORS)
    last = max(first, LAST_SHARE * rows)
    if not search.has_tree(box_dim):
        last = min(last, MOST_SCANNED)
    return np.minimum(first * (last / first) ** progress, rows).astype(np.int32)


def _draws(rng: np.random.Generator, weights: np.ndarray, counts: np.ndarray) -> Iterator[Any]:
    """Each stage's anchors. Rows take turns at random, each as often as its weight asks."""
    rows, turns = np.flatnonzero(weights), np.zeros(np.count_nonzero(weights))
    period = weights.max() / weights[rows]
    for count in counts:
        chosen = np.argpartition((turns + rng.random(len(rows))) * period, count - 1)[:count]
        turns[chosen] += 1
        yield np.sort(rows[chosen]).astype(np.int32)


def _given_warps(problem: Problem, counts: np.ndarray, rng: np.random.Generator) -> Warp | None:
    """For each stage: jitter, or else the warp that was taught with as many anchors."""
    if problem.pieces is None:
        return None
    dim = problem.points.shape[1]
    if problem.taught is None:
        jitter = np.linspace(*JITTER, len(counts))[:, None] * rng.normal(size=(len(counts), dim))
        still = jax.tree.map(lambda a: np.zeros((len(counts), *a.shape)), no_warp(dim))
        return still._replace(stretch=jitter)
    known = np.concatenate([band.counts for band in problem.taught])
    finest = rng.uniform(0.7, 0.9, len(counts)) * len(known)  # later, little is left to learn from
    stage = np.minimum(np.searchsorted(known, counts), finest.astype(int))
    warps = (band.warps for band in problem.taught)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[stage], *warps)


def run_chain(
    problem: Problem,
    recipe: Recipe,
    weights: np.ndarray,
    sound: np.ndarray,
    start: np.ndarray,
    seed: Any,
) -> tuple[list[Band], np.ndarray]:
    """Fit the rows of positive weight, from the trend `start`.

    Those that are not `sound` serve as anchors, but have no say in the metric or in what is pooled
    and clipped. Also returns what each band adds at the rows of weight 0, as [rows, bands].
    """
    question, box_dim, pieces, points, values, taught = problem
    rng, dtype, (count, dim) = np.random.default_rng(seed), question.blur.dtype, points.shape
    progress = np.linspace(0, 1, recipe.stages)
    counts = _anchor_counts(progress, int(np.count_nonzero(weights)), box_dim)
    steps = recipe.steps[0] * (recipe.steps[1] / recipe.steps[0]) ** progress**0.7
    clips = recipe.clip[0] * (recipe.clip[1] / recipe.clip[0]) ** progress**3
    pooling = recipe.pooling and np.linspace(*recipe.pooling, recipe.stages)
    largest = int(_anchor_counts(progress, count, box_dim)[-1])  # the same for every fold

    size = bucket(count, 2**8)
    masses = np.pad(weights * sound / weights.max(), (0, size - count))
    parts = limbs(padded(points, size), dtype, exact=pieces is not None)
    bands, path = [], [start[weights == 0]]
    anchors, given = _draws(rng, weights, counts), cast(_given_warps(problem, counts, rng), dtype)
    first = cast(no_warp(dim), dtype) if pieces and not taught else None
    own_pieces = cast(pieces, dtype)
    pace = (BRISK.stages / recipe.stages) ** 0.6  # more stages learn in smaller steps
    with working_in(dtype):
        rows = stages.Rows(
            parts, padded(values, size).astype(dtype), masses.astype(dtype), np.int32(count)
        )
        moments = first and programs.call(stages.first_moments, first)
        state = stages.State(cast(padded(start, size), dtype), first, moments)
        rows, state = jax.device_put((rows, state))
        for band in np.split(np.arange(recipe.stages), BANDS):
            kind, capacity = band_layout(largest, counts[band[-1]], 8 * count, box_dim)
            drawn = [next(anchors) for _ in band]
            draws = stages.Draw(
                np.stack([padded(own, capacity) for own in drawn]),
                counts[band],
                steps[band].astype(dtype),
                clips[band].astype(dtype),
                None if pooling is None else pooling[band].astype(dtype),
                jax.tree.map(lambda a, band=band: a[band], given),
            )
            arguments = question, own_pieces, rows, state, draws
            state, found = programs.call(stages.fit_band, *arguments, kind=kind, pace=pace)
            heights, warps = jax.device_get(found)
            used = np.arange(capacity) < draws.used[:, None]
            heights = (heights * draws.step[:, None])[used]
            bands.append(Band(draws.used, np.concatenate(drawn), heights, warps))
            path.append(np.asarray(state.fitted)[:count][weights == 0])
    return bands, np.diff(path, axis=0).T


def mean_warp(bands: list[Band]) -> Warp:
    """Each band counts by how much it adds. The first is left out, having had no time to learn."""
    sizes = [np.abs(band.values).mean() + 1e-30 for band in bands[1:]]
    return jax.tree.map(
        lambda *parts: np.average([part.mean(0, dtype=float) for part in parts], 0, sizes),
        *(band.warps for band in bands[1:]),
    )
