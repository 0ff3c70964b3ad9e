"""Kernels as programs for the host to call, traced once for all runs of the command line."""

import hashlib
import inspect
import os
import pickle
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

import jax
from jax import export

from holderjax.kernels import tuning


def trace_folder() -> str | None:
    """Set by the command line. Whoever can write there can run code here."""
    return os.environ.get("HOLDERJAX_TRACES")


@cache
def compiled(kernel: Any, *static: str, one_core: bool = False) -> Any:
    """`jit` with options, which only an outermost call can have.

    Where each core has a call of its own, XLA's splitting of steps among cores only costs time.
    """
    if not tuning.on_cpu():
        return jax.jit(kernel, static_argnames=static)
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if one_core:
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    if (folder := trace_folder()) and jax.device_count() == 1:
        kernel = _kept(kernel, static, Path(folder))
    return jax.jit(kernel, static_argnames=static, compiler_options=options)


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _kept(kernel: Any, static: tuple[str, ...], folder: Path) -> Callable[..., Any]:
    """JAX's own cache spares the compiling, but not the tracing, which takes longer than a job."""

    @wraps(kernel)
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(kernel).bind(*arguments, **keywords).arguments
        fixed = {name: given.pop(name) for name in static}
        leaves, layout = jax.tree.flatten(given)
        shapes = [
            jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type)
            for a in map(jax.typeof, leaves)
        ]

        def trace() -> tuple[bytearray, Any]:
            flat = jax.jit(lambda *own: kernel(**jax.tree.unflatten(layout, own), **fixed))
            exported = export.export(jax.jit(lambda *own: jax.tree.leaves(flat(*own))))
            return exported(*shapes).serialize(), jax.tree.structure(flat.eval_shape(*shapes))

        name = kernel.__module__, kernel.__qualname__
        versions = _source_digest(), jax.__version__
        settings = tuning.current(), jax.dtypes.canonicalize_dtype(float)
        described = repr((name, versions, settings, fixed, layout, shapes))
        if " at 0x" in described:  # a function of the caller's, which no text identifies
            return kernel(*arguments, **keywords)
        key = hashlib.sha256(described.encode()).hexdigest()
        code, results = _remembered(folder / f"{kernel.__name__}-{key}-trace", trace)
        return results.unflatten(export.deserialize(code).call(*leaves))

    return call


def _remembered(path: Path, make: Callable[[], Any]) -> Any:
    """A file that is missing, damaged or cannot be written costs only time."""
    with suppress(OSError, zlib.error):
        return pickle.loads(zlib.decompress(path.read_bytes()))
    made = make()
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        whole = Path(scratch, path.name)
        whole.write_bytes(zlib.compress(pickle.dumps(made), 1))
        whole.replace(path)
    return made
