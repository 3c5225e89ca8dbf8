"""Built tiles, to a map file. The partial file survives an interruption, so a build can resume."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from uav_matcher.errors import InputError
from uav_matcher.maps.format import (
    APPLICATION_ID,
    FORMAT_VERSION,
    HEADER,
    Blobs,
    Header,
    checksum,
)
from uav_matcher.maps.grid import Tile
from uav_matcher.maps.index import Indexer
from uav_matcher.maps.reader import MapLayers

_TABLES = """
    CREATE TABLE IF NOT EXISTS blobs (layer TEXT, tile_column INTEGER, tile_row INTEGER,
        crc32 INTEGER, data BLOB, PRIMARY KEY (layer, tile_column, tile_row));
    CREATE TABLE IF NOT EXISTS built (plan TEXT, tile_column INTEGER, tile_row INTEGER,
        pixels INTEGER, unheighted_pixels INTEGER);
"""


@dataclass(frozen=True)
class BuiltTile:
    layers: dict[str, bytes]
    # Of imagery, and of that left out for want of a height.
    pixels: int = 0
    unheighted_pixels: int = 0


class MapWriter:
    """`plan` names all that the tiles depend on. Those of another plan, or none, are dropped."""

    def __init__(self, database: sqlite3.Connection, plan: str) -> None:
        self._database, self._plan = database, plan
        self.discarded = False
        # The lock is held to the end, which keeps a second build of the same map out.
        database.executescript(
            f"PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; {_TABLES} COMMIT"
        )
        if not (plan and database.execute("SELECT 1 FROM built WHERE plan = ?", [plan]).fetchone()):
            database.executescript(
                "DELETE FROM blobs; DELETE FROM built; PRAGMA application_id = 0; VACUUM"
            )

    @property
    def built(self) -> set[Tile]:
        return set(self._database.execute("SELECT tile_column, tile_row FROM built"))

    @property
    def unheighted_share(self) -> float:
        query = "SELECT total(unheighted_pixels) / max(total(pixels), 1) FROM built"
        return float(self._database.execute(query).fetchone()[0])

    def bytes_in(self, layer: str) -> int:
        query = "SELECT total(length(data)) FROM blobs WHERE layer = ?"
        return int(self._database.execute(query, [layer]).fetchone()[0])

    def add(self, tile: Tile, built: BuiltTile) -> None:
        with self._database:
            for layer, data in built.layers.items():
                self._put(layer, tile, data)
            row = (self._plan, *tile, built.pixels, built.unheighted_pixels)
            self._database.execute("INSERT INTO built VALUES (?, ?, ?, ?, ?)", row)

    def finish(self, path: Path, header: Header, indexer: Indexer) -> None:
        """The signature is written last, so the scratch file never passes for a map."""
        with self._database as database:
            for blob in indexer.blobs(lambda: MapLayers(Blobs(path, database), header)):
                self._put(*blob)
            (count,) = database.execute("SELECT count(*) FROM blobs").fetchone()
            self._put(HEADER, (0, 0), json.dumps({**asdict(header), "blobs": count + 1}).encode())
            database.execute("DROP TABLE built")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")

    def _put(self, layer: str, tile: Tile, data: bytes) -> None:
        row = (layer, *tile, checksum(layer, tile, data), data)
        self._database.execute("INSERT INTO blobs VALUES (?, ?, ?, ?, ?)", row)


@contextmanager
def writing_map(path: Path, plan: str, header: Header, indexer: Indexer) -> Iterator[MapWriter]:
    """The map takes the place of `path` if the block ends well. Otherwise its tiles are kept."""
    partial, writer = path.with_name(f"{path.name}.partial"), None
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(partial, timeout=0)) as database:
            yield (writer := MapWriter(database, plan))
            writer.finish(partial, header, indexer)
        partial.replace(path)
    except sqlite3.Error as error:
        cause = "another build is writing it" if "locked" in str(error) else f"{partial}: {error}"
        raise InputError(f"{path}: cannot write the map: {cause}") from error
    finally:
        if writer and writer.discarded:
            partial.unlink()
