"""Saved models: one .npz, with a JSON header that names its arrays. Nothing in it is ever run."""

import dataclasses
import importlib
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from holderjax.extension import Extension
from holderjax.io.atomic import atomically

FORMAT, VERSION = "holderjax", 2
# The only types that a file can ask for, and the module of each. Their fields are the format.
RECORDS = {
    "Samples": "engine.samples",
    "Geometry": "engine.geometry",
    "RealizableReport": "learn.trimming",
    "AgnosticReport": "learn.noisy",
    "Relabelling": "learn.relabelling",
    "CoverReport": "learn.enumeration",
    "Dataset": "learn.dataset",
    "HeldOut": "learn.folds",
    "Settings": "learn.methods",
    "Trained": "learn.methods",
    "Fitted": "learn.fitted",
    "Boosted": "learn.boosting.model",
    "Learnt": "learn.boosting.model",
    "Band": "learn.boosting.chain",
    "Features": "learn.features",
    "Pieces": "learn.boosting.warp",
    "Warp": "learn.boosting.warp",
}


def _record(name: str) -> Any:
    return getattr(importlib.import_module(f"holderjax.{RECORDS[name]}"), name)


def _estimator_fields(model: Any) -> dict[str, Any]:
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)
    fields = dict(vars(model))
    if isinstance(model.random_state, np.random.RandomState):
        fields["random_state"] = None  # the seed that it gave is in the fitted settings
    return {name: value for name, value in fields.items() if not name.startswith("_")}


def _encode(thing: Any, arrays: dict[int, tuple[str, Any]]) -> Any:
    """As JSON, in which every object has one key: the kind of thing that it stands for."""

    def fields(named: dict[str, Any]) -> dict[str, Any]:
        return {name: _encode(value, arrays) for name, value in named.items()}

    kind = type(thing).__name__
    if isinstance(thing, np.generic):
        return thing.item()
    if thing is None or isinstance(thing, str | int | float):
        return thing
    if hasattr(thing, "__array__"):
        if np.asarray(thing).dtype == object:
            return {"names": [str(name) for name in thing]}
        return {"array": arrays.setdefault(id(thing), (f"a{len(arrays)}", thing))[0]}
    if isinstance(thing, Extension):
        return {"Extension": fields({"samples": thing.samples, "report": thing.report})}
    if kind == "HolderRegressor":
        return {kind: fields(_estimator_fields(thing))}
    if kind in RECORDS:
        names = getattr(thing, "_fields", None) or [f.name for f in dataclasses.fields(thing)]
        return {kind: fields({name: getattr(thing, name) for name in names})}
    if isinstance(thing, dict):
        return {"dict": fields(thing)}
    if isinstance(thing, list | tuple):
        return {"list" if isinstance(thing, list) else "tuple": [_encode(x, arrays) for x in thing]}
    if callable(thing):
        raise ValueError(
            "A model whose metric is a Python function cannot be saved, since a saved file holds "
            "no code. Pickle it, or use a named metric or precomputed distances."
        )
    raise ValueError(f"Cannot save a {kind}.")


def _from_version_1(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    """It had no notion of a wild cell, so none was set aside."""
    if kind == "Features":
        return fields | {"extremes": np.array([fields["low"], fields["high"]])}
    if kind == "HeldOut":
        return fields | {"say": None}
    if kind == "Trained":
        return fields | {"wild": None}
    if kind == "Fitted":  # which alone knows the rows
        data, trained = fields["data"], fields["trained"]
        held = trained.held_out
        held = held and held._replace(say=data.weights * (held.fold >= 0))
        return fields | {"trained": trained._replace(held_out=held, wild=np.zeros(len(data), bool))}
    return fields


def _check_sizes(archive: zipfile.ZipFile) -> None:
    """NumPy allocates whatever shape an array declares, before it reads any of it."""
    for member in archive.infolist():
        with archive.open(member) as file:
            if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
                continue
            file.seek(0)
            short = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ValueError(f"an array declares the shape {list(shape)}, which it does not hold")


def _decode(thing: Any, arrays: dict[str, np.ndarray], version: int) -> Any:
    if not isinstance(thing, dict):
        return thing
    [(kind, content)] = thing.items()
    if kind == "array":
        return arrays[content]
    if kind == "names":
        return np.array(content, object)
    if kind in ("list", "tuple"):
        items = [_decode(item, arrays, version) for item in content]
        return items if kind == "list" else tuple(items)
    fields = {name: _decode(value, arrays, version) for name, value in content.items()}
    if version == 1:
        fields = _from_version_1(kind, fields)
    if kind == "HolderRegressor":
        from holderjax.regressor import HolderRegressor

        model = HolderRegressor()
        model.__dict__.update(fields)
        return model
    if kind == "Extension":
        return Extension(**fields)
    return fields if kind == "dict" else _record(kind)(**fields)


def write_model(path: Path, model: Any, notes: dict[str, Any]) -> None:
    """`notes` are what the command line knows besides: the columns, and how the fit went."""
    if not isinstance(model, Extension) and type(model).__name__ != "HolderRegressor":
        raise ValueError(
            f"Only an Extension or a HolderRegressor can be saved, not a {type(model).__name__}."
        )
    arrays: dict[int, tuple[str, Any]] = {}
    content = {"model": _encode(model, arrays), "notes": _encode(notes, arrays)}
    header = json.dumps({"format": FORMAT, "version": VERSION, **content}).encode()
    with atomically(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(header, np.uint8), **dict(arrays.values()))


def read_model(path: Path) -> tuple[Any, dict[str, Any]]:
    foreign = ValueError(
        f"{path} is not a holderjax model. Make one with hj.save or holderjax fit."
    )
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
        file.seek(0)
        try:
            with zipfile.ZipFile(file) as archive:
                if archive.testzip():
                    raise zipfile.BadZipFile("a checksum is wrong")
                _check_sizes(archive)
            file.seek(0)
            with np.load(file, allow_pickle=False) as stored:
                text = bytes(stored.get("header", b""))
                header = json.loads(text) if text.startswith(b"{") else {}
                ours = header.get("format") == FORMAT
                if ours and header["version"] <= VERSION:
                    arrays = dict(stored)
                    model, notes = (
                        _decode(header[part], arrays, header["version"])
                        for part in ("model", "notes")
                    )
                    return model, notes
        except MemoryError:
            raise ValueError(
                f"{path} needs more memory than this machine has. Open it on a larger one."
            ) from None
        except Exception as error:  # a damaged archive or header can raise almost anything
            raise ValueError(
                f"{path} is damaged ({error}). Copy it again, or fit the model again."
            ) from None
    if not ours:
        raise foreign
    raise ValueError(
        f"{path} has format version {header['version']}, and this holderjax reads up to {VERSION}. "
        "Upgrade holderjax."
    )


def save(path: str | os.PathLike[str], model: Any) -> None:
    """Write an `Extension` or a fitted `HolderRegressor` to exactly this path, atomically.

    The file holds the training rows, so share it only as you would share those.
    """
    write_model(Path(path), model, {})


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` or `holderjax fit` wrote."""
    return read_model(Path(path))[0]
