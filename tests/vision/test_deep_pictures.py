"""Pictures of over 8 bits keep their values, or are scaled as a whole."""

import numpy as np
import pytest
from PIL import Image

import minitorch
from minitorch.vision import datasets
from minitorch.vision.transforms import functional as F

PIXELS = np.linspace(1000, 60_000, 64).astype(np.uint16).reshape(8, 8)


@pytest.fixture(params=[("I;16", "<u2"), ("I;16B", ">u2")], ids=["little", "big"])
def picture(request):
    mode, dtype = request.param
    return Image.frombytes(mode, (8, 8), PIXELS.astype(dtype).tobytes())


def test_tensors_have_the_same_values(picture):
    for tensor in F.to_tensor(picture), F.pil_to_tensor(picture), F.to_tensor(np.asarray(picture)):
        assert (tensor.dtype, tensor.tolist()) == (minitorch.int32, [PIXELS.tolist()])
        assert F.to_pil_image(tensor, picture.mode) == picture
        assert F.to_pil_image(tensor / 65535, picture.mode) == picture


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: F.resize(x, 5),
        lambda x: F.resize(x, 11, Image.BICUBIC),
        lambda x: F.rotate(x, 10, Image.BILINEAR, fill=40_000),
        lambda x: F.affine(x, 10, (1, 0), 1, 0, Image.BILINEAR),
        lambda x: F.pad(x, 1, 40_000),
        lambda x: F.gaussian_blur(x, 3),
        lambda x: F.adjust_hue(x, 0.1),
    ],
)
def test_transforms_agree_with_those_of_floats(picture, transform):
    result, expected = transform(picture), transform(Image.fromarray(PIXELS.astype(np.float32)))
    assert result.mode == picture.mode
    np.testing.assert_allclose(np.asarray(result), np.asarray(expected), 0, 1.5)


def test_changes_of_colour(picture):
    brighter = np.minimum(PIXELS * 1.5, 65535)
    np.testing.assert_allclose(np.asarray(F.adjust_brightness(picture, 1.5)), brighter, 0, 0.51)
    np.testing.assert_allclose(np.asarray(F.adjust_contrast(picture, 0)), PIXELS.mean(), 0, 0.51)
    assert np.array_equal(F.rgb_to_grayscale(picture), np.rint(PIXELS / 257))


def test_a_cubic_does_not_wrap_a_bright_edge():
    edge = minitorch.tensor([[[0, 0, 32767, 32767]]], dtype=minitorch.int16)
    assert F.resize(edge, (1, 16), Image.BICUBIC)[..., 10:].min() == 32767


def first_picture(root, name, pixels):
    (root / "scans").mkdir()
    Image.fromarray(pixels).save(root / "scans" / name)
    return np.asarray(datasets.ImageFolder(root)[0][0])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", PIXELS),
        ("a.pgm", PIXELS.astype(np.int32)),
        ("a.tif", PIXELS),
        ("a.tif", PIXELS.astype(">u2")),
        ("a.tif", (PIXELS / 65535).astype(np.float32)),
        ("a.tif", np.rint(PIXELS / 257).astype(np.int32)),
    ],
)
def test_a_folder_scales_to_bytes(name, pixels, tmp_path):
    assert np.array_equal(first_picture(tmp_path, name, pixels)[..., 1], np.rint(PIXELS / 257))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_picture_without_a_known_white_is_refused(dtype, tmp_path):
    with pytest.raises(ValueError, match=r"a\.tif: .* from 1000.* to 60000"):
        first_picture(tmp_path, "a.tif", PIXELS.astype(dtype))
