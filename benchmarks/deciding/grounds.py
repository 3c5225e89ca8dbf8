"""Each source of aerial imagery, to one ground: a map, and the same place on another date."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from uav_matcher import Settings, build_map
from uav_matcher.config import RuntimeSettings
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.simulation.ground import Ground
from uav_matcher.simulation.landscape import LANDSCAPE_PIXEL_M, draw_landscape, smooth_noise
from uav_matcher.training.augment import CROP_EFFECTS, degrade, frame_edge
from uav_matcher.training.sites import Sites

PIXEL_M, ORIGIN = 0.5, LocalFrame(47.0, 8.0)
_SIDE_PX, _TILE_PX = 1536, 128
_MEAN, _DEVIATION = 128, 40
# About a third of the other date shows unrelated ground, in areas about the size of a view.
_CHANGED_ABOVE, _CHANGE_PX = 0.4, 170
# All its pairs show one ground, at too coarse a pixel for that to be detected.
_REPEATED = "naip_dakota_5m"
_EFFECTS = {effect: share for effect, share in CROP_EFFECTS.items() if effect is not frame_edge}


@dataclass(frozen=True)
class Source:
    """A folder of imagery, or the seed of a simulated landscape. Its files go in `folder`."""

    name: str
    imagery: Path | int
    folder: Path

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"

    def prepare(self) -> None:
        """Keeps what is there already."""
        if not self.file(".npy").exists():
            np.save(self.file(".npy"), _dates(self.imagery))
        if not self.file(".uavmap").exists():
            first = np.load(self.file(".npy"))[0]
            Ground(np.dstack([first] * 3), PIXEL_M, ORIGIN).write_geotiff(self.file(".tif"))
            settings = Settings(runtime=RuntimeSettings(threads=1))
            build_map(self.file(".tif"), self.file(".uavmap"), settings)

    def flown(self, other: "Source", rng: np.random.Generator) -> np.ndarray:
        """The second date, with parts of it replaced by the other source's ground."""
        first, second = np.load(self.file(".npy"))
        # A drone's camera differs from a map's more than two surveys do.
        for _ in range(2 if np.array_equal(first, second) else 1):
            second = _degraded(second, rng)
        filler = np.load(other.file(".npy"))[0]
        filler = np.pad(filler, [(0, side) for side in second.shape], mode="wrap")
        changed = (4 * (smooth_noise(second.shape, _CHANGE_PX, rng) - _CHANGED_ABOVE)).clip(0, 1)
        return changed * filler[: len(second), : second.shape[1]] + (1 - changed) * second


def sources(imagery: Path, seed: int, folder: Path) -> list[Source]:
    """Of `pairs/` and `single/` under `imagery`, and one simulated landscape."""
    found = sorted(path for path in imagery.glob("*/*") if path.is_dir() and path.name != _REPEATED)
    named = [Source(f"{path.parent.name}-{path.name}", path, folder) for path in found]
    return [*named, Source(f"simulated-{seed}", seed, folder)]


def _dates(imagery: Path | int) -> np.ndarray:
    if isinstance(imagery, Path):
        return _mosaic(Sites.read(imagery))
    side_m, shrink = _SIDE_PX * PIXEL_M, LANDSCAPE_PIXEL_M / PIXEL_M
    drawn = (draw_landscape(side_m, side_m, imagery, date) for date in (0, 1))
    greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in drawn)
    return np.array(
        [cv2.resize(grey, None, None, shrink, shrink, cv2.INTER_AREA) for grey in greys]
    )


def _mosaic(sites: Sites) -> np.ndarray:
    """Two dates (2, height, width) of sites that share no ground, laid side by side in rows."""
    taken: list[int] = []
    rows, row = [], []
    for index in np.random.default_rng(0).permutation(len(sites.sites)):
        if sites.overlap[index, taken].any():
            continue
        taken.append(index)
        dates = np.array([sites.sites[index].pyramids[date][0] for date in (0, -1)], np.float32)
        row.append(_like(dates, _MEAN, _DEVIATION))
        if sum(site.shape[2] for site in row) >= _SIDE_PX:
            rows, row = [*rows, row], []
    bands = [_joined(row, 2) for row in rows or [row]]
    return _joined(bands, 1)[:, :_SIDE_PX, :_SIDE_PX].clip(1, 254).astype(np.uint8)


def _joined(parts: list[np.ndarray], axis: int) -> np.ndarray:
    """Each is cut to the narrowest."""
    across = min(part.shape[3 - axis] for part in parts)
    return np.concatenate([part.take(range(across), 3 - axis) for part in parts], axis)


def _like(
    images: np.ndarray, mean: np.ndarray | float, deviation: np.ndarray | float
) -> np.ndarray:
    """With another mean and standard deviation, so that their seams are no landmarks."""
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    return mean + centred * deviation / (centred.std(axis=(1, 2), keepdims=True) + 1e-6)


def _degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With the changes that training makes, tile by tile."""
    padded = np.pad(image, [(0, -side % _TILE_PX) for side in image.shape], mode="reflect")
    grid = padded.reshape(-1, _TILE_PX, padded.shape[1] // _TILE_PX, _TILE_PX).swapaxes(1, 2)
    tiles = grid.reshape(-1, _TILE_PX, _TILE_PX).astype(np.float32)
    tones = (summary(tiles, axis=(1, 2), keepdims=True) for summary in (np.mean, np.std))
    changed = _like(degrade(tiles, rng, _EFFECTS), *tones)
    whole = changed.reshape(grid.shape).swapaxes(1, 2).reshape(padded.shape)
    return whole[: len(image), : image.shape[1]]
