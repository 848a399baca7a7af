"""Transforms of whole samples: an image or a batch, with its masks, boxes and labels.

They do what those of `transforms` do, with one draw for all that a sample holds.
"""

# mypy: implicit-reexport

from minitorch.vision.transforms import AutoAugmentPolicy, InterpolationMode
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.appearance import (
    RGB,
    AugMix,
    AutoAugment,
    ColorJitter,
    GaussianBlur,
    GaussianNoise,
    Grayscale,
    RandAugment,
    RandomAdjustSharpness,
    RandomAutocontrast,
    RandomChannelPermutation,
    RandomEqualize,
    RandomErasing,
    RandomGrayscale,
    RandomInvert,
    RandomPhotometricDistort,
    RandomPosterize,
    RandomSolarize,
    TrivialAugmentWide,
)
from minitorch.vision.transforms.v2.boxes import (
    ClampBoundingBoxes,
    ConvertBoundingBoxFormat,
    SanitizeBoundingBoxes,
)
from minitorch.vision.transforms.v2.conversion import (
    ConvertImageDtype,
    LinearTransformation,
    Normalize,
    PILToTensor,
    ToDtype,
    ToImage,
    ToPILImage,
    ToPureTensor,
    ToTensor,
)
from minitorch.vision.transforms.v2.geometry import (
    CenterCrop,
    ElasticTransform,
    FiveCrop,
    Pad,
    RandomAffine,
    RandomCrop,
    RandomHorizontalFlip,
    RandomPerspective,
    RandomResize,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    RandomZoomOut,
    Resize,
    TenCrop,
)
from minitorch.vision.transforms.v2.joining import (
    Compose,
    Identity,
    Lambda,
    RandomApply,
    RandomChoice,
    RandomOrder,
)
from minitorch.vision.transforms.v2.mixing import CutMix, MixUp
from minitorch.vision.transforms.v2.samples import Transform, query_chw, query_size
