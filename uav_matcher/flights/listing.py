"""A CSV listing, to one `Entry` for each frame. docs/locating.md has the columns."""

import csv
import io
import logging
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from uav_matcher.aircraft.telemetry import Telemetry
from uav_matcher.errors import InputError
from uav_matcher.files import parse_number, read_text
from uav_matcher.records import Prior

MAX_FRAMES = 1_000_000

_RANGES = {
    "time_s": (-math.inf, math.inf),
    "lat": (-90, 90),
    "lon": (-180, 360),
    "agl_m": (-1000, 100_000),
    "yaw_deg": (-720, 720),
    "pitch_deg": (-180, 180),
    "roll_deg": (-180, 180),
    "prior_lat": (-90, 90),
    "prior_lon": (-180, 360),
    "prior_radius_m": (0, 40e6),
}
_UNKNOWN = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One row. `truth` (latitude, longitude) is for scoring; the localiser never gets it."""

    name: str
    path: Path
    time_s: float | None
    prior: Prior
    truth: tuple[float, float] | None
    # Of a bag: its sensors, which have been read to a little past this frame.
    telemetry: Telemetry | None = field(default=None, compare=False)


def read_listing(path: Path | str) -> list[Entry]:
    path = Path(path)
    text = read_text(path)
    if text.count("\n") > MAX_FRAMES + 100:
        raise InputError(f"{path}: lists over the limit of {MAX_FRAMES:,} frames")
    try:
        columns, rows, delimiter = _find_table(text)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    if ignored := [name for name in columns if name and name != "file" and name not in _RANGES]:
        _log.warning("%s: ignoring the columns %s", path, ", ".join(ignored))

    entries = []
    for line, cells in rows:
        try:
            if "\n" in "".join(cells):
                raise InputError("a cell spans several lines; is a quote left open?")
            if any(cells[len(columns) :]):
                raise InputError("more cells than columns; is a decimal comma unquoted?")
            entries.append(_entry(dict(zip(columns, cells, strict=False)), path.parent, delimiter))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if not entries:
        raise InputError(f"{path}: lists no frames")
    return entries


def _find_table(text: str) -> tuple[list[str], list[tuple[int, list[str]]], str]:
    """The header is the first row with a `file` cell; its delimiter is the one that splits it."""
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        for position, (_, cells) in enumerate(rows):
            columns = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            if "file" in columns:
                for name in ("file", *_RANGES):
                    if columns.count(name) > 1:
                        raise InputError(f"has two {name} columns")
                body = [row for row in rows[position + 1 :] if any(row[1]) and row[1] != cells]
                return columns, body, delimiter
    raise InputError("not a flight listing: no header row with a `file` column")


def _entry(cells: dict[str, str], folder: Path, delimiter: str) -> Entry:
    name = cells.get("file")
    if not name:
        raise InputError("the file cell is empty")
    values = {column: _number(column, cells.get(column, ""), delimiter) for column in _RANGES}
    time_s, lat, lon = values.pop("time_s"), values.pop("lat"), values.pop("lon")
    if (lat is None) != (lon is None):
        raise InputError("lat and lon must both be given, or neither")
    prior = Prior(**{column.removeprefix("prior_"): value for column, value in values.items()})
    truth = None if lat is None or lon is None else (lat, lon)
    return Entry(name, folder / name.replace("\\", "/"), time_s, prior, truth)


def _number(column: str, cell: str, delimiter: str) -> float | None:
    if cell.lower() in _UNKNOWN:
        return None
    value = parse_number(cell, column, decimal_comma=delimiter == ";")
    low, high = _RANGES[column]
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"{column} {cell} is outside {low:g} to {high:g}")
    return value
