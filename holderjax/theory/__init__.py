"""The constructions and bounds of Hanneke, Kontorovich and Kornowski, with their corrections.

Labels lie in [0, 1] here, as in the paper: "Near-optimal learning with average Hölder smoothness".
"""

from holderjax.theory.bounds import (
    Bound,
    agnostic_sample_size,
    bracket_entropy,
    empirical_slope_bound,
    generalisation_bound,
    held_out_bound,
    realizable_sample_size,
    slope_failure_probability,
    uniform_sample_size,
)
from holderjax.theory.bracketing import Bracket, bracket, loss_bracket
from holderjax.theory.covers import cube
from holderjax.theory.examples import StepExample, strong_example, weak_example
from holderjax.theory.hard_instances import HardInstance, hard_instance

__all__ = [
    "Bound",
    "Bracket",
    "HardInstance",
    "StepExample",
    "agnostic_sample_size",
    "bracket",
    "bracket_entropy",
    "cube",
    "empirical_slope_bound",
    "generalisation_bound",
    "hard_instance",
    "held_out_bound",
    "loss_bracket",
    "realizable_sample_size",
    "slope_failure_probability",
    "strong_example",
    "uniform_sample_size",
    "weak_example",
]
