"""A trained network as ONNX, checked against torch before it is written."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from uav_matcher.features.patches import PATCH_PX
from uav_matcher.files import check_output, replacing
from uav_matcher.training.network import HardNet
from uav_matcher.training.precisions import with_lower_precisions


def save_onnx(network: HardNet, output: Path) -> None:
    check_output(output, ".onnx")
    network = network.cpu().eval()
    patches = torch.rand(16, 1, PATCH_PX, PATCH_PX, generator=torch.Generator().manual_seed(0))
    name, free = "patches", {0: "count"}
    if network.dense:
        name, free, patches = (
            "image",
            {2: "height", 3: "width"},
            patches.view(1, 1, 2 * PATCH_PX, -1),
        )
    model = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter writes an opset and IR version too recent for JetPack's runtime.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network,
            (patches[:2],),
            model,  # type: ignore[arg-type]
            input_names=[name],
            output_names=["descriptors"],
            dynamic_axes={name: free, "descriptors": {0: "rows"}},
            opset_version=13,
            dynamo=False,
        )
    session = onnxruntime.InferenceSession(model.getvalue(), providers=["CPUExecutionProvider"])
    with torch.no_grad():
        expected = network(patches).numpy()
    (exported,) = session.run(None, {name: patches.numpy()})
    np.testing.assert_allclose(exported, expected, atol=1e-4, equal_nan=False)
    with replacing(output) as partial:
        partial.write_bytes(with_lower_precisions(model.getvalue()))
