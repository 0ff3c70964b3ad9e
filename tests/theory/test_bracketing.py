"""Theorem 3.1's construction, and the loss bracket of Proposition 3.2."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holderjax import theory
from tests.spaces import assert_at_most, seeds, spaces, weak_mean


@given(spaces(), st.floats(0.02, 0.249), st.floats(1, 3))
def test_the_construction(space, epsilon, slack):
    # Close pairs of tiny mass give cells with several points, and steep cells of low level.
    rng, count = space.rng, len(space.points)
    points = np.vstack(
        [
            space.points,
            space.points + rng.normal(size=(count, 2)) * 10 ** rng.uniform(-9, 0, (count, 1)),
        ]
    )
    values = space.function()
    values = np.append(
        values, np.clip(values + rng.normal(size=count) * 10 ** rng.uniform(-6, 0, count), 0, 1)
    )
    mass = 10 ** rng.uniform(-9, 0, 2 * count)
    mass /= mass.sum()
    slope = slack * weak_mean(space._replace(points=points).slopes(values), mass)

    found = theory.bracket(points, values, slope, epsilon, **space.options, weights=mass)
    depth, unit, _ = found.scales
    assert np.all((found.lower <= values) & (values <= found.upper))
    assert found.lower.min() >= 0 and found.upper.max() <= 1
    for level in range(1, depth + 1):
        assert_at_most(mass[found.level == level].sum(), 2 ** (level - 1) * unit)
    for cell in np.unique(found.cell[found.level >= 2]):
        assert np.ptp(values[found.cell == cell]) <= 2.0 ** (
            -found.level[found.cell == cell][0] - 1
        )
    assert found.width == pytest.approx(mass @ (found.upper - found.lower))
    assert_at_most(found.width, depth * unit + 2.0**-depth)
    assert depth * unit + 2.0**-depth <= epsilon


def test_a_step_has_every_level():
    offsets = np.append(-np.geomspace(0.5, 1e-6, 60), np.geomspace(1e-6, 0.5, 60))
    found = theory.bracket(offsets, offsets > 0, 3, 0.1, weights=np.abs(offsets))
    assert set(found.level) == set(range(1, found.scales.levels + 2))


@given(seeds)
def test_the_loss_bracket_holds_the_loss_and_is_no_wider(seed):
    draws = np.random.default_rng(seed).random((4, 100))
    (lower, f, upper), target = np.sort(draws[:3], axis=0), draws[3]
    least, most = theory.loss_bracket(lower, upper, target)
    assert np.all((least <= np.abs(f - target)) & (np.abs(f - target) <= most))
    assert_at_most(most - least, upper - lower)


def test_a_function_outside_the_class_is_refused():
    with pytest.raises(ValueError, match="weak average slope is 10"):
        theory.bracket([0, 0.1], [0, 1], 1, 0.1)
    with pytest.raises(ValueError, match=r"in \[0, 1\]"):
        theory.bracket([0, 1], [0, 2], 9, 0.1)
