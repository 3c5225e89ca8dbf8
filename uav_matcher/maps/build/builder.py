"""Imagery, and optionally terrain, to a map file."""

import hashlib
import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.features.sessions import model_path, with_model_names
from uav_matcher.files import Paths, as_paths, check_output, read_bytes
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.maps.build.area import Area
from uav_matcher.maps.build.imagery import Imagery, level_greys, open_imagery
from uav_matcher.maps.build.raster import Raster, assign_tiles, joint_bounds_m
from uav_matcher.maps.build.terrain import Terrain
from uav_matcher.maps.build.tiles import MARGIN_PX, TileJob
from uav_matcher.maps.build.workers import workers
from uav_matcher.maps.format import FORMAT_VERSION, ORIENTED, Header, landmark_dtype
from uav_matcher.maps.index import Indexer
from uav_matcher.maps.writer import writing_map

MAX_SIDE_M = 200_000
MAX_TILES = 100_000

_FEWEST_LANDMARKS = 20

_log = logging.getLogger(__name__)


def build_map(
    imagery: Paths,
    output: Path | str,
    settings: Settings | None = None,
    dem: Paths | None = None,
    *,
    area: Area | None = None,
    crs: str | None = None,
    dem_unit: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Write a map of georeferenced files or folders; where they overlap, the first wins.

    After an interruption, the same call goes on where it stopped.
    """
    settings, output = settings or Settings(), Path(output)
    paths, dems = as_paths(imagery), as_paths(dem)
    terrain = Terrain(dems, crs, area, dem_unit) if dems else None
    rasters = open_imagery(paths, crs, area, dems)
    check_output(output, ".uavmap")
    model_file = model_path(settings.descriptor.model)
    header = _header(rasters, area, settings, terrain is not None)
    too_many = f"the map would exceed {MAX_TILES:,} tiles; give an area, or raise map.pixel_m"
    sources = assign_tiles(
        rasters, header.origin, header.pixel_m, MARGIN_PX, MAX_TILES, too_many, area
    )
    level_greys(rasters)
    job = TileJob(header, read_bytes(model_file), replace(settings.runtime, threads=1), terrain)
    plan = _fingerprint(
        job, [*rasters, *(terrain.files if terrain else [])], dem_unit, list(sources)
    )

    indexer = Indexer(job.model, settings.descriptor.dense_model, settings.runtime)
    with workers(settings.runtime.threads, scheduler) as pool:
        # Now, so that a bad model shows before anything is written.
        if not scheduler:
            _ = job.extractor
        with writing_map(output, plan, header, indexer) as writer:
            built = writer.built
            tasks = [task for task in sources.items() if task[0] not in built]
            if built:
                _log.warning("Resuming: %d of %d tiles are built", len(built), len(sources))
            progress = tqdm(tasks, "Building", unit="tile")
            with closing(pool.results(job.run, tasks)) as results:
                for (tile, _), result in zip(progress, results, strict=True):
                    writer.add(tile, result)
            size = landmark_dtype(header.descriptor.code).itemsize
            if writer.bytes_in(ORIENTED) < _FEWEST_LANDMARKS * size:
                writer.discarded = True
                under = f" where {terrain.name} has heights" if terrain else ""
                raise InputError(f"{paths[0]}: has no features to match{under}")
            if terrain and (share := writer.unheighted_share) > 0.005:
                _log.warning(
                    "%s has no heights for %.0f %% of the imagery, which is left out",
                    terrain.name,
                    100 * share,
                )


def _header(
    rasters: list[Imagery], area: Area | None, settings: Settings, has_terrain: bool
) -> Header:
    origin = rasters[0].centre
    west, south, east, north = joint_bounds_m(rasters, origin)
    if not max(east - west, north - south) <= MAX_SIDE_M:
        raise InputError(
            f"{rasters[0].path}: the imagery spans more than {MAX_SIDE_M // 1000} km; "
            f"check its CRS, or give {'a smaller' if area else 'an'} area"
        )
    if len(rasters) > 1:
        origin = LocalFrame(*origin.to_lat_lon((west + east) / 2, (south + north) / 2))
    return Header(
        origin=origin,
        pixel_m=round(max(settings.map.pixel_m, min(raster.pixel_m for raster in rasters)), 3),
        bounds_m=joint_bounds_m(rasters, origin),
        georeference_sigma_m=settings.map.georeference_sigma_m,
        has_terrain=has_terrain,
        # Names only: a map gets passed around, and its maker's folders are not its business.
        descriptor=with_model_names(settings.descriptor),
        sources=tuple(raster.path.name for raster in rasters),
    )


def _fingerprint(job: TileJob, rasters: list[Raster], *choices: object) -> str:
    facts = [FORMAT_VERSION, job.header, choices, *(raster.identity for raster in rasters)]
    return hashlib.sha256(job.model + repr(facts).encode(errors="replace")).hexdigest()
