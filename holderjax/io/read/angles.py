"""Longitudes and latitudes as navigators write them: 4:38:43W, 67°49.59'N, S 26.5."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holderjax.io.read.cells import flags

PART = r"\d+(?:[.,]\d+)?"
DEGREE, MINUTE, SECOND, MINUS = "°º˚", "'\u2032\u2019", '"\u2033\u201d', "\u2212"
ANGLE = (
    rf"^(?P<before>[NSEWnsew])?\s*(?P<sign>[-+{MINUS}])?(?P<degrees>{PART})"
    rf"(?:(?:\s*[{DEGREE}d:]\s*|[\s-]+)(?P<minutes>{PART})"
    rf"(?:(?:\s*[{MINUTE}:]\s*|[\s-]+)(?P<seconds>{PART}))?)?"
    rf"\s*[{DEGREE}{MINUTE}{SECOND}]*\s*(?P<after>[NSEWnsew])?$"
)
# S1 is a station, 33N a zone and 12:30 a time. A sure angle has more to show for itself.
SURE = re.compile(rf"[{DEGREE}]|\d[.,: -]\d.*[NSEW]$|^[NSEW] ?\d+[.,: ]\d\d")
LETTERS = {"longitude": "EW", "latitude": "NS"}


def is_angle(cell: str) -> bool:
    return bool(re.match(ANGLE, cell) and SURE.search(cell))


def role_shown(cells: list[str]) -> str | None:
    """ "longitude" or "latitude", if that is what the hemispheres in most of these cells say."""
    letters = [re.sub("[^NSEW]", "", cell) for cell in cells if is_angle(cell)]
    for role, own in LETTERS.items():
        if 2 * sum(letter in tuple(own) for letter in letters) > len(cells):
            return role
    return None


def degrees(cells: pa.Array, role: str) -> np.ndarray:
    """Signed degrees, with NaN for a cell that is no such angle."""
    found = pc.extract_regex(cells, ANGLE)
    parts = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}

    def number(name: str) -> np.ndarray:
        text = pc.replace_substring(pc.utf8_lpad(parts[name], 1, "0"), ",", ".")
        return text.cast(pa.float64()).to_numpy()

    def has(name: str, pattern: str) -> np.ndarray:
        return flags(pc.match_substring_regex(parts[name], pattern, ignore_case=True))

    def lettered(letters: str) -> np.ndarray:
        return has("before", f"[{letters}]") | has("after", f"[{letters}]")

    whole, minutes, seconds = map(number, ("degrees", "minutes", "seconds"))
    forwards, backwards = map(lettered, LETTERS[role])
    negative = has("sign", f"[-{MINUS}]")
    sound = flags(found.is_valid()) & (minutes <= 60) & (seconds <= 60)
    sound &= (lettered("NSEW") == (forwards ^ backwards)) & ~(negative & forwards)
    sound &= ~(has("degrees", "[.,]") & has("minutes", "."))
    size = whole + minutes / 60 + seconds / 3600
    return np.where(sound, np.where(negative | backwards, -size, size), np.nan)
