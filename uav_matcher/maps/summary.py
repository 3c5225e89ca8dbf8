"""A map, to the text that `info` prints."""

import hashlib

from uav_matcher.maps.format import FORMAT_VERSION
from uav_matcher.maps.reader import ReferenceMap

_NAMED_SOURCES = 5


def summarise(reference: ReferenceMap) -> str:
    """Of a map that was opened thoroughly."""
    path, header, descriptor = reference.path, reference.header, reference.header.descriptor
    more = len(header.sources) - _NAMED_SOURCES
    west, south, east, north = header.bounds_m
    corners = (header.origin.to_lat_lon(west, south), header.origin.to_lat_lon(east, north))
    current = reference.format_version == FORMAT_VERSION
    hint = "" if current else "; `migrate` makes it open faster"
    lines = {
        "map": f"{path}, {path.stat().st_size / 1e6:.1f} MB, checksums good",
        "format": f"{reference.format_version}{hint}",
        "imagery": ", ".join(header.sources[:_NAMED_SOURCES]) + (more > 0) * f" and {more:,} more",
        "origin": f"{header.origin.lat:.8f}, {header.origin.lon:.8f}",
        "corners": " to ".join(f"{lat:.6f}, {lon:.6f}" for lat, lon in corners),
        "size": f"{east - west:.0f} × {north - south:.0f} m in {len(reference.tiles)} tiles",
        "pixel": f"{header.pixel_m:g} m",
        "accuracy": f"{header.georeference_sigma_m:g} m (1σ, as set when it was built)",
        "terrain": "yes" if header.has_terrain else "none; the ground counts as flat",
        "landmarks": f"{reference.landmark_count:,} keypoints",
        "codes": f"{descriptor.code}, of {descriptor.base} at patch scales "
        f"{list(descriptor.patch_scales)}, pooled by {descriptor.pooling}",
        "model": _named(descriptor.model, reference.model),
    }
    if current:
        lines["dense"] = _named(descriptor.dense_model, reference.dense_model)
    return "\n".join(f"{name:<10} {text}" for name, text in lines.items())


def _named(name: str, model: bytes) -> str:
    return f"{name}, SHA-256 {hashlib.sha256(model).hexdigest()[:12]}"
