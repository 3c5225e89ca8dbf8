"""The tracker on simulated flights with an airframe's sensors. docs/results.md has the studies."""

import argparse
import multiprocessing
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_matcher.simulation.hazards import Hazards

from flying.airframe import Plan
from flying.flight import Flight, Flown, fly
from flying.scenery import Scenery

# Chi-squared with two degrees of freedom.
_ELLIPSE_95 = 5.991
_SITE_M, _REACH_M, _GAP_M = (900, 900), 170, 2000


def _cruise(folder: Path, site: int, rng: np.random.Generator, seconds: float = 50) -> Flight:
    """Any mount, half of them fixed, and stamps that are off."""
    mount_deg = rng.uniform(-180, 180), rng.uniform(0, 45) * rng.integers(2), rng.normal(0, 2)
    plan = Plan(seconds, rng.uniform(50, 140), rng.uniform(6, 18), _REACH_M)
    plan = replace(plan, is_fixed=bool(rng.integers(2)), mount_deg=mount_deg)
    plan = replace(plan, time_offset_s=rng.uniform(-0.3, 0.3), has_accelerometer=rng.random() < 0.5)
    return Flight(Scenery(folder, site, _SITE_M), plan, int(rng.integers(2**32)))


def consistency(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    """The map is exact, and says so: its usual 5 m would hide a covariance that is too small."""
    flight = _cruise(folder, site, rng, 20)
    return replace(flight, scenery=replace(flight.scenery, sigma_m=0), sensors=rng.random() < 0.75)


def hazards(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    def span(chance: float) -> tuple[float, float] | None:
        start = rng.uniform(0.1, 0.7)
        return (start, start + rng.uniform(0.05, 0.25)) if rng.random() < chance else None

    flight, hover = _cruise(folder, site, rng), span(0.4) or (0, 0)
    mixed = Hazards(span(0.4), rng.uniform(-12, 12), span(0.3), span(0.3), rng.random() < 0.3)
    return replace(
        flight,
        plan=replace(flight.plan, hover_s=(50 * hover[0], 50 * hover[1] + 5 * any(hover))),
        hazards=replace(mixed, focal_error=rng.normal(0, 0.02)),
        map_error_m=tuple(rng.normal(0, 3, 2)),
        sensors=rng.random() < 0.75,
    )


def mount(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    flight = _cruise(folder, site, rng, 60)
    mount_deg = rng.uniform(-180, 180), rng.uniform(0, 45), rng.normal(0, 3)
    return replace(flight, plan=replace(flight.plan, is_fixed=True, mount_deg=mount_deg))


def gap(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    plan = Plan(178, 100, 15, 1350, is_straight=True, is_fixed=bool(rng.integers(2)))
    return Flight(Scenery(folder, site, (3000, 400), _GAP_M), plan, int(rng.integers(2**32)))


def ranged_gap(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    flight = gap(folder, site, rng)
    return replace(flight, plan=replace(flight.plan, has_rangefinder=True))


def level_gap(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    flight = gap(folder, site, rng)
    return replace(flight, scenery=replace(flight.scenery, has_relief=False))


def landing(folder: Path, site: int, rng: np.random.Generator) -> Flight:
    flight, climb_m_s, way = _cruise(folder, site, rng), rng.uniform(2, 5), rng.uniform(0, 7)
    plan = replace(
        flight.plan, seconds=30 + 2 * flight.plan.height_m / climb_m_s, climb_m_s=climb_m_s
    )
    return replace(flight, plan=plan, map_error_m=(4 * np.cos(way), 4 * np.sin(way)))


def _any_study(flown: list[Flown]) -> Iterator[str]:
    def every(name: str) -> np.ndarray:
        values = np.concatenate([getattr(one, name) for one in flown])
        return values[np.isfinite(values)]

    statuses, errors_m = (
        Counter(np.concatenate([one.statuses for one in flown]).tolist()),
        every("errors_m"),
    )
    yield f"{len(flown)} flights, {statuses.total()} frames: {dict(statuses.most_common())}"
    wrong, sigma_m = sum(one.wrong for one in flown), np.median(every("sigmas_m"))
    yield f"With a position: {len(errors_m) / statuses.total():.1%}. Wrong: {wrong}"
    yield f"Error: median {np.median(errors_m):.1f} m, worst {errors_m.max():.1f} m"
    yield f"Median σ: {sigma_m:.1f} m"
    yield f"Velocity error: median {np.median(every('velocity_errors_m_s')):.2f} m/s"
    inside = (np.mean(every(name) < _ELLIPSE_95) for name in ("squares", "velocity_squares"))
    yield "In the 95 % ellipse: {:.1%} of positions, {:.1%} of velocities".format(*inside)


def _mounts(flown: list[Flown]) -> Iterator[str]:
    errors = []
    for one in flown:
        plan, values = one.flight.plan, one.calibration.values if one.calibration else {}
        names = "mount_yaw_deg", "mount_pitch_deg", "mount_roll_deg", "time_offset_s"
        fitted = [values.get(name, (np.inf,))[0] for name in names]
        errors.append(
            np.abs((np.subtract(fitted, (*plan.mount_deg, plan.time_offset_s)) + 180) % 360 - 180)
        )
    yield f"Found to be fixed: {sum(one.calibration.mount == 'fixed' for one in flown)}"
    for name, summary in (("Median", np.median), ("Worst", np.max)):
        yield f"{name} error in yaw, pitch, roll and time: {summary(errors, axis=0).round(3)}"


def _drifts(flown: list[Flown]) -> Iterator[str]:
    drifts = [np.nanmax(one.errors_m[np.abs(one.easts_m) < _GAP_M / 2]) / _GAP_M for one in flown]
    yield f"Drift over the gap: median {np.median(drifts):.2%}, worst {max(drifts):.2%}"


def _touchdowns(flown: list[Flown]) -> Iterator[str]:
    errors_m = [one.errors_m[-1] for one in flown]
    yield f"Error at the end: median {np.median(errors_m):.1f} m, worst {np.max(errors_m):.1f} m"


# How each flight is drawn, how many there are, and what else is reported.
STUDIES: dict[str, tuple[Callable[..., Flight], int, Callable[..., Iterator[str]] | None]] = {
    "consistency": (consistency, 200, None),
    "hazards": (hazards, 205, None),
    "mount": (mount, 20, _mounts),
    "gap": (gap, 6, _drifts),
    "ranged_gap": (ranged_gap, 6, _drifts),
    "level_gap": (level_gap, 6, _drifts),
    "landing": (landing, 12, _touchdowns),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--flights", type=int, help="in place of each study's own number")
    parser.add_argument("--seed", type=int, default=500, help="of the landscapes and the flights")
    parser.add_argument("--maps", type=Path, help="keep the maps here, and reuse those present")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        multiprocessing.get_context("spawn").Pool() as pool,
    ):
        for name in given.studies:
            draw, count, more = STUDIES[name]
            flights = [
                draw(
                    given.maps or Path(scratch),
                    given.seed + 2 * (n // 50),
                    np.random.default_rng([given.seed, n]),
                )
                for n in range(given.flights or count)
            ]
            for scenery in dict.fromkeys(flight.scenery for flight in flights):
                scenery.build()
            flown = pool.map(fly, flights, 1)
            wrong = [n for n, one in enumerate(flown) if one.wrong]
            lines = [
                *_any_study(flown),
                *(more(flown) if more else ()),
                f"Flights with a wrong position: {wrong}",
            ]
            print(f"### {name}", *lines, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
