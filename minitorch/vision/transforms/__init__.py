"""Transforms of PIL images and of tensors of shape (..., C, H, W).

The random ones draw what torchvision's draw, in its order, from the default generator.
"""

from minitorch.vision.transforms import functional
from minitorch.vision.transforms.appearance import (
    ColorJitter,
    GaussianBlur,
    Grayscale,
    RandomErasing,
    RandomGrayscale,
)
from minitorch.vision.transforms.basic import (
    Compose,
    ConvertImageDtype,
    Lambda,
    Normalize,
    PILToTensor,
    RandomApply,
    RandomChoice,
    RandomOrder,
    ToPILImage,
    ToTensor,
)
from minitorch.vision.transforms.functional import InterpolationMode
from minitorch.vision.transforms.geometry import (
    CenterCrop,
    FiveCrop,
    Pad,
    RandomAffine,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    Resize,
    TenCrop,
)
