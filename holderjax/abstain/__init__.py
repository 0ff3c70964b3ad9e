"""Optimal abstention on a shifted test set.

From A. Kalai and V. Kanade, "Towards optimally abstaining from prediction with OOD test examples".
"""

from holderjax.abstain import theory
from holderjax.abstain.classifiers import classifier_space
from holderjax.abstain.contract import Response, Space
from holderjax.abstain.holder import holder_space
from holderjax.abstain.linear import linear_space
from holderjax.abstain.plans import Plan, certify, mma, pointwise
from holderjax.abstain.reductions import fresh_points, frozen_rule, joint, pq_learn
from holderjax.abstain.tables import table_space
from holderjax.abstain.two_ellipsoids import Maximum, cdt

__all__ = [
    "Maximum",
    "Plan",
    "Response",
    "Space",
    "cdt",
    "certify",
    "classifier_space",
    "fresh_points",
    "frozen_rule",
    "holder_space",
    "joint",
    "linear_space",
    "mma",
    "pointwise",
    "pq_learn",
    "table_space",
    "theory",
]
