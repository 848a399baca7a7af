"""Image files as tensors (C, H, W) of bytes, and back. Pillow does the coding."""

import enum
import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.serialization.atomic import replacing
from minitorch.serialization.checkpoints import PathLike
from minitorch.vision import _pillow
from minitorch.vision.transforms.functional import to_pil_image

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
_PNG_DEPTH = 24  # the byte of a PNG that holds its bits per sample


class ImageReadMode(enum.Enum):
    """The channels to decode into. `UNCHANGED` keeps the file's, and a palette's indices."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


Mode = ImageReadMode | str
_PILLOW_MODES = (None, "L", "LA", "RGB", "RGBA")


def _bytes_of(op: str, data: Tensor) -> bytes:
    if not isinstance(data, Tensor) or data.dtype is not dtypes.uint8 or data.ndim != 1:
        raise RuntimeError(f"{op}: expected a file's bytes as a 1-D uint8 tensor, got {data!r:.80}")
    return data.numpy(force=True).tobytes()


def read_file(path: PathLike) -> Tensor:
    """A file's bytes, as a 1-D uint8 tensor."""
    try:
        return ops.from_numpy(np.fromfile(path, np.uint8))
    except OSError as error:
        raise RuntimeError(f"read_file: {error}") from error


def write_file(filename: PathLike, data: Tensor) -> None:
    """Write a 1-D uint8 tensor as a file's bytes."""
    content = _bytes_of("write_file", data)
    with replacing(Path(filename)) as file:
        file.write(content)


def _pixels(image: Any, mode: ImageReadMode) -> np.ndarray:
    """(H, W, C)"""
    wanted = _PILLOW_MODES[mode.value]
    if _pillow.has_16_bits(image):
        grey = np.asarray(image).astype(np.uint16)
        opaque = [np.full_like(grey, 65535)] if wanted in ("LA", "RGBA") else []
        return np.dstack([grey] * (3 if wanted in ("RGB", "RGBA") else 1) + opaque)
    if not wanted and image.mode == "CMYK":  # Pillow inverts what a JPEG holds
        return 255 - np.asarray(image)
    if wanted and "transparency" in image.info:  # else Pillow would warn that it is dropped
        image = image.convert("RGBA")
    return np.atleast_3d(np.array(image.convert(wanted or image.mode.replace("1", "L"))))


def _decode(source: Any, mode: Mode, upright: bool, formats: tuple[str, ...]) -> Tensor:
    is_path = isinstance(source, str | os.PathLike)
    content = _bytes_of("decode_image", read_file(source) if is_path else source)
    name = source if is_path else "The data"
    if isinstance(mode, str):
        if mode.upper() not in ImageReadMode.__members__:
            raise ValueError(f"The modes are {list(ImageReadMode.__members__)}, got {mode!r}")
        mode = ImageReadMode[mode.upper()]
    pillow = _pillow.module()
    try:
        image = pillow.open(io.BytesIO(content), formats=formats)
        if image.format == "PNG" and content[_PNG_DEPTH] == 16 and not _pillow.has_16_bits(image):
            raise NotImplementedError(
                f"{name} has several channels of 16 bits. PIL.Image.open reads their upper 8."
            )
        if mode is ImageReadMode.GRAY:
            image.draft("L", None)  # a JPEG's own luma
        if image.format == "GIF":
            colours = ImageReadMode.RGB if mode is ImageReadMode.UNCHANGED else mode
            frames = [_pixels(x, colours) for x in _pillow.module("ImageSequence").Iterator(image)]
            pixels = frames[0] if len(frames) == 1 else np.stack(frames)
        else:
            turned = _pillow.module("ImageOps").exif_transpose(image) if upright else image
            pixels = _pixels(turned, mode)
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise RuntimeError(f"{name} is damaged, or not {' or '.join(formats)}: {error}") from error
    return ops.from_numpy(pixels).movedim(-1, -3)


def decode_image(
    input: Tensor | PathLike,
    mode: Mode = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """A JPEG, PNG, GIF or WebP, from its path or its bytes, as a uint8 tensor (C, H, W).

    An animated GIF gives (N, 3, H, W), and a grey PNG of 16 bits gives uint16.
    """
    return _decode(input, mode, apply_exif_orientation, _FORMATS)


def read_image(
    path: PathLike, mode: Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """`decode_image` of a file."""
    return decode_image(path, mode, apply_exif_orientation)


def decode_png(
    input: Tensor, mode: Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """`decode_image` of a PNG's bytes."""
    return _decode(input, mode, apply_exif_orientation, ("PNG",))


def decode_jpeg(
    input: Tensor | list[Tensor],
    mode: Mode = ImageReadMode.UNCHANGED,
    device: Any = "cpu",
    apply_exif_orientation: bool = False,
) -> Any:
    """`decode_image` of a JPEG's bytes, or of each in a list."""
    if isinstance(input, list):
        return [decode_jpeg(x, mode, device, apply_exif_orientation) for x in input]
    return _decode(input, mode, apply_exif_orientation, ("JPEG",)).to(device)


def decode_gif(input: Tensor) -> Tensor:
    """`decode_image` of a GIF's bytes."""
    return _decode(input, ImageReadMode.UNCHANGED, False, ("GIF",))


def decode_webp(input: Tensor, mode: Mode = ImageReadMode.UNCHANGED) -> Tensor:
    """`decode_image` of a WebP's bytes."""
    return _decode(input, mode, False, ("WEBP",))


def _encode(image: Tensor, format: str, **options: int) -> Tensor:
    if image.dtype is not dtypes.uint8 or image.ndim != 3 or len(image) not in (1, 3):
        raise RuntimeError(
            f"A {format} is made from a uint8 tensor of shape (1, H, W) or (3, H, W), but got "
            f"{image.dtype} of shape {list(image.shape)}"
        )
    file = io.BytesIO()
    to_pil_image(image).save(file, format, **options)
    return ops.from_numpy(np.array(file.getbuffer()))


def encode_png(input: Tensor, compression_level: int = 6) -> Tensor:
    """The bytes of a PNG of a uint8 tensor (1 or 3, H, W). The level is from 0 to 9."""
    if not 0 <= compression_level <= 9:
        raise RuntimeError(f"encode_png: the level must be from 0 to 9, got {compression_level}")
    return _encode(input, "PNG", compress_level=compression_level)


def encode_jpeg(input: Tensor | list[Tensor], quality: int = 75) -> Any:
    """The bytes of a JPEG of a uint8 tensor (1 or 3, H, W), or of each in a list."""
    if not 1 <= quality <= 100:
        raise ValueError(f"encode_jpeg: quality must be from 1 to 100, got {quality}")
    if isinstance(input, list):
        return [encode_jpeg(image, quality) for image in input]
    return _encode(input, "JPEG", quality=quality)


def write_png(input: Tensor, filename: PathLike, compression_level: int = 6) -> None:
    """`encode_png` into a file."""
    write_file(filename, encode_png(input, compression_level))


def write_jpeg(input: Tensor, filename: PathLike, quality: int = 75) -> None:
    """`encode_jpeg` into a file."""
    write_file(filename, encode_jpeg(input, quality))
