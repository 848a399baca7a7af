import torch
from captum import attr
from report import report
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 2)
)
images = torch.rand(2, 1, 8, 8)
for method in [
    attr.IntegratedGradients(model),
    attr.DeepLift(model),
    attr.GuidedBackprop(model),
    attr.FeatureAblation(model),
    attr.LayerGradCam(model, model[0]),
]:
    report(type(method).__name__, method.attribute(images, target=1).abs().sum((1, 2, 3)))
