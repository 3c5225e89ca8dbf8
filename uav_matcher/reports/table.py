"""Results, to the text of fixes.csv."""

import csv
import io
from collections.abc import Sequence

from uav_matcher.records import Fix
from uav_matcher.reports.run import Result

# The columns that come from a Fix, with their decimals.
_FIX_COLUMNS = {
    "lat": 8,
    "lon": 8,
    "agl_m": 2,
    "yaw_deg": 2,
    "pitch_deg": 2,
    "roll_deg": 2,
    "sigma_east_m": 3,
    "sigma_north_m": 3,
    "correlation_east_north": 3,
    "inliers": 0,
}
_VELOCITY_COLUMNS = ["east_m_s", "north_m_s", "up_m_s"]
_COLUMNS = [
    *("frame", "time_s", "status", *_FIX_COLUMNS, "method", "latency_ms", "error_m", "detail"),
    *("state", *_VELOCITY_COLUMNS),
]


def fixes_csv(results: Sequence[Result]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    writer.writerows(map(_row, results))
    return text.getvalue()


def _row(result: Result) -> dict[str, object]:
    row: dict[str, object] = {
        "frame": _as_text(result.entry.name),
        "time_s": result.entry.time_s,
        "status": result.status,
        "state": result.state and result.state.value,
        "latency_ms": _rounded(result.latency_ms, 1),
        "error_m": _rounded(result.error_m, 2),
    }
    if not isinstance(fix := result.outcome, Fix):
        return row | {"detail": _as_text(fix.detail)}
    row |= {"method": fix.method.value, "detail": "; ".join(fix.warnings)}
    if fix.velocity:
        row |= zip(_VELOCITY_COLUMNS, (_rounded(v, 2) for v in fix.velocity.m_s), strict=True)
    return row | {name: _rounded(getattr(fix, name), n) for name, n in _FIX_COLUMNS.items()}


def _rounded(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
