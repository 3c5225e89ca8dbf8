"""Frames that have no true match: every fix is wrong. Shows how near they come to one."""

import multiprocessing
import sys
from functools import partial

from featureless import KINDS
from sites import Sites

from uav_matcher import Agreement, Fix, Refusal

ARROIO = ("arroio_1/aided", "arroio_1/cold", "arroio_1/bare")
SENECA = ("seneca/aided", "seneca/cold", "seneca/bare")
SEQUENCE = "arroio_1/sequence/cold"
# A flight, a change to its frames, the site whose map is searched, and a change to that map.
Case = tuple[str, str, str, str]
GROUPS: dict[str, list[Case]] = {
    "On another site's map": [
        *((flight, "", "seneca", "") for flight in (SEQUENCE, "arroio_1/bare")),
        *((flight, "", "ortholoc_urban", "") for flight in (*ARROIO[1:], "seneca/cold")),
        *((flight, "", "arroio_1", "") for flight in SENECA[1:]),
        ("arroio_1/bare", "", "ngi_sentinel", ""),
    ],
    "On their own map, mirrored": [
        *((flight, "", "arroio_1", "mirrored") for flight in (SEQUENCE, *ARROIO[::2])),
        *((flight, "", "seneca", "mirrored") for flight in SENECA),
    ],
    "Mirrored, on their own map": [
        *((flight, "mirrored, low", "arroio_1", "") for flight in ARROIO),
        ("arroio_1/aided", "mirrored", "arroio_1", ""),
        ("arroio_1/aided", "mirrored, smeared", "arroio_1", ""),
        ("seneca/aided", "mirrored", "seneca", ""),
    ],
    "With the flown area cut out": [
        *((flight, "", "arroio_1", "cut") for flight in (SEQUENCE, *ARROIO)),
        *((flight, "low", "arroio_1", "cut") for flight in ARROIO[1:]),
    ],
    "Water, cloud, furrows, black and noise": [
        *(("arroio_1/aided", kind, "arroio_1", "") for kind in KINDS),
        *(("seneca/cold", kind, "seneca", "") for kind in KINDS),
    ],
}


def outcomes_of(sites: Sites, case: Case) -> list[Fix | Refusal]:
    # It gives every fix that a frame gives alone, and may add more.
    agreement = Agreement(sites.localizer(*case[2:]))
    outcomes = [agreement.locate(frame, entry.prior) for entry, frame in sites.frames(*case[:2])]
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Fix):
            print(f"A fix in frame {index} of {case}", file=sys.stderr)
    return outcomes


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    cases = [case for group in GROUPS.values() for case in group]
    for case in cases:
        sites.map(*case[2:])
    print("| Frames | Count | Fixes | Highest evidence refused |\n|---|---|---|---|")
    frames, fixes = 0, 0
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.imap(partial(outcomes_of, sites), cases)
        for name, group in GROUPS.items():
            outcomes = [outcome for _ in group for outcome in next(results)]
            scores = [outcome.evidence for outcome in outcomes if isinstance(outcome, Refusal)]
            frames, fixes = frames + len(outcomes), fixes + len(outcomes) - len(scores)
            print(
                f"| {name} | {len(outcomes)} | {len(outcomes) - len(scores)} | {max(scores):.1f} |",
                flush=True,
            )
    print(f"{fixes} fixes in {frames} frames")
    if not fixes:
        print(f"With 95 % confidence, the rate is under {1 - 0.05 ** (1 / frames):.3%}")


if __name__ == "__main__":
    main()
