"""Programs that are kept between processes."""

import os
import subprocess
import sys
from functools import wraps

import jax
import numpy as np
import pytest

import holderjax as hj
from holderjax.engine.host import programs, store
from holderjax.engine.precision import working_in
from holderjax.kernels import tuning
from holderjax.kernels.metrics import Custom, Normed
from holderjax.kernels.nearby import farthest_pair
from holderjax.kernels.slopes import ratio

pytestmark = pytest.mark.quick
ENDS = np.float32([[0, 0], [3, 4]])


@pytest.fixture
def folder(compilations, monkeypatch, tmp_path):
    monkeypatch.setenv(store.SETTING, str(tmp_path))
    return tmp_path / "programs"


@pytest.fixture
def run(folder, compilations):
    """Gives the distance between ENDS as a new process would, and whether that compiled."""

    def anew(space, ends=ENDS):
        programs._program.cache_clear()
        jax.clear_caches()
        before = len(compilations)
        found = programs.call(farthest_pair, space, space.sites(ends), 2)
        return np.asarray(found[0]).item(), len(compilations) > before

    return anew


def norm(order, scale=1, dtype=np.float32):
    return Normed(np.full(2, scale, dtype), order)


def test_a_program_serves_other_numbers(run):
    assert [run(norm(2)), run(norm(2, scale=2))] == [(5, True), (10, False)]


def test_no_program_serves_another(run, monkeypatch):
    run(norm(2))
    assert run(norm(1)) == (7, True)
    assert run(norm(2), ENDS[[0, 1, 1]]) == (5, True)
    with working_in(np.float64):
        assert run(norm(2, dtype=float), ENDS.astype(float)) == (5, True)
    monkeypatch.setenv("XLA_FLAGS", os.environ.get("XLA_FLAGS", "") + " ")
    assert run(norm(2)) == (5, True)
    monkeypatch.setattr(programs, "INSTALLATION", "another release, or processor")
    assert run(norm(2)) == (5, True)


def widest(a, b):
    return abs(a - b).max()


@pytest.mark.parametrize("metric", [widest, wraps(ratio)(lambda a, b: abs(a - b).max())])
def test_a_callers_metric_is_not_kept(run, folder, metric):
    assert run(Custom(np.ones(2, np.float32), metric)) == (4, True)
    assert not list(folder.glob("*"))


def test_a_damaged_file_is_made_again(run, folder):
    run(norm(2))
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    for damaged in (b"", whole[:-9], whole[:-99] + b"123456789" + whole[-90:]):
        path.write_bytes(damaged)
        assert [run(norm(2)), run(norm(2))] == [(5, True), (5, False)]
    store.write(path.stem, b"whole, but not a program")
    assert [run(norm(2)), run(norm(2))] == [(5, True), (5, False)]


def test_a_file_under_another_name_is_not_run(run, folder):
    run(norm(1))
    (first,) = folder.iterdir()
    run(norm(2))
    (second,) = set(folder.iterdir()) - {first}
    first.replace(second)
    assert run(norm(2)) == (5, True)


def test_a_folder_that_cannot_be_made_or_written(run, folder, monkeypatch):
    folder.write_text("in the way")
    assert run(norm(2)) == (5, True)
    folder.unlink()

    def refuse(*_):
        raise OSError("read-only, or full")

    monkeypatch.setattr(os, "replace", refuse)
    assert run(norm(2)) == (5, True)
    assert not list(folder.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such modes")
def test_a_folder_that_others_can_write_is_not_trusted(run, folder):
    run(norm(2))
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert run(norm(2)) == (5, True)


def test_the_off_switch(run, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(store.SETTING, "OFF")
    assert [run(norm(2)), run(norm(2))] == [(5, True), (5, True)]
    assert not list(tmp_path.iterdir())


def test_the_store_drops_what_was_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        store.write(key, bytes(1000))
        os.utime(folder / f"{key}.program", (age, age))
    (folder / "notes.txt").write_bytes(bytes(9000))
    store.read("a")
    store.write("d", bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d", "notes"]


def test_a_kernel_can_be_called_in_a_trace():
    assert jax.jit(lambda rise: programs.call(ratio, rise, 2.0))(-3.0) == 1.5


def test_the_callers_contexts_do_not_reach_a_program(compilations):
    with jax.disable_jit(), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert hj.pmse([[0, 0], [4, 0]], [1, 9], [1, 0]) == 3
    with jax.debug_nans(True), jax.transfer_guard("disallow"):
        assert hj.pmse([[0, 0], [4, 0]], [1, 9], [1, 0]) == 3
    assert compilations


SCRIPT = """
import sys, jax, numpy as np, holderjax as hj
compiled, before = [], dict(jax.config.values)
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, **__: compiled.append(event.endswith("backend_compile_duration"))
)
samples, queries = map(int, sys.argv[1:])
rng = np.random.default_rng(samples)
points, places = rng.random((samples, 2)), rng.random((queries, 2))
values = np.sin(5 * points).sum(1)
f = hj.extend(points, values)
np.testing.assert_array_equal(f(np.vstack([points, places]))[:samples], values)
f.grid(*places[:200].T)
hj.smoothness(points, values)
assert before.items() <= jax.config.values.items()
print(sum(compiled))
"""


def compilations_of_script(samples, queries, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", SCRIPT, str(samples), str(queries)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not tuning.on_cpu() or not done.stderr
    return int(done.stdout)


def test_a_second_process_compiles_nothing_for_other_sizes(tmp_path):
    assert compilations_of_script(9000, 20_000, HOLDERJAX_CACHE=tmp_path) > 0
    assert compilations_of_script(70_000, 90_000, HOLDERJAX_CACHE=tmp_path) == 0


@pytest.mark.slow
def test_beside_the_cache_of_jax_itself(tmp_path):
    """What came from there is kept without its machine code, and fails only when it runs."""
    theirs = {
        "JAX_COMPILATION_CACHE_DIR": tmp_path / "jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    for ours in ("off", tmp_path, tmp_path):
        compilations_of_script(9000, 20_000, HOLDERJAX_CACHE=ours, **theirs)


@pytest.mark.parametrize(("version", "mark"), [((0, 9, 0), b"-"), ((0, 11, 2), b"+")])
def test_features_that_make_xla_warn_of_sigill_are_not_kept(monkeypatch, version, mark):
    monkeypatch.setattr(jax, "__version_info__", version)
    listed = b"+avx2,?avx512f,+fma,?prefer-no-gather"
    assert programs._quiet_to_load(listed.replace(b"?", b"+")) == listed.replace(b"?", mark)
