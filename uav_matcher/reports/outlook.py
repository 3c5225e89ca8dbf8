"""A map, to a picture of where matching will be strong or weak, and where ground repeats."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from uav_matcher.files import check_output, replacing
from uav_matcher.maps.grid import Window
from uav_matcher.maps.lookalikes import LOOKALIKE_FROM
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.maps.strength import STRONG_FROM, WEAK_BELOW, strength
from uav_matcher.reports.pages import drawn
from uav_matcher.reports.track import draw_map

_GRADES = {"weak": "#e8431f", "fair": "#f2d03b", "strong": "#1f8fe8", "lookalike": "#c020e0"}


def save_outlook(reference: ReferenceMap, path: Path) -> str:
    """Returns each grade's share, in words."""
    check_output(path, ".png")
    scores, window = strength(reference)
    grades = np.digitize(scores, (WEAK_BELOW, STRONG_FROM))
    grades[_repeats(reference, window) & (grades > 0)] = 3
    grades = np.ma.masked_array(grades, np.isnan(scores))
    shares = np.bincount(grades.compressed(), minlength=len(_GRADES)) / max(grades.count(), 1)
    labels = [f"{name} {share:.0%}" for name, share in zip(_GRADES, shares, strict=True)]

    figure, axes = draw_map(reference, reference.header.bounds_m)
    colours = ListedColormap(list(_GRADES.values()))
    axes.imshow(grades, colours, vmin=0, vmax=3, alpha=0.35, extent=window.extent_m)
    keys = [
        Patch(color=c, alpha=0.6, label=text)
        for c, text in zip(_GRADES.values(), labels, strict=True)
    ]
    axes.legend(handles=keys, title="Matching", loc="upper left", bbox_to_anchor=(1, 1))
    origin = reference.header.origin
    axes.set_title(f"From {origin.lat:.6f}, {origin.lon:.6f}")
    with replacing(path) as partial:
        partial.write_bytes(drawn(figure))
    return f"{'matching':<10} {', '.join(labels)}"


def _repeats(reference: ReferenceMap, window: Window) -> np.ndarray:
    """For each of the window's pixels, whether its ground has a lookalike."""
    records, squares = reference.lookalikes(window.bounds_m)
    x, y = (
        np.rint(squares.xy_px(np.dstack(np.meshgrid(*window.axes_m()))))
        .astype(int)
        .transpose(2, 0, 1)
    )
    return records[y, x, 2] > LOOKALIKE_FROM
