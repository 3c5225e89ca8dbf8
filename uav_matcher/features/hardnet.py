"""HardNet through ONNX Runtime, on a provider that is known and never silently swapped."""

import logging
from pathlib import Path

import numpy as np
import onnxruntime

from uav_matcher.config import SHIPPED_MODELS, RuntimeSettings
from uav_matcher.errors import InputError
from uav_matcher.features.patches import PATCH_PX
from uav_matcher.features.tensorrt import tensorrt_options

DESCRIPTOR_SIZE = 128

# Best first. Each provider hands the operators that it lacks to those after it.
_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
# One shape only, or TensorRT would rebuild its engine in flight. The CPU's fits its cache.
_CPU_BATCH, _GPU_BATCH = 32, 512

_log = logging.getLogger(__name__)


def model_path(model: str) -> Path:
    """The file that `descriptor.model` means: a shipped model's name, or a path."""
    if model and model not in SHIPPED_MODELS:
        return Path(model)
    return Path(__file__).parent.parent / "models" / f"hardnet_{model or SHIPPED_MODELS[0]}.onnx"


class HardNet:
    """Patches (n, 32, 32) to unit descriptors (n, 128). `provider` is the one really in use."""

    def __init__(self, model: bytes, source: str, runtime: RuntimeSettings) -> None:
        present = [
            name for name, key in _PROVIDERS.items() if key in onnxruntime.get_available_providers()
        ]
        if runtime.provider not in ("auto", *present):
            raise InputError(
                f"runtime.provider: this ONNX Runtime has no {runtime.provider}, "
                f"only {', '.join(present)}"
            )
        wanted = present if runtime.provider == "auto" else [runtime.provider]
        for provider in wanted:
            try:
                self._load(model, present[present.index(provider) :], runtime)
                return
            # ONNX Runtime's errors share no base class but Exception.
            except Exception as error:
                if provider == wanted[-1]:
                    message = f"{source}: the model does not run on {provider}: {error}"
                    raise InputError(message) from error
                _log.warning("%s is installed but does not load; trying the next", provider)

    def _load(self, model: bytes, providers: list[str], runtime: RuntimeSettings) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = runtime.threads
        # Spinning would take a core from the stages between batches.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        keys = [_PROVIDERS[name] for name in providers]
        settings = [tensorrt_options(model, runtime) if n == "tensorrt" else {} for n in providers]
        self._session = onnxruntime.InferenceSession(
            model, options, keys, settings, enable_fallback=0
        )
        self._session.disable_fallback()
        if self._session.get_providers()[0] != keys[0]:
            raise RuntimeError("the provider's libraries did not load")
        self.provider = providers[0]
        self._batch = _CPU_BATCH if self.provider == "cpu" else _GPU_BATCH
        self._input = self._session.get_inputs()[0].name
        # The first run allocates and, on a GPU, compiles: it must not fall on the first frame.
        if not np.isfinite(self(np.eye(PATCH_PX, dtype=np.float32)[None])).all():
            raise RuntimeError("its output is not finite")

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        descriptors = np.empty((len(patches), DESCRIPTOR_SIZE), np.float32)
        batch = np.zeros((self._batch, 1, PATCH_PX, PATCH_PX), np.float32)
        for start in range(0, len(patches), self._batch):
            count = min(self._batch, len(patches) - start)
            batch[:count, 0] = patches[start : start + count]
            output = self._session.run(None, {self._input: batch})[0]
            if output.shape != (self._batch, DESCRIPTOR_SIZE):
                raise RuntimeError(f"it gives {output.shape[1:]} values a patch, not 128")
            descriptors[start : start + count] = output[:count]
        return descriptors
