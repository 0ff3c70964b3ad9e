"""`classifier_space`: the binary classifiers of a class that fit the labels."""

from typing import Any

import numpy as np

from holderjax.abstain import cuts, flip
from holderjax.abstain.contract import Space, training_and_test
from holderjax.abstain.tables import assumption_of, table_space
from holderjax.engine.checks import check_choice, check_number

KINDS = {
    "thresholds": "positive above a threshold",
    "stumps": "a cut of one feature",
    "intervals": "positive on one interval",
    "halfspaces": "a halfspace",
}


def _two_classes(labels: np.ndarray) -> np.ndarray:
    classes = np.unique(labels)
    if len(classes) == 1 and classes[0] in (0, 1):
        return np.array([0, 1], labels.dtype)
    if len(classes) != 2 or (classes != classes).any():
        raise ValueError(
            f"FLIP needs two classes, but y has {len(classes)}. For more, or for missing labels, "
            "drop rows or use table_space."
        )
    return classes


def classifier_space(
    X: Any, y: Any, X_test: Any, model: Any = "stumps", *, errors: int = 0, margin: float = 1e-3
) -> Space:
    """The classifiers of a class that fit the labels, under the 0/1 loss.

    Args:
        X: Training rows [m, d].
        y: Their labels, of two classes. The later in order is the positive one.
        X_test: Test rows [n, d].
        model: "stumps"; "thresholds" or "intervals", on one feature; "halfspaces", for small
            problems; a list of functions of rows, which is a finite class; or a scikit-learn
            classifier that takes `sample_weight`, whose plans are not certified.
        errors: The training labels that may be wrong.
        margin: For halfspaces: the least by which a member separates rows, in standardised
            features and with coefficients within 1. The certificate leaves out narrower ones.
    """
    given, errors = np.asarray(y).ravel(), int(check_number("errors", errors))
    training, test = training_and_test(X, len(given), X_test)
    if isinstance(model, list | tuple):
        return table_space(
            [f(training) for f in model], given, [f(test) for f in model], errors=errors
        )
    classes = _two_classes(given)
    problem = training, (given == classes[1]).astype(int), test, errors
    kind: Any
    if not isinstance(model, str):
        what = f"a {type(model).__name__} no worse than those that fitting finds"
        kind, (predicted, fields) = flip.EstimatorSpace, flip.estimator_fields(*problem, model)
    else:
        check_choice("model", model, tuple(KINDS))
        what = KINDS[model]
        if model in ("thresholds", "intervals") and training.shape[1] != 1:
            raise ValueError(f"{model} take one feature, not {training.shape[1]}. Use stumps.")
        if model == "halfspaces":
            what += f" with a margin of {check_number('margin', margin, 1e-5, 1):g} on every row"
            kind, (predicted, fields) = flip.HalfspaceSpace, flip.halfspace_fields(*problem, margin)
        elif model == "intervals":
            kind, (predicted, fields) = cuts.IntervalSpace, cuts.interval_fields(*problem)
        else:
            kind = cuts.StumpSpace
            predicted, fields = cuts.stump_fields(*problem, model == "stumps")
    return kind(
        prediction=classes[predicted.astype(int)], assumption=assumption_of(what, errors), **fields
    )
