import json

import numpy as np
import pytest

from bench import workloads


@pytest.mark.slow
def test_relabelling_halves_the_error_on_a_noisy_step(command):
    points, _, labels = workloads.noisy_step(10_000, 2, noise=0.25)
    queries = np.random.default_rng(7).random((20_000, 2))  # not the seed of the samples
    np.save("s.npy", np.column_stack([points, labels]))
    np.save("q.npy", queries)

    def error(options):
        assert command(f"predict s.npy q.npy -o p.npy {options}").status == 0
        return np.abs(np.load("p.npy")[:, 2] - workloads.step(queries)).mean()

    assert error("--method relabel") <= 0.5 * error("")


def test_a_given_budget(command):
    summary = json.loads(
        command(
            "grid t.csv -o g.nc --shape 3 --method relabel --budget 0 --loss absolute --json"
        ).out
    )
    assert (summary["min"], summary["max"], summary["moved"]) == pytest.approx((2, 2, 4 / 3))
    assert "Add --method relabel" in command("grid t.csv -o g.nc --budget 1").status
