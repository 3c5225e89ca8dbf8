"""An ONNX model, to a session on the best provider. A provider never falls back in silence."""

import base64
import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime

from uav_matcher.config import DENSE_MODEL, SHIPPED_MODELS, DescriptorSettings, RuntimeSettings
from uav_matcher.errors import InputError
from uav_matcher.features.tensorrt import tensorrt_options

MODELS = Path(__file__).parent.parent / "models"

# Best first. Each provider hands the operators that it lacks to those after it.
_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}

_log = logging.getLogger(__name__)


def model_path(model: str) -> Path:
    """The file that a setting means: a shipped model's name, or a path."""
    if model and model not in (*SHIPPED_MODELS, DENSE_MODEL):
        return Path(model)
    return MODELS / f"hardnet_{model or SHIPPED_MODELS[0]}.onnx"


def with_model_names(descriptor: DescriptorSettings) -> DescriptorSettings:
    """With each model as its file's name, which is how a map stores them."""
    models = descriptor.model, descriptor.dense_model or DENSE_MODEL
    model, dense_model = (model_path(model).name for model in models)
    return replace(descriptor, model=model, dense_model=dense_model)


class Session(ABC):
    """Each call runs on the caller's thread alone. `provider` is the one really in use."""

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
        self.provider, self.on_gpu = providers[0], providers[0] != "cpu"
        options = onnxruntime.SessionOptions()
        # The inputs are too small to split across cores.
        options.intra_op_num_threads = 1
        keys = [_PROVIDERS[name] for name in providers]
        settings = [tensorrt_options(model, runtime) if n == "tensorrt" else {} for n in providers]
        # TensorRT makes its own half precision from the plain model.
        wanted = {"cpu": runtime.int8 and "int8", "cuda": runtime.fp16 and "fp16"}.get(providers[0])
        lowered = lower_precisions(model).get(wanted) if wanted else None
        session = onnxruntime.InferenceSession(
            lowered or model, options, keys, settings, enable_fallback=0
        )
        session.disable_fallback()
        if session.get_providers()[0] != keys[0]:
            raise RuntimeError("the provider's libraries did not load")
        self.session = session
        if not np.isfinite(self.warm_up()).all():
            raise RuntimeError("its output is not finite")

    @abstractmethod
    def warm_up(self) -> np.ndarray:
        """A first run, which allocates and, on a GPU, compiles. It must not fall on a frame."""


def lower_precisions(model: bytes) -> dict[str, bytes]:
    """The int8 and fp16 models that `train` stores in the metadata. Other models have none."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, [_PROVIDERS["cpu"]])
    entries = session.get_modelmeta().custom_metadata_map
    return {name: base64.b64decode(entries[name]) for name in ("int8", "fp16") if name in entries}
