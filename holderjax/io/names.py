"""What a column's name says about it."""

import re

SPELLINGS = {
    "x": ("x",),
    "y": ("y",),
    "z": ("z",),
    "easting": ("easting", "east", "eastings"),
    "northing": ("northing", "north", "northings"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "latitude": ("latitude", "lat"),
}
PAIRS = (("x", "y"), ("easting", "northing"), ("longitude", "latitude"))
ROLES = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings}
# A unit in brackets, or one of the usual ones after a space or an underscore.
UNIT = re.compile(r"\s*[(\[].*[)\]]$|[ _.-](m|km|ft|deg|degrees|dd|coord|coordinate)$")


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def role_of(name: str) -> str | None:
    """The coordinate that a name such as 'Lon' or 'X (m)' stands for, if any."""
    return ROLES.get(UNIT.sub("", plain(name)))
