"""What half precision and 8 bits change against float32: code bits, and fixes on one map.

Without CUDA, half precision is emulated: each layer's weights and outputs are rounded to it.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import torch

from uav_matcher import Fix, Localizer
from uav_matcher.config import RuntimeSettings
from uav_matcher.features.hardnet import DESCRIPTOR_SIZE, HardNet
from uav_matcher.training.precisions import folded_layers

from helpers.sites import Sites

FLIGHTS = ("arroio_1/aided", "seneca/aided")


class EmulatedHalf:
    def __init__(self, model: bytes) -> None:
        layers = folded_layers(onnx.load_model_from_string(model).graph)
        self._layers = [
            (_half(layer.weights), _half(layer.bias), layer.strides) for layer in layers
        ]

    def __call__(self, normalised: np.ndarray) -> np.ndarray:
        values = _half(normalised)
        for layer in self._layers[:-1]:
            values = _half(torch.conv2d(values, *layer, 1)).relu()
        values = _half(torch.conv2d(values, *self._layers[-1])).permute(0, 2, 3, 1)
        return torch.nn.functional.normalize(values.reshape(-1, DESCRIPTOR_SIZE)).numpy()

    def patches(self, patches: np.ndarray) -> np.ndarray:
        centred = (patches - patches.mean(axis=(1, 2), keepdims=True))[:, None]
        return self(centred / (centred.std(axis=(2, 3), ddof=1, keepdims=True) + 1e-7))


def _half(values: np.ndarray | torch.Tensor) -> torch.Tensor:
    return torch.asarray(values, copy=True).half().float()


def localizers(default: Localizer) -> Iterator[tuple[str, Localizer]]:
    """Each is to be used before the next is taken."""

    def with_runtime(runtime: RuntimeSettings) -> Localizer:
        return Localizer(default.map.path, replace(default.settings, runtime=runtime))

    yield "float32", (exact := with_runtime(RuntimeSettings("cpu", threads=1, int8=False)))
    yield "int8", with_runtime(RuntimeSettings("cpu", threads=1))
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        yield f"fp16, {(on_gpu := with_runtime(RuntimeSettings())).provider}", on_gpu
        return
    dense, sparse = EmulatedHalf(exact.map.dense_model), EmulatedHalf(exact.map.model)
    with ExitStack() as stack:
        stack.enter_context(
            patch.object(exact.network.session, "run", lambda _, x: [dense(x["image"])])
        )
        stack.enter_context(patch.object(HardNet, "__call__", lambda _, x: sparse.patches(x)))
        yield "fp16, emulated", exact


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    torch.set_num_threads(1)
    heads = "Bits changed | Fixes | Gained | Lost | Moved, median / largest | Largest, in σ"
    print(f"| Flight | Precision | {heads} |\n" + "|---" * 8 + "|")
    for flight in FLIGHTS:
        shots, runs = list(sites.frames(flight)), {}
        for name, localizer in localizers(sites.localizer(flight.split("/")[0])):
            codes = localizer.network(shots[0][1].image.astype(np.float32))
            runs[name] = codes, [localizer.locate(frame, entry.prior) for entry, frame in shots]
        exact_codes, exact = runs["float32"]
        were = np.array([isinstance(outcome, Fix) for outcome in exact])
        for name, (codes, found) in runs.items():
            are = np.array([isinstance(outcome, Fix) for outcome in found])
            both = np.flatnonzero(were & are)
            moved_m = np.array(
                [np.hypot(*(exact[i].position_m - found[i].position_m)[:2]) for i in both]
            )
            print(
                f"| `{flight}` | {name} | {np.unpackbits(codes ^ exact_codes).mean():.2%} "
                f"| {are.sum()} | {(are & ~were).sum()} | {(were & ~are).sum()} "
                f"| {np.median(moved_m):.2f} / {max(moved_m):.1f} m "
                f"| {max(moved_m / [exact[i].sigma_m for i in both]):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
