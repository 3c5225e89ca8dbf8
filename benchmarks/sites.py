"""The real flights, their maps, and altered copies of their frames, for all the benchmarks."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from uav_matcher import Camera, Frame, Localizer, Settings, build_map
from uav_matcher.config import RuntimeSettings
from uav_matcher.files import read_grey
from uav_matcher.flights.listing import Entry, read_listing

ONE_THREAD = Settings(runtime=RuntimeSettings(threads=1))
LOW_M = 40.0


@dataclass(frozen=True)
class Sites:
    flights: Path
    maps: Path

    @classmethod
    def from_arguments(cls, description: str | None) -> "Sites":
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("flights", type=Path, help="a folder with one folder per site")
        parser.add_argument("maps", type=Path, help="where maps are built, and reused if present")
        return cls(**vars(parser.parse_args()))

    def map(self, site: str) -> Path:
        path, dem = self.maps / f"{site}.uavmap", self.flights / site / "dem.tif"
        if not path.exists():
            build_map(self.flights / site / "map.tif", path, dem=dem if dem.exists() else None)
        return path

    def localizer(self, site: str) -> Localizer:
        return Localizer(self.map(site), ONE_THREAD)

    def frames(self, flight: str, change: str = "") -> Iterator[tuple[Entry, Frame]]:
        """`flight` is like `seneca/aided`. `change` may name `mirrored`, `low`, or both."""
        listing = self.flights / f"{flight}.csv"
        camera = Camera.load(listing.with_name("camera.yaml"))
        logged = read_listing(listing.with_name("cold.csv"))
        for entry, log in zip(read_listing(listing), logged, strict=True):
            frame = Frame(read_grey(entry.path), camera)
            if "mirrored" in change:
                frame = Frame(frame.image[:, ::-1].copy(), camera)
            if "low" in change:
                entry, frame = _lowered(entry, frame, max((log.prior.agl_m or 0) / LOW_M, 1))
            yield entry, frame


def _lowered(entry: Entry, frame: Frame, zoom: float) -> tuple[Entry, Frame]:
    """The middle of the frame, as the same lens would see it from `zoom` times lower."""
    top, left = (round(side * (1 - 1 / zoom) / 2) for side in frame.image.shape)
    image = frame.image[top : -top or None, left : -left or None]
    prior = replace(entry.prior, agl_m=entry.prior.agl_m and entry.prior.agl_m / zoom)
    return replace(entry, prior=prior), Frame(image, frame.camera.resized(*image.shape[::-1]))
