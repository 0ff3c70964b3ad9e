import numpy as np
import pytest

import holderjax as hj
from bench import workloads
from tests.spaces import SETTINGS, assert_at_most, make_space


@pytest.mark.parametrize("gamma", [0, 0.1, None])
@pytest.mark.parametrize(("metric", "beta"), SETTINGS)
@pytest.mark.every(7)
def test_the_report_is_true(metric, beta, gamma):
    space = make_space(5, metric, beta)
    labels = space.function() + space.rng.normal(0, 0.3, len(space.points))
    f = hj.learn.agnostic(space.points, labels, 0.01, **space.options, gamma=gamma)
    at, report = f.evaluate(space.points), f.report
    assert report.error == pytest.approx(np.abs(at.value - labels).mean())
    assert_at_most(report.error, report.error_bound)
    assert report.error_bound == pytest.approx(
        report.relabelling.objective + report.fit.error_bound
    )
    assert_at_most(at.slope.mean(), 0.01)


def test_cross_validation_smooths_noise_and_spares_a_clean_function():
    points, _, labels = workloads.noisy_step(250, 1, 0.3)
    queries = np.random.default_rng(7).random((2000, 1))

    def error(f):
        return np.abs(f(queries) - workloads.step(queries)).mean()

    fitted = hj.learn.agnostic(points, labels, loss="squared")
    assert error(fitted) < 0.5 * error(hj.extend(points, labels))
    rescaled = hj.learn.agnostic(points * 1e4, labels * 50 + 3, loss="squared")
    assert rescaled.report.budget == pytest.approx(fitted.report.budget * 50 / 1e4, rel=0.02)
    assert hj.learn.agnostic(points, np.sin(6 * points[:, 0]), loss="squared").report.error < 0.02


def test_too_few_samples_to_cross_validate():
    with pytest.raises(ValueError, match="Give a budget"):
        hj.learn.agnostic([0, 1, 2], [0, 1, 0])
