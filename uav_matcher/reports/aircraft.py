"""What a flight showed of the aircraft, as the settings file `aircraft.yaml`."""

from dataclasses import asdict

from uav_matcher.config import AircraftSettings
from uav_matcher.navigation.estimator.calibration import FITTED_SETTINGS, Calibration

_NOT_SHOWN = "the flight could not show this"
_OWN_ATTITUDE = (
    "# The flight's attitude was given as the camera's own, so the angles are that attitude's\n"
    "# error. They are the mount's only if it was really the airframe's attitude.\n"
)


def aircraft_yaml(calibration: Calibration, settings: AircraftSettings) -> str:
    """What was not fitted keeps the value that was set."""
    values, notes = asdict(settings), dict.fromkeys(["mount", *FITTED_SETTINGS], _NOT_SHOWN)
    if settings.mount == "gimbal":
        notes = dict.fromkeys(notes, "a gimbal reports this itself") | {"time_offset_s": _NOT_SHOWN}
    elif calibration.mount:
        values["mount"], notes["mount"] = calibration.mount, "fitted"
    for name, (mean, sigma) in calibration.values.items():
        # An angle means nothing until it is known what the camera is mounted to.
        if name == "time_offset_s" or notes["mount"] == "fitted":
            values[name], notes[name] = round(mean, 3), f"σ {sigma:.2g}"

    defaults = asdict(AircraftSettings())
    lines = [
        f"  {name}: {value}" + (f"  # {notes[name]}" if name in notes else "")
        for name, value in values.items()
        if name in notes or value != defaults[name]
    ]
    caveat = _OWN_ATTITUDE * (calibration.is_cameras and settings.mount != "gimbal")
    return "\n".join([f"# For --config, or the node's `config`.\n{caveat}aircraft:", *lines, ""])
