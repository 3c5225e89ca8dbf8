"""What differs between two views of one place: framing, optics, light and the frame's edge."""

import numpy as np

from uav_matcher.features.patches import PATCH_PX, fill_holes, patch_axes

_RAMP = np.linspace(-1, 1, PATCH_PX, dtype=np.float32)


def jitter(
    xy_px: np.ndarray, axes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One view's error in position, scale, angle and tilt. A pair differs by √2 times as much."""
    count = len(xy_px)
    shift = axes @ rng.normal(0, 0.9, (count, 2, 1))
    side = PATCH_PX * np.exp(rng.normal(0, 0.085, count))
    similarity = patch_axes(side, rng.normal(0, np.radians(6), count))
    stretch, shear = rng.normal(0, 0.035, (2, count))
    tilt = np.array([[1 + stretch, shear], [shear, 1 - stretch]]).transpose(2, 0, 1)
    return xy_px + shift[:, :, 0], axes @ similarity @ tilt


def degrade(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each patch (n, 32, 32) its own tone curve, shading, blur, noise and missing side."""
    count = len(patches)

    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

    def sometimes(share: float) -> np.ndarray:
        return uniform(0, 1) < share

    darkest = patches.min(axis=(1, 2), keepdims=True)
    tones = (patches - darkest) / (patches.max(axis=(1, 2), keepdims=True) - darkest + 1)
    tones = (tones + 0.01) ** np.exp(uniform(-0.6, 0.6))
    # Seasons and sensors reorder the grey levels, which no gamma does.
    tones += sometimes(0.4) * uniform(0, 0.2) * np.sin(uniform(3, 10) * tones + uniform(0, 6.3))
    tones = np.where(sometimes(0.01), 1 - tones, tones)
    tones *= 1 + uniform(0, 0.25) * _smooth_fields(count, rng)
    tones += uniform(0, 0.08) * _smooth_fields(count, rng)
    blur_px = 0.2 + sometimes(0.5) * uniform(0, 1.1)
    down, across = (_blur_matrices(blur_px * uniform(0.7, 1.4)) for _ in range(2))
    tones = down @ tones @ across.transpose(0, 2, 1)
    tones += uniform(0, 0.03) * rng.standard_normal(tones.shape, dtype=np.float32)
    edge_angle = uniform(0, 2 * np.pi)
    outward = np.cos(edge_angle) * _RAMP + np.sin(edge_angle) * _RAMP[:, None]
    tones[sometimes(0.2) & (outward > uniform(0.2, 1))] = np.nan
    return fill_holes(tones)


def _smooth_fields(count: int, rng: np.random.Generator) -> np.ndarray:
    bumps = np.exp(-(((_RAMP[:, None] - np.linspace(-1, 1, 4, dtype=np.float32)) / 0.45) ** 2))
    return bumps @ rng.standard_normal((count, 4, 4), dtype=np.float32) @ bumps.T


def _blur_matrices(sigma_px: np.ndarray) -> np.ndarray:
    index = np.arange(PATCH_PX, dtype=np.float32)
    # The floor keeps denormal numbers, which are slow, out of the products.
    weights = np.exp(np.maximum(-0.5 * ((index - index[:, None]) / sigma_px) ** 2, -20))
    return weights / weights.sum(axis=2, keepdims=True)
