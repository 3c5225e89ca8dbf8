import csv

import cv2
import pytest

from support import ORIGIN, assert_refused, run
from uav_matcher import Prior
from uav_matcher.flights.subtitles import Subtitles


def cues(texts, seconds=1.0):
    def clock(time_s):
        return f"00:00:{time_s:06.3f}".replace(".", ",")

    return "".join(
        f"{n + 1}\r\n{clock(n * seconds)} --> {clock((n + 1) * seconds)}\r\n{text}\r\n\r\n"
        for n, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    ("text", "angles_deg", "focal_mm"),
    [
        ("HOME(1.0,2.0) 2017.08.05 14:11:51\nGPS(8.25,-47.5,16) BAROMETER:80.5\nISO:100", (), None),
        ("2022.06.21 16:06:17\nGPS(-47.5,8.25,0.0M) BAROMETER:80.5M", (), None),
        ("F/2.8, SS 1667, GPS (8.25, -47.5, 26), D 499.16m, H 80.50m, H.S 4.81m/s", (), None),
        (
            "[focal_len : 240] [latitude : -47.5] [longtitude : 8.25] [rel_alt: 80.5 abs_alt: 3]",
            (),
            24,
        ),
        (
            '<font size="28">FrameCnt: 1\n[focal_len: 162.00] [latitude: -47.5] [longitude: 8.25] '
            "[rel_alt: 80.500 abs_alt: 500.1] [gb_yaw: 12.0 gb_pitch: -80.0 gb_roll: 0.0]</font>",
            (12, 10, 0),
            162,
        ),
    ],
)
def test_each_kind_of_subtitle(tmp_path, text, angles_deg, focal_mm):
    (tmp_path / "a.srt").write_text("\ufeff" + cues([text]))
    subtitles = Subtitles(tmp_path / "a.srt")
    prior, truth = subtitles.at(0.5)
    assert vars(prior) == pytest.approx(vars(Prior(None, None, None, 80.5, *angles_deg)))
    assert (truth, subtitles.cues[0].focal_mm) == ((-47.5, 8.25), focal_mm)
    assert subtitles.at(5) == (Prior(), None)


def test_a_video_with_and_without_its_subtitles(tmp_path, film, site_map):
    path = tmp_path / "DJI_0001.MP4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 10, (640, 360))
    for tick in range(20):
        writer.write(cv2.cvtColor(film.frame((tick, 0, 90)).image, cv2.COLOR_GRAY2BGR))
    writer.release()
    arguments = "locate", site_map, path, "-o", tmp_path
    assert_refused(run(*arguments), "focal length", "--fov")
    assert "20 fixed with no ground truth" in run(*arguments, "--fov", 80).output

    places = (ORIGIN.to_lat_lon(10.0 * second, 0.0) for second in range(3))
    texts = [f"[focal_len : 205] [latitude: {a}] [longitude: {b}] [rel_alt: 88]" for a, b in places]
    path.with_suffix(".SRT").write_text(cues(texts))
    assert "20 right, 0 wrong" in run(*arguments).output
    with (tmp_path / "fixes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["time_s"]) for row in rows] == pytest.approx(
        [tick / 10 for tick in range(20)]
    )
    assert max(float(row["error_m"]) for row in rows) < 3

    path.write_bytes(path.read_bytes()[:5000])
    assert_refused(run(*arguments), "not a readable video")
