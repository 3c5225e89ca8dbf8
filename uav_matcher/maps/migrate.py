"""A map of an earlier format, to one of today's. The original is only ever read."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from uav_matcher.config import DENSE_MODEL, RuntimeSettings
from uav_matcher.errors import InputError
from uav_matcher.features.sessions import model_path
from uav_matcher.files import check_output
from uav_matcher.maps.format import FORMAT_VERSION, MASK, ORIENTED, PICTURE, TERRAIN
from uav_matcher.maps.index import Indexer
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.maps.writer import BuiltTile, writing_map

# Format 1 also has a grid of patch codes, in whose place the dense codes are made from the picture.
_KEPT_LAYERS = (PICTURE, MASK, TERRAIN, ORIENTED)

_log = logging.getLogger(__name__)


def opened(path: Path | str, runtime: RuntimeSettings) -> ReferenceMap:
    """The map at `path` in today's format, through a temporary copy if it has an earlier one."""
    reference = ReferenceMap(path)
    if reference.format_version == FORMAT_VERSION:
        return reference
    _log.warning("%s: converting from an earlier format; `migrate` does that once for all", path)
    with tempfile.TemporaryDirectory() as folder:
        migrate(reference, Path(folder, "migrated.uavmap"), runtime)
        # An open file outlives its name, so nothing is left behind, however the process ends.
        migrated = ReferenceMap(Path(folder, "migrated.uavmap"))
    migrated.path = reference.path
    return migrated


def migrate(old: ReferenceMap, output: Path, runtime: RuntimeSettings) -> None:
    if old.format_version == FORMAT_VERSION:
        raise InputError(f"{old.path}: has format {FORMAT_VERSION} already")
    check_output(output, ".uavmap")
    if output.exists() and output.samefile(old.path):
        raise InputError(f"{output}: is the original, which is kept; name another file")
    descriptor = replace(old.header.descriptor, dense_model=model_path(DENSE_MODEL).name)
    header, indexer = replace(old.header, descriptor=descriptor), Indexer(old.model, "", runtime)
    with writing_map(output, "", header, indexer) as writer:
        for tile in sorted({tile for layer, tile in old.blobs.sizes if layer in _KEPT_LAYERS}):
            present = (layer for layer in _KEPT_LAYERS if (layer, tile) in old.blobs.sizes)
            writer.add(tile, BuiltTile({layer: old.blobs.get(layer, tile) for layer in present}))
