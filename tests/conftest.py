import gc
import os

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bench.workloads import data_folder
from holderjax.engine.precision import working_in
from holderjax.kernels import search as searches
from holderjax.kernels import tuning

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # tracing makes millions of objects that last


@pytest.fixture(scope="session", autouse=True)
def compile_once(tmp_path_factory):
    """Most of the time goes on compiling, so workers and child processes share the results."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (
            ("compilation_cache_dir", str(folder)),
            ("persistent_cache_min_compile_time_secs", 0.1),
        ):
            jax.config.update(f"jax_{name}", value)
            patch.setenv(f"JAX_{name.upper()}", str(value))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def force(monkeypatch):
    """Make every call use one search, and float32 where a large job would."""

    def use(name):
        monkeypatch.setattr(searches, "choose", lambda *_: name)
        monkeypatch.setattr(searches, "SMALL_JOB", 0)

    return use


@pytest.fixture(params=list(searches.SEARCHES))
def search(request, force):
    force(request.param)
    return request.param


@pytest.fixture
def x64():
    with working_in(np.float64):
        yield


@pytest.fixture
def gpu_layout(monkeypatch):
    """The GPU's tiles, stages and unrolling on any backend, in smaller steps."""
    small = tuning.GPU._replace(batch=2**16, window=2**13, chunk=2**10, band_block=2**9)
    monkeypatch.setattr(tuning, "on_cpu", lambda: False)
    monkeypatch.setattr(tuning, "GPU", small)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.fixture
def compilations():
    """Grows by one for each program that XLA compiles."""
    seen = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(duration)

    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.clear_event_listeners()


@pytest.fixture
def data():
    if not data_folder().is_dir():
        pytest.skip("the real data sets are not on this machine")
    return data_folder()
