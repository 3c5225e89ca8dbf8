"""HardNet (Mishchuk et al., NeurIPS 2017): for patches, and convolutional for whole images."""

import torch
from torch import nn

from uav_matcher.features.hardnet import DESCRIPTOR_SIZE
from uav_matcher.features.patches import PATCH_PX

# (channels, stride) of each 3×3 convolution. `full` is as published; `slim` is a fifth the work.
ARCHITECTURES = {
    "slim": ((32, 2), (32, 1), (64, 2), (64, 1), (128, 2)),
    "full": ((32, 1), (32, 1), (64, 2), (64, 1), (128, 2), (128, 1)),
    "dense": ((16, 2), (32, 2), (48, 1), (96, 2), (96, 1), (96, 1), (128, 1)),
}


class HardNet(nn.Module):
    """Grey patches (n, 1, 32, 32) of any brightness and contrast to unit descriptors (n, 128).

    `dense` takes images (n, 1, height, width) from `normalise_contrast`, and gives a descriptor for
    every eighth pixel of every eighth row, in reading order. Each sees 71 pixels across.
    The layers are numbered as in the public checkpoints.
    """

    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.dense = architecture == "dense"
        stages: list[nn.Module] = []
        inputs, side = 1, PATCH_PX
        for outputs, stride in ARCHITECTURES[architecture]:
            stages += [
                nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
                nn.BatchNorm2d(outputs, affine=False),
                nn.ReLU(inplace=True),
            ]
            inputs, side = outputs, side // stride
        self.features = nn.Sequential(
            *stages,
            nn.Identity() if self.dense else nn.Dropout(0.1),
            nn.Conv2d(inputs, DESCRIPTOR_SIZE, 1 if self.dense else side, bias=False),
            nn.BatchNorm2d(DESCRIPTOR_SIZE, affine=False),
        )

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        if self.dense:
            descriptors = self.features(patches).permute(0, 2, 3, 1).reshape(-1, DESCRIPTOR_SIZE)
        else:
            centred = patches - patches.mean(dim=(2, 3), keepdim=True)
            variance = centred.square().sum(dim=(2, 3), keepdim=True) / (PATCH_PX * PATCH_PX - 1)
            descriptors = self.features(centred / (variance.sqrt() + 1e-7)).flatten(1)
        return nn.functional.normalize(descriptors.float())
