"""The ResNets: their published sizes, and their outputs from their state keys alone."""

import pickle

import pytest
import torch
from oracle import assert_same
from vision.pretrained_resnet import reference

import minitorch
from minitorch.vision import models
from minitorch.vision.models.resnet import BasicBlock, Bottleneck


@pytest.mark.parametrize(
    "name, parameters, keys",
    [
        ("resnet18", 11_689_512, 122),
        ("resnet50", 25_557_032, 320),
        pytest.param("resnet34", 21_797_672, 218, marks=pytest.mark.slow),
        pytest.param("resnet152", 60_192_808, 932, marks=pytest.mark.slow),
        pytest.param("resnext50_32x4d", 25_028_904, 320, marks=pytest.mark.slow),
        pytest.param("wide_resnet50_2", 68_883_240, 320, marks=pytest.mark.slow),
    ],
)
def test_sizes(name, parameters, keys):
    model = models.get_model(name)
    assert (sum(p.numel() for p in model.parameters()), len(model.state_dict())) == (
        parameters,
        keys,
    )


@pytest.mark.parametrize(
    "block, options", [(BasicBlock, {}), (Bottleneck, {"groups": 2, "width_per_group": 8})]
)
def test_logits(block, options):
    minitorch.manual_seed(0)
    model, x = models.ResNet(block, [1, 1, 1, 1], 7, **options), minitorch.randn(2, 3, 45, 40)
    model(x).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    state = {key: torch.tensor(value.numpy()) for key, value in model.state_dict().items()}
    assert_same(model.eval()(x), reference(state, torch.tensor(x.numpy())))


def test_pretrained_weights_come_from_the_cache(tmp_path, monkeypatch, server):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(models.weights, "_HOME", server.url)
    with pytest.raises(OSError, match="404") as failure:
        models.resnet18(pretrained=True)
    failure.value.close()
    assert server.requests == ["/resnet18-f37072fd.pth"]

    state = models.resnet18(zero_init_residual=True).state_dict()
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    minitorch.save(state, tmp_path / "hub/checkpoints/resnet18-f37072fd.pth")
    assert not models.resnet18(weights="DEFAULT").layer4[1].bn2.weight.any()

    weights = pickle.loads(pickle.dumps(models.ResNet50_Weights.DEFAULT))
    assert weights is models.ResNet50_Weights.IMAGENET1K_V2
    assert weights.transforms()(minitorch.rand(3, 50, 60)).shape == (3, 224, 224)
