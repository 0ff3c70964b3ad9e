"""The least steep extension of scattered samples in any metric space, exactly and fast."""

from holderjax.engine.results import Evaluation
from holderjax.engine.samples import DuplicateWarning, ScaleWarning
from holderjax.extension import Extension, extend, pmse
from holderjax.pairwise import pairwise_pmse, pairwise_ratios, pairwise_values

__version__ = "0.1.0"
__all__ = [
    "DuplicateWarning",
    "Evaluation",
    "Extension",
    "ScaleWarning",
    "extend",
    "pairwise_pmse",
    "pairwise_ratios",
    "pairwise_values",
    "pmse",
]
