"""Kernels as programs for the host to call, each compiled once for all of a user's processes."""

import hashlib
import os
import pickle
import platform
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jaxlib
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from holderjax.engine.checks import default_float, is_traced
from holderjax.engine.host import store
from holderjax.engine.precision import working_in
from holderjax.kernels import tuning

Kernel = Callable[..., Any]
# Libraries whose code a program may hold, since their versions or sources are in its key.
KNOWN_CODE = ("builtins", "holderjax", "numpy", "optax")
SETTINGS = ("jax_default_matmul_precision", "jax_numpy_dtype_promotion")


class Signature(NamedTuple):
    """All that tells one program of a process from another."""

    kernel: Kernel
    static: tuple[tuple[str, Any], ...]
    layout: Any
    shapes: tuple[Any, ...]
    mode: np.dtype[Any]
    devices: tuple[Any, ...]
    sizes: tuning.Tuning
    alone: bool


def call(kernel: Kernel, *arguments: Any, **static: Any) -> Any:
    """kernel(*arguments, **static), compiled for the device in use. Keywords are constants."""
    if is_traced(arguments):
        return jax.jit(kernel, static_argnames=tuple(static))(*arguments, **static)
    return _call(kernel, arguments, static, (tuning.device_in_use(),), alone=True)


def call_on(
    devices: tuple[Any, ...], kernel: Kernel, shared: tuple[Any, ...], own: Any, /, **static: Any
) -> Any:
    """kernel(*shared, *own, **static) on each device, as one of several calls that run at once.

    With several devices, `own` and the results have a first axis for them.
    """
    arguments = (shared, own) if devices[1:] else (*shared, *own)
    return _call(kernel, arguments, static, devices, alone=False)


def replicated(tree: Any, devices: tuple[Any, ...]) -> Any:
    """A copy on each of the devices, so that no call has to make one."""
    return jax.device_put(tree, _sharding(devices) if devices[1:] else devices[0])


def _sharding(devices: tuple[Any, ...], *axes: str) -> NamedSharding:
    return NamedSharding(Mesh(devices, "parts"), PartitionSpec(*axes))


def _call(
    kernel: Kernel, arguments: Any, static: dict[str, Any], devices: tuple[Any, ...], alone: bool
) -> Any:
    leaves, layout = jax.tree.flatten(arguments)
    shapes = tuple((a.shape, a.dtype) if hasattr(a, "shape") else type(a) for a in leaves)
    constants, sizes = tuple(static.items()), tuning.current()
    signature = Signature(kernel, constants, layout, shapes, default_float(), devices, sizes, alone)
    with _programs_lock:
        program = _program(signature)
    return program(arguments)


@contextmanager
def _unwatched() -> Iterator[None]:
    """The caller's aids to debugging are for their own code. Ours has NaN in its idle rows."""
    with (
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard_host_to_device("allow"),
    ):
        yield


class Program:
    def __init__(self, signature: Signature) -> None:
        self._signature, self._lock = signature, threading.Lock()
        self._executable: Any = None

    def __call__(self, arguments: Any) -> Any:
        with self._lock:
            if self._executable is None:
                # A new thread has none of the caller's JAX contexts, which could change it.
                with ThreadPoolExecutor(1) as apart:
                    loaded = apart.submit(self._prepare, arguments).result()
                if loaded:
                    return loaded[0]
        with _unwatched():
            return self._executable(*arguments)

    def _prepare(self, arguments: Any) -> list[Any]:
        """Load the executable, and give the results of its trial; or else compile it."""
        mode, device = self._signature.mode, self._signature.devices[0]
        with working_in(mode), jax.default_device(device), _unwatched():
            key = _key(self._signature)
            if key and (content := store.read(key)):
                # A backend may refuse a program in any way, and as late as its first run.
                with suppress(Exception):
                    return [self._load_and_run(content, arguments)]
            self._executable = self._compile(key, arguments)
            return []

    def _load_and_run(self, content: bytes, arguments: Any) -> Any:
        devices, (code, takes, gives) = self._signature.devices, pickle.loads(content)
        loaded = deserialize_and_load(code, takes, gives, devices[0].client, devices)
        results, self._executable = jax.block_until_ready(loaded(*arguments)), loaded
        return results

    def _compile(self, key: str | None, arguments: Any) -> Any:
        executable = _jitted(self._signature).lower(*arguments).compile()
        if key:
            with suppress(NotImplementedError, RuntimeError, ValueError):  # it cannot be kept
                code, takes, gives = serialize(executable)
                store.write(key, pickle.dumps((_quiet_to_load(code), takes, gives)))
        return executable


_program, _programs_lock = lru_cache(maxsize=512)(Program), threading.Lock()


def _quiet_to_load(code: bytes) -> bytes:
    """The same machine code, with AVX-512 struck from the list of what it needs.

    These versions add two tuning flags to such a list, take them for instructions that the CPU
    lacks, and log errors about SIGILL (openxla/xla#44565). A program's key names the processor.
    """
    if not (0, 8, 2) <= jax.__version_info__ <= (0, 10, 1):
        return code
    return re.sub(rb"(?<=,)\+(?=avx512|prefer-no-)", b"-", code)


def _jitted(signature: Signature) -> Any:
    devices, kernel = signature.devices, partial(signature.kernel, **dict(signature.static))
    # A float64 is split in two by rounding it, which the compiler must not take as optional.
    options: dict[str, Any] = {"xla_allow_excess_precision": False}
    if tuning.on_cpu():
        options["xla_cpu_prefer_vector_width"] = 512
        if not signature.alone:  # each core has a call of its own, so splitting steps costs time
            options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    if not devices[1:]:
        return jax.jit(kernel, compiler_options=options)

    def one_device(shared: Any, own: Any) -> Any:
        return jax.tree.map(lambda a: a[None], kernel(*shared, *jax.tree.map(lambda a: a[0], own)))

    whole, split = _sharding(devices), _sharding(devices, "parts")
    spread = jax.shard_map(
        one_device,
        mesh=whole.mesh,
        in_specs=(whole.spec, split.spec),
        out_specs=split.spec,
        check_vma=False,
    )
    return jax.jit(spread, in_shardings=(whole, split), compiler_options=options)


def _installation() -> str:
    """The code, the versions and the processor, which are the same for a whole process."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    processor: Any = platform.node()  # where nothing better is known, machines do not share
    with suppress(OSError), open("/proc/cpuinfo") as cores:
        first = cores.read(2**14).partition("\n\n")[0]
        processor = re.findall(r"(?m)^(?:model|flags|Features|CPU part).*", first) or processor
    versions = sys.version, jax.__version__, jaxlib.__version__, np.__version__
    return repr((code, versions, platform.machine(), processor))


# Read on import, so that an upgrade under a running process cannot lend its key to the old code.
INSTALLATION = _installation()


def _described(thing: Any) -> Any:
    """The same in every process. Raises LookupError for the caller's code, which may change."""
    if isinstance(thing, jax.tree_util.PyTreeDef):
        return _described((thing.node_data(), thing.children()))
    if isinstance(thing, tuple | list):
        return [_described(part) for part in thing]
    if isinstance(thing, jax.Device):
        return thing.id, thing.device_kind, thing.client.platform_version
    if thing is None or isinstance(thing, str | int | float | np.dtype):
        return thing
    name, module = getattr(thing, "__qualname__", ""), getattr(thing, "__module__", None) or ""
    package = module.partition(".")[0]
    # A closure, a bound method or a wrapper is not what its name leads to.
    if package not in KNOWN_CODE or not (
        isinstance(thing, type) or vars(sys.modules[module]).get(name) is thing
    ):
        raise LookupError(name)
    return module, name, getattr(sys.modules[package], "__version__", None)


def _key(signature: Signature) -> str | None:
    """None for a program that cannot be kept."""
    settings = [jax.config.values.get(name) for name in SETTINGS], os.environ.get("XLA_FLAGS")
    try:
        text = repr((INSTALLATION, settings, _described(signature)))
    except LookupError:
        return None
    return f"{signature.kernel.__name__}-{hashlib.sha256(text.encode()).hexdigest()[:32]}"
