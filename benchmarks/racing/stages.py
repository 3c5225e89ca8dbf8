"""Where an aided fix spends its time. A stage's time leaves out the stages that it calls."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from uav_matcher import Localizer

from helpers.sites import Sites
from racing.race import confine

STAGES = {
    "Rectifying": [
        "registration.rectify.rectify",
        "registration.overlay.rectify",
        "registration.register.rectify",
    ],
    "Finding and undoing blur": ["localize.localizer.deblurred"],
    "The dense network": ["features.dense.DenseHardNet.descriptors"],
    "Its contrast filter and quantiser": ["features.dense.DenseHardNet.codes_at"],
    "Scoring every position": ["localize.localizer.search_dense"],
    "DOG+Rot": ["localize.localizer.search_keypoints"],
    "Matching cells": ["registration.register.match_cells"],
    "Block correlation": ["registration.register.correlate_blocks"],
    "The solver": ["registration.register.fit_pose"],
    "Verifying patches": ["localize.likelihood.verified_patches"],
    "The covariance, the decision and the rest": ["localize.localizer.Localizer.locate"],
}


class Stopwatch:
    def __init__(self) -> None:
        self.ms: Counter[str] = Counter()
        self._inner_ms = 0.0

    def watch(self, stage: str, target: str) -> None:
        patcher = patch(f"uav_matcher.{target}", lambda *a, **k: self._run(stage, work, a, k))
        work, _ = patcher.get_original()
        patcher.start()

    def _run(self, stage: str, work: Callable, arguments: tuple, keywords: dict) -> object:
        before_ms, start_s = self._inner_ms, time.perf_counter()
        result = work(*arguments, **keywords)
        elapsed_ms = 1000 * (time.perf_counter() - start_s)
        self.ms[stage] += elapsed_ms - (self._inner_ms - before_ms)
        self._inner_ms = before_ms + elapsed_ms
        return result


def print_stages(sites: Sites, flight: str) -> None:
    confine(1)
    stopwatch, default = Stopwatch(), sites.localizer(flight.split("/")[0])
    for stage, targets in STAGES.items():
        for target in targets:
            stopwatch.watch(stage, target)
    localize = replace(default.settings.localize, dense_grid=False)
    plain = Localizer(default.map.path, replace(default.settings, localize=localize))

    columns = []
    for localizer in (default, plain):
        rows = []
        for entry, frame in sites.frames(flight):
            stopwatch.ms.clear()
            localizer.locate(frame, entry.prior)
            rows.append([stopwatch.ms[stage] for stage in STAGES])
        columns += [
            part.mean(axis=0) for part in np.array_split(np.array(sorted(rows, key=sum)), 2)
        ]
    print("\n| Stage, mean ms | Quicker half | Slower half | Plain, quicker | Plain, slower |")
    print("|---" * 5 + "|")
    table = np.array(columns).T
    for stage, row in zip([*STAGES, "All"], [*table, table.sum(axis=0)], strict=True):
        print(f"| {stage} | {' | '.join(f'{ms:.1f}' for ms in row)} |", flush=True)
