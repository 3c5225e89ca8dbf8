"""A network from stored weights: a public HardNet checkpoint, or an ONNX model from `train`."""

import io
import pickle
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import nn

from uav_matcher.errors import InputError
from uav_matcher.files import read_bytes
from uav_matcher.training.network import ARCHITECTURES, HardNet

# The size of trained weights. Batch norm hides it from the output, but not from the optimiser.
_USUAL_RMS = 0.1


def read_tensors(path: Path) -> Any:
    """A torch file's content. Nothing in it is run."""
    data = io.BytesIO(read_bytes(path))
    try:
        return torch.load(data, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: not a torch file of plain weights, so not opened") from error
    # A cut or foreign file can fail anywhere in the unpickler, with any kind of error.
    except Exception as error:
        raise InputError(f"{path}: damaged, or not a torch file") from error


def from_checkpoint(path: Path) -> HardNet:
    saved = read_tensors(path)
    state = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    if not isinstance(state, dict):
        raise InputError(f"{path}: holds no state_dict")
    # DataParallel prefixes every name.
    state = {str(name).removeprefix("module."): values for name, values in state.items()}
    network = HardNet("full")
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:150]
        raise InputError(f"{path}: not the published HardNet: {cause}") from error
    if not all(values.isfinite().all() for values in state.values()):
        raise InputError(f"{path}: some of its weights are not finite")
    return network


def from_onnx(path: Path) -> HardNet:
    """The export folds each batch norm into its convolution; this unfolds them again."""
    try:
        graph = onnx.load_model_from_string(read_bytes(path)).graph
    except DecodeError as error:
        raise InputError(f"{path}: not an ONNX model") from error
    stored = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    folded = [
        [torch.tensor(stored[name]) for name in node.input[1:] if name in stored]
        for node in graph.node
        if node.op_type == "Conv"
    ]
    for network in map(HardNet, ARCHITECTURES):
        convolutions = [layer for layer in network.features if isinstance(layer, nn.Conv2d)]
        norms = [layer for layer in network.features if isinstance(layer, nn.BatchNorm2d)]
        expected = [[layer.weight.shape, layer.weight.shape[:1]] for layer in convolutions]
        if [[values.shape for values in layer] for layer in folded] != expected:
            continue
        for (weight, bias), convolution, norm in zip(folded, convolutions, norms, strict=True):
            gain = _USUAL_RMS / weight.square().mean(dim=(1, 2, 3)).sqrt().clamp(1e-6, 1)
            convolution.weight.data = weight * gain[:, None, None, None]
            norm.running_mean, norm.running_var = -bias * gain, gain**2 - norm.eps
        return network
    raise InputError(f"{path}: not a model from `train` or `import-model`")
