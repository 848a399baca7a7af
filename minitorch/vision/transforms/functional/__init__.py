"""The transforms as functions, with nothing random."""

# mypy: implicit-reexport

from minitorch.vision.transforms.functional.appearance import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    adjust_sharpness,
    erase,
    gaussian_blur,
    rgb_to_grayscale,
    to_grayscale,
)
from minitorch.vision.transforms.functional.conversion import (
    convert_image_dtype,
    get_dimensions,
    get_image_num_channels,
    get_image_size,
    normalize,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from minitorch.vision.transforms.functional.geometry import (
    InterpolationMode,
    center_crop,
    crop,
    five_crop,
    hflip,
    pad,
    resize,
    resized_crop,
    ten_crop,
    vflip,
)
from minitorch.vision.transforms.functional.tones import (
    adjust_gamma,
    autocontrast,
    equalize,
    invert,
    posterize,
    solarize,
)
from minitorch.vision.transforms.functional.warping import (
    affine,
    elastic_transform,
    perspective,
    rotate,
)
