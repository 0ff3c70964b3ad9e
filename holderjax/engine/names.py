"""What the names of columns mean, in files and in data frames alike."""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


def _meanings(spellings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, text in spellings.items() for word in text.split()}


# Where a name has several of these words, as in `Lat_N` or `X (north)`, the earliest here decides.
ROLES = _meanings(
    {
        "longitude": "longitude lon long lng longitud longitudine längengrad долгота 经度",
        "latitude": "latitude lat latitud latitudine breitengrad широта 纬度",
        "easting": "easting eastings east rechtswert",
        "northing": "northing northings north hochwert",
        "x": "x",
        "y": "y",
        "z": "z",
    }
)
INITIALS = {"e": "easting", "n": "northing"}
PAIRS = (("x", "y"), ("easting", "northing"), ("longitude", "latitude"))
GEOGRAPHIC = PAIRS[2]
UNITS = _meanings(
    {
        "m": "m metre metres meter meters",
        "km": "km kilometre kilometres kilometer kilometers",
        "cm": "cm",
        "mm": "mm",
        "µm": "μm um micron microns",
        "ft": "ft foot feet usft ftus",
        "miles": "mi mile miles",
        "degrees": "° º deg degs degree degrees dd ddeg dms",
        "radians": "rad radian radians",
    }
)
HEMISPHERES = _meanings({"N": "n north", "S": "s south", "E": "e east", "W": "w west"})
# Beside a coordinate's word, these leave it a coordinate. Any other may not, as in `wind_x`.
POSITIONAL = (
    "coord|coords|coordinate|coordinates|pos|position|loc|location|point|site|station|centre|"
    "center|centroid|grid|map|local|proj|geo|gps|utm|wgs|nad|etrs|osgb|bng|epsg|decimal|dec|in"
)
RUN_TOGETHER = re.compile(rf"({POSITIONAL})?({'|'.join(ROLES)})({POSITIONAL}|dd|deg)?")
BRACKETS = re.compile(r"[(\[].*[)\]]")
THINGS = "station|stn|site|sample|point|pt|well|hole|borehole|record|rec|obs|row|case|line|serial"
NUMBERED = re.compile(
    rf"(({THINGS}) ?)?(no|nr|num|number|index|idx|code|key)|{THINGS}|seq|zip|zipcode|postcode"
)
IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|fid|oid|gid|identifier)( \d+)?|id .*|({THINGS}|object|feature)id|"
    r"unnamed \d+|index level \d+|name|address|phone|tel|(note|remark|comment)s?|"
)
QUANTITY = re.compile(
    r"(.* )?(t|time|year|month|week|day|hour|minute|second|step|age|depth|v|value|target)( .*)?"
)
ANCILLARY = re.compile(
    r"(.* )?(err|error|sd|std|stdev|sigma|uncertainty|accuracy|precision|weight|flag|qc|quality|"
    r"date|time|timestamp|year|month|day|zone)( .*)?"
)


class Meaning(NamedTuple):
    role: str | None  # the coordinate that the name may stand for
    qualifier: str  # its other words, such as "wind"
    unit: str | None
    hemisphere: str | None  # towards which a longitude or a latitude counts


class Pair(NamedTuple):
    """Two columns that may be a position."""

    east: int
    north: int
    geographic: bool
    qualified: bool


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[°º]|[^\W\d_º]+|\d+", spaced.casefold())


def _stem(name: str) -> str:
    return " ".join(words(BRACKETS.sub(" ", name)))


def _parted(name: str) -> list[str]:
    """Its words, with those like `xcoord` and `utmy` taken apart."""
    found = [(word, RUN_TOGETHER.fullmatch(word)) for word in words(name)]
    return [part for word, glued in found for part in (glued.groups() if glued else [word]) if part]


@lru_cache(4096)
def meaning(name: str) -> Meaning:
    outside, bracketed = _parted(BRACKETS.sub(" ", name)), " ".join(BRACKETS.findall(name))
    inside = _parted(bracketed)
    unit = next((UNITS[word] for word in inside + outside[1:] if word in UNITS), None)
    spoken = outside + inside if any(word in ROLES for word in outside) else outside
    role = next((ROLES[word] for word in ROLES if word in spoken), None)
    rest = [w for w in outside if w not in UNITS and not re.fullmatch(POSITIONAL, w)]
    if len(rest) < len(outside):  # then a number is that of a datum or a zone
        rest = [word for word in rest if not word.isdigit()]
    if role is None and len(rest) == 1 and rest[0] in INITIALS:
        return Meaning(INITIALS[rest[0]], "initial" * (outside == rest), unit, None)
    if role is None:
        return Meaning(None, "", unit or bracketed[1:-1].strip().casefold() or None, None)
    hemisphere = None
    if role in GEOGRAPHIC:
        own = "EW" if role == "longitude" else "NS"
        rest = [word for word in rest if HEMISPHERES.get(word, "?") not in own]
        said = {HEMISPHERES.get(word, "?") for word in spoken} & set(own)
        if len(said) == 1 and not re.search(r"neg|-\s*(ve|=)|=\s*-", name, re.IGNORECASE):
            [hemisphere] = said
    return Meaning(role, " ".join(word for word in rest if word not in ROLES), unit, hemisphere)


def _differ_as_longitude_and_latitude(east: str, north: str) -> bool:
    """As `mlon` and `mlat` do."""
    blanked, count = re.subn("longitude|long|lon|lng", "?", _stem(east), count=1)
    return bool(count) and blanked == re.sub("latitude|lat", "?", _stem(north), count=1)


def position_pairs(names: Sequence[str]) -> list[Pair]:
    """The best reading of the names, or all that are equally good.

    Plain names come first, then longitudes and latitudes with other words, then x and y with them.
    """
    meanings, ranked = [meaning(name) for name in names], []
    eastward = [
        k
        for k, name in enumerate(names)
        if meanings[k].role in next(zip(*PAIRS, strict=True)) or re.search("(?i)lon|lng", name)
    ]
    for i, j in itertools.product(eastward, range(len(names))):
        east, north = meanings[i], meanings[j]
        roles, alike = (east.role, north.role), east.qualifier == north.qualifier
        if roles in PAIRS and not (east.qualifier or north.qualifier):
            ranked.append((0, PAIRS.index(roles), Pair(i, j, roles == GEOGRAPHIC, False)))
        elif _differ_as_longitude_and_latitude(names[i], names[j]):
            ranked.append((1, 0, Pair(i, j, True, True)))
        elif roles == GEOGRAPHIC:
            ranked.append((1 if alike else 2, 0, Pair(i, j, True, True)))
        elif roles in PAIRS and alike:
            ranked.append((3, 0, Pair(i, j, False, True)))
    return [pair for rank, _, pair in sorted(ranked) if rank == min(ranked)[0]]


def geographic_pairs(names: Sequence[str]) -> list[Pair]:
    return [pair for pair in position_pairs(names) if pair.geographic]


def is_geographic(names: Sequence[str]) -> bool:
    """Whether these are a longitude and then a latitude, and nothing else."""
    return len(names) == 2 and any(pair.east == 0 for pair in geographic_pairs(names))


def east_first(names: Sequence[str]) -> list[int]:
    """The order that puts east before north, if the first two names are the other way round.

    x and y stay as they are, since either may be wanted first.
    """
    order, pairs = list(range(len(names))), position_pairs(names[:2])
    if pairs and pairs[0].east == 1 and meaning(names[1]).role != "x":
        order[:2] = 1, 0
    return order


def counts_backwards(name: str, other: str) -> bool:
    """Whether a longitude is in degrees west, or a latitude in degrees south.

    A letter that the `other` of the two has as well, as in `lat_s` and `lon_s`, is no hemisphere.
    """
    hemisphere = meaning(name).hemisphere or "N"
    return hemisphere in "SW" and hemisphere.lower() not in words(other)


def _coordinate(name: str) -> tuple[str, str] | None:
    role, qualifier, *_ = meaning(name)
    return (role, qualifier) if role else None


def same_names(name: str, among: Sequence[str]) -> list[int]:
    """Those that are `name` exactly; or else but for case, or for a unit; or else in meaning."""

    def place(text: str) -> str | None:
        role = meaning(text).role
        return role if role in GEOGRAPHIC else None

    for key in (str, lambda text: " ".join(text.split()).casefold(), _stem, _coordinate, place):
        if key(name) and (found := [k for k, own in enumerate(among) if key(own) == key(name)]):
            return found
    return []


def check_same_unit(query: str, sample: str) -> None:
    units = meaning(query).unit, meaning(sample).unit
    if all(units) and units[0] != units[1]:
        raise ValueError(
            f"The queries' {query!r} is in {units[0]}, but the samples' {sample!r} is in "
            f"{units[1]}. Convert one of them, and rename it."
        )


def is_identifier(name: str, whole_numbers: bool) -> bool:
    """`id` and `SampleID` always are. `station` and `no` are if they hold whole numbers."""
    stem = _stem(name)
    return bool(IDENTIFIER.fullmatch(stem) or (whole_numbers and NUMBERED.fullmatch(stem)))


def is_quantity(name: str) -> bool:
    """Whether a column of this name is data even if it goes 1, 2, 3."""
    stem = _stem(name)
    return stem not in INITIALS and bool(meaning(name).role or QUANTITY.fullmatch(stem))


def is_part_of_angle(name: str) -> bool:
    """Whether it holds only the minutes or the seconds of a longitude or a latitude."""
    role, qualifier, *_ = meaning(name)
    return role in GEOGRAPHIC and qualifier in ("min", "mins", "minutes", "sec", "secs", "seconds")


def is_ancillary(name: str) -> bool:
    """Whether it more likely describes a measurement than is one."""
    return bool(ANCILLARY.fullmatch(_stem(name)))
