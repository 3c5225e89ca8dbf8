"""On one core: an aided fix beside OpenCV's SIFT, and the Hamming search beside BFMatcher."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from sites import Sites

from uav_matcher import Fix
from uav_matcher.features import kernels

FLIGHT = "arroio_1/aided"


def milliseconds(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start_s)


def time_fixes(sites: Sites) -> None:
    localizer = sites.localizer("arroio_1")
    times_ms, fixed = [], []
    for entry, frame in sites.frames(FLIGHT):
        start_s = time.perf_counter()
        fixed.append(isinstance(localizer.locate(frame, entry.prior), Fix))
        times_ms.append(1000 * (time.perf_counter() - start_s))
    # Read before SIFT runs. Unlike getrusage, it leaves out the parent that built the map.
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]

    sift = cv2.SIFT.create()
    images = (frame.image for _, frame in sites.frames(FLIGHT))
    sift_ms = np.median([milliseconds(partial(sift.detectAndCompute, i, None)) for i in images])
    median_ms, refused_ms = np.median(times_ms), np.array(times_ms)[~np.array(fixed)]
    print(f"Aided 1280×720 frame: median {median_ms:.0f} ms, slowest {max(times_ms):.0f} ms")
    print(f"  refused frames alone: median {np.median(refused_ms):.0f} ms")
    print(f"  peak memory {int(peak_kb) * 1024 / 1e6:.0f} MB")
    print(f"  SIFT.detectAndCompute alone: {sift_ms:.0f} ms; we take {median_ms / sift_ms:.2f}×")


def time_search() -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    queries, codes = (rng.integers(0, 256, (count, 32), np.uint8) for count in (1000, 50_000))
    peer = partial(cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch, queries, codes, 2)
    expected = [[match.distance for match in pair] for pair in peer()]
    peer_ms = np.median([milliseconds(peer) for _ in range(7)])
    print(f"Two nearest of 1,000 × 50,000 codes: cv2.BFMatcher {peer_ms:.1f} ms")
    for path in kernels.hamming_paths():
        ours = partial(kernels.nearest, queries, codes, 2, path)
        np.testing.assert_array_equal(ours()[1], expected)
        ours_ms = np.median([milliseconds(ours) for _ in range(7)])
        print(f"  {path}: {ours_ms:.1f} ms, {peer_ms / ours_ms:.1f}× as fast")


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    sites.map("arroio_1")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    # A fresh process, so that its memory is the localiser's alone.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(time_fixes, (sites,))
        pool.close()
        pool.join()
    time_search()


if __name__ == "__main__":
    main()
