"""Load the weights of timm/resnet18.a1_in1k into our ResNet-18, and compare logits with PyTorch.

It downloads 47 MB, so pytest leaves it out:

    pip install huggingface_hub && python tests/pretrained_resnet.py
"""

import sys

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download

import minitorch
from minitorch.vision.models import resnet18

TOLERANCE = 1e-3


def resnet18_in_pytorch(weights, x):
    """Written from the weights' names, so that it shares no code with the model under test."""

    def convolve(x, conv, norm, stride):
        weight = weights[f"{conv}.weight"]
        x = F.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    x = F.max_pool2d(convolve(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
        y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
        if shrinks:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + y).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def main():
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    images = np.random.default_rng(0).standard_normal((4, 3, 224, 224), np.float32)
    expected = resnet18_in_pytorch(safetensors.torch.load_file(path), torch.from_numpy(images))
    model = resnet18().eval()
    model.load_state_dict(minitorch.load(path))
    with minitorch.no_grad():
        logits = model(minitorch.from_numpy(images))
    difference = np.abs(logits.numpy() - expected.numpy()).max()
    print(f"logits up to {expected.abs().max():.1f} differ by at most {difference:.1e}")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
