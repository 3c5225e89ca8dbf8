import platform
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ROOT
from uav_matcher.features import kernels

FEATURES = ROOT / "uav_matcher" / "features" / "native"
needs_x86_emulator = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="needs an x86-64 machine with qemu-user",
)


def search_cases():
    """Sizes on both sides of every block and chunk; sparse bits make most distances tie."""
    rng = np.random.default_rng(0)
    for count in (1, 2, 15, 16, 17, 33, 767, 768, 769, 1537, 3001):
        for width in (32, 16, 64, int(rng.integers(1, 64))):
            density = rng.choice([0.5, 0.01])
            queries, codes = (
                np.packbits(rng.random((rows, 8 * width)) < density, axis=1) for rows in (7, count)
            )
            queries[0], queries[1] = codes[-1], ~codes[0]
            yield queries, codes, int(rng.integers(1, min(count, 20) + 1))


def plain_nearest(queries, codes, k):
    distances = np.unpackbits(queries[:, None] ^ codes, axis=2).sum(axis=2)
    index = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.array([index, np.take_along_axis(distances, index, axis=1)])


@pytest.mark.parametrize("path", ["avx512", "avx2", "portable"])
def test_search_equals_numpy(path):
    if path not in kernels.hamming_paths():
        pytest.skip(f"this CPU has no {path}")
    for case in search_cases():
        np.testing.assert_array_equal(kernels.nearest(*case, path), plain_nearest(*case))


def volume_cases():
    rng = np.random.default_rng(0)
    for count in (1, 15, 16, 17, 63, 65, 767, 769, 1600):
        queries, codes = (rng.integers(0, 256, (rows, 32), np.uint8) for rows in (5, count))
        queries[0], queries[1] = codes[-1], ~codes[0]
        yield (
            queries,
            codes,
            np.unpackbits(queries[:, None] ^ codes, axis=2).sum(axis=2).clip(0, 255),
        )


@pytest.mark.parametrize("path", kernels.hamming_paths())
def test_the_cost_volume_equals_numpy(path):
    for queries, codes, expected in volume_cases():
        np.testing.assert_array_equal(
            kernels.cost_volume(queries, codes[None], path)[:, 0], expected
        )


def test_neon_search_equals_numpy(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("needs gcc-aarch64-linux-gnu and qemu-user")
    sources = [FEATURES / "hamming.c", Path(__file__).with_name("hamming_driver.c")]
    flags = [
        "-O3",
        "-fopenmp-simd",
        "-Wall",
        "-Werror",
        "-static",
        "-I",
        FEATURES,
        "-o",
        tmp_path / "driver",
    ]
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources], check=True)
    driver = ["qemu-aarch64", tmp_path / "driver"]
    assert subprocess.check_output(driver, text=True).split() == ["neon", "portable"]
    for queries, codes, k in search_cases():
        sizes = map(str, (len(queries), *codes.shape, k))
        output = subprocess.check_output([*driver, "0", *sizes], input=bytes(np.r_[queries, codes]))
        found = np.frombuffer(output, np.int32).reshape(2, -1, k)
        np.testing.assert_array_equal(found, plain_nearest(queries, codes, k))
    for queries, codes, expected in volume_cases():
        sizes = map(str, (len(queries), *codes.shape, 0))
        output = subprocess.check_output([*driver, "0", *sizes], input=bytes(np.r_[queries, codes]))
        np.testing.assert_array_equal(np.frombuffer(output, np.uint8), expected.ravel())


@needs_x86_emulator
@pytest.mark.parametrize(("cpu", "paths"), [("Nehalem", "portable"), ("Haswell", "avx2 portable")])
def test_this_build_runs_on_an_older_cpu(cpu, paths):
    script = f"""
import sys
sys.path[:0] = {[str(Path(kernels.__file__).parent), str(Path(np.__file__).parent.parent)]}
import kernels, numpy
codes = kernels.quantise_three_quantile(numpy.sin(numpy.arange(6400.) ** 2).reshape(50, 128))
print(*kernels.hamming_paths(), kernels.nearest(codes[[41]], codes)[0][0, 0], end=" ")
print(*kernels.vote_by_rank([[[0, 0, 0, 0]], [[5, 1, 9, 5]]], 3)[0].astype(int), sep="")
"""
    # No start-up hook may re-execute Python outside the emulator, and no variable name a CPU.
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-S", "-c", script]
    assert subprocess.check_output(command, text=True, env={}).strip() == f"{paths} 41 2301"


@pytest.mark.parametrize("size", [1, 2, 3, 5, 64, 127, 128, 130])
@pytest.mark.parametrize("levels", [1, 3, 10**6])
def test_quantisers_equal_numpy(size, levels):
    values = np.random.default_rng(size).integers(levels, size=(40, size)).astype(np.float32) - 1
    low, median, high = np.sort(values)[:, [(size - 1) * n // 6 for n in (2, 3, 4)]].T[..., None]
    pairs = np.dstack([values > high, values > low]).reshape(40, -1)
    np.testing.assert_array_equal(kernels.quantise_three_quantile(values), np.packbits(pairs, 1))
    np.testing.assert_array_equal(kernels.quantise_median(values), np.packbits(values > median, 1))


def test_quantising_takes_any_magnitude_and_either_zero():
    values = [[-np.inf, 3e38, -0.0, 0.0, 1e-45, -1e-45]]
    assert kernels.quantise_three_quantile(values).tolist() == [[0b00_11_01_01, 0b11_00_0000]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
@pytest.mark.parametrize("size", [(131, 77), (130, 76), (58, 34), (26, 11), (1, 1)])
def test_shrinking_equals_opencv(dtype, size):
    image = np.random.default_rng(0).integers(0, 256, (77, 262)).astype(dtype)[:, ::2]
    expected = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(kernels.shrink(image, *size), expected, atol=0.01)


def test_shrinking_turns_only_what_touches_a_bad_pixel_into_no_data():
    image = np.ones((8, 8), np.float32)
    image[0, 0], image[7, 5] = np.inf, np.nan
    assert np.argwhere(np.isnan(kernels.shrink(image, 4, 4))).tolist() == [[0, 0], [3, 2]]


def test_codes_worked_out_on_paper():
    values = [[5, 0, 3, 1, 4, 2]]
    assert kernels.quantise_three_quantile(values).tolist() == [[0b11_00_01_00, 0b11_01_0000]]
    assert kernels.quantise_median(values).tolist() == [[0b10101000]]


def test_empty_strided_and_impossible_input():
    codes = np.random.default_rng(0).integers(0, 256, (40, 64), np.uint8)[::2, ::2]
    assert kernels.nearest(codes, codes, 1)[0].ravel().tolist() == list(range(20))
    assert kernels.nearest(codes[:0], codes)[0].shape == (0, 2)
    assert kernels.quantise_three_quantile(np.empty((0, 128))).shape == (0, 32)
    for bad in ((codes, codes[:1], 2), (codes, codes[:, :8], 1), (codes, codes, 1, "quantum")):
        with pytest.raises(ValueError):
            kernels.nearest(*bad)


@pytest.mark.parametrize(
    "kernel", ["nearest", "quantise_median", "quantise_three_quantile", "vote_by_median"]
)
def test_other_threads_run_during_a_kernel(kernel):
    codes = np.ones((20_000, 32), np.uint8)
    inputs = {"nearest": (codes, codes), "vote_by_median": (np.ones((20, 5000, 128), np.float32),)}
    arguments = inputs.get(kernel, (np.ones((400, 2000), np.float32),))
    go, events = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and events.append("other"))
    other.start()
    interval = sys.getswitchinterval()
    # With no forced switches, the other thread can run only if the kernel lets go of the GIL.
    sys.setswitchinterval(100)
    try:
        go.set()
        for _ in range(1000):
            if not events:
                getattr(kernels, kernel)(*arguments)
        events.append("kernel")
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert events == ["other", "kernel"]
