"""HardNet (Mishchuk et al., NeurIPS 2017), as published and at a fifth of its multiply-adds."""

import torch
from torch import nn

from uav_matcher.features.hardnet import DESCRIPTOR_SIZE
from uav_matcher.features.patches import PATCH_PX

# (channels, stride) of each 3×3 convolution.
ARCHITECTURES = {
    "slim": ((32, 2), (32, 1), (64, 2), (64, 1), (128, 2)),
    "full": ((32, 1), (32, 1), (64, 2), (64, 1), (128, 2), (128, 1)),
}


class HardNet(nn.Module):
    """Grey patches (n, 1, 32, 32) of any brightness and contrast to unit descriptors (n, 128).

    The layers are numbered as in the public checkpoints.
    """

    def __init__(self, architecture: str) -> None:
        super().__init__()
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
            nn.Dropout(0.1),
            nn.Conv2d(inputs, DESCRIPTOR_SIZE, side, bias=False),
            nn.BatchNorm2d(DESCRIPTOR_SIZE, affine=False),
        )

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        centred = patches - patches.mean(dim=(2, 3), keepdim=True)
        variance = centred.square().sum(dim=(2, 3), keepdim=True) / (PATCH_PX * PATCH_PX - 1)
        descriptors = self.features(centred / (variance.sqrt() + 1e-7))
        return nn.functional.normalize(descriptors.flatten(1).float())
