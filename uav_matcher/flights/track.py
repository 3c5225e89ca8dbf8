"""A picture of a located flight over its map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from uav_matcher.flights.run import Result
from uav_matcher.maps.grid import TILE_PX, Window, coarsening
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix

_LARGEST_SIDE_PX = 2000
_STYLES: dict[str, dict[str, Any]] = {
    "fix": {"color": "deepskyblue", "edgecolors": "black", "linewidths": 0.6, "s": 28},
    "tracked": {"color": "lime", "s": 9},
    "wrong fix": {"color": "red", "marker": "D", "s": 36},
    "refused (at the truth)": {"color": "darkorange", "marker": "x", "s": 36},
}


def draw_track(
    reference: ReferenceMap, results: Sequence[Result], right_within_m: float, title: str
) -> Figure:
    header = reference.header
    west, south, east, north = header.bounds_m
    excess = max(east - west, north - south) / header.pixel_m / _LARGEST_SIDE_PX
    step = min(coarsening(excess), TILE_PX)
    picture = reference.picture(Window.covering(header.bounds_m, header.pixel_m * step))

    truth_m = []
    marks_m: dict[str, list[Sequence[float]]] = {label: [] for label in _STYLES}
    for result in results:
        if result.entry.truth:
            truth_m.append(header.origin.to_east_north(*result.entry.truth))
        if isinstance(result.outcome, Fix):
            wrong = (result.error_m or 0) > right_within_m
            label = "wrong fix" if wrong else result.status
            marks_m[label].append(result.outcome.position_m[:2].tolist())
        elif result.entry.truth:
            marks_m["refused (at the truth)"].append(truth_m[-1])

    figure = Figure(figsize=(9, 8))
    axes = figure.add_subplot(xlabel="east (m)", ylabel="north (m)", title=title)
    axes.imshow(picture, cmap="gray", vmin=0, vmax=255, extent=(west, east, south, north))
    if truth_m:
        axes.plot(*np.transpose(truth_m), color="yellow", linewidth=1.2, label="ground truth")
    for label, points_m in marks_m.items():
        if points_m:
            axes.scatter(*np.transpose(points_m), label=label, zorder=3, **_STYLES[label])
    # Ground truth from another site must not shrink the map to a dot.
    axes.set(xlim=(west, east), ylim=(south, north))
    if truth_m or any(marks_m.values()):
        axes.legend(loc="upper right", facecolor="lightgrey")
    return figure
