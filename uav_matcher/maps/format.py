"""The `.uavmap` file: checksummed blobs in SQLite. docs/map-format.md is its specification."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from uav_matcher.config import DescriptorSettings, Settings
from uav_matcher.errors import InputError
from uav_matcher.features.cells import CELL_PX, has_data
from uav_matcher.features.quantise import CODE_BYTES
from uav_matcher.files import decode_grey
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.maps.grid import TILE_PX, Bounds, Tile

FORMAT_VERSION = 2
# A larger map would take seconds to read through, so its parts are checked as they are used.
_CHECKED_ON_OPENING_BYTES = 100 * 10**6
APPLICATION_ID = int.from_bytes(b"UAVM", "big")

# Layers. The first three have one blob, at tile (0, 0).
HEADER, MODEL, DENSE_NETWORK = "header", "model", "dense_model"
PICTURE, MASK, TERRAIN = "picture", "mask", "terrain"
ORIENTED, LOOKALIKES = "oriented", "lookalikes"
# The dense codes. Level n has a pixel of 2ⁿ of the map's, and tiles of its own.
CODE_LAYERS = tuple(f"codes_{level}" for level in range(7))

# A tile's terrain is one height per square of this many pixels.
TERRAIN_STEP_PX = 4
_TERRAIN_SIDE = TILE_PX // TERRAIN_STEP_PX
# A tile has one record of lookalikes per square of this many pixels: the way east and north to the
# ground that is most like it, and how like, from 0 for chance to 1 for a copy.
LOOKALIKE_STEP_PX = 128


@dataclass(frozen=True)
class Header:
    origin: LocalFrame
    pixel_m: float
    bounds_m: Bounds
    georeference_sigma_m: float
    has_terrain: bool
    descriptor: DescriptorSettings
    sources: tuple[str, ...]


def landmark_dtype(code: str) -> np.dtype:
    """East, north and up; the keypoint's size; its angle, clockwise from east; and its code."""
    return np.dtype(
        [
            ("point_m", "<f4", 3),
            ("size_m", "<f4"),
            ("angle_rad", "<f4"),
            ("code", "u1", CODE_BYTES[code]),
        ]
    )


def encode_picture(picture: np.ndarray) -> dict[str, bytes]:
    """The layers of a tile's grey picture, which is 0 to 255 with NaN for no data."""
    valid = np.isfinite(picture)
    grey = np.where(valid, picture, picture[valid].mean()).round().astype(np.uint8)
    layers = {PICTURE: cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()}
    if not valid.all():
        layers[MASK] = cv2.imencode(".png", valid.astype(np.uint8) * 255)[1].tobytes()
    return layers


def decode_picture(picture: bytes, mask: bytes | None) -> np.ndarray:
    grey = decode_grey(picture, "a map's picture").astype(np.float32)
    if mask is not None:
        grey[decode_grey(mask, "a map's mask") == 0] = np.nan
    return grey


def encode_terrain(heights_m: np.ndarray) -> bytes:
    return heights_m.astype("<f4").tobytes()


def decode_terrain(terrain: bytes) -> np.ndarray:
    return np.frombuffer(terrain, "<f4").reshape(_TERRAIN_SIDE, _TERRAIN_SIDE)


def encode_lookalikes(records: np.ndarray) -> bytes:
    return records.astype("<f4").tobytes()


def decode_lookalikes(lookalikes: bytes) -> np.ndarray:
    return np.frombuffer(lookalikes, "<f4").reshape(TILE_PX // LOOKALIKE_STEP_PX, -1, 3)


def encode_codes(codes: np.ndarray) -> bytes:
    # Codes themselves hardly compress, but a tile at the map's edge is mostly zeros.
    return zlib.compress(codes.tobytes(), 0 if has_data(codes).mean() > 0.9 else 1)


def decode_codes(codes: bytes) -> np.ndarray:
    side = TILE_PX // CELL_PX
    return np.frombuffer(zlib.decompress(codes), np.uint8).reshape(side, side, -1)


def checksum(layer: str, tile: Tile, data: bytes) -> int:
    # With the key inside, a sound blob at a damaged place fails too.
    return zlib.crc32(data, zlib.crc32(f"{layer} {tile[0]} {tile[1]}".encode()))


class Blobs:
    """A map's table, finished or not. Every blob is checked as it is read."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database
        with _reading(path):
            rows = database.execute("SELECT layer, tile_column, tile_row, length(data) FROM blobs")
            self.sizes = {(layer, (column, row)): size for layer, column, row, size in rows}

    def get(self, layer: str, tile: Tile) -> bytes:
        query = "SELECT crc32, data FROM blobs WHERE layer = ? AND tile_column = ? AND tile_row = ?"
        with _reading(self.path):
            crc32, data = self._database.execute(query, (layer, *tile)).fetchone() or (0, None)
        if not isinstance(data, bytes) or crc32 != checksum(layer, tile, data):
            raise InputError(f"{self.path}: damaged: {layer!r} at tile {tile} fails its checksum")
        return data


class MapFile(Blobs):
    """A finished map. `thorough` checks every blob now."""

    def __init__(self, path: Path, thorough: bool = False) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        with _reading(path):
            # The node opens a map on one thread and then uses it on another.
            uri = f"{path.resolve().as_uri()}?mode=ro"
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            self.format_version = self._checked_version()
        super().__init__(path, self._database)
        if thorough or path.stat().st_size < _CHECKED_ON_OPENING_BYTES:
            for key in self.sizes:
                self.get(*key)
        entries = json.loads(self.get(HEADER, (0, 0)))
        if entries["blobs"] != len(self.sizes):
            raise InputError(f"{path}: damaged: parts of it are missing")
        self.header = Header(
            origin=LocalFrame(**entries["origin"]),
            pixel_m=entries["pixel_m"],
            bounds_m=tuple(entries["bounds_m"]),
            georeference_sigma_m=entries["georeference_sigma_m"],
            has_terrain=entries["has_terrain"],
            descriptor=Settings.from_tree(
                {"descriptor": entries["descriptor"]}, str(path)
            ).descriptor,
            sources=tuple(entries["sources"]),
        )

    def _checked_version(self) -> int:
        if self._database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{self.path}: not a finished map; make one with `build-map`")
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: map format {version} is newer than the {FORMAT_VERSION} that this "
                "uav_matcher reads; upgrade uav_matcher"
            )
        return int(version)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InputError(f"{path}: damaged, or not a map: {error}") from error
