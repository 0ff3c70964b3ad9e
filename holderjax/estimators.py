"""What the scikit-learn estimators do to their input, beyond scikit-learn's own checks."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from holderjax.engine.checks import refuse_times, unmasked
from holderjax.engine.frames import check_hemispheres, is_latitude_first


def plain(data: Any, name: str) -> Any:
    """scikit-learn would drop a mask, and take times as ticks of whatever unit they have."""
    refuse_times(data, name)
    return unmasked(data)


def _longitude_first(model: Any, points: np.ndarray) -> np.ndarray:
    return points[:, [1, 0]] if getattr(model, "latitude_first_", False) else points


def training_rows(model: Any, X: Any, y: Any, **checks: Any) -> tuple[np.ndarray, np.ndarray]:
    """Checked and copied. It sets the model's `latitude_first_`, and what scikit-learn sets."""
    points, values = validate_data(
        model, plain(X, "X"), plain(y, "y"), dtype=np.float64, copy=True, y_numeric=True, **checks
    )
    if on_sphere := model.metric == "great_circle":
        check_hemispheres(X)
    model.latitude_first_ = on_sphere and is_latitude_first(X)
    return _longitude_first(model, points), values


def query_rows(model: Any, X: Any, **checks: Any) -> np.ndarray:
    check_is_fitted(model)
    queries = validate_data(model, plain(X, "X"), dtype=np.float64, reset=False, **checks)
    if model.metric == "great_circle" and not hasattr(model, "feature_names_in_"):
        return queries[:, [1, 0]] if is_latitude_first(X) else queries
    return _longitude_first(model, queries)
