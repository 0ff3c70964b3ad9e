import numpy as np
from scipy.optimize import linprog

from holderjax import abstain


def optimum(losses, cost):
    """min over a of max over rows of `losses` of mean(cost a + (1 - a) loss), by HiGHS."""
    losses = np.asarray(losses, float)
    count = losses.shape[1]
    rows = np.c_[(cost - losses) / count, -np.ones(len(losses))]
    return linprog(
        np.eye(count + 1)[-1], rows, -losses.mean(1), bounds=[(0, 1)] * count + [(0, None)]
    ).fun


def worst_case(losses, chosen, cost):
    return np.mean(cost * chosen + (1 - chosen * 1.0) * losses, axis=1).max()


def space_of(losses):
    """A space with these loss vectors, and the predictor's own zeros."""
    table = np.vstack([0 * losses[:1], losses])
    return abstain.table_space(np.zeros((len(table), 1)), [0], table, loss="absolute")


def assert_sound(plan, losses, cost, slack=1e-9):
    """Every claim of a plan, against all the loss vectors of its space."""
    best = optimum(losses, cost)
    assert plan.lower - slack <= best <= plan.upper + slack
    assert plan.bound - plan.gap <= best + slack
    assert worst_case(losses, plan.probability, cost) <= plan.upper + slack
    assert worst_case(losses, plan.abstain, cost) <= plan.bound + slack <= cost + slack
