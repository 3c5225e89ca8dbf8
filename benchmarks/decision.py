"""Calibrate the likelihood on aerial imagery, or count false fixes on imagery that it never saw.

docs/method.md explains both. No real flight takes part.
"""

import argparse
import io
import json
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from deciding.grounds import Source, sources
from deciding.regression import Sample, fit, log_odds
from deciding.trials import MIRRORED, MISPLACED, TRUE, Trial, trials

from uav_matcher import Fix, Localizer, Refusal, Settings
from uav_matcher.config import RuntimeSettings
from uav_matcher.localize.likelihood import LEAST_LOG_ODDS, WEIGHTS_FILE, Measures

# A candidate is true if half of the frame lies this near its ground, and false if all of it lies
# this far. In between is the right place at a wrong tilt, which says nothing about chance.
_TRUE_M, _FALSE_M = 6.0, 20.0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fit", "check"], help="fit rewrites the weights")
    parser.add_argument("imagery", type=Path, help="with a folder per source, two levels down")
    parser.add_argument("grounds", type=Path, help="where maps are built, and reused if present")
    parser.add_argument("--frames", type=int, default=6000, help="over all sources")
    parser.add_argument("--quick", action="store_true", help="check the first search only")
    parser.add_argument("--processes", type=int, help="by default, one per core")
    return parser.parse_args()


def _flights(
    every: list[Source], number: int, kinds: list[str], frames: int
) -> Iterator[tuple[Localizer, Trial]]:
    source, rng = every[number], np.random.default_rng(number)
    localizer = Localizer(source.file(".uavmap"), Settings(runtime=RuntimeSettings(threads=1)))
    flown = source.flown(every[(number + len(every) // 2) % len(every)], rng)
    kinds = np.resize(kinds, -(-frames // len(every))).tolist()
    return ((localizer, trial) for trial in trials(flown.astype(np.float32), kinds, rng))


def samples_of(every: list[Source], frames: int, number: int) -> list[Sample]:
    samples = []
    for localizer, trial in _flights(every, number, [TRUE, MIRRORED, TRUE, MISPLACED], frames):
        found = localizer.candidates(trial.frame, trial.prior, quick=True)
        for candidate in [] if isinstance(found, Refusal) else found:
            errors_m = trial.errors_m(candidate.registration)
            is_true, is_false = np.median(errors_m) < _TRUE_M, errors_m.min() > _FALSE_M
            if (is_true or is_false) and not candidate.registration.is_mirrored:
                weighed = candidate.measures, candidate.prior_log_odds
                samples.append(Sample(every[number].name, *weighed, is_true))
    return samples


def outcomes_of(every: list[Source], frames: int, number: int, quick: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for localizer, trial in _flights(every, number, [MIRRORED, MISPLACED], frames):
        found = localizer.candidates(trial.frame, trial.prior, quick)
        assert not isinstance(found, Refusal)
        outcome = localizer.decide(trial.frame, trial.prior, found)
        counts[outcome.status] += 1
        if isinstance(outcome, Fix):
            off_m = np.linalg.norm(outcome.position_m - trial.truth.position_m)
            which = f"{trial.kind} frame {counts.total()}"
            in_full = f"in full, it is {localizer.locate(trial.frame, trial.prior).status}"
            print(f"{every[number].name}: a fix {off_m:.0f} m off, from {which}; {in_full}")
    return counts


def report(samples: list[Sample]) -> None:
    print("| Source left out | True candidates | Matches | False candidates | Matches | Highest |")
    print("|---" * 6 + "|")
    for name in dict.fromkeys(sample.source for sample in samples):
        own = [sample for sample in samples if sample.source == name]
        odds = log_odds(own, fit([sample for sample in samples if sample.source != name]))
        truths = np.array([sample.is_true for sample in own])
        true, false = odds[truths], odds[~truths]
        counts = [n for part in (true, false) for n in (len(part), sum(part >= LEAST_LOG_ODDS))]
        print(f"| {name} | {' | '.join(map(str, counts))} | {false.max():.1f} |")


def _hide_progress() -> None:
    sys.stderr = io.StringIO()


def main() -> None:
    given = arguments()
    given.grounds.mkdir(parents=True, exist_ok=True)
    every = sources(given.imagery, 1 if given.task == "fit" else 2, given.grounds)
    task = samples_of if given.task == "fit" else partial(outcomes_of, quick=given.quick)
    work = partial(task, every, given.frames)
    with multiprocessing.get_context("spawn").Pool(given.processes, _hide_progress) as pool:
        pool.map(Source.prepare, every, 1)
        results = pool.map(work, range(len(every)), 1)
        pool.close()
        pool.join()
    if given.task == "check":
        for source, counts in zip(every, results, strict=True):
            print(f"{source.name}: {counts.total()} frames, {counts['fix']} fixes; {dict(counts)}")
        return
    samples = [sample for found in results for sample in found]
    report(samples)
    weights = Measures(*fit(samples).round(3).tolist())
    WEIGHTS_FILE.write_text(json.dumps(weights._asdict(), indent=2) + "\n")
    print(f"Wrote {weights} to {WEIGHTS_FILE}")


if __name__ == "__main__":
    main()
