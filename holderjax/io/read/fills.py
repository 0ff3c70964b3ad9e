"""Numbers that stand for no data, such as -9999."""

import numpy as np

from holderjax.io.read.numbers import Spelling, respell
from holderjax.io.read.table import Table

NINES = [10.0**digits - less for digits in range(2, 11) for less in (1, 0.1, 0.01, 0.001)]
INTEGER_ENDS = [2.0**15 - 1, 2.0**15, 2.0**16 - 1, 2.0**31 - 1, 2.0**31, 2.0**32 - 1]
USUAL = np.array([*NINES, *INTEGER_ENDS, 999.25, 888, 7777, 8888, 1e20])
HUGE = 1e30  # NetCDF, Surfer and others fill with all sorts of numbers from here up
LEAST_IN_COORDINATES = 999  # -99 is a longitude


def _among(numbers: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """As float32 may have rounded them, and as people shorten the huge ones."""
    found = np.zeros(len(numbers), bool)
    for fill in fills:
        with np.errstate(over="ignore", invalid="ignore"):
            if abs(fill) < HUGE / 2:
                found |= (numbers == fill) | (numbers == np.float32(fill))
            else:
                found |= np.abs(numbers / fill - 1) < 1e-3
    return found


def _far_fills(numbers: np.ndarray, least: float) -> np.ndarray:
    """The usual fill values among them that lie far outside the rest."""
    finite = numbers[np.isfinite(numbers)]
    usual, suspects, huge = USUAL[least <= USUAL], [], np.abs(finite) >= HUGE
    if huge.any() and 0 <= np.abs(finite[~huge]).max(initial=-1) <= USUAL[-1]:
        suspects, finite = list(np.unique(finite[huge])), finite[~huge]
    while len(finite):
        ends = np.array([finite.min(), finite.max()])
        if not (filling := _among(np.abs(ends), usual)).any():
            break
        suspects += list(np.unique(ends[filling]))
        finite = finite[~np.isin(finite, ends[filling])]
    if not len(finite):  # 99 and 999 alone are data, and so is 99 beside -9999
        finite = np.array([size for size in suspects if abs(size) < LEAST_IN_COORDINATES])
    fills = np.array(suspects)
    if not len(finite):
        return fills[fills < 0]
    low, high = finite.min(), finite.max()
    gaps = np.maximum(low - fills, fills - high)
    shares = np.where(np.abs(fills) < 100, 1, 0.2) * np.where((fills < 0) & (low >= 0), 0, 1)
    return fills[gaps > np.maximum(shares * (high - low), 0.1 * np.abs(fills))]


def _named(table: Table, spelling: Spelling) -> np.ndarray:
    texts = (respell(text, Spelling()) or respell(text, spelling) for text in table.dialect.nodata)
    return np.array([float(text) for text in texts if text])


def blanked(numbers: np.ndarray, table: Table, spelling: Spelling, is_value: bool) -> np.ndarray:
    """With NaN for what `--nodata` names. A coordinate keeps it, unless it is plainly a fill."""
    named = _named(table, spelling)
    if len(named) and not is_value:
        far = _far_fills(numbers, LEAST_IN_COORDINATES)
        named = far[_among(far, named)]
    return np.where(_among(numbers, named), np.nan, numbers) if len(named) else numbers


def refuse_fills(numbers: np.ndarray, table: Table, name: str, is_value: bool) -> None:
    if "none" in (text.lower() for text in table.dialect.nodata):
        return
    for fill in _far_fills(numbers, 0 if is_value else LEAST_IN_COORDINATES):
        shown = f"{fill:.7g}" if np.float32(fill) == fill and fill % 1 else f"{fill:.12g}"
        raise ValueError(
            f"{table.path}, {table.where(np.flatnonzero(numbers == fill))}: {shown} in column "
            f"{name!r} is far outside the rest, and often stands for no data. Skip such rows with "
            f"--nodata={shown}, or keep them with --nodata none."
        )
