"""The functions of `transforms.functional`, for the classes of `tv_tensors` too, and a few more."""

# mypy: implicit-reexport

from minitorch.vision.transforms import functional as _plain
from minitorch.vision.transforms.functional import (
    InterpolationMode,
    convert_image_dtype,
    get_dimensions,
    get_image_size,
    to_pil_image,
    to_tensor,
)
from minitorch.vision.transforms.v2.functional import boxes as _boxes
from minitorch.vision.transforms.v2.functional import images as _images
from minitorch.vision.transforms.v2.functional.boxes import (
    clamp_bounding_boxes,
    convert_bounding_box_format,
    sanitize_bounding_boxes,
)
from minitorch.vision.transforms.v2.functional.images import pil_to_tensor, to_image
from minitorch.vision.transforms.v2.functional.kinds import (
    alike,
    get_size,
    is_pure_tensor,
    of_images,
    of_samples,
    to_dtype,
)

get_num_channels = get_image_num_channels = _plain.get_image_num_channels
to_dtype_image = to_dtype

adjust_brightness = of_images(_plain.adjust_brightness)
adjust_contrast = of_images(_plain.adjust_contrast)
adjust_gamma = of_images(_plain.adjust_gamma)
adjust_hue = of_images(_plain.adjust_hue)
adjust_saturation = of_images(_plain.adjust_saturation)
adjust_sharpness = of_images(_plain.adjust_sharpness)
autocontrast = of_images(_plain.autocontrast)
equalize = of_images(_plain.equalize)
erase = of_images(_images.erase)
five_crop = of_images(_plain.five_crop)
gaussian_blur = of_images(_plain.gaussian_blur)
gaussian_noise = of_images(_images.gaussian_noise)
grayscale_to_rgb = of_images(_images.grayscale_to_rgb)
invert = of_images(_plain.invert)
normalize = of_images(_plain.normalize)
permute_channels = of_images(_images.permute_channels)
posterize = of_images(_plain.posterize)
rgb_to_grayscale = to_grayscale = of_images(_plain.rgb_to_grayscale)
solarize = of_images(_plain.solarize)
ten_crop = of_images(_plain.ten_crop)

affine = of_samples(_plain.affine, _boxes.affine)
center_crop = of_samples(_plain.center_crop, _boxes.center_crop)
crop = of_samples(_plain.crop, _boxes.crop)
elastic = elastic_transform = of_samples(_plain.elastic_transform, None)
horizontal_flip = hflip = of_samples(_plain.hflip, _boxes.hflip)
pad = of_samples(_plain.pad, _boxes.pad)
perspective = of_samples(_plain.perspective, _boxes.perspective)
resize = of_samples(_images.resize, _boxes.resize)
resized_crop = of_samples(_images.resized_crop, _boxes.resized_crop)
rotate = of_samples(_plain.rotate, _boxes.rotate)
vertical_flip = vflip = of_samples(_plain.vflip, _boxes.vflip)
