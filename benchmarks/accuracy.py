"""Right, wrong and refused frames on the real flights, with default settings."""

from dataclasses import replace

import numpy as np
from sites import Sites

from uav_matcher import Fix, Localizer, Score, Tracker
from uav_matcher.flights.run import locate_entry

# A flight, a change to its frames or to how they are located, and how near the truth is right.
CASES = [
    ("arroio_1/aided", "", 25),
    ("arroio_1/cold", "", 25),
    ("arroio_1/bare", "", 25),
    ("seneca/aided", "", 25),
    ("ortholoc_urban/bare", "", 25),
    ("ngi_sentinel/cold", "", 60),
    ("arroio_1/sequence/cold", "tracked", 25),
    ("arroio_1/bare", "tracked", 25),
    ("seneca/aided", "tracked", 25),
    ("arroio_1/aided", "smeared, noisy", 25),
    ("arroio_1/aided", "low", 25),
    ("arroio_1/aided", "low, plain", 25),
    ("seneca/aided", "plain", 25),
]


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    print("| Flight | Right | Wrong | Refused | Error, median / largest | Median σ | Within 3σ |")
    print("|---|---|---|---|---|---|---|")
    for flight, change, right_within_m in CASES:
        localizer = sites.localizer(flight.split("/")[0])
        if "plain" in change:
            plain = replace(localizer.settings.localize, dense_grid=False)
            localizer = Localizer(localizer.map.path, replace(localizer.settings, localize=plain))
        locator = Tracker(localizer) if "tracked" in change else localizer
        results = [locate_entry(locator, *shot) for shot in sites.frames(flight, change)]
        score = Score.of(results, right_within_m)
        fixes = [result.outcome for result in results if isinstance(result.outcome, Fix)]
        sigmas_m = np.array([np.hypot(f.sigma_east_m, f.sigma_north_m) / 2**0.5 for f in fixes])
        errors_m = np.array(score.errors_m or [np.nan])
        print(
            f"| `{flight}` {change} | {score.right} | {score.wrong} | {score.refused} "
            f"| {np.median(errors_m):.1f} / {errors_m.max():.1f} m | {np.median(sigmas_m):.1f} m "
            f"| {np.mean(errors_m < 3 * sigmas_m):.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
