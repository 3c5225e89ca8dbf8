"""Patches to HardNet descriptors, through ONNX Runtime."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime

from uav_matcher.config import RuntimeSettings
from uav_matcher.features.patches import PATCH_PX
from uav_matcher.features.sessions import Session
from uav_matcher.features.threads import core_count

DESCRIPTOR_SIZE = 128

# One shape only, or TensorRT would rebuild its engine in flight. A last batch is padded to it.
_CPU_BATCH, _GPU_BATCH = 16, 128
# With fewer, starting a thread costs more than it saves.
_BATCHES_PER_THREAD = 3


class HardNet(Session):
    """Patches (n, 32, 32) to unit descriptors (n, 128). Each thread runs whole batches."""

    def __init__(self, model: bytes, source: str, runtime: RuntimeSettings) -> None:
        self._cores = core_count(runtime.threads)
        super().__init__(model, source, runtime)

    def warm_up(self) -> np.ndarray:
        self._batches = _Batches(self.session, self.on_gpu)
        return self(np.eye(PATCH_PX, dtype=np.float32)[None])

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        descriptors = np.empty((len(patches), DESCRIPTOR_SIZE), np.float32)
        size = self._batches.size
        starts = range(0, len(patches), size)
        # Threads share one iterator, so a slower core takes fewer batches.
        waiting = iter(starts)

        def work() -> None:
            for start in waiting:
                descriptors[start : start + size] = self._batches.run(patches[start : start + size])

        helpers = min(1 if self.on_gpu else self._cores, len(starts) // _BATCHES_PER_THREAD) - 1
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            helping = [pool.submit(work) for _ in range(helpers)]
            work()
        for helper in helping:
            helper.result()
        return descriptors


class _Batches(threading.local):
    """Buffers of one fixed shape, made once. Each thread gets its own."""

    def __init__(self, session: onnxruntime.InferenceSession, on_gpu: bool) -> None:
        self.size = _GPU_BATCH if on_gpu else _CPU_BATCH
        self._patches = np.zeros((self.size, 1, PATCH_PX, PATCH_PX), np.float32)
        self._descriptors = np.zeros((self.size, DESCRIPTOR_SIZE), np.float32)
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        # On a CPU, the values share the arrays' memory.
        self._input = wrap(self._patches, "cuda" if on_gpu else "cpu", 0)
        self._session, self._binding, self._on_gpu = session, session.io_binding(), on_gpu
        self._input_name = session.get_inputs()[0].name
        self._binding.bind_ortvalue_output(session.get_outputs()[0].name, wrap(self._descriptors))

    def run(self, patches: np.ndarray) -> np.ndarray:
        """The result holds until the next run."""
        self._patches[: len(patches), 0] = patches
        if self._on_gpu:
            self._input.update_inplace(self._patches)
        # Were the first operator on another device, binding would copy the input, and only once.
        self._binding.bind_ortvalue_input(self._input_name, self._input)
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return self._descriptors[: len(patches)]
