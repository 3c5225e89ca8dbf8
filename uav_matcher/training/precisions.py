"""An exported model, to one that also holds an int8 version for CPUs and an fp16 one for CUDA.

They travel in the model's own metadata, so a model stays one file that any runtime opens.
"""

import base64
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uav_matcher.features.hardnet import DESCRIPTOR_SIZE
from uav_matcher.features.patches import PATCH_PX

# In standard deviations: a patch spans this much either side of 0, and an activation above it.
# Every layer's input is normalised, so no calibration data is needed.
_PATCH_SPAN, _ACTIVATION_SPAN = 6.0, 10.0
# Without VNNI, x86 adds two products in 16 bits. These weights cannot overflow that.
_LARGEST_WEIGHT = 63


class _Chain:
    """A graph in which each step takes the last one's output, and then constants."""

    def __init__(self, first: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.last = first
        self.dense = first == "image"

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is an array, or the name of an earlier output."""
        names = [self.last]
        for operand in operands:
            if not isinstance(operand, str):
                name = f"constant_{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
                operand = name
            names.append(operand)
        self.last = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [self.last], **attributes))
        return self.last


class _Layer(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray
    strides: list[int]


def with_lower_precisions(exported: bytes) -> bytes:
    """For a HardNet as torch exports it, with each batch norm folded into its convolution."""
    model = onnx.load_model_from_string(exported)
    layers, encoded = folded_layers(model.graph), {}
    for name, add_layers in (("int8", _add_int8), ("fp16", _add_fp16)):
        chain = _Chain(model.graph.input[0].name)
        if not chain.dense:
            _add_normalising(chain)
        add_layers(chain, layers)
        chain.add("LpNormalization")
        chain.nodes[-1].output[0] = model.graph.output[0].name
        graph = helper.make_graph(
            chain.nodes, name, model.graph.input, model.graph.output, chain.constants
        )
        lowered = helper.make_model(graph, opset_imports=model.opset_import)
        lowered.ir_version = model.ir_version
        encoded[name] = base64.b64encode(lowered.SerializeToString()).decode()
    helper.set_model_props(model, encoded)
    return model.SerializeToString()


def folded_layers(graph: onnx.GraphProto) -> list[_Layer]:
    stored = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    layers = []
    for node in graph.node:
        # Equal tensors, such as an untrained network's biases, are stored once.
        if node.op_type == "Identity":
            stored[node.output[0]] = stored[node.input[0]]
        if node.op_type == "Conv":
            strides = helper.get_node_attr_value(node, "strides")
            layers.append(_Layer(stored[node.input[1]], stored[node.input[2]], strides))
    return layers


def _add_fp16(chain: _Chain, layers: list[_Layer]) -> None:
    chain.add("Cast", to=TensorProto.FLOAT16)
    for layer in layers:
        hidden = layer is not layers[-1]
        operands = layer.weights.astype(np.float16), layer.bias.astype(np.float16)
        chain.add("Conv", *operands, strides=layer.strides, pads=[int(hidden)] * 4)
        if hidden:
            chain.add("Relu")
    _add_rows(chain, DESCRIPTOR_SIZE)
    chain.add("Cast", to=TensorProto.FLOAT)


def _add_int8(chain: _Chain, layers: list[_Layer]) -> None:
    *hidden, last = layers
    step, zero = np.float32(_PATCH_SPAN / 127), np.uint8(128)
    if chain.dense:
        # Before quantising, since JetPack's runtime has this operator for floats only.
        chain.add("SpaceToDepth", blocksize=2)
    chain.add("QuantizeLinear", step, zero)
    for weights, bias, strides in hidden:
        pads = [1, 1, 1, 1]
        if weights.shape[1] == 1 and strides == [2, 2]:
            weights, strides, pads = _add_folding(chain, weights), [1, 1], [1, 1, 0, 0]
        levels, weight_steps = _levels(weights)
        operands = step, zero, levels, weight_steps, np.zeros(len(levels), np.int8)
        bias = np.rint(bias / (step * weight_steps)).clip(-(2**30), 2**30).astype(np.int32)
        # With its zero at 0, rounding is the ReLU.
        step, zero = np.float32(_ACTIVATION_SPAN / 255), np.uint8(0)
        chain.add("QLinearConv", *operands, step, zero, bias, strides=strides, pads=pads)

    # The last convolution is a matrix product, of a whole patch's values or of one cell's.
    levels, weight_steps = _levels(last.weights.transpose(0, 2, 3, 1))
    _add_rows(chain, levels[0].size)
    chain.add("MatMulInteger", levels.reshape(DESCRIPTOR_SIZE, -1).T)
    chain.add("Cast", to=TensorProto.FLOAT)
    chain.add("Mul", step * weight_steps)
    chain.add("Add", last.bias)


def _add_rows(chain: _Chain, length: int) -> None:
    """With the channels last, as the runtime holds them."""
    chain.add("Transpose", perm=[0, 2, 3, 1])
    chain.add("Reshape", np.array([-1, length], np.int64))


def _add_normalising(chain: _Chain) -> None:
    chain.add("ReduceMean", axes=[2, 3])
    mean, chain.last = chain.last, "patches"
    centred = chain.add("Sub", mean)
    chain.add("Mul", centred)
    chain.add("ReduceSum", np.array([2, 3], np.int64))
    chain.add("Div", np.float32(PATCH_PX**2 - 1))
    chain.add("Sqrt")
    deviation, chain.last = chain.add("Add", np.float32(1e-7)), centred
    chain.add("Div", deviation)


def _add_folding(chain: _Chain, weights: np.ndarray) -> np.ndarray:
    """Make four channels of each 2×2 pixels, since the fast kernels take no fewer."""
    if not chain.dense:
        half = PATCH_PX // 2
        chain.add("Reshape", np.array([-1, half, 2, half, 2], np.int64))
        chain.add("Transpose", perm=[0, 1, 3, 2, 4])
        chain.add("Reshape", np.array([-1, half, half, 4], np.int64))
        chain.add("Transpose", perm=[0, 3, 1, 2])
    padded = np.pad(weights[:, 0], [(0, 0), (1, 0), (1, 0)])
    return padded.reshape(-1, 2, 2, 2, 2).transpose(0, 2, 4, 1, 3).reshape(-1, 4, 2, 2)


def _levels(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and each output channel's step."""
    steps = np.abs(weights).max(axis=(1, 2, 3)).clip(1e-12) / np.float32(_LARGEST_WEIGHT)
    return np.rint(weights / steps[:, None, None, None]).astype(np.int8), steps
