import gc
import os
from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bench.workloads import data_folder
from holderjax.engine.host import programs, solver, store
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
# The package must work for callers who forbid implicit conversions.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each case of a test can cost a compile, so `every(k)` leaves the others to the slow run."""
    seen = Counter()
    for item in items:
        if mark := item.get_closest_marker("every"):
            if seen[item.function] % mark.args[0]:
                item.add_marker(pytest.mark.slow)
            seen[item.function] += 1


@pytest.fixture(scope="session", autouse=True)
def compile_once(tmp_path_factory):
    """Workers and child processes share one store, which is not the user's."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(store.SETTING, str(folder))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def force(monkeypatch):
    """Make every call use one search, and float32 where a large job would."""

    def use(name):
        for chooser in ("choose", "choose_on_cpu"):
            monkeypatch.setattr(searches, chooser, lambda *_, **__: name)
        monkeypatch.setattr(solver, "SMALL_JOB", 0)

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
    small = tuning.GPU._replace(batches=(2**12, 2**13), window=2**13, chunk=2**10, band_block=2**9)
    monkeypatch.setattr(tuning, "on_cpu", lambda: False)
    monkeypatch.setattr(tuning, "GPU", small)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one for each program that XLA compiles."""
    seen = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(duration)

    jax.clear_caches()
    programs._program.cache_clear()
    monkeypatch.setenv(store.SETTING, "off")
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.clear_event_listeners()


@pytest.fixture
def data():
    if not data_folder().is_dir():
        pytest.skip("the real data sets are not on this machine")
    return data_folder()
