"""A photo's EXIF and XMP, to its capture time, lens, prior and ground truth."""

import struct
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from uav_matcher.errors import InputError
from uav_matcher.files import open_header
from uav_matcher.flights import dji
from uav_matcher.flights.lenses import StatedLens
from uav_matcher.flights.photos.lens import read_lens
from uav_matcher.flights.photos.tags import Tags, finite
from uav_matcher.records import Prior

_ORIENTATION, _EXIF, _GPS, _XMP, _TAKEN = 0x0112, 0x8769, 0x8825, 700, 0x9003
# Of the capture, the digitising and the file. Many cameras fill only one of them.
_SUBSECONDS = 0x9291, 0x9292, 0x9290


@dataclass(frozen=True)
class Photo:
    """`orientation` is the EXIF turn that gives the picture which `lens` and `prior` describe."""

    path: Path
    taken: datetime | None = None
    lens: StatedLens = field(default_factory=StatedLens)
    prior: Prior = field(default_factory=Prior)
    truth: tuple[float, float] | None = None
    orientation: int = 1


def read_photo(path: Path) -> Photo:
    """Only its header. Whatever is damaged there counts as missing."""
    try:
        with open_header(path, path) as image:
            size_px, main = image.size, image.getexif()
            exif, gps = {**main, **main.get_ifd(_EXIF)}, main.get_ifd(_GPS)
            packets = [data for _, data in getattr(image, "applist", ())] or [main.get(_XMP, b"")]
    except (InputError, LookupError, OSError, SyntaxError, ValueError, struct.error):
        return Photo(path)
    xmp = b"".join(p for p in packets if isinstance(p, bytes) and (b"xmpmeta" in p or b"rdf:" in p))
    tags = Tags(exif, xmp.decode("latin-1"))

    # A sensor is wider than high and never mirrored, whichever way a viewer is told to show it.
    told = exif.get(_ORIENTATION, 1)
    lying = size_px[0] >= size_px[1]
    orientation = told if told in ((2, 4) if lying else (5, 6, 7, 8)) else 1
    size_px = size_px[::-1] if orientation > 4 else size_px
    # The pixels may have been turned since, and nothing says which way.
    turned = told == 3 or size_px[0] < size_px[1]
    gimbal = [
        None if turned else tags.number(f"drone-dji:Gimbal{axis}Degree")
        for axis in ("Roll", "Pitch", "Yaw")
    ]
    height_m = tags.number("drone-dji:RelativeAltitude") or tags.number("sensefly:Height")
    prior, lens = dji.gimbal_prior(height_m, *gimbal), read_lens(size_px, tags, turned)
    return Photo(path, _taken(tags), lens, prior, _truth(gps, tags), orientation)


def _truth(gps: dict[int, Any], tags: Tags) -> tuple[float, float] | None:
    def angle(tag: int, negative: str) -> float | None:
        parts = gps.get(tag)
        if not isinstance(parts, tuple):
            return None
        degrees = sum((finite(part) or 0) / 60**index for index, part in enumerate(parts))
        return -degrees if str(gps.get(tag - 1)).upper().startswith(negative) else degrees

    lon = tags.text("drone-dji:GpsLongitude") or tags.text("drone-dji:GpsLongtitude")
    in_xmp = dji.place(tags.number("drone-dji:GpsLatitude"), finite(lon))
    return dji.place(angle(2, "S"), angle(4, "W")) or in_xmp


def _taken(tags: Tags) -> datetime | None:
    try:
        taken = datetime.strptime(tags.text(_TAKEN)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    digits = next(filter(str.isdecimal, map(tags.text, _SUBSECONDS)), "0")
    return taken + timedelta(seconds=float(f"0.{digits}"))
