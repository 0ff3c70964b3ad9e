"""Traces that are kept between processes."""

import numpy as np
import pytest

from holderjax.engine import programs
from holderjax.kernels import tuning
from holderjax.kernels.metrics import Custom, Normed, Sites

pytestmark = [pytest.mark.quick, pytest.mark.skipif(not tuning.on_cpu(), reason="kept only on CPU")]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Gives the squared distance from 0 to (3, 4), times `factor`, and whether it was traced."""
    monkeypatch.setenv("HOLDERJAX_TRACES", str(tmp_path))

    def in_a_new_process(space, factor=1, dtype=np.float32):
        traced = []

        def kernel(space, point, factor):
            traced.append(True)
            return Sites(factor * space.squared(Sites(0 * point), Sites(point)))

        found = programs.compiled(kernel, "factor")(space, np.array([3, 4], dtype), factor=factor)
        return found.coarse.item(), bool(traced)

    return in_a_new_process


def norm(order, scale=1):
    return Normed(np.full(2, scale, np.float32), order)


def test_a_trace_serves_other_numbers(run):
    assert [run(norm(2)), run(norm(2, scale=2))] == [(25, True), (100, False)]


def test_no_trace_serves_another_program(run, monkeypatch):
    run(norm(2))
    assert run(norm(1)) == (49, True)
    assert run(norm(2), factor=2) == (50, True)
    assert run(norm(2), dtype=np.int32) == (25, True)
    monkeypatch.setattr(programs, "_source_digest", lambda: "another release")
    assert run(norm(2)) == (25, True)


def test_a_callers_metric_is_not_kept(run, tmp_path):
    assert run(Custom(np.ones(2, np.float32), lambda a, b: abs(a - b).max())) == (16, True)
    assert not any(tmp_path.iterdir())


def test_a_damaged_file_is_made_again(run, tmp_path):
    run(norm(2))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for damaged in (b"", whole[:-9], whole[:99] + bytes(9) + whole[108:]):
        path.write_bytes(damaged)
        assert [run(norm(2)), run(norm(2))] == [(25, True), (25, False)]


def test_a_folder_that_cannot_be_written(run, monkeypatch, tmp_path):
    monkeypatch.setenv("HOLDERJAX_TRACES", str(tmp_path / "absent"))
    assert run(norm(2)) == (25, True)
