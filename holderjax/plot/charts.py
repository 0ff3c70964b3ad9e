"""Charts: the tail of the slopes, cross-validation, and abstention against its cost."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes


def tail(axes: Axes, smoothness: Any) -> None:
    """From `hj.smoothness`: the share of samples at least as steep as t, below weak / t."""
    slopes, mean, weak = smoothness.pointwise, smoothness.mean, smoothness.weak
    ranked = np.sort(slopes[slopes > 0])[::-1]
    if len(ranked):
        ranks = np.unique(np.geomspace(1, len(ranked), 2000).round().astype(int))
        axes.loglog(ranked[ranks - 1], ranks / len(slopes), ".-", markersize=3, label="samples")
        ends = np.array([weak, ranked[0]])
        axes.loglog(ends, weak / ends, "--", label=f"weak mean {weak:.4g} / t")
        axes.tick_params("x", which="minor", labelrotation=90)  # or they overlap
        axes.axvline(mean, color="grey", linestyle=":", label=f"mean {mean:.4g}")
        axes.legend()
    axes.set(xlabel="slope t", ylabel="share of samples at least as steep", box_aspect=1)


def validation(axes: Axes, result: Any, label: str = "value") -> None:
    """From `hj.validate`: each method's RMSE, with its MAE and the coverage of its intervals."""
    for offset, scheme in ((-0.2, "random"), (0.2, "blocked")):
        scores = [score for score in result.scores if score.scheme == scheme]
        places = np.arange(len(scores)) + offset
        bars = axes.barh(
            places, [score.rmse for score in scores], 0.38, label=f"RMSE, {scheme} folds"
        )
        covered = ("" if s.coverage is None else f", covers {s.coverage:.0%}" for s in scores)
        axes.bar_label(
            bars, [f"{s.rmse:.4g}{c}" for s, c in zip(scores, covered, strict=True)], padding=3
        )
        marks = axes.plot([score.mae for score in scores], places, "k|", markersize=14)
    marks[0].set_label("MAE")
    axes.set_yticks(range(len(scores)), [score.method for score in scores])
    axes.yaxis.set_inverted(True)
    axes.margins(x=0.2)
    axes.set_xlabel(f"held-out error in {label}", parse_math=False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)


def abstention(axes: Axes, costs: Any, plans: Any, chosen: float | None = None) -> None:
    """The worst-case loss and the share declined, from a plan of `hj.abstain.mma` for each cost."""
    axes.loglog(costs, [plan.bound for plan in plans], "C0", label="worst case over the space")
    axes.plot(costs, costs, "C0:", label="always declining")
    if chosen is not None:
        axes.axvline(chosen, color="grey", linewidth=1, label="chosen cost")
    share = axes.twinx()
    share.plot(costs, [100 * plan.abstain.mean() for plan in plans], "C1")
    share.set_ylabel("rows declined (%)", color="C1")
    share.set_ylim(-2, 102)
    axes.set(xlabel="cost of declining, in units of the loss", ylabel="mean loss")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
