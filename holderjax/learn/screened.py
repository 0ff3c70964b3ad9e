"""Keeping wild rows from a learner that has no defence of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from holderjax.learn.dataset import Dataset
from holderjax.learn.folds import HeldOut, Predict, hold_out, row_folds, scored
from holderjax.learn.wild import (
    has_features,
    misplaced,
    spikes,
    standardised,
    wild_cells,
    wild_labels,
)


class Screened(NamedTuple):
    wild: np.ndarray
    kept: Dataset
    predict: Predict  # from the kept rows, at queries as the whole set takes them
    held_out: HeldOut


def tamed(data: Dataset, wild: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """The rows with no wild cell or `wild` label, and which were left out.

    If most rows have a wild cell, those cells are moved to their columns' medians instead.
    """
    cells = wild_cells(data)
    wild = wild | misplaced(data, cells)
    if cells.any():
        data = replace(data, points=np.where(cells, np.median(data.points, axis=0), data.points))
    return data.subset(~wild) if wild.any() else data, wild


def _at_columns(
    predict: Predict, data: Dataset, rows: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    return predict(data.columns(queries, rows))


def without_wild_rows(data: Dataset, fit: Callable[[Dataset], Predict], seed: int) -> Screened:
    """Fit and cross-validate on the rows that are not wild."""

    def cross_validated(labels: np.ndarray) -> tuple[Dataset, np.ndarray, HeldOut]:
        kept, wild = tamed(data, labels)
        held = hold_out(kept, row_folds(kept, seed), fit, np.zeros(len(kept), bool))
        fold, errors = np.full(len(data), -1), np.zeros(len(data))
        fold[~wild], errors[~wild] = held.fold, held.errors
        return kept, wild, scored(data, fold, errors, wild)

    kept, wild, held = cross_validated(wild_labels(data, has_features(data)))
    lone = spikes(lambda: standardised(data) if has_features(data) else data, held, wild)
    if lone.any():
        kept, wild, held = cross_validated(wild | lone)
    return Screened(wild, kept, partial(_at_columns, fit(kept), data, ~wild), held)
