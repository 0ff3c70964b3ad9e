"""Learning with average Hölder smoothness: from exact labels, and from noisy ones."""

from holderjax.learn.enumeration import CoverReport, cover
from holderjax.learn.noisy import AgnosticReport, agnostic
from holderjax.learn.relabelling import ConvergenceWarning, Relabelling, relabel
from holderjax.learn.trimming import RealizableReport, realizable

__all__ = [
    "AgnosticReport",
    "ConvergenceWarning",
    "CoverReport",
    "RealizableReport",
    "Relabelling",
    "agnostic",
    "cover",
    "realizable",
    "relabel",
]
