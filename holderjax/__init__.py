"""The least steep extension of scattered samples in any metric space, exactly and fast."""

from holderjax import learn, theory
from holderjax.engine.results import Evaluation
from holderjax.engine.samples import DuplicateWarning, ScaleWarning
from holderjax.extension import Extension, extend, pmse
from holderjax.nets import Covering, covering_numbers, net, voronoi
from holderjax.pairwise import pairwise_pmse, pairwise_ratios, pairwise_values
from holderjax.roughness import Smoothness, residuals, slopes, smoothness

__version__ = "0.1.0"
__all__ = [
    "Covering",
    "DuplicateWarning",
    "Evaluation",
    "Extension",
    "ScaleWarning",
    "Smoothness",
    "covering_numbers",
    "extend",
    "learn",
    "net",
    "pairwise_pmse",
    "pairwise_ratios",
    "pairwise_values",
    "pmse",
    "residuals",
    "slopes",
    "smoothness",
    "theory",
    "voronoi",
]
