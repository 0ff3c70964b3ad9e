"""Checks on an output's name and place, made before any work."""

import importlib.util
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

TABLES = (".csv", ".parquet", ".npy", ".nc", ".png")
GRIDS = (*TABLES, ".tif", ".tiff", ".zarr")
EXTRAS = {"rasterio": "geo", "pyproj": "geo", "shapely": "geo", "zarr": "zarr"}
NEEDS = {".tif": "rasterio", ".tiff": "rasterio", ".zarr": "zarr"}
DEVICES = (
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{k}" for port in ("com", "lpt") for k in range(10)),
)


def require(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ValueError(
            f"{purpose} needs {package}. Install it with pip, or install holderjax with its "
            f"[{EXTRAS[package]}] extra."
        )


def _is_store(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" and any(
        (path / n).exists() for n in (".zgroup", "zarr.json")
    )


def check_outputs(
    paths: Sequence[Path], inputs: Sequence[Path], suffixes: Sequence[str] | None
) -> None:
    """Raise now whatever would stop these from being written later."""
    for path in paths:
        suffix, target = path.suffix.lower(), path.resolve()
        if suffixes and suffix not in suffixes:
            raise ValueError(
                f"Cannot tell the format of {path}. End its name in one of {', '.join(suffixes)}."
            )
        if suffix in NEEDS:
            require(NEEDS[suffix], f"Writing {suffix}")
        if not target.parent.is_dir():
            raise ValueError(
                f"Cannot write {path}: the folder {path.parent} does not exist. Create it first."
            )
        if (
            (path.is_dir() and not _is_store(path))
            or not os.access(target.parent, os.W_OK)
            or (path.exists() and not os.access(path, os.W_OK))
        ):
            raise ValueError(
                f"Cannot write {path}: it is a folder, or is read-only. Choose another place."
            )
        if path.exists() and any(_holds(target, source) for source in inputs):
            raise ValueError(f"{path} is also an input. Choose another name for the output.")


def _holds(target: Path, source: Path) -> bool:
    source = Path("/dev/stdin") if source == Path("-") else source
    return source.exists() and (target.samefile(source) or target in source.resolve().parents)


def require_space(path: Path, size: float) -> None:
    free = shutil.disk_usage(path.resolve().parent).free
    if size > free:
        raise ValueError(
            f"{path} needs {size / 1e9:,.3g} GB, which cannot fit in the {free / 1e9:,.3g} GB that "
            "are free there. Use a coarser grid, or another disk."
        )


def distinct(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """The names, with _2, _3 and so on after any whose `key` came before."""
    taken: dict[str, str] = {}
    for name in names:
        numbered = (f"{name}_{k}" if k > 1 else name for k in range(1, len(taken) + 2))
        new = next(new for new in numbered if key(new) not in taken)
        taken[key(new)] = new
    return list(taken.values())


def folder_names(names: Iterable[str]) -> list[str]:
    """Names that stay apart where case is ignored, and that Windows does not keep for devices."""
    return distinct([*DEVICES, *names], str.casefold)[len(DEVICES) :]


def variable_name(name: str) -> str:
    """A name that NetCDF and GDAL accept."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"\W+", "_", letters).strip("_")[:200] or "value"


def as_text(file_name: str) -> str:
    """With a mark for each byte that is no character, since files record text as UTF-8."""
    return file_name.encode(errors="replace").decode()
