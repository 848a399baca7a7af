"""Pooling regions of interest to one size (He et al., 2017)."""

import math
from collections.abc import Sequence

import numpy as np

from minitorch import nn, ops
from minitorch.core.tensor import Tensor

Boxes = Tensor | Sequence[Tensor]


def _axis(start: float, length: float, bins: int, samples: int, size: int) -> np.ndarray:
    """Each pixel's weight in each bin, which is the mean of evenly spread linear samples."""
    samples = samples if samples > 0 else max(math.ceil(length / bins), 0)
    places = start + (np.arange(bins * samples) + 0.5) * length / max(bins * samples, 1)
    weights = (1 - abs(places.clip(0, size - 1)[:, None] - np.arange(size))).clip(min=0)
    weights[(places < -1) | (places > size)] = 0
    return weights.reshape(bins, samples, size).sum(1) / max(samples, 1)


def _reach(weights: np.ndarray) -> slice:
    used = np.flatnonzero(weights.any(0))
    return slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0, 1)


def roi_align(
    input: Tensor,
    boxes: Boxes,
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """K regions of `input` (N, C, H, W), each averaged over a grid: (K, C, *output_size).

    `boxes` has rows `(image, x1, y1, x2, y2)`, or is a list with the boxes of each image. A bin has
    `sampling_ratio` samples each way, or one for each pixel. `aligned` shifts by half a pixel.
    """
    if isinstance(boxes, Tensor):
        regions = boxes.tolist()
    else:
        regions = [[image, *box] for image, own in enumerate(boxes) for box in own.tolist()]
    if input.ndim != 4 or any(np.shape(region) != (5,) for region in regions):
        raise ValueError(
            "roi_align: expected an input (N, C, H, W), with boxes (K, 5) or a list of boxes (L, 4)"
        )
    rows, columns = (output_size,) * 2 if isinstance(output_size, int) else output_size
    shift, smallest = (0.5, -math.inf) if aligned else (0, 1)
    pooled = [input.new_empty(0, input.shape[1], rows, columns)]
    for image, *corners in regions:
        x1, y1, x2, y2 = (corner * spatial_scale - shift for corner in corners)
        down = _axis(y1, max(y2 - y1, smallest), rows, sampling_ratio, input.shape[2])
        across = _axis(x1, max(x2 - x1, smallest), columns, sampling_ratio, input.shape[3])
        ys, xs = _reach(down), _reach(across)
        patch = input[int(image), None, :, ys, xs]
        pooled.append(input.new_tensor(down[:, ys]) @ patch @ input.new_tensor(across[:, xs]).T)
    return ops.cat(pooled)


class RoIAlign(nn.Module):
    """`roi_align` with fixed options."""

    def __init__(
        self,
        output_size: int | Sequence[int],
        spatial_scale: float,
        sampling_ratio: int,
        aligned: bool = False,
    ) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale
        self.sampling_ratio, self.aligned = sampling_ratio, aligned

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        options = self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned
        return roi_align(input, rois, *options)
