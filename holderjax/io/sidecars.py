"""Files beside an output that GDAL trusts to describe it, and that go stale when it is replaced."""

import mmap
import os
import re
from pathlib import Path

# After the whole name: overviews (of each NetCDF variable too), masks, statistics and their own.
APPENDED = r"(_\d+\.ovr)?(\.ovr|\.msk|\.aux|\.aux\.xml|\.vat\.dbf)*"
# In place of the suffix: world files and column types.
OWN = {
    ".tif": (".tfw", ".tifw"),
    ".tiff": (".tfw", ".tiffw"),
    ".png": (".pgw", ".pngw"),
    ".csv": (".csvt",),
}
# Likewise, but other formats use them too, and a file of one with the same stem keeps them.
SHARED = {".tif": ".wld", ".tiff": ".wld", ".png": ".wld", ".csv": ".prj"}
SHARERS = {
    ".wld": {".bmp", ".gif", ".jp2", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"},
    ".prj": {".asc", ".bil", ".bip", ".bsq", ".dat", ".flt", ".grd", ".sdat", ".shp", ".txt"},
}
ERDAS_TAG = b"EHFA_HEADER_TAG"


def _holds_overviews_of(path: Path, name: str) -> bool:
    """An Erdas .aux names its raster, which tells it from another raster's, or from LaTeX's."""
    with path.open("rb") as file:
        if file.read(len(ERDAS_TAG)) != ERDAS_TAG:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(os.fsencode(name) + b"\0") >= 0


def sidecars_of(path: Path) -> list[Path]:
    """Those that exist. GDAL finds their suffixes in either case."""
    suffix = path.suffix.lower()
    beside = [path.with_name(n) for n in os.listdir(path.parent) if n.startswith(path.stem)]
    beside = [other for other in beside if other != path and other.is_file()]
    namesakes = {other: other.suffix.lower() for other in beside if other.stem == path.stem}
    suffixes = set(OWN.get(suffix, ()))
    if suffix in SHARED and not SHARERS[SHARED[suffix]] & set(namesakes.values()):
        suffixes.add(SHARED[suffix])
    appended = re.compile(f"{re.escape(path.name)}(?i:{APPENDED})")
    return [
        other
        for other in beside
        if appended.fullmatch(other.name)
        or namesakes.get(other) in suffixes
        or (namesakes.get(other) == ".aux" and _holds_overviews_of(other, path.name))
    ]
