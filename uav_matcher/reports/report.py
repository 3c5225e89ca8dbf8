"""Results, to the folder of files that `locate` writes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import yaml

from uav_matcher.files import replacing
from uav_matcher.localize.localizer import Localizer
from uav_matcher.records import Refusal
from uav_matcher.reports import exports
from uav_matcher.reports.aircraft import aircraft_yaml
from uav_matcher.reports.gallery import Gallery, match_picture
from uav_matcher.reports.pages import drawn, render_page
from uav_matcher.reports.run import Result
from uav_matcher.reports.score import RIGHT_WITHIN_M, Score
from uav_matcher.reports.table import fixes_csv
from uav_matcher.reports.timeline import draw_timeline
from uav_matcher.reports.track import draw_track


def save_run(
    folder: Path,
    title: str,
    localizer: Localizer,
    results: Sequence[Result],
    gallery: Gallery,
    right_within_m: float = RIGHT_WITHIN_M,
) -> None:
    reference = localizer.map
    settings = yaml.safe_dump(asdict(localizer.settings), sort_keys=False)
    track = drawn(draw_track(reference, results, right_within_m))
    page = render_page(
        Path(__file__).with_suffix(".html"),
        {"match_picture": partial(match_picture, reference=reference)},
        title=title,
        map_name=reference.path.name,
        score=Score.of(results, right_within_m),
        right_within_m=right_within_m,
        track=track,
        timeline=draw_timeline(results, right_within_m),
        refusals={r.status: r for r in reversed(results) if isinstance(r.outcome, Refusal)},
        galleries={
            "The best frames": gallery.best,
            "The worst frames": gallery.worst,
            "Refused frames": list(gallery.refused.values()),
        },
        settings=settings,
    )
    files: dict[str, str | bytes] = {
        "fixes.csv": fixes_csv(results),
        "report.html": page,
        "track.png": track,
        "track.geojson": exports.geojson(results),
        "trajectory.tum": exports.trajectory(results),
        "truth.tum": exports.true_trajectory(results, reference.header.origin),
        "effective_settings.yaml": settings,
    }
    if fits := [result.calibration for result in results if result.calibration]:
        files["aircraft.yaml"] = aircraft_yaml(fits[-1], localizer.settings.aircraft)
    # All are written before any is replaced, so that a full disk leaves the earlier set whole.
    with ExitStack() as stack:
        for name, content in files.items():
            data = content.encode(errors="replace") if isinstance(content, str) else content
            stack.enter_context(replacing(folder / name)).write_bytes(data)
