"""Fitting the model: run the stages on all rows and on folds, then weigh the bands."""

from dataclasses import replace
from typing import Any

import numpy as np

from holderjax.engine.geometry import Geometry
from holderjax.engine.host.devices import device_for, is_small, using
from holderjax.engine.host.runner import curve_order
from holderjax.engine.host.solver import BROKEN_METRIC
from holderjax.engine.host.workers import in_parallel
from holderjax.learn.boosting import chain
from holderjax.learn.boosting.chain import BANDS, Problem, mean_warp, run_chain
from holderjax.learn.boosting.model import Boosted, Learnt, image_geometry, stage_question
from holderjax.learn.boosting.trend import fit_trend, trend_at
from holderjax.learn.boosting.warp import first_pieces
from holderjax.learn.dataset import Dataset, pooled
from holderjax.learn.features import Features
from holderjax.learn.folds import HeldOut, position_folds, scored
from holderjax.learn.wild import misplaced

MOST_LEARNT_FROM = 2**15  # positions. With more, a sample teaches the metric, which is then frozen.
MOST_THOROUGH = 2**11  # positions that get twice the stages
PRIOR_WEIGHT, DOUBT = 1.15, 0.06  # the mean and variance of a band's weight
OVERSHOOT = 0.1  # of the values' range, by which a trend may leave it


def _band_weights(parts: np.ndarray, residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The posterior mean, from what each band adds at held-out rows and what all leave there.

    Noise turns the fine bands down. Smooth data turn them up, which extrapolates over scales.
    """
    band, weighted = np.arange(BANDS), parts.T * (weights / weights.mean())
    prior = DOUBT * np.exp(-np.abs(band[:, None] - band) / 3)
    gram, pull = weighted @ parts, weighted @ (residual - (PRIOR_WEIGHT - 1) * parts.sum(1))
    # Each row's own error sets its noise, so that a few spikes are weak evidence.
    noise = (weighted * residual**2) @ weighted.T
    evidence = np.linalg.lstsq(gram @ prior @ gram + noise, pull, rcond=1e-12)[0]
    return PRIOR_WEIGHT + prior @ gram @ evidence


def _limits(values: np.ndarray, overshoot: float) -> tuple[float, float]:
    """So far beyond the values, but not across 0."""
    low, high, room = values.min(), values.max(), overshoot * np.ptp(values)
    return (
        float(max(low - room, 0 if low >= 0 else -np.inf)),
        float(min(high + room, 0 if high <= 0 else np.inf)),
    )


def _problem(geometry: Geometry, points: np.ndarray, values: np.ndarray, given: Any) -> Problem:
    question = stage_question(geometry, points)[0]
    if geometry.metric == "precomputed":
        question = replace(question, space=question.space.locate(given.astype(float), None)[0])
    return Problem(question, geometry.box_dim, None, points, values)


def _teach(problem: Problem, weights: np.ndarray, seed: int) -> list[chain.Band]:
    """The stages of a sample of the rows of positive weight."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))[: MOST_LEARNT_FROM // 4]
    rows.sort()
    points, values, weights = problem.points[rows], problem.values[rows], weights[rows]
    start = trend_at(fit_trend(points, values, weights), points)
    sample = problem._replace(points=points, values=values)
    return run_chain(sample, chain.BRISK, weights, weights > 0, start, seed)[0]


def fit_boosted(
    data: Dataset, wild: np.ndarray, learn_metric: bool, seed: int
) -> tuple[Boosted, HeldOut]:
    """The model of the rows whose labels are not `wild`, and its errors on held-out rows."""
    geometry, positions = data.geometry, data.positions
    ranked = np.lexsort(positions.points.T)  # so that the order of the rows has no say
    points, fold = positions.points[ranked], position_folds(data, seed)[ranked]
    labels, weights = pooled(data.values, data.weights * ~wild, positions.place)
    labels, weights = labels[ranked], weights[ranked]
    believed = labels[weights > 0]
    unit, level = float(np.ptp(believed)) or 1.0, float(np.median(believed))
    values = np.where(weights > 0, labels - level, 0) / unit
    astray = misplaced(data)
    sound = ~astray[positions.rows][ranked]
    if learn_metric:
        features = Features.of(points, positions.weights[ranked])
        inputs = features.clamped(points)
        pieces = first_pieces(inputs)
        problem = _problem(image_geometry(geometry), features.drawn_in(points), values, None)
        problem = problem._replace(pieces=pieces)
        recipe = chain.THOROUGH if len(points) <= MOST_THOROUGH else chain.BRISK
    else:
        inputs, problem = points[:, :0], _problem(geometry, points, values, data.points)
        recipe = chain.MAPPING

    if len(np.unique(fold[sound & (weights > 0)])) < 2:  # one fold would leave nothing
        fold[:] = -1

    with using(device_for(is_small(len(points), len(points), None))):
        order = np.arange(len(points))
        if chain.band_layout(len(points), 0, 8 * len(points), problem.box_dim)[0] == "tree":
            order = curve_order(problem.question.space, problem.points)
        inputs, values, weights = inputs[order], values[order], weights[order]
        fold, sound = fold[order], sound[order]
        problem = problem._replace(points=problem.points[order], values=values)
        place = np.argsort(ranked[order])[positions.place]
        if learn_metric and len(points) > MOST_LEARNT_FROM:
            taught = _teach(problem, weights * sound * (fold < 0), seed)
            problem, recipe = problem._replace(taught=taught), chain.FROZEN

        def run(number: int) -> tuple[np.ndarray, list[chain.Band], np.ndarray, np.ndarray]:
            own = weights if number < 0 else weights * (fold != number)
            trend = fit_trend(inputs, values, own * sound)
            start = trend_at(trend, inputs)
            bands, parts = run_chain(problem, recipe, own, sound, start, [seed, number + 1])
            held = fold == number
            return trend, bands if number < 0 else [], start[held], parts[held[own == 0]]

        (trend, bands, *_), *folds = in_parallel(run, range(-1, fold.max() + 1))
    base, parts = np.zeros(len(values)), np.zeros((len(values), BANDS))
    for number, found in enumerate(folds):
        base[fold == number], parts[fold == number] = found[2:]

    if not all(np.isfinite(band.values).all() for band in bands):
        raise ValueError(BROKEN_METRIC)
    held, gains = (fold >= 0) & (weights > 0) & sound, np.ones(BANDS)
    if held.any():
        gains = _band_weights(parts[held], (values - base - parts.sum(1))[held], weights[held])
    learnt = Learnt(features, pieces, mean_warp(bands)) if learn_metric else None
    bands = [
        band._replace(values=band.values * band.values.dtype.type(gain))
        for band, gain in zip(bands, gains, strict=True)
    ]
    trend, limits = trend * unit, _limits(believed, OVERSHOOT * learn_metric)
    trend[0] += level
    errors = data.values - np.clip(level + unit * (base + parts @ gains), *limits)[place]
    model = Boosted(geometry, problem.points, learnt, trend, bands, unit, limits)
    return model, scored(data, fold[place], errors, wild | astray)
