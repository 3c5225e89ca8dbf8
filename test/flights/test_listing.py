import pytest

from uav_matcher import InputError, Prior
from uav_matcher.flights.listing import Entry, read_listing

HEADER = "file,time_s,lat,lon,agl_m,yaw_deg,pitch_deg,prior_lat,prior_lon,prior_radius_m\n"
CLEAN = HEADER + "f/a.jpg,0.5,-29.5,51.25,80.5,270,,-29.4,51.2,100\nf/b.jpg,,,,,,,,,\n"


def read(tmp_path, text):
    (tmp_path / "flight.csv").write_bytes(text.encode())
    return read_listing(tmp_path / "flight.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(HEADER, HEADER.upper().replace("_", " ")),
        "Flight 3, Tuesday\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("f/b.jpg,,,,,,,,,", "f/b.jpg,NaN"),
        CLEAN.replace("80.5", '"80,5"'),
    ],
)
def test_every_way_of_saving_reads_alike(tmp_path, text):
    prior = Prior(-29.4, 51.2, 100, agl_m=80.5, yaw_deg=270)
    assert read(tmp_path, text) == [
        Entry("f/a.jpg", tmp_path / "f/a.jpg", 0.5, prior, (-29.5, 51.25)),
        Entry("f/b.jpg", tmp_path / "f/b.jpg", None, Prior(), None),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,lat\na.jpg,1", "`file` column"),
        (HEADER, "no frames"),
        ("file,agl_m,AGL_M\na,1,2", "two agl_m"),
        ("file,agl_m\na,high", "line 2: agl_m 'high' is not a number"),
        ("file,agl_m\na,inf", "line 2: agl_m inf is outside"),
        ("file,agl_m\na,80,5", "line 2: more cells"),
        ('file,agl_m\na,"1,200"', "decimal or thousands"),
        ("file,lat,lon\n\na,95,0", "line 3: lat 95 is outside"),
        ("file,lat\na,5", "lat and lon"),
        ("file,prior_lat,prior_lon\na,5,5", "radius"),
        ("file,agl_m\n,5", "file cell is empty"),
        ('file,agl_m\n"a,5\nb,6\n', "quote left open"),
    ],
)
def test_a_bad_listing_names_file_line_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"flight\.csv.*{cause}"):
        read(tmp_path, text)


def test_a_misspelt_column_does_not_pass_unseen(tmp_path, caplog):
    assert read(tmp_path, "file,yaw\na,5")[0].prior == Prior()
    assert "ignoring the columns yaw" in caplog.text
