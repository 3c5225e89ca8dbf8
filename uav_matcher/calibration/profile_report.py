"""A calibration as one HTML page that works offline."""

import base64
import io
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from uav_matcher.calibration import charts
from uav_matcher.calibration.calibrate import FOUND, STARTING, Calibration
from uav_matcher.calibration.fitness import mean_average_precision
from uav_matcher.calibration.profile import in_words, verdict
from uav_matcher.files import replacing


def save_report(profile: Path, calibration: Calibration) -> Path:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters.update(
        percent="{:.1%}".format, in_words=in_words, mean_ap=mean_average_precision, png=_png
    )
    page = pages.get_template("profile_report.html").render(
        name=profile.name,
        calibration=calibration,
        verdict=verdict(calibration),
        charts=charts,
        found=calibration.rankings[FOUND],
        starting=calibration.rankings[STARTING],
    )
    path = profile.with_suffix(".report.html")
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return path


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
