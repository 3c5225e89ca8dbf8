"""A synthetic countryside of fields, roads, houses and trees, for the demo and the tests."""

import cv2
import numpy as np

LANDSCAPE_PIXEL_M = 0.25

_CROPS = np.array([(96, 128, 66), (150, 140, 92), (122, 98, 74), (76, 108, 62), (176, 164, 112)])
_ROOFS = np.array([(176, 92, 70), (212, 210, 204), (88, 88, 96), (150, 120, 104), (120, 140, 160)])


def draw_landscape(width_m: float, height_m: float, seed: int, date: int = 0) -> np.ndarray:
    """North-up RGB. Another `date` keeps the layout, but changes crops, sun and a few objects."""
    return draw_with_relief(width_m, height_m, seed, date)[0]


def draw_with_relief(
    width_m: float, height_m: float, seed: int, date: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Also each pixel's height in whole metres: buildings of 6 to 20, and trees of 5 to 15."""
    shape = (round(height_m / LANDSCAPE_PIXEL_M), round(width_m / LANDSCAPE_PIXEL_M))
    hectares = width_m * height_m / 10_000
    layout, season = np.random.default_rng(seed), np.random.default_rng([seed, date + 1])
    shadow_px = 9 * _direction(season.uniform(0, 2 * np.pi))

    relief_m, storeys = np.zeros(shape, np.uint8), np.random.default_rng([seed, 0])
    image = _fields(shape, round(3 * hectares) + 3, layout, season)
    roads = [_road(shape, layout) for _ in range(round(2 * np.sqrt(hectares)) + 2)]
    for road in roads:
        cv2.polylines(image, [_points(road)], False, (138, 136, 132), 20, cv2.LINE_AA)
    for _ in range(round(14 * hectares)):
        outline = _house(roads[layout.integers(len(roads))], layout)
        roof = _ROOFS[layout.integers(len(_ROOFS))]
        if season.random() > 0.05:
            cv2.fillConvexPoly(relief_m, _points(outline), [int(storeys.integers(6, 21))])
            ridge = np.r_[outline[:2], (outline[1:2] + outline[2:3]) / 2, [outline[[0, 3]].mean(0)]]
            faces = ((outline + shadow_px, roof * 0.2), (outline, roof), (ridge, roof * 0.8))
            for face, colour in faces:
                cv2.fillConvexPoly(image, _points(face), colour.tolist(), cv2.LINE_AA)
    for grove in layout.uniform(0, shape[::-1], (round(14 * hectares), 2)):
        for centre in grove + layout.normal(0, 35, (layout.integers(1, 9), 2)):
            radius = int(layout.integers(6, 20))
            if season.random() > 0.08:
                cv2.circle(relief_m, _points(centre).tolist(), radius, [radius * 3 // 4 + 1], -1)
                crown = np.array([52, 84, 46]) * season.uniform(0.8, 1.3)
                for at, colour in ((centre + shadow_px, crown * 0.45), (centre, crown)):
                    cv2.circle(
                        image, _points(at).tolist(), radius, colour.tolist(), -1, cv2.LINE_AA
                    )

    lasting = 0.07 * smooth_noise(shape, 40, layout) + 0.04 * smooth_noise(shape, 9, layout)
    passing = 0.04 * smooth_noise(shape, 25, season) + 0.04 * smooth_noise(shape, 2, season)
    return np.clip(image * (1 + lasting + passing)[:, :, None], 0, 255).astype(np.uint8), relief_m


def rolling_hills(east_m: np.ndarray, north_m: np.ndarray) -> np.ndarray:
    """Heights that span 60 m, with slopes of up to 20°."""
    swell = np.sin(east_m / 90 + 1) * np.cos(north_m / 120)
    return 300 + 22 * swell + 8 * np.sin((east_m + 2 * north_m) / 110)


def smooth_noise(shape: tuple[int, ...], grain_px: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal([side // grain_px + 2 for side in shape[:2]], dtype=np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def fractal_noise(
    shape: tuple[int, ...], grains_px: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Noise at several grains, from the coarsest, each weaker than the last."""
    layers = [smooth_noise(shape, px, rng) * (px / grains_px[0]) ** 0.8 for px in grains_px]
    return np.sum(layers, axis=0)


def _fields(
    shape: tuple[int, int], count: int, layout: np.random.Generator, season: np.random.Generator
) -> np.ndarray:
    seeds = np.ones(shape, np.uint8)
    seeds[tuple(layout.integers(0, shape, (count, 2)).T)] = 0
    _, field = cv2.distanceTransformWithLabels(
        seeds, cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    colours = _CROPS[layout.integers(len(_CROPS), size=count + 1)]
    resown = season.random((count + 1, 1)) < 0.35
    colours = np.where(resown, _CROPS[season.integers(len(_CROPS), size=count + 1)], colours)
    image = (colours * season.uniform(0.9, 1.1, (count + 1, 1))).astype(np.uint8)[field]
    hedges = cv2.morphologyEx(field.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
    image[hedges] = (64, 86, 52)
    return image


def _road(shape: tuple[int, int], layout: np.random.Generator) -> np.ndarray:
    steps = round(1.2 * max(shape) / 30)
    headings = layout.uniform(0, np.pi) + np.cumsum(layout.normal(0, 0.06, steps))
    path = np.cumsum(30 * _direction(headings), axis=0)
    return path - path[steps // 2] + layout.uniform(0.1, 0.9, 2) * shape[::-1]


def _house(road: np.ndarray, layout: np.random.Generator) -> np.ndarray:
    """The corners of a house that faces the road."""
    at = layout.integers(len(road) - 1)
    along = (road[at + 1] - road[at]) / 30
    axes = np.array([along, (-along[1], along[0])])
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * layout.uniform((14, 12), (38, 24))
    setback_px = layout.choice([-1, 1]) * layout.uniform(42, 110)
    return road[at] + (corners + np.array([0, setback_px])) @ axes


def _direction(angle_rad: np.ndarray | float) -> np.ndarray:
    return np.stack([np.cos(angle_rad), np.sin(angle_rad)], axis=-1)


def _points(xy_px: np.ndarray) -> np.ndarray:
    return np.rint(xy_px).astype(np.int32)
