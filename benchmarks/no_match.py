"""Frames that have no true match: every fix is wrong. Shows how near they come to one."""

from sites import Sites

from uav_matcher import Fix

# A flight, a change to its frames, and the site whose map is searched.
CASES = [
    ("arroio_1/cold", "", "seneca"),
    ("arroio_1/bare", "", "seneca"),
    ("arroio_1/bare", "", "ortholoc_urban"),
    ("arroio_1/bare", "", "ngi_sentinel"),
    ("seneca/cold", "", "arroio_1"),
    ("seneca/aided", "mirrored", "seneca"),
    ("arroio_1/aided", "mirrored", "arroio_1"),
    ("arroio_1/aided", "mirrored, smeared", "arroio_1"),
    ("arroio_1/bare", "mirrored", "arroio_1"),
    ("arroio_1/cold", "mirrored, low", "arroio_1"),
    ("arroio_1/bare", "mirrored, low", "arroio_1"),
]


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    print("| Frames | Map | Count | Fixes | Highest recognition refused |\n|---|---|---|---|---|")
    for flight, change, site in CASES:
        localizer = sites.localizer(site)
        outcomes = [
            localizer.locate(frame, entry.prior) for entry, frame in sites.frames(flight, change)
        ]
        scores = [outcome.recognition for outcome in outcomes if not isinstance(outcome, Fix)]
        print(
            f"| `{flight}` {change} | `{site}` | {len(outcomes)} "
            f"| {len(outcomes) - len(scores)} | {max(scores, default=0):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
