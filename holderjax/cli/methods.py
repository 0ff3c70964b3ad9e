"""`--method`: from samples to the function that is evaluated."""

from typing import Any

from holderjax import Extension, extend, learn
from holderjax.cli.options import LossName, MethodName
from holderjax.cli.report import say, working
from holderjax.cli.survey import Survey, naming_lines


def _exact(survey: Survey) -> tuple[Extension, dict[str, Any]]:
    return extend(survey.points, survey.values, survey.beta, survey.metric, scale=survey.scale), {}


def _relabelled(
    survey: Survey, budget: float | None, loss: Any
) -> tuple[Extension, dict[str, Any]]:
    with working(
        "Relabelling" if budget is not None else "Relabelling, and cross-validating the budget"
    ):
        fitted = learn.agnostic(
            survey.points,
            survey.values,
            budget,
            survey.beta,
            survey.metric,
            scale=survey.scale,
            loss=loss,
        )
    report, found = fitted.report, fitted.report.relabelling
    gap = found.gap / (found.objective or 1)
    say(
        f"  Budget {report.budget:.6g}: values moved by {report.error:.4g} on average, within "
        f"{gap:.2%} of the optimum"
    )
    return fitted, {
        "budget": report.budget,
        "loss": loss,
        "moved": report.error,
        "relative_gap": gap,
    }


def fit(
    survey: Survey, method: MethodName, budget: float | None, loss: LossName | None
) -> tuple[Extension, dict[str, Any]]:
    """The function, and what a summary should say of how it was made."""
    if method == MethodName.exact and (budget is not None or loss):
        raise ValueError("--budget and --loss are for noisy samples. Add --method relabel.")
    with naming_lines(survey.selection.table, survey.rows):
        if method == MethodName.exact:
            fitted, details = _exact(survey)
        else:
            fitted, details = _relabelled(survey, budget, (loss or LossName.squared).value)
    if merged := len(survey.rows) - fitted.sample_count:
        say(f"  Merged {merged:,} rows into an earlier one at the same position")
    return fitted, {
        "method": method.value,
        "samples": fitted.sample_count,
        "merged": merged,
        **details,
    }
