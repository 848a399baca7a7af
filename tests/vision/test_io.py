"""Reading and writing image files, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from vision.files import PICTURE, encoded

import minitorch
from minitorch.vision import io


def as_tensor(content):
    return minitorch.tensor(list(content), dtype=minitorch.uint8)


def assert_shows(tensor, image):
    np.testing.assert_array_equal(
        tensor.numpy(), np.atleast_3d(image).transpose(2, 0, 1), strict=True
    )


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_modes(tmp_path, mode):
    image = PICTURE.convert(mode)
    image.save(tmp_path / "é.png")
    assert_shows(io.read_image(tmp_path / "é.png"), image)
    assert_shows(io.decode_image(str(tmp_path / "é.png"), "rgb"), image.convert("RGB"))
    data = io.read_file(tmp_path / "é.png")
    assert_shows(io.decode_png(data, io.ImageReadMode.GRAY_ALPHA), image.convert("LA"))


def test_depths_frames_and_orientation():
    deep = np.uint16([[0, 300, 65535]])
    assert_shows(io.decode_image(as_tensor(encoded(Image.fromarray(deep)))), deep)
    assert io.decode_image(as_tensor(encoded(PICTURE.convert("1")))).unique().tolist() == [0, 255]
    film = encoded(PICTURE, "GIF", save_all=True, append_images=[PICTURE.rotate(9)])
    assert io.decode_gif(as_tensor(film)).shape == (2, 3, 26, 37)
    exif = Image.Exif()
    exif[0x0112] = 6  # lying on its side
    photo = as_tensor(encoded(PICTURE, "JPEG", exif=exif))
    assert minitorch.equal(
        io.decode_jpeg(photo, apply_exif_orientation=True), io.decode_jpeg(photo).rot90(-1, (1, 2))
    )


def test_colours_of_16_bits_are_not_cut_to_8():
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", 1, 1, 16, 2),
        b"IDAT" + zlib.compress(bytes(7)),
        b"IEND",
    )
    packed = (struct.pack(f">I{len(x)}sI", len(x) - 4, x, zlib.crc32(x)) for x in chunks)
    with pytest.raises(NotImplementedError, match="16 bits"):
        io.decode_image(as_tensor(b"\x89PNG\r\n\x1a\n" + b"".join(packed)))


def test_writing(tmp_path):
    image = io.decode_image(as_tensor(encoded(PICTURE)))
    io.write_png(image, tmp_path / "a.png")
    assert_shows(io.read_image(tmp_path / "a.png"), PICTURE)
    io.write_jpeg(image, tmp_path / "a.jpg", 90)
    assert (tmp_path / "a.jpg").read_bytes() == encoded(PICTURE, "JPEG", quality=90)
    with pytest.raises(RuntimeError, match="uint8"):
        io.write_png(image / 255, tmp_path / "a.png")
    assert_shows(io.read_image(tmp_path / "a.png"), PICTURE)


@pytest.mark.parametrize(
    "content", [b"", b"<html>", encoded(PICTURE)[:-300], encoded(PICTURE, "JPEG")[:-90]], ids=len
)
def test_damaged_files(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(RuntimeError, match=r"a\.png is damaged"):
        io.read_image(tmp_path / "a.png")


def test_mistakes(tmp_path):
    with pytest.raises(RuntimeError, match="No such file"):
        io.read_image(tmp_path / "absent.png")
    with pytest.raises(RuntimeError, match="not JPEG"):
        io.decode_jpeg(as_tensor(encoded(PICTURE)))
    with pytest.raises(RuntimeError, match="1-D uint8"):
        io.decode_image(minitorch.zeros(9))
