"""Views: new shapes, strides and offsets over the same storage."""

from minitorch.core import dtypes, shapes
from minitorch.core.layouts import strided
from minitorch.core.shapes import Shape
from minitorch.core.specs import Spec, like, viewed
from minitorch.rules import Slide, View


def detach(self: Spec) -> View:
    return View(self, keeps_format=True)


def alias(self: Spec) -> View:
    return View(self)


def _reshaped(op: str, self: Spec, size: Shape) -> tuple[Shape, Shape | None]:
    shape = shapes.infer_size(op, size, self.numel)
    if self.is_contiguous and self.numel:
        return shape, shapes.dense_strides(shape)
    return shape, shapes.view_strides(self.shape, self.strides, shape)


def view(self: Spec, size: Shape) -> View:
    shape, strides = _reshaped("view", self, size)
    if strides is None:
        raise RuntimeError(
            f"view: size {list(size)} is not compatible with the tensor's size {list(self.shape)} "
            f"and stride {self.strides}. Use .reshape(...) instead, which copies if it must."
        )
    return View(viewed(self, shape, strides))


def reshape(self: Spec, shape: Shape) -> View | Spec:
    shape, strides = _reshaped("reshape", self, shape)
    return like(self, shape) if strides is None else View(viewed(self, shape, strides))


def _of_dims(self: Spec, dims: list[int]) -> Spec:
    shape, strides = self.shape, self.strides
    return viewed(self, tuple([shape[d] for d in dims]), tuple([strides[d] for d in dims]))


def transpose(self: Spec, dim0: int, dim1: int) -> View:
    swapped = {dim0: dim1, dim1: dim0}
    return View(_of_dims(self, [swapped.get(dim, dim) for dim in range(self.ndim)]))


def permute(self: Spec, dims: Shape) -> View:
    rank = self.ndim
    order = [shapes.wrap_dim("permute", dim, rank) for dim in dims] if len(dims) == rank else []
    if len(dims) != rank or len(set(order)) != rank:
        raise RuntimeError(f"permute: {dims} must name each of the tensor's {rank} dimensions once")
    return View(_of_dims(self, order))


def expand(self: Spec, size: Shape) -> View:
    new = len(size) - self.ndim
    shape = tuple(
        [self.shape[i - new] if s == -1 and i >= new >= 0 else s for i, s in enumerate(size)]
    )
    if min(shape, default=0) < 0 or not shapes.expands_to(self.shape, shape):
        raise RuntimeError(
            f"expand: shape {list(self.shape)} cannot become {list(size)}: only dimensions of "
            "size 1 and new leading ones can grow"
        )
    return View(viewed(self, shape, shapes.expanded_strides(self.shape, self.strides, shape)))


def squeeze(self: Spec, dim: Shape) -> View:
    return View(
        _of_dims(self, [d for d, size in enumerate(self.shape) if size != 1 or d not in dim])
    )


def unsqueeze(self: Spec, dim: int) -> View:
    shape, strides = self.shape, self.strides
    dim = shapes.wrap_dim("unsqueeze", dim, self.ndim + 1)
    stride = shape[dim] * strides[dim] if dim < self.ndim else 1
    return View(
        viewed(self, (*shape[:dim], 1, *shape[dim:]), (*strides[:dim], stride, *strides[dim:]))
    )


def select(self: Spec, dim: int, index: int) -> View:
    if not self.ndim:
        raise IndexError("select: a 0-d tensor has no dimension to index. Use item().")
    size, stride = self.shape[dim], self.strides[dim]
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    rest = _of_dims(self, [d for d in range(self.ndim) if d != dim])
    if index < 0:
        return View(rest, size * stride, Slide(2, stride, -size, -1))
    return View(rest, 0, Slide(2, stride, 0, size - 1))


def slice_(self: Spec, dim: int, start: int, length: int, step: int) -> View:
    shape, strides = list(self.shape), list(self.strides)
    last_start = shape[dim] - ((length - 1) * step + 1 if length else 0)
    if not 0 <= start <= last_start:
        raise IndexError(f"slice: {length} steps of {step} from {start} exceed size {shape[dim]}")
    slide = Slide(2, strides[dim], 0, last_start)
    shape[dim], strides[dim] = length, strides[dim] * min(step, max(shape[dim], 1 << 16))
    return View(viewed(self, tuple(shape), tuple(strides)), 0, slide)


def diagonal(self: Spec, offset: int, dim1: int, dim2: int) -> View:
    if dim1 == dim2:
        raise RuntimeError(f"diagonal: the two dimensions cannot both be {dim1}")
    shape, strides = self.shape, self.strides
    down, across = max(-offset, 0), max(offset, 0)
    length = max(min(shape[dim1] - down, shape[dim2] - across), 0)
    rest = _of_dims(self, [dim for dim in range(self.ndim) if dim not in (dim1, dim2)])
    spec = viewed(self, (*rest.shape, length), (*rest.strides, strides[dim1] + strides[dim2]))
    return View(spec, down * strides[dim1] + across * strides[dim2] if length else 0)


def unfold(self: Spec, dimension: int, size: int, step: int) -> View:
    shape, strides = list(self.shape), list(self.strides)
    length, stride = (shape[dimension], strides[dimension]) if shape else (1, 1)
    if not 0 <= size <= length or step < 1:
        raise RuntimeError(f"unfold: size {size} with step {step} does not fit length {length}")
    if shape:
        shape[dimension], strides[dimension] = (length - size) // step + 1, stride * step
    return View(viewed(self, (*shape, size), (*strides, stride)))


def as_strided(self: Spec, size: Shape, stride: Shape, shift: int) -> View:
    return View(viewed(self, size, stride), shift)


def view_as_real(self: Spec) -> View:
    if not self.dtype.is_complex:
        raise RuntimeError(f"view_as_real is only supported for complex tensors, not {self.dtype}")
    strides = (*[2 * stride for stride in self.strides], 1)
    return View(Spec((*self.shape, 2), strides, self.dtype.to_real(), self.device, strided))


def view_as_complex(self: Spec) -> View:
    if self.dtype not in (dtypes.float32, dtypes.float64) or self.shape[-1:] != (2,):
        raise RuntimeError(
            "view_as_complex needs float32 or float64 pairs, in a last dimension of size 2, but "
            f"got {self.dtype} {list(self.shape)}"
        )
    shape, strides = self.shape[:-1], self.strides[:-1]
    are_even = all(n == 1 or stride % 2 == 0 for n, stride in zip(shape, strides, strict=True))
    if self.numel and self.layout is strided and not (self.strides[-1] == 1 and are_even):
        raise RuntimeError(
            f"view_as_complex: the last stride must be 1 and the others even, unlike "
            f"{self.strides}. Call contiguous() first."
        )
    strides = tuple([stride // 2 for stride in strides])
    return View(Spec(shape, strides, self.dtype.to_complex(), self.device, strided))
