"""TensorRT's options. Building an engine takes minutes, so it is cached, and never reused stale."""

import hashlib
from pathlib import Path

import onnxruntime

from uav_matcher.config import RuntimeSettings

# TensorRT's version is in its library's name. The rest tell the board, and its driver or JetPack.
_LIBRARIES = "usr/lib/*-linux-gnu/libnvinfer.so.*"
_MACHINE = (
    "proc/device-tree/model",
    "etc/nv_tegra_release",
    "proc/driver/nvidia/version",
    "proc/driver/nvidia/gpus/*/information",
)


def tensorrt_options(
    model: bytes, runtime: RuntimeSettings, root: Path = Path("/")
) -> dict[str, str]:
    """The cache's folder is keyed on the model, precision, ONNX Runtime, TensorRT and the GPU."""
    facts = [runtime.fp16, onnxruntime.__version__, *sorted(root.glob(_LIBRARIES))]
    facts += [file.read_bytes() for pattern in _MACHINE for file in sorted(root.glob(pattern))]
    key = hashlib.sha256(model + repr(facts).encode()).hexdigest()[:16]
    folder = Path(runtime.engine_cache).expanduser() / key
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "trt_fp16_enable": str(runtime.fp16),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": "True",
    }
