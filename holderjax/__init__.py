"""The least steep extension of scattered samples in any metric space, exactly and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holderjax import abstain as abstain
    from holderjax import learn as learn
    from holderjax import plot as plot
    from holderjax import theory as theory
    from holderjax.abstaining import AbstainingRegressor as AbstainingRegressor
    from holderjax.engine.results import Evaluation as Evaluation
    from holderjax.engine.samples import DuplicateWarning as DuplicateWarning
    from holderjax.engine.samples import ScaleWarning as ScaleWarning
    from holderjax.extension import Extension as Extension
    from holderjax.extension import extend as extend
    from holderjax.extension import pmse as pmse
    from holderjax.gridding import labelled_grid as labelled_grid
    from holderjax.io.models import load as load
    from holderjax.io.models import save as save
    from holderjax.nets import Covering as Covering
    from holderjax.nets import covering_numbers as covering_numbers
    from holderjax.nets import net as net
    from holderjax.nets import voronoi as voronoi
    from holderjax.pairwise import pairwise_pmse as pairwise_pmse
    from holderjax.pairwise import pairwise_ratios as pairwise_ratios
    from holderjax.pairwise import pairwise_values as pairwise_values
    from holderjax.regressor import HolderRegressor as HolderRegressor
    from holderjax.roughness import Smoothness as Smoothness
    from holderjax.roughness import residuals as residuals
    from holderjax.roughness import slopes as slopes
    from holderjax.roughness import smoothness as smoothness
    from holderjax.validation import validate as validate

__version__ = "0.5.0"
# Each name loads on first use, so that `holderjax --help` does not wait for JAX.
_PACKAGES = ("abstain", "learn", "plot", "theory")
_NAMES = {
    "abstaining": ("AbstainingRegressor",),
    "engine.results": ("Evaluation",),
    "engine.samples": ("DuplicateWarning", "ScaleWarning"),
    "extension": ("Extension", "extend", "pmse"),
    "gridding": ("labelled_grid",),
    "io.models": ("load", "save"),
    "nets": ("Covering", "covering_numbers", "net", "voronoi"),
    "pairwise": ("pairwise_pmse", "pairwise_ratios", "pairwise_values"),
    "regressor": ("HolderRegressor",),
    "roughness": ("Smoothness", "residuals", "slopes", "smoothness"),
    "validation": ("validate",),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted([*_PACKAGES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
