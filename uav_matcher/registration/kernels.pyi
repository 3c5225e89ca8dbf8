import numpy as np

from uav_matcher.geometry.camera import Camera

BLOCK_PX: int
SHIFT_COUNT: int

def linearise(
    pose: np.ndarray, rays: np.ndarray, points_m: np.ndarray, with_jacobian: bool = True
) -> tuple[np.ndarray, np.ndarray]: ...
def accumulate(
    jacobian: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> None: ...
def rays_to(pose: np.ndarray, points_m: np.ndarray) -> np.ndarray: ...
def local_scores(volume: np.ndarray, valid: np.ndarray, corners: np.ndarray) -> np.ndarray: ...
def newton_step(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray: ...
def render(
    frame: np.ndarray,
    camera: Camera,
    pose: np.ndarray,
    west_m: float,
    north_m: float,
    pixel_m: float,
    heights_m: np.ndarray,
    most_run: float,
) -> np.ndarray: ...
def channels(image: np.ndarray) -> np.ndarray: ...
def correlation_paths() -> list[str]: ...
def correlate(
    seen: np.ndarray, mapped: np.ndarray, corners: np.ndarray, path: str | None = None
) -> np.ndarray: ...
def scores_to_odds(scores: np.ndarray, gains: np.ndarray, unchanged: float) -> None: ...
def shifted_sum(surfaces: np.ndarray, steps: np.ndarray) -> np.ndarray: ...
def block_derivatives(
    odds: np.ndarray,
    residuals_m: np.ndarray,
    slack_px: np.ndarray,
    robust_scale: float,
    pixel_m: float,
    weight: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
