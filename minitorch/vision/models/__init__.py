"""Image classifiers.

Layers are named, and made, in torchvision's order: its checkpoints load, and a seed gives its
initial weights.
"""

# mypy: implicit-reexport

from minitorch.vision.models.alexnet import *
from minitorch.vision.models.catalog import (
    get_model,
    get_model_builder,
    get_model_weights,
    get_weight,
    list_models,
)
from minitorch.vision.models.convnext import *
from minitorch.vision.models.densenet import *
from minitorch.vision.models.efficientnet import *
from minitorch.vision.models.mobilenet import *
from minitorch.vision.models.resnet import *
from minitorch.vision.models.squeezenet import *
from minitorch.vision.models.vgg import *
from minitorch.vision.models.vision_transformer import *
from minitorch.vision.models.weights import WeightsEnum
