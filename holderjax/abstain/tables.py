"""The version space of a finite class, given as a table of its predictions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import jax
import numpy as np

from holderjax.abstain.contract import POWERS, Response, Space
from holderjax.engine.checks import Array, check_choice, check_number
from holderjax.kernels.arrays import namespace
from holderjax.kernels.metrics import STATIC


def losses_between(first: Array, second: Array, loss: str) -> Array:
    if loss == "zero-one":
        return (first != second).astype(float)
    return namespace(first, second).abs(first - second) ** POWERS[loss]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, kw_only=True)
class TableSpace(Space):
    members: Array  # [member, row]: predictions, or for the 0/1 loss their codes
    losses: Array
    classes: tuple[Any, ...] = field(default=(), metadata=STATIC)  # of the codes
    loss: str = field(default="zero-one", metadata=STATIC)

    def oracle(self, probability: Array) -> Response:
        values = self.losses @ (1 - probability) / len(probability)
        return Response(self.losses[values.argmax()], values.max())

    def worst_losses(self) -> Array:
        return self.losses.max(0)

    def centred_on(self, member: int) -> "TableSpace":
        own = self.members[member]
        prediction = np.array(self.classes)[own] if self.classes else own
        losses = losses_between(self.members, own, self.loss)
        return replace(self, prediction=prediction, losses=losses)


def require_members(least: float, allowed: float) -> None:
    if least > allowed:
        raise ValueError(
            f"The version space is empty: the best function of the class has {least:g} training "
            f"errors, and {allowed:g} are allowed. If labels are noisy, pass errors={least:g} or "
            "more."
        )


def assumption_of(kind: str, errors: float) -> str:
    fits = f"at most {errors:g} training labels are wrong" if errors else "the labels are exact"
    return f"The truth is {kind}, and {fits}."


def table_space(
    on_training: Any,
    y: Any,
    on_test: Any,
    *,
    loss: Literal["zero-one", "squared", "absolute"] = "zero-one",
    errors: float = 0,
) -> Space:
    """The functions of a finite class that fit the labels. The first that fits best predicts.

    Args:
        on_training: [functions, m]: what each function gives on the training rows.
        y: Their labels.
        on_test: [functions, n]: what each gives on the test rows.
        loss: Between two predictions.
        errors: The total loss on the training rows that a member may have.
    """
    check_choice("loss", loss, ("zero-one", *POWERS))
    kind = None if loss == "zero-one" else float
    training, labels, test = (np.asarray(a, kind) for a in (on_training, y, on_test))
    if test.ndim != 2 or not test.size or training.shape != (len(test), labels.size):
        raise ValueError("Give tables [functions, m] and [functions, n], and m labels.")
    if any(a.dtype.kind == "f" and not np.isfinite(a).all() for a in (training, labels, test)):
        raise ValueError("The tables and the labels must be finite.")
    totals = losses_between(training, labels, loss).sum(1)
    require_members(totals.min(), check_number("errors", errors))
    members, classes = test[totals <= errors], ()
    if loss == "zero-one":
        names, codes = np.unique(members, return_inverse=True)
        members, classes = codes.reshape(members.shape), tuple(names.tolist())
    assumption = assumption_of("one of the table's functions", errors)
    space = TableSpace(
        prediction=None,
        members=members,
        losses=None,
        classes=classes,
        loss=loss,
        assumption=assumption,
    )
    return space.centred_on(int(totals[totals <= errors].argmin()))
