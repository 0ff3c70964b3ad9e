"""Whole processes: killed, out of disk, on several devices, and working together."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import holderjax as hj
from holderjax.io.output import NEEDS
from tests.support import TRIANGLE, assert_within

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
ON_CPU = {"JAX_PLATFORMS": "cpu"}


@pytest.fixture
def start(command):
    """Starts a command line after some lines of Python, and ends it if the test does not."""
    running = []

    def launch(line, before=""):
        script = f"{before}\nfrom holderjax.cli import main\nmain()"
        environment = os.environ | ON_CPU
        arguments = [sys.executable, "-c", script, *line.split()]
        running.append(
            subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True)
        )
        return running[-1]

    yield launch
    for process in running:
        process.kill()
        process.communicate()


def files():
    return sorted(path.name for path in Path().iterdir())


def wait_for_writing(process):
    while not any(p.stat().st_size > 10**4 for p in Path().glob(".holderjax*.nc")):
        assert process.poll() is None
        time.sleep(0.02)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_killed_run_spares_the_old_file(start, command, name):
    Path("g.nc").write_text("old")
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("grid t.csv -o g.nc --shape 10000", interruptible)
    wait_for_writing(process)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode and Path("g.nc").read_text() == "old"
    if name == "SIGKILL":  # nothing can run after it, so the next write there clears up
        command("grid t.csv -o g.nc --shape 3")
    assert files() == ["g.nc", "t.csv"]


@pytest.mark.parametrize("name", ["g.nc", "g.tif", "g.zarr", "g.parquet"])
def test_a_full_disk_spares_the_old_file(command, name):
    import resource

    pytest.importorskip(NEEDS.get(Path(name).suffix, "pyarrow"))

    def content():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    assert command(f"grid t.csv -o {name} --shape 300 --region=0,1,0,1").status == 0
    before, limits = content(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, limits[1]))  # writes then fail as if full
    try:
        status = command(f"grid t.csv -o {name} --shape 300").status
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status.startswith(f"Error: {name}: ") and content() == before
    assert files() == [name, "t.csv"]


@pytest.mark.slow
def test_three_devices_agree_with_one():
    script = """
import jax, numpy as np, holderjax as hj
from holderjax.engine.host import programs
from holderjax.kernels import tuning
jax.config.update("jax_num_cpu_devices", 3)
tuning.CPU = tuning.CPU._replace(batches=(2**9, 2**11))
rng = np.random.default_rng(0)
points, queries = rng.random((4000, 2)), rng.random((7001, 2))
values = np.sin(6 * points).sum(1)
model = hj.HolderRegressor(learn_metric=False).fit(points[:200], values[:200])
f = hj.extend(points, values)
def results():
    axis, space = np.linspace(0, 1, 77), hj.abstain.holder_space(points, values, queries)
    exact = f(queries), f.grid(axis, axis[:70]), hj.slopes(points, values), space.prediction
    return *exact, model.predict(queries), model.predict(queries[:1])
call_on, spans = programs.call_on, set()
def counted(devices, kernel, *rest, **static):
    spans.add((kernel.__name__, len(devices)))
    return call_on(devices, kernel, *rest, **static)
programs.call_on = counted
shared = results()
searches = "answer_in_order", "steepest_in_window", "evaluate_band", "_curves"
assert {span for span in spans if span[0] in searches} == {(name, 3) for name in searches}
spans.clear()
with jax.default_device(jax.devices()[0]):
    for found, want in zip(shared, results()):
        np.testing.assert_allclose(found, want, rtol=1e-5, atol=4e-5)
assert {count for _, count in spans} == {1}
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | ON_CPU, check=True)


def pair(start, second="", silence=30):
    pytest.importorskip("zarr")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    line = f"grid t.csv -o g.zarr --shape 40,50 --coordinator {address} --processes 2 --process"
    small = "from holderjax import regions; regions.SLAB_NODES = 400\n"
    small += f"from holderjax.io import cluster; cluster.SILENCE_SECONDS = {silence}\n"
    return start(f"{line} 0", small), start(f"{line} 1", small + second)


@pytest.mark.quick
def test_two_processes_write_one_grid(start):
    # Collectives would give up on a late process, and listen on ports of their own.
    for process in pair(start, "import jax; jax._src.lib._jax.make_gloo_tcp_collectives = None"):
        assert process.wait(120) == 0, process.stderr.read()
    found = xr.load_dataset("g.zarr", engine="zarr")
    want = hj.extend(*TRIANGLE).grid(found.x.values, found.y.values)
    assert_within(found.height, want, TRIANGLE[1])
    assert files() == ["g.zarr", "t.csv"] and np.isfinite(want).all()


@pytest.mark.slow
def test_a_process_may_take_much_longer_to_fit(start):
    slow = (
        "import time; from holderjax.cli import models; fit = models.fit\n"
        "models.fit = lambda *given, **named: time.sleep(45) or fit(*given, **named)"
    )
    for process in pair(start, slow):
        assert process.wait(120) == 0, process.stderr.read()
    assert xr.load_dataset("g.zarr", engine="zarr").height.notnull().all()


@pytest.mark.slow
def test_processes_with_different_jobs_both_say_so(start):
    for process in pair(start, "import sys; sys.argv += ['--beta', '0.5']"):
        assert process.wait(120) == 1 and "different samples" in process.stderr.read()
    assert files() == ["t.csv"]


@pytest.mark.slow
def test_a_process_that_dies_fails_the_run(start):
    dying = "import os; from holderjax.layers import Layers; Layers.on = lambda *_: os._exit(9)"
    first, second = pair(start, dying, silence=10)
    assert second.wait(120) == 9 and first.wait(120) == 1
    assert "Process 1 stopped" in first.stderr.read()
    assert files() == ["t.csv"]
