"""Labelled candidates, to the likelihood's weights, by logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from uav_matcher.localize.likelihood import Measures

# Keeps the weights finite where true and false candidates do not overlap.
_RIDGE = 0.01


@dataclass(frozen=True)
class Sample:
    source: str
    measures: Measures
    prior_log_odds: float
    is_true: bool


def log_odds(samples: list[Sample], weights: np.ndarray) -> np.ndarray:
    return np.array([np.dot(weights, s.measures) + s.prior_log_odds for s in samples])


def fit(samples: list[Sample]) -> np.ndarray:
    measures, truths = np.array([s.measures for s in samples]), [s.is_true for s in samples]
    priors = np.array([s.prior_log_odds for s in samples])

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = measures @ weights + priors
        loss = np.sum(np.logaddexp(0, logits) - truths * logits) + _RIDGE * weights @ weights
        return loss, measures.T @ (expit(logits) - truths) + 2 * _RIDGE * weights

    # The localiser counts on patches never lowering the odds.
    bounds = [(0 if name == "patches" else None, None) for name in Measures._fields]
    return minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x
