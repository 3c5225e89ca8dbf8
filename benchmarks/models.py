"""Each shipped model on the aided flights: the fixes that it gets, and what they cost."""

import time
from dataclasses import replace

import numpy as np
from sites import Sites

from uav_matcher import Score
from uav_matcher.config import SHIPPED_MODELS
from uav_matcher.flights.run import Result


def main() -> None:
    given = Sites.from_arguments(__doc__)
    print("| Flight | Model | Right | Wrong | Median time |\n|---|---|---|---|---|")
    for site in ("arroio_1", "seneca"):
        for model in SHIPPED_MODELS:
            sites = replace(given, model=model)
            localizer, results, times_ms = sites.localizer(site), [], []
            for entry, frame in sites.frames(f"{site}/aided"):
                start_s = time.perf_counter()
                results.append(Result(entry, localizer.locate(frame, entry.prior)))
                times_ms.append(1000 * (time.perf_counter() - start_s))
            score = Score.of(results)
            print(
                f"| `{site}/aided` | {model} | {score.right} | {score.wrong} "
                f"| {np.median(times_ms):.0f} ms |",
                flush=True,
            )


if __name__ == "__main__":
    main()
