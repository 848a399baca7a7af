"""Transforms against NumPy and Pillow, and their draws against PyTorch's generator."""

import colorsys
import copy
import io
import pickle

import numpy as np
import pytest
import torch
from oracle import assert_same
from PIL import Image, ImageEnhance, ImageOps

import minitorch
from minitorch.vision import transforms as T
from minitorch.vision import utils
from minitorch.vision.transforms import functional as F
from minitorch.vision.transforms import v2

PIXELS = np.random.default_rng(0).integers(0, 256, (11, 16, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)
BILINEAR = T.InterpolationMode.BILINEAR


@pytest.fixture(params=["pil", "tensor"])
def image(request):
    return IMAGE if request.param == "pil" else F.pil_to_tensor(IMAGE)


def pixels(image):
    is_tensor = isinstance(image, minitorch.Tensor)
    return (image.permute(1, 2, 0).numpy() if is_tensor else np.asarray(image)).astype(int)


def assert_pixels(image, expected, tolerance=0):
    np.testing.assert_allclose(pixels(image), pixels(expected), 0, tolerance, strict=True)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK", "I", "F"])
def test_to_tensor(mode):
    image = IMAGE.convert(mode)
    expected = torch.tensor(np.atleast_3d(np.array(image))).permute(2, 0, 1)
    expected = expected / 255 if expected.dtype == torch.uint8 else expected
    assert_same(T.ToTensor()(image), expected.float() if mode == "1" else expected, 0)
    assert F.to_tensor(image).is_contiguous()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "HSV", "RGBA", "I", "F"])
def test_to_pil_image(mode):
    image = IMAGE.convert(mode)
    assert T.ToPILImage(mode)(F.to_tensor(image)) == image


def test_normalize():
    x, mean, std = F.to_tensor(PIXELS), torch.tensor([0.1, 0.5, 0.9]), torch.tensor([0.2, 0.3, 7])
    expected = (torch.tensor(x.numpy()) - mean[:, None, None]) / std[:, None, None]
    assert_same(T.Normalize(mean.tolist(), minitorch.tensor(std.numpy()))(x), expected, 0)
    assert x.min() >= 0
    assert F.normalize(x, mean.tolist(), std.tolist(), inplace=True) is x


def test_convert_image_dtype():
    levels = minitorch.arange(256).to(minitorch.uint8)
    for dtype, top in (minitorch.float32, 1), (minitorch.int16, 32640):
        converted = F.convert_image_dtype(levels, dtype)
        assert converted.max() == top
        assert minitorch.equal(T.ConvertImageDtype(minitorch.uint8)(converted), levels)


@pytest.mark.parametrize(
    "options, size",
    [({"size": 8}, (11, 8)), ({"size": (20, 9)}, (9, 20)), ({"size": [8], "max_size": 9}, (9, 6))],
)
def test_resize(image, options, size):
    assert_pixels(T.Resize(**options)(image), IMAGE.resize(size, Image.BILINEAR), 1)


def test_resize_takes_pillows_constants():
    assert F.resize(IMAGE, (5, 7), Image.LANCZOS) == IMAGE.resize((7, 5), Image.LANCZOS)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(image, mode):
    options = {"constant_values": 9} if mode == "constant" else {}
    expected = np.pad(PIXELS, [(2, 4), (1, 3), (0, 0)], mode, **options)
    assert_pixels(T.Pad((1, 2, 3, 4), 9, mode)(image), expected)
    assert_pixels(F.pad(image, (-1, -2), padding_mode=mode), PIXELS[2:-2, 1:-1])


@pytest.mark.parametrize("mode", ["1", "P", "F"])
@pytest.mark.parametrize("padding_mode", ["constant", "edge"])
def test_pad_keeps_the_mode(mode, padding_mode):
    image = IMAGE.convert(mode)
    inner = F.center_crop(F.pad(image, 3, padding_mode=padding_mode), (11, 16))
    assert inner.mode == mode
    assert_pixels(inner.convert("RGB"), image.convert("RGB"))


def test_crops_and_flips(image):
    assert_pixels(T.CenterCrop(4)(image), PIXELS[4:8, 6:10])
    assert_pixels(T.CenterCrop((14, 15))(image), np.pad(PIXELS[:, :15], [(1, 2), (0, 0), (0, 0)]))
    assert_pixels(F.crop(image, -1, 14, 3, 4), np.pad(PIXELS[:2, 14:], [(1, 0), (0, 2), (0, 0)]))
    assert_pixels(T.RandomVerticalFlip(1)(image), PIXELS[::-1])
    assert_pixels(T.TenCrop(3)(image)[6], PIXELS[:3, 2::-1])
    assert F.get_image_size(T.RandomCrop(20, pad_if_needed=True)(image)) == [20, 20]


def test_warps(image):
    assert_pixels(F.rotate(F.crop(image, 0, 0, 10, 16), 90, expand=True), np.rot90(PIXELS[:10]))
    expected = IMAGE.rotate(23, center=(3, 4), fillcolor=(1, 2, 3))
    assert_pixels(F.rotate(image, 23, center=(3, 4), fill=(1, 2, 3)), expected)
    assert_pixels(F.rotate(image, 23, expand=True), IMAGE.rotate(23, expand=True))
    assert_pixels(F.affine(image, 23, (2, -1), 1, 0), IMAGE.rotate(-23, translate=(2, -1)))
    sheared = F.affine(image, 0, (0, 0), 1, 45, center=(0, 0.5))
    assert_pixels(F.crop(sheared, 2, 0, 1, 14), PIXELS[2:3, 2:])
    zoomed = F.affine(image, 0, (0, 0), 2, 0, BILINEAR)
    assert_pixels(zoomed, IMAGE.resize((16, 11), Image.BILINEAR, (4, 2.75, 12, 8.25)), 1)


@pytest.mark.parametrize("factor", [0, 0.6, 1.7])
def test_colour_adjustments(image, factor):
    # Pillow rounds the luma, where the tensor form truncates it.
    assert_pixels(
        F.adjust_brightness(image, factor), ImageEnhance.Brightness(IMAGE).enhance(factor), 1
    )
    assert_pixels(F.adjust_contrast(image, factor), ImageEnhance.Contrast(IMAGE).enhance(factor), 1)
    assert_pixels(F.adjust_saturation(image, factor), ImageEnhance.Color(IMAGE).enhance(factor), 1)
    assert_pixels(T.Grayscale(3)(image), IMAGE.convert("L").convert("RGB"), 1)


@pytest.mark.parametrize("turns", [-0.4, 0.2])
def test_hue(turns):
    hsv = [colorsys.rgb_to_hsv(*colour) for colour in PIXELS.reshape(-1, 3) / 255]
    expected = np.reshape(
        [colorsys.hsv_to_rgb((h + turns) % 1, s, v) for h, s, v in hsv], PIXELS.shape
    )
    found = F.adjust_hue(F.to_tensor(IMAGE), turns).permute(1, 2, 0).numpy()
    np.testing.assert_allclose(found, expected, atol=1e-5)

    turned = np.asarray(IMAGE.convert("HSV")) + np.uint8([int(turns * 255) % 256, 0, 0])
    assert F.adjust_hue(IMAGE, turns) == Image.frombytes("HSV", IMAGE.size, turned).convert("RGB")


def test_gaussian_blur(image):
    down, across = (
        np.exp(-0.5 * np.arange(-2, 3) ** 2 / 4),
        np.exp(-0.5 * np.arange(-1, 2) ** 2 / 4),
    )
    kernel = np.outer(down, across) / (down.sum() * across.sum())
    padded = np.pad(PIXELS, [(2, 2), (1, 1), (0, 0)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 3), (0, 1))
    assert_pixels(T.GaussianBlur((3, 5), 2)(image), (windows * kernel).sum((3, 4)).round())


@pytest.mark.parametrize(
    "transform, expected, tolerance",
    [
        (T.RandomInvert(1), ImageOps.invert, 0),
        (T.RandomPosterize(3, 1), lambda x: ImageOps.posterize(x, 3), 0),
        (T.RandomSolarize(99, 1), lambda x: ImageOps.solarize(x, 99), 0),
        (T.RandomEqualize(1), ImageOps.equalize, 0),
        (T.RandomAutocontrast(1), ImageOps.autocontrast, 1),
        (T.RandomAdjustSharpness(1.7, 1), lambda x: ImageEnhance.Sharpness(x).enhance(1.7), 1),
        (lambda x: F.adjust_gamma(x, 2, 3), lambda x: (3 * pixels(x) ** 2 / 255).clip(0, 255), 1),
    ],
)
@pytest.mark.parametrize("convert", [Image.Image.copy, F.pil_to_tensor])
def test_tones(transform, expected, tolerance, convert):
    dull = Image.fromarray(PIXELS // 2 + np.uint8([9, 40, 70])).resize((40, 30))
    assert_pixels(transform(convert(dull)), expected(dull), tolerance)


def test_perspective_and_elastic(image):
    corners = np.array([[0, 0], [15, 0], [15, 10], [0, 10]])
    assert_pixels(
        F.perspective(image, corners, corners + np.array([2, 0]), 0),
        np.pad(PIXELS[:, :-2], [(0, 0), (2, 0), (0, 0)]),
    )
    tilted = [[2, 1], [13, 0], [15, 9], [1, 8]]
    assert_pixels(
        F.perspective(image, corners, tilted, 0), F.perspective(IMAGE, corners, tilted, 0)
    )
    one_right = minitorch.tensor([2 / 16, 0]).expand(1, 11, 16, 2)
    assert_pixels(F.elastic_transform(image, one_right), F.crop(IMAGE, 0, 1, 11, 16))


def uniform(low, high):
    return torch.empty(1).uniform_(low, high).item()


def below(count):
    return torch.randint(count, (1,)).item()


def sides(area, scale, ratio):
    area *= uniform(*scale)
    aspect = torch.tensor(uniform(*torch.tensor(ratio).log())).exp().item()
    return round((area * aspect) ** 0.5), round((area / aspect) ** 0.5)


def resized_crop(x):
    width, height = sides(176, (0.1, 0.4), (3 / 4, 4 / 3))
    return F.resized_crop(x, below(12 - height), below(17 - width), height, width, (7, 7))


def jitter(x):
    order = torch.randperm(4).tolist()
    steps = {0: (F.adjust_brightness, uniform(0, 2.5)), 3: (F.adjust_hue, uniform(-0.1, 0.1))}
    for adjust, factor in (steps[index] for index in order if index in steps):
        x = adjust(x, factor)
    return x


def affine(x):
    angle, move = uniform(-9, 9), (round(uniform(-4, 4)), round(uniform(-5.5, 5.5)))
    return F.affine(x, angle, move, uniform(1, 2), uniform(-5, 5), fill=0)


def erasing(x):
    if torch.rand(1) >= 0.5:
        return x
    height, width = sides(176, (0.02, 0.1), (0.3, 3.3))
    return F.erase(x, below(12 - height), below(17 - width), height, width, 7)


def perspective(x):
    corners = [[0, 0], [15, 0], [15, 10], [0, 10]]
    if torch.rand(1) >= 0.5:
        return x
    moved = [[min(u, 11) + below(5), min(v, 8) + below(3)] for u, v in corners]
    return F.perspective(x, corners, moved, fill=0)


RANDOM = [
    (T.RandomPerspective(), perspective),
    (T.RandomCrop(10, 2), lambda x: F.crop(x, below(6) - 2, below(11) - 2, 10, 10)),
    (T.RandomCrop((11, 16)), lambda x: x),
    (T.RandomHorizontalFlip(), lambda x: F.hflip(x) if torch.rand(1) < 0.5 else x),
    (T.RandomApply([F.vflip], 0.4), lambda x: F.vflip(x) if torch.rand(1) <= 0.4 else x),
    (T.RandomGrayscale(0.5), lambda x: F.to_grayscale(x, 3) if torch.rand(1) < 0.5 else x),
    (T.RandomRotation(30), lambda x: F.rotate(x, uniform(-30, 30))),
    (T.RandomResizedCrop(7, (0.1, 0.4)), resized_crop),
    (T.ColorJitter(1.5, hue=0.1), jitter),
    (T.RandomAffine(9, (0.25, 0.5), (1, 2), 5), affine),
    (T.RandomErasing(scale=(0.02, 0.1), value=7), erasing),
]


@pytest.mark.parametrize("transform, expected", RANDOM)
def test_random_transforms_follow_pytorchs_stream(transform, expected):
    image = F.pil_to_tensor(IMAGE)
    transform = pickle.loads(pickle.dumps(copy.deepcopy(transform)))
    minitorch.manual_seed(0)
    torch.manual_seed(0)
    for _ in range(8):
        assert_pixels(transform(image), expected(image))
    assert minitorch.rand(1).item() == torch.rand(1).item()


def fingerprint(transform, t):
    """Of what it makes of the image twelve times, and of where it leaves the generator."""
    t.manual_seed(0)
    total = sum(np.asarray(transform(IMAGE), int) for _ in range(12))
    return int(total[::2].sum()), int(t.randint(1000, ()))


# What torchvision 0.29 gives, in its first version and in its second.
FINGERPRINTS = {
    "AutoAugment": [(399410, 699), (397523, 999)],
    "RandAugment": [(340973, 43), (356740, 43)],
    "TrivialAugmentWide": [(245377, 360), (244541, 360)],
    "AugMix": [(426859, 947), (427369, 947)],
}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_augmentations(name):
    for version, (total, draw) in zip((T, v2), FINGERPRINTS[name], strict=True):
        # AugMix blends tensors, where a few ties round the other way.
        expected = pytest.approx(total, abs=40 if name == "AugMix" else 0), draw
        assert fingerprint(getattr(version, name)(), minitorch) == expected


def test_resized_crop_falls_back_on_the_centre():
    assert T.RandomResizedCrop.get_params(IMAGE, (5, 6), (1, 1)) == (0, 2, 11, 11)


def test_transforms_are_modules_that_take_batches_and_pass_gradients():
    steps = T.Resize(6), T.RandomCrop(5, 1, padding_mode="edge"), T.RandomRotation(9, BILINEAR)
    model = minitorch.nn.Sequential(*steps, T.ColorJitter(0.1, 0.1, 0.1, 0.1), T.Normalize(0, 2))
    batch = minitorch.rand(2, 3, 8, 9, requires_grad=True)
    result = model(batch)
    result.sum().backward()
    assert result.shape == (2, 3, 5, 5)
    assert batch.grad.sum() > 0


@pytest.mark.parametrize(
    "mistake, error, message",
    [
        (lambda: T.Normalize(0, 1)(IMAGE), TypeError, "ToTensor first"),
        (lambda: T.Normalize(0, 0)(F.to_tensor(IMAGE)), ValueError, "zero"),
        (lambda: T.Normalize([0, 0, 0], 1)(minitorch.ones(1, 2, 2)), RuntimeError, "1 channel"),
        (lambda: T.ToTensor()(minitorch.ones(1, 2, 2)), TypeError, "PIL image or an ndarray"),
        (lambda: T.Resize(3)(PIXELS), TypeError, "ToPILImage"),
        (lambda: T.RandomCrop(12)(IMAGE), ValueError, "pad_if_needed"),
        (lambda: T.ColorJitter(hue=0.6), ValueError, "hue"),
        (lambda: T.RandomRotation(-1), ValueError, "degrees"),
    ],
)
def test_mistakes(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_make_grid_and_save_image():
    images = minitorch.arange(6.0).reshape(3, 1, 1, 2)
    grid = utils.make_grid(images, nrow=2, padding=1, pad_value=9)
    rows = [[9] * 7, [9, 0, 1, 9, 2, 3, 9], [9] * 7, [9, 4, 5, 9, 9, 9, 9], [9] * 7]
    assert grid.tolist() == [rows] * 3
    each = utils.make_grid(list(images), padding=0, normalize=True, scale_each=True)
    assert each[0].tolist() == [[0, 1] * 3]
    assert utils.make_grid(minitorch.ones(4, 5)).shape == (3, 4, 5)

    file = io.BytesIO()
    utils.save_image(images.requires_grad_(), file, "png", padding=0, normalize=True)
    assert np.asarray(Image.open(file))[0, :, 1].tolist() == [0, 51, 102, 153, 204, 255]
