"""Where and how host jobs run. A GPU's code runs on any machine, under `gpu_layout`."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import holderjax as hj
from bench import reference, workloads
from holderjax.engine.host import devices, runner, workers
from holderjax.engine.host.indexes import build_indexes
from holderjax.kernels import search, tuning
from holderjax.kernels.bands import BandsIndex, band_width
from holderjax.kernels.metrics import Normed
from tests.support import assert_within, beside


def pretend(monkeypatch, platform, memory=15e9):
    """The default device is of that kind, unless `jax.default_device` names another."""

    class Pretended(SimpleNamespace):
        __hash__ = object.__hash__

    device = Pretended(platform=platform, memory_stats=lambda: {"bytes_limit": int(memory)})
    real = jax.local_devices
    monkeypatch.setattr(
        jax, "local_devices", lambda backend=None: real(backend=backend) if backend else [device]
    )


@pytest.fixture
def plans(monkeypatch):
    """Each plan that is run, with its number of queries."""
    seen, run = [], runner.run

    def noted(plan, queries, *rest):
        seen.append((plan, queries.count))
        run(plan, queries, *rest)

    monkeypatch.setattr(runner, "run", noted)
    return seen


def test_sizes_follow_the_device_in_use(monkeypatch):
    cpu = jax.devices("cpu")[0]
    pretend(monkeypatch, "gpu")
    assert tuning.current().batches == tuning.GPU.batches
    for chosen in (cpu, "cpu"):
        with jax.default_device(chosen):
            assert tuning.current() == tuning.CPU


def test_a_gpu_leaves_small_jobs_to_the_cpu_and_scans_until_a_tree_pays(monkeypatch, plans, rng):
    pretend(monkeypatch, "gpu")
    points, values = workloads.synthetic("smooth", 10_000, 2)
    f, queries = hj.extend(points, values), rng.random((100, 2))
    assert_within(f(queries), reference.pmse(points, values, queries)[0], values)
    assert [plan.device.platform for plan, _ in plans] == ["cpu"]
    large = [f._solver.plan(10**6, double=True) for _ in range(8)]
    assert [plan.search for plan in large] == ["dense"] * 6 + ["tree"] * 2
    assert {plan.devices[0].platform for plan in large} == {"gpu"}


def test_an_unsupported_backend_runs_on_the_cpu_and_says_so_once(monkeypatch):
    pretend(monkeypatch, "tpu")
    devices._say_unsupported.cache_clear()

    def jobs():
        value = hj.pmse([0, 4], [1, 9], np.ones(10**5))[0]
        return value, hj.slopes([0, 4], [1, 9])[0], len(hj.net([0, 0.1, 4], 1))

    with pytest.warns(UserWarning, match="tpu backend, so it runs on the CPU") as said:
        assert jobs() == (3, 2, 2)
    assert len(said) == 1


@pytest.mark.parametrize("memory", [3e9, 15e9, 140e9])
@pytest.mark.parametrize("capacity", [2**12, 2**24, search.MAX_ANCHORS])
def test_a_step_of_the_bands_fits_the_device_and_32_bits(monkeypatch, memory, capacity):
    pretend(monkeypatch, "gpu", memory)
    block = BandsIndex(None, range(capacity), None, None, None).block
    cells = block * capacity // band_width(capacity)
    assert block >= 128 and cells < 2**31 and 32 * cells <= memory / 4


@pytest.mark.parametrize("kind", list(search.SEARCHES))
def test_a_gpus_grid_is_its_mesh(gpu_layout, force, kind):
    force(kind)
    points, values = workloads.synthetic("noisy", 600, 2)
    x, y, done = np.linspace(1, 0, 131) ** 2, np.linspace(0, 1, 77), []
    grid = hj.extend(points, values).grid(x, y, progress=done.append)
    nodes = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
    assert_within(grid.ravel()[::7], reference.pmse(points, values, nodes[::7])[0], values)
    assert len(done) > 1 and sum(done) == grid.size


@pytest.mark.parametrize("beta", [1, 0.2])
def test_a_gpu_certifies_envelopes_in_float32(gpu_layout, force, plans, beta, rng):
    force("dense")
    points, values = workloads.synthetic("noisy", 600, 2)
    near, far = beside(points, rng, 300), rng.normal(0, 1e4, (100, 2))
    queries = np.vstack([rng.random((3000, 2)), near, far])
    weights = np.array(list(reference.distances(points, queries))) ** beta
    f = hj.extend(points, values, beta)
    for slope in (0, 0.7, 1e3):
        want = (values - slope * weights).max(1), (values + slope * weights).min(1)
        plans.clear()
        assert_within(f.envelope(queries, slope), want, values)
        redone = sum(count for plan, count in plans if plan.dtype == np.float64)
        assert plans[0][0].dtype == np.float32 and (redone < 500 or slope == 1e3)


@pytest.mark.slow
def test_boosting_and_abstention_agree_on_a_gpus_layout(request, force, rng):
    force("tree")
    points, values = workloads.synthetic("smooth", 300, 2)
    model, queries = (
        hj.HolderRegressor(learn_metric=False).fit(points, values),
        rng.random((2500, 2)),
    )

    def results():
        space = hj.abstain.holder_space(points, values, queries)
        return model.predict(queries), space.prediction, space.worst_losses()

    want = results()
    request.getfixturevalue("gpu_layout")
    np.testing.assert_allclose(results(), want, atol=2e-5)


@pytest.mark.parametrize("count", [1, 33, 512, 513, 9000])
def test_numpy_and_jax_build_trees_that_hold_the_same_anchors(count, rng):
    points, levels = np.float32(rng.random((count, 3))), np.float32(rng.random((count, 1)) - 0.5)
    space, capacity = Normed(np.float32([1, 2, 3]), 2.0), search.capacity("tree", count)
    ours = build_indexes("tree", space, points, levels, True, 4 * capacity)
    edge = np.minimum(np.arange(capacity), count - 1)
    theirs = search.build("tree", space, points[edge], None, levels[edge], count)[1]
    for start in range(0, count, ours.tree.leaf):
        leaf = slice(start, min(start + ours.tree.leaf, count))
        assert sorted(ours.rows[0, leaf]) == sorted(np.asarray(theirs.rows)[0, leaf])


def test_a_failing_task_stops_the_rest_and_leaves_none_running():
    started, release = [], threading.Event()

    def task(number):
        started.append(number)
        release.wait(0.05)
        if not number:
            raise ValueError("the first")

    with pytest.raises(ValueError, match="the first"):
        list(workers.in_parallel(task, range(1000)))
    count = len(started)
    release.wait(0.2)
    assert len(started) == count <= 2 * workers.worker_count() + 1


def test_an_interrupt_while_threads_start_lets_the_process_exit():
    script = """
import jax, threading
from holderjax.engine.host.workers import in_parallel
jax.devices()  # which starts a thread of its own
start = threading.Thread.start
def interrupted(thread):
    start(thread)
    if threading.current_thread() is threading.main_thread():
        raise SystemExit(7)
threading.Thread.start = interrupted
list(in_parallel(abs, range(9)))
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=30).returncode == 7


def test_tasks_may_start_tasks():
    def outer(number):
        return sum(workers.in_parallel(lambda k: number * k, range(4)))

    assert list(workers.in_parallel(outer, range(50))) == list(range(0, 300, 6))
