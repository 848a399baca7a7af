"""The models' published sizes, their checkpoints, and the ResNets' outputs from their state."""

import pickle
import re

import pytest
import torch
from oracle import assert_same
from vision.pretrained_resnet import reference

import minitorch
from minitorch.vision import models
from minitorch.vision.models import feature_extraction
from minitorch.vision.models.resnet import BasicBlock, Bottleneck

ONE_OF_EACH = {
    "alexnet", "convnext_tiny", "densenet121", "efficientnet_b0", "mobilenet_v2",
    "mobilenet_v3_small", "resnet50", "squeezenet1_1", "vgg16_bn", "vit_b_32",
}  # fmt: skip


@pytest.mark.parametrize(
    "name",
    [
        x if x in ONE_OF_EACH else pytest.param(x, marks=pytest.mark.slow)
        for x in models.list_models()
    ],
)
def test_sizes(name):
    weights = models.get_model_weights(name).DEFAULT
    size = weights.transforms().crop_size[0]
    with minitorch.device("meta"):
        model = models.get_model(name, **{"image_size": size} if "vit" in name else {}).eval()
        assert model(minitorch.empty(2, 3, size, size)).shape == (2, 1000)
    assert sum(p.numel() for p in model.parameters()) == weights.meta["num_params"]


def small(name, m, t):
    """A few layers of a family, from the models `m` of the library `t`."""
    if name == "ConvNeXt":
        stages = [m.convnext.CNBlockConfig(4, 8, 2), m.convnext.CNBlockConfig(8, None, 1)]
        return m.ConvNeXt(stages, 0.3, 0.5, num_classes=2)
    if name == "DenseNet":
        return m.DenseNet(4, (2, 2), 8, 2, num_classes=2, memory_efficient=True)
    if name == "EfficientNet":
        kinds = m.efficientnet.FusedMBConvConfig, m.efficientnet.MBConvConfig
        return m.EfficientNet([kind(2, 3, 2, 8, 8, 2) for kind in kinds], 0.2, num_classes=2)
    if name == "MobileNetV2":
        return m.MobileNetV2(2, 0.25, [[1, 16, 1, 1], [3, 32, 2, 2]])
    if name == "MobileNetV3":
        block = m.mobilenetv3.InvertedResidualConfig(8, 5, 16, 8, True, "HS", 1, 1, 1.0)
        return m.MobileNetV3([block], 8, 2)
    model = m.VisionTransformer(16, 8, 2, 2, 8, 16, 0.1, num_classes=2)
    t.nn.init.normal_(model.heads.head.weight)
    return model


# What torchvision 0.29 gives from the same seed.
SCORES = {
    "ConvNeXt": [-0.098524, 0.055036],
    "DenseNet": [0.27035, -0.26053],
    "EfficientNet": [0.078298, -0.63441],
    "MobileNetV2": [-0.24065, -0.10402],
    "MobileNetV3": [0.00021983, -7.3338e-05],
    "VisionTransformer": [-2.1321, -4.8058],
}


@pytest.mark.parametrize("name", SCORES)
def test_a_seed_gives_torchvisions_scores(name):
    minitorch.manual_seed(0)
    model = small(name, models, minitorch)
    scores = model(minitorch.randn(2, 3, 16, 16))
    assert scores[0].tolist() == pytest.approx(SCORES[name], rel=1e-3)
    scores.sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize(
    "name, spellings",
    [
        ("DenseNet", {r"(denselayer\d\.[a-z]+)(\d)": r"\1.\2"}),
        ("VisionTransformer", {r"mlp\.0": "mlp.linear_1", r"mlp\.3": "mlp.linear_2"}),
    ],
)
def test_the_keys_of_published_checkpoints_load(name, spellings):
    source, model = small(name, models, minitorch), small(name, models, minitorch)
    state = {k: v for k, v in source.state_dict().items() if "num_batches" not in k}
    for new, old in spellings.items():
        state = {re.sub(new, old, key): value for key, value in state.items()}
    assert not set(state) <= set(model.state_dict())
    model.load_state_dict(state)
    assert all(map(minitorch.equal, model.parameters(), source.parameters()))


def test_the_catalog():
    assert models.list_models(models, "vgg1[16]*", ["*_bn"]) == ["vgg11", "vgg16"]
    weights = models.get_weight("VGG16_Weights.DEFAULT")
    assert weights is models.get_model_weights(models.vgg16).IMAGENET1K_V1
    assert (len(weights.meta["categories"]), weights.meta["categories"][207]) == (
        1000,
        "golden retriever",
    )
    assert pickle.loads(pickle.dumps([weights, models.alexnet])) == [weights, models.alexnet]
    with pytest.raises(ValueError, match="no model 'vgg17'"):
        models.get_model("vgg17")
    with pytest.raises(TypeError, match="AlexNet_Weights"):
        models.alexnet(weights=weights)
    with pytest.raises(ValueError, match="num_classes=1000, got 10"):
        models.vgg16(weights=weights, num_classes=10)


def test_intermediate_layers():
    nn, x = minitorch.nn, minitorch.tensor([-1.0, 2.0])
    getter = models._utils.IntermediateLayerGetter(
        nn.Sequential(nn.ReLU(), nn.Tanh(), nn.Linear(5, 5)), {"1": "last", "0": "first"}
    )
    assert_same(getter(x), {"first": torch.tensor([0.0, 2]), "last": torch.tensor([0.0, 2]).tanh()})
    with pytest.raises(NotImplementedError, match="register_forward_hook"):
        feature_extraction.create_feature_extractor(getter, ["0"])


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
