"""Looking at batches of images."""

import os
from pathlib import Path
from typing import Any

from minitorch import ops
from minitorch.autograd import no_grad
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.serialization.atomic import replacing
from minitorch.vision import _pillow


def _to_unit_range(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (float(images.min()), float(images.max()))
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


@no_grad()
def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One image that shows a batch, `nrow` to a row. Grey images get three channels.

    `normalize` maps `value_range`, or else the smallest and largest values, to [0, 1].
    """
    images = ops.stack(tensor) if isinstance(tensor, list) else tensor
    if not isinstance(images, Tensor):
        raise TypeError(f"make_grid: expected a tensor or a list of them, got {type(tensor)}")
    if not 2 <= images.ndim <= 4 or not images.numel():
        raise ValueError(f"make_grid: expected N,C,H,W or C,H,W or H,W, got {list(images.shape)}")
    images = images.detach().to_dense().reshape(*[1] * (4 - images.ndim), *images.shape)
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize:
        groups = images.split(1) if scale_each else [images]
        images = ops.cat([_to_unit_range(group, value_range) for group in groups])
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]

    columns = min(nrow, count)
    rows = -(-count // columns)
    down, across = height + padding, width + padding
    grid = images.new_full((channels, rows * down + padding, columns * across + padding), pad_value)
    for index, image in enumerate(images):
        top, left = index // columns * down + padding, index % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def save_image(
    tensor: Tensor | list[Tensor], fp: Any, format: str | None = None, **kwargs: Any
) -> None:
    """Write images with values in [0, 1] to a path or a file, laid out by `make_grid(**kwargs)`."""
    pixels = (make_grid(tensor, **kwargs) * 255 + 0.5).clamp(0, 255).to(dtypes.uint8)
    image = _pillow.module().fromarray(pixels.permute(1, 2, 0).numpy(force=True))
    if not isinstance(fp, str | os.PathLike):
        return image.save(fp, format=format)
    format = format or _pillow.module().registered_extensions().get(Path(fp).suffix.lower())
    if format is None:
        raise ValueError(f"save_image: {fp} has an unknown file extension. Use .png, or a format.")
    with replacing(Path(fp)) as file:
        image.save(file, format=format)
