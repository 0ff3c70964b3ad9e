"""Great-circle distance from differences of longitude and latitude, in degrees.

Working from differences keeps the relative error small at every distance, which unit vectors do
not. The trigonometry is polynomial because XLA does not vectorise its own on CPU.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from jax import Array
from numpy.polynomial import Chebyshev, chebyshev

from holderjax.kernels.arrays import namespace

EARTH_RADIUS_KM = 6371.0088
REGION = 72.0  # degrees, within which an arc takes half the arithmetic


def _sine_ratio(squared: Any) -> Any:
    """sin(x / 2) / x, of x², for x in degrees."""
    return np.sin(np.radians(np.sqrt(squared)) / 2) / np.sqrt(squared)


def _arc_ratio(squared: Any) -> Any:
    """(4 atan(x) / x)², of x²."""
    return 16 * np.arctan(np.sqrt(squared)) ** 2 / squared


def _short_arc_ratio(squared: Any) -> Any:
    """(2 asin(x) / x)², of x²."""
    return 4 * np.arcsin(np.sqrt(squared)) ** 2 / squared


@cache
def _coefficients(function: Callable[[Any], Any], degree: int, end: float) -> list[float]:
    return chebyshev.cheb2poly(Chebyshev.interpolate(function, degree, (0, end)).coef).tolist()


def _approximate(function: Any, x: Array, end: float, single: int, double: int) -> Array:
    """`function` on [0, end], by a polynomial whose degree suits the precision."""
    *rest, total = _coefficients(function, single if x.dtype == np.float32 else double, end)
    centred = x * (2 / end) - 1
    result: Any = total
    for coefficient in reversed(rest):
        result = result * centred + coefficient
    return result


def half_sine(degrees: Array) -> Array:
    """sin(degrees / 2), for |degrees| <= 180."""
    return degrees * _approximate(_sine_ratio, degrees * degrees, 180.0**2, 4, 8)


def latitude_cosine(latitude: Array, remainder: Any) -> Array:
    """cos(latitude + remainder), accurate beside the poles and exactly 0 at them."""
    return half_sine(2 * (90 - abs(latitude) - namespace(latitude).sign(latitude) * remainder))


def wrap(longitude: Any) -> Any:
    """The same meridian within [-180, 180], without rounding."""
    return longitude - 360 * (longitude / 360).round()


def canonical(points: Any) -> Any:
    """Points [n, 2] with one spelling for each place."""
    xp, longitude, latitude = namespace(points), wrap(points[:, 0]), points[:, 1]
    off_poles = (abs(latitude) != 90).astype(longitude.dtype)
    longitude = xp.where(longitude == 180, -180, longitude) * off_poles
    return xp.stack([longitude, latitude], 1)


def longitude_difference(first: Array, second: Array) -> Array:
    """The short way between two wrapped longitudes, exact for neighbours across the seam."""
    plain, xp = first - second, namespace(first, second)
    turn = xp.where(plain > 0, 180, -180).astype(plain.dtype)
    return xp.where(abs(plain) > 180, (first - turn) - (second + turn), plain)


def squared_arc(east: Array, north: Array, latitude_sum: Array, cosines: Array) -> Array:
    """The squared angle, in radians, between points that differ by `east` and `north`."""
    haversine = half_sine(north) ** 2 + cosines * half_sine(east) ** 2
    # 1 - haversine, found apart because the subtraction would cancel near the antipode.
    rest = half_sine(latitude_sum) ** 2 + cosines * half_sine(180 - abs(east)) ** 2
    quarter_tangent = haversine / (1 + namespace(rest).sqrt(rest + 1e-30)) ** 2
    return quarter_tangent * _approximate(_arc_ratio, quarter_tangent, 1.0, 9, 20)


def squared_short_arc(east: Array, north: Array, cosines: Array) -> Array:
    """`squared_arc` where hypot(east, north) <= REGION."""
    across, up = (d * _approximate(_sine_ratio, d * d, REGION**2, 3, 6) for d in (east, north))
    haversine, longest = up**2 + cosines * across**2, np.sin(np.radians(REGION) / 2).item() ** 2
    return haversine * _approximate(_short_arc_ratio, haversine, longest, 6, 15)


def local_frame(
    east: Array, north: Array, cosine: Array, origin_sine: Array, origin_cosine: Array
) -> tuple[Array, ...]:
    """The chord from an origin to a point, along the origin's east, north and down."""

    def sine(degrees: Array) -> Array:
        return 2 * half_sine(degrees) * half_sine(180 - abs(degrees))

    sag = 2 * cosine * half_sine(east) ** 2
    down = 2 * half_sine(north) ** 2 + origin_cosine * sag
    return cosine * sine(east), sine(north) + origin_sine * sag, down
