"""Patches, to the same under other light, season, optics and compression.

Patches here are float32 tones, about 0 to 1. Each effect takes the few patches that it falls on.
"""

from collections.abc import Callable

import cv2
import numpy as np

from uav_matcher.files import decode_grey

# Shadows and shading vary over about this distance.
_FIELD_STEP_PX = 10
_LONGEST_BLUR_PX = 11
_KERNEL_Y, _KERNEL_X = np.indices((_LONGEST_BLUR_PX,) * 2, np.float32) - _LONGEST_BLUR_PX // 2

Generator = np.random.Generator
Effects = dict[Callable[[np.ndarray, Generator], np.ndarray], float]


def degrade(patches: np.ndarray, rng: Generator, effects: Effects) -> np.ndarray:
    """Give each square patch (n, side, side) its own conditions. NaN is beyond the frame's edge."""
    darkest = patches.min(axis=(1, 2), keepdims=True)
    tones = (patches - darkest) / (patches.max(axis=(1, 2), keepdims=True) - darkest + 1)
    for effect, share in effects.items():
        chosen = rng.random(len(tones)) < share
        if chosen.any():
            tones[chosen] = effect(tones[chosen], rng)
    return tones


def gamma(tones: np.ndarray, rng: Generator) -> np.ndarray:
    return (tones + 0.01) ** np.exp(_each(tones, rng, -0.6, 0.6))


def season(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """Crops and sensors reorder the grey levels, which no gamma does."""
    wave = np.sin(_each(tones, rng, 3, 10) * tones + _each(tones, rng, 0, 6.3))
    return tones + _each(tones, rng, 0, 0.2) * wave


def near_infrared(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """Plants, the broad dark areas, turn bright and keep their own texture."""
    broad = _gaussian(tones, _each(tones, rng, 0.7, 2))
    plants = _step(broad.mean(axis=(1, 2), keepdims=True) + _each(tones, rng, -0.1, 0.1) - broad)
    return tones + _each(tones, rng, 0.15, 0.6) * plants


def snow(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """Open ground, the smooth areas, turns white and loses its texture."""
    detail = np.abs(tones - _gaussian(tones, _each(tones, rng, 1, 2)))
    rough = _gaussian(detail, _each(tones, rng, 1, 2.5))
    smooth = _each(tones, rng, 0.6, 1.1) - rough / (rough.mean(axis=(1, 2), keepdims=True) + 1e-6)
    return tones + _each(tones, rng, 0.5, 0.9) * _step(smooth, 0.15) * (1 - tones)


def thermal(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """Dark things are the warm ones, so the tones invert."""
    return tones.max(axis=(1, 2), keepdims=True) - tones


def new_crops(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """Areas of one grey, such as fields, get another grey and another fine texture."""
    broad = _gaussian(tones, _each(tones, rng, 1, 3))
    level = broad.mean(axis=(1, 2), keepdims=True) + _each(tones, rng, -0.2, 0.2)
    field = _step(_each(tones, rng, 0.04, 0.15) - np.abs(broad - level), 0.02)
    other = np.rot90(tones - broad, axes=(1, 2))
    return tones + field * (broad + other + _each(tones, rng, -0.25, 0.25) - tones)


def shadows(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """A cloud's or a building's: a dark area with a definite edge."""
    shaded = _step(smooth_fields(len(tones), tones.shape[1], rng) - _each(tones, rng, 0, 1), 0.12)
    return (tones + 0.2) * (1 - _each(tones, rng, 0.2, 0.6) * shaded)


def low_sun(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """One side of each thing is lit, and the other is dark."""
    down, across = np.gradient(tones, axis=(1, 2))
    return tones + _each(tones, rng, -1, 1) * down + _each(tones, rng, -1, 1) * across


def shading(tones: np.ndarray, rng: Generator) -> np.ndarray:
    return tones * (1 + _each(tones, rng, 0, 0.25) * smooth_fields(len(tones), tones.shape[1], rng))


def haze(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """An uneven veil. The contrast that it takes lets the noise through."""
    veil = _each(tones, rng, 0, 0.5) + _each(tones, rng, 0, 0.08) * smooth_fields(
        len(tones), tones.shape[1], rng
    )
    return tones + veil * (1 - tones)


def soft_focus(tones: np.ndarray, rng: Generator) -> np.ndarray:
    return _gaussian(tones, _each(tones, rng, 0.2, 1.3))


def defocus(tones: np.ndarray, rng: Generator) -> np.ndarray:
    return _filtered(tones, _each(tones, rng, 1.5, 4) - np.hypot(_KERNEL_X, _KERNEL_Y))


def motion_blur(tones: np.ndarray, rng: Generator) -> np.ndarray:
    angle = _each(tones, rng, 0, np.pi)
    along = np.abs(np.cos(angle) * _KERNEL_X + np.sin(angle) * _KERNEL_Y)
    aside = np.abs(np.cos(angle) * _KERNEL_Y - np.sin(angle) * _KERNEL_X)
    reach = (_each(tones, rng, 2, _LONGEST_BLUR_PX) + 1) / 2
    return _filtered(tones, np.minimum(reach - along, 1 - aside))


def noise(tones: np.ndarray, rng: Generator) -> np.ndarray:
    return tones + _each(tones, rng, 0, 0.025) * rng.standard_normal(tones.shape, dtype=np.float32)


def jpeg(tones: np.ndarray, rng: Generator) -> np.ndarray:
    """The patches are compressed as one strip, in which they do not line up with the blocks."""
    side, margin = tones.shape[1], ((0, 0), (0, 3), (int(rng.integers(8)), 0))
    grey = np.pad(np.clip(32 + 160 * tones, 0, 255).astype(np.uint8), margin, mode="edge")
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 70))]
    strip = cv2.imencode(".jpg", grey.reshape(-1, grey.shape[2]), quality)[1]
    decoded = decode_grey(strip.tobytes(), "a strip of patches").reshape(grey.shape)
    return (decoded[:, :side, -side:].astype(np.float32) - 32) / 160


def frame_edge(tones: np.ndarray, rng: Generator) -> np.ndarray:
    angle = _each(tones, rng, 0, 2 * np.pi)
    ramp = np.linspace(-1, 1, tones.shape[1], dtype=np.float32)
    outward = np.cos(angle) * ramp + np.sin(angle) * ramp[:, None]
    return np.where(outward > _each(tones, rng, 0.2, 1), np.nan, tones)


# In the order that light meets them, each with the share of patches that it falls on.
EFFECTS: Effects = {
    gamma: 1.0,
    season: 0.35,
    near_infrared: 0.05,
    snow: 0.03,
    shadows: 0.06,
    low_sun: 0.15,
    shading: 0.8,
    haze: 0.4,
    soft_focus: 0.4,
    defocus: 0.04,
    motion_blur: 0.15,
    noise: 0.6,
    jpeg: 0.1,
    frame_edge: 0.2,
}
# For the dense network, whose pixel is finer than a patch's, so blur spans more of them.
CROP_EFFECTS: Effects = {
    gamma: 1.0,
    season: 0.3,
    new_crops: 0.2,
    near_infrared: 0.08,
    snow: 0.04,
    thermal: 0.08,
    shadows: 0.06,
    low_sun: 0.15,
    shading: 0.5,
    haze: 0.25,
    soft_focus: 0.45,
    defocus: 0.08,
    motion_blur: 0.15,
    noise: 0.4,
    jpeg: 0.1,
    frame_edge: 0.1,
}


def _each(tones: np.ndarray, rng: Generator, low: float, high: float) -> np.ndarray:
    return rng.uniform(low, high, (len(tones), 1, 1)).astype(np.float32)


def _step(values: np.ndarray, width: float = 0.05) -> np.ndarray:
    return (1 + np.tanh(values / width)) / 2


def smooth_fields(count: int, side_px: int, rng: Generator) -> np.ndarray:
    """(count, side, side) random surfaces, with a standard deviation of about 1."""
    knots_px = np.linspace(0, side_px - 1, side_px // _FIELD_STEP_PX + 1, dtype=np.float32)
    apart = (np.arange(side_px, dtype=np.float32)[:, None] - knots_px) / (0.7 * _FIELD_STEP_PX)
    bumps = np.exp(-np.minimum(apart**2, 20))
    return bumps @ rng.standard_normal((count, *[len(knots_px)] * 2), dtype=np.float32) @ bumps.T


def _gaussian(tones: np.ndarray, sigma_px: np.ndarray) -> np.ndarray:
    index = np.arange(tones.shape[1], dtype=np.float32)
    # The floor keeps denormal numbers, which are slow, out of the products.
    weights = np.exp(np.maximum(-0.5 * ((index - index[:, None]) / sigma_px) ** 2, -20))
    weights /= weights.sum(axis=2, keepdims=True)
    return weights @ tones @ weights.transpose(0, 2, 1)


def _filtered(tones: np.ndarray, depth_px: np.ndarray) -> np.ndarray:
    """Average each patch over a shape, given as how far inside it each kernel pixel lies."""
    kernels = np.clip(depth_px, 0, 1)
    pairs = zip(tones, kernels, strict=True)
    return np.stack([cv2.filter2D(patch, -1, kernel / kernel.sum()) for patch, kernel in pairs])
