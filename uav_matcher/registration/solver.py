"""Camera rays and the ground points that they should hit, to a pose and its covariance.

docs/method.md writes down the cost that is minimised.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from uav_matcher.registration import kernels
from uav_matcher.registration.pose import PARAMETERS, SLOPE, STRETCH, Pose
from uav_matcher.registration.priors import PosePrior

_MOST_STEPS = 8
# A step's squared length in sigmas at which a stage ends.
_CONVERGED = 0.1


class Equations(NamedTuple):
    """A cost, with its gradient and Hessian."""

    cost: float
    gradient: np.ndarray
    hessian: np.ndarray


class Factor(Protocol):
    """Camera rays (n, 3), map points (n, 3) near which they should hit, and the residuals' cost."""

    @property
    def rays(self) -> np.ndarray: ...

    @property
    def points_m(self) -> np.ndarray: ...

    def derivatives(self, residuals_m: np.ndarray, robust_scale: float) -> Equations:
        """By the residuals: (n, 2) and (n, 2, 2). `robust_scale` widens the loss."""


@dataclass(frozen=True)
class Posterior:
    """Near a pose: each component's probability and mean, and each kind's covariance."""

    weights: np.ndarray
    means: np.ndarray
    kinds: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, pose: Pose, equations: Equations, prior: PosePrior) -> "Posterior":
        """By Laplace's approximation, from the measurements' gradient and Hessian at the pose."""
        at, (_, gradient, hessian), kinds = pose.parameters[:PARAMETERS], equations, prior.kinds
        # In the prior's sigmas, every kind's system is well conditioned.
        scales = prior.sigmas[:, None] * prior.sigmas[:, :, None]
        hessians, sigmas = hessian * scales + np.eye(PARAMETERS), prior.sigmas[kinds]
        inverses, log_determinants = np.linalg.inv(hessians), np.linalg.slogdet(hessians)[1]
        expected = prior.means(at[SLOPE])
        offsets = (at - expected) / sigmas
        gradients = gradient * sigmas + offsets
        steps = -(inverses[kinds] @ gradients[..., None])[..., 0]
        costs = (offsets**2 + gradients * steps).sum(axis=1) + log_determinants[kinds]
        means = at + steps * sigmas
        # The pose's own model foreshortens the slope, so that share of the stretch is not added.
        means[:, STRETCH] -= expected[:, STRETCH]
        return cls(softmax(prior.log_weights - costs / 2), means, kinds, inverses * scales)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance over all components."""
        mean, scatter = mean_and_scatter(self.weights, self.means)
        return mean, scatter + np.tensordot(
            np.bincount(self.kinds, self.weights), self.covariances, 1
        )


def mean_and_scatter(weights: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights add up to 1."""
    apart = means - (mean := weights @ means)
    return mean, apart.T @ (weights[:, None] * apart)


def fit_pose(
    pose: Pose, factors: Sequence[Factor], prior: PosePrior, robust_scales: Sequence[float]
) -> Pose:
    """Gauss-Newton with graduated non-convexity: one stage for each robust scale.

    Wide peaks cannot tell the prior's components apart, so those stages take one Gaussian with the
    spread of them all. At a scale of 1, the most probable component takes over.
    """

    def equations(
        values: np.ndarray, scale: float, mean: np.ndarray, sigmas: np.ndarray
    ) -> Equations:
        cost, gradient, hessian = measured(np.append(values, pose.ground_m), factors, scale)
        offsets = (values - mean) / sigmas
        return Equations(
            cost + offsets @ offsets / 2, gradient + offsets / sigmas, hessian + np.diag(sigmas**-2)
        )

    for scale in robust_scales:
        (mean, sigmas), starts = prior.overall, [pose.parameters[:PARAMETERS]]
        if scale == 1:
            posterior = Posterior.of(pose, measured(pose.parameters, factors, scale), prior)
            best = posterior.weights.argmax()
            mean, sigmas = prior.means(prior.slopes[best])[best], prior.sigmas[prior.kinds[best]]
            starts.append(posterior.means[best])
        stage = partial(equations, scale=scale, mean=mean, sigmas=sigmas)
        pose = pose.with_parameters(gauss_newton(starts, stage))
    return pose


def measured(parameters: np.ndarray, factors: Sequence[Factor], robust_scale: float) -> Equations:
    """Of the factors alone, by the parameters."""
    cost, gradient, hessian = 0.0, np.zeros(PARAMETERS), np.zeros((PARAMETERS, PARAMETERS))
    for factor in factors:
        residuals_m, jacobian = kernels.linearise(parameters, factor.rays, factor.points_m)
        own = factor.derivatives(residuals_m, robust_scale)
        kernels.accumulate(jacobian, own.gradient, own.hessian, gradient, hessian)
        cost += own.cost
    return Equations(cost, gradient, hessian)


def gauss_newton(
    starts: list[np.ndarray], equations: Callable[[np.ndarray], Equations]
) -> np.ndarray:
    """A few steps downhill, from the start that costs least."""
    at, here = min(zip(starts, map(equations, starts), strict=True), key=lambda pair: pair[1].cost)
    length = 1.0
    for _ in range(_MOST_STEPS):
        step = kernels.newton_step(here.gradient, here.hessian)
        if (fall := -here.gradient.dot(step)) < _CONVERGED:
            return at + step
        there = equations(at + length * step)
        if not there.cost < here.cost:
            length /= 3
            continue
        at, here = at + length * step, there
        # A robust loss has only a rough Hessian. The secant corrects the next step's length.
        length *= min(fall / max(fall + there.gradient.dot(step), 1e-9), 2)
    return at
