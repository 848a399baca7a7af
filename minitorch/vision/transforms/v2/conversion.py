"""Between kinds of image, and between ranges of values."""

from typing import Any

import numpy as np

from minitorch.core import dtypes
from minitorch.core.tensor import Tensor, from_array
from minitorch.core.torch_function import as_plain
from minitorch.utils.data._utils.batch_forms import mirrors
from minitorch.vision import _pillow, tv_tensors
from minitorch.vision.transforms import basic
from minitorch.vision.transforms.v2 import functional
from minitorch.vision.transforms.v2.samples import Params, Transform, for_type, is_image

_INHERITED = Transform.check_inputs, Transform.make_params


def _are_bytes(batch: Any) -> bool:
    return isinstance(batch, np.ndarray) and batch.dtype == np.uint8 and batch.ndim in (3, 4)


class ToImage(Transform):
    """A PIL image, an H,W,C array or a tensor as a `tv_tensors.Image` of the same values."""

    _transformed_types = functional.is_pure_tensor, _pillow.is_image, np.ndarray

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.to_image(inpt)

    def _takes_bytes(self) -> bool:
        return True

    @mirrors(*_INHERITED, transform)
    def _transform_batch(self, batch: Any) -> Tensor | None:
        if not _are_bytes(batch):
            return None
        planes = batch[:, None] if batch.ndim == 3 else batch.transpose(0, 3, 1, 2)
        return tv_tensors.Image(from_array(planes.copy()))


class ToDtype(Transform):
    """Images in another dtype. With `scale`, white stays white.

    A dict gives a dtype, or None, for each class of `tv_tensors` and for "others".
    """

    dtype: Any
    scale: bool = False
    _transformed_types = (Tensor,)

    def transform(self, inpt: Any, params: Params) -> Any:
        if not isinstance(self.dtype, dict):
            dtype = self.dtype if is_image(inpt) else None
        elif self.dtype.keys() & {type(inpt), "others"}:
            dtype = for_type(self.dtype, inpt)
        else:
            raise ValueError(f"ToDtype: {self.dtype} needs an entry for {type(inpt)} or 'others'")
        return inpt if dtype is None else functional.to_dtype(inpt, dtype, self.scale)

    @mirrors(*_INHERITED, transform)
    def _transform_batch(self, batch: Tensor) -> Tensor:
        return self.transform(batch, {})


class ConvertImageDtype(Transform):
    """`ToDtype(dtype, scale=True)`"""

    dtype: dtypes.dtype = dtypes.float32
    _transformed_types = functional.is_pure_tensor, tv_tensors.Image

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.to_dtype(inpt, self.dtype, scale=True)


class Normalize(Transform, basic.Normalize):
    _transformed_types = (is_image,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.normalize(inpt, self.mean, self.std, self.inplace)

    @mirrors(*_INHERITED, transform)
    def _transform_batch(self, batch: Tensor) -> Tensor:
        return self.transform(batch, {})


class LinearTransformation(Transform, basic.LinearTransformation):
    _transformed_types = (is_image,)

    def transform(self, inpt: Any, params: Params) -> Any:
        if not isinstance(inpt, Tensor):
            raise TypeError("LinearTransformation: expected a tensor. Put ToImage first.")
        return functional.alike(basic.LinearTransformation.forward(self, as_plain(inpt)), inpt)


class ToTensor(Transform):
    """A PIL image or an H,W,C array as a C,H,W tensor. Bytes become floats in [0, 1]."""

    _transformed_types = _pillow.is_image, np.ndarray

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.to_tensor(inpt)

    def _takes_bytes(self) -> bool:
        return True

    _transform_batch = mirrors(*_INHERITED, transform)(basic.ToTensor._call_on_batch)


class PILToTensor(Transform):
    """A PIL image as a C,H,W tensor of the same values."""

    _transformed_types = (_pillow.is_image,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.pil_to_tensor(inpt)


class ToPILImage(Transform, basic.ToPILImage):
    _transformed_types = functional.is_pure_tensor, tv_tensors.Image, np.ndarray

    def transform(self, inpt: Any, params: Params) -> Any:
        return functional.to_pil_image(inpt, self.mode)


class ToPureTensor(Transform):
    """The classes of `tv_tensors` as plain tensors."""

    _transformed_types = (tv_tensors.TVTensor,)

    def transform(self, inpt: Any, params: Params) -> Any:
        return as_plain(inpt)
