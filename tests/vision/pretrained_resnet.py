"""Load the weights of timm/resnet18.a1_in1k into our ResNet-18, and compare logits with PyTorch.

It downloads 47 MB, so it is a command of its own:

    pip install huggingface_hub && python tests/vision/pretrained_resnet.py
"""

import sys

import safetensors.torch
import torch
from torch.nn import functional as F

import minitorch

TOLERANCE = 1e-3


def reference(state, x):
    """The ResNet that `state` describes, in PyTorch's functions."""

    def layer(x, conv, norm, stride=1):
        weight = state[f"{conv}.weight"]
        x = F.conv2d(
            x, weight, None, stride, weight.shape[-1] // 2, 1, x.shape[1] // weight.shape[1]
        )
        names = "running_mean", "running_var", "weight", "bias"
        return F.batch_norm(x, *(state[f"{norm}.{name}"] for name in names))

    x = F.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    depth = 3 if "layer1.0.conv3.weight" in state else 2
    blocks = {tuple(map(int, key[5:].split(".")[:2])) for key in state if key.startswith("layer")}
    for stage, block in sorted(blocks):
        at, y = f"layer{stage}.{block}.", x
        stride = 2 if stage > 1 and block == 0 else 1
        for n in range(1, depth + 1):
            y = layer(y.relu(), f"{at}conv{n}", f"{at}bn{n}", stride if n == depth - 1 else 1)
        if f"{at}downsample.0.weight" in state:
            x = layer(x, f"{at}downsample.0", f"{at}downsample.1", stride)
        x = (x + y).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


def main():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model = minitorch.vision.models.resnet18().eval()
    model.load_state_dict(minitorch.load(path))
    x = torch.randn(4, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    ours = model(minitorch.from_numpy(x.numpy())).detach().numpy()
    theirs = reference(safetensors.torch.load_file(path), x).numpy()
    error = abs(ours - theirs).max()
    print(f"Logits of up to {abs(theirs).max():.1f} differ from PyTorch's by at most {error:.1e}")
    sys.exit(0 if error <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
