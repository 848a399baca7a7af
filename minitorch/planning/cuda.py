"""The route of an op that has a tensor on the GPU.

From the outside in: devices must agree, sparse operands become dense, 16-bit floats widen. Then
comes the op's CUDA kernel, or its formula, or its Strided kernel on CuPy arrays, or its Composite.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from minitorch.core import devices, dtypes, gpu, keys, shapes
from minitorch.core.gpu_storage import from_gpu_array
from minitorch.core.nested import map_tensors, tensors_in
from minitorch.core.requests import Requests
from minitorch.core.storage import element_strides
from minitorch.core.tensor import Tensor
from minitorch.kernels.cuda import copies, formulas, sparse
from minitorch.kernels.protocol import Route
from minitorch.planning import arrays, widening
from minitorch.planning.routing import as_route, traced, unrecorded, with_fallback
from minitorch.planning.sparse import through_dense

if TYPE_CHECKING:
    from minitorch.planning.op import Op


def build(op: Op, key: int) -> Route:
    inner = _by_layout_and_dtype(op, key)
    is_checked = not hasattr(op.kernel("CUDA"), "any_device")

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        gpu.make_current()
        if is_checked and requests:  # an optimizer's step takes its parameters one by one
            _require_one_device(op, args, requests)
        try:
            return inner(args, requests)
        except MemoryError as error:
            raise gpu.OutOfMemoryError(f"{op.name}: CUDA out of memory. {error}") from None

    return route


def _require_one_device(op: Op, args: tuple[Any, ...], requests: Requests) -> None:
    """A 0-d tensor on the CPU counts as a number, unless it is written to."""
    is_in_place = op.mutated[:1] == (0,) or requests[0].kind == "inplace"
    for tensor in tensors_in(args):
        if not tensor._key & keys.CUDA and (tensor._shape or (is_in_place and tensor is args[0])):
            raise devices.mismatch(op.name, devices.current_gpu(), devices.cpu)


def _by_layout_and_dtype(op: Op, key: int) -> Route:
    if key & keys.SPARSE:
        return with_fallback(op, "SparseCUDA", through_dense(op, sparse.densified, sparse.assign))
    if key & keys.HALF and op.widens:
        return widening.through_float32(op, copies.converted, copies.assign)
    if op.formula:
        return traced(op, "cuda", op.name, functools.partial(formulas.run, op.formula))
    if "CUDA" in op.kernels or arrays.is_built_in(op):
        kernel = op.kernel("CUDA") or op.kernel("Strided")
        route = as_route(op, kernel)
        if not hasattr(kernel, "on_tensors"):
            route = _on_arrays(op, route)
            route = route if "CUDA" in op.kernels else _with_our_bfloat16(route)
        return traced(op, "cuda", getattr(kernel, "__name__", op.name), route)
    if "Composite" in op.kernels:
        return unrecorded(op)
    raise NotImplementedError(
        f"{op.name} cannot run on {devices.current_gpu()}: its entry has no CUDA kernel. "
        "Add one under `dispatch`, or move the operands with .cpu()."
    )


def _on_arrays(op: Op, kernel: Route) -> Route:
    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        args = map_tensors(copies.on_gpu, args)
        results = kernel(map_tensors(Tensor._plain_array, args), requests)
        if op.mutated[:1] == (0,) or not requests:
            return None
        operands = list(tensors_in(args))
        if not isinstance(results, tuple):
            return _as_tensor(op, results, operands)
        return tuple([None if r is None else _as_tensor(op, r, operands) for r in results])

    return route


def _with_our_bfloat16(kernel: Route) -> Route:
    """For a reduction that is given `dtype=bfloat16`, which CuPy need not be able to cast to."""

    def rounded(tensor: Tensor) -> Tensor:
        return copies.converted(tensor, dtypes.bfloat16, None)

    def route(args: tuple[Any, ...], requests: Requests) -> Any:
        if args[-1] is not dtypes.bfloat16:
            return kernel(args, requests)
        operand = copies.converted(rounded(args[0]), dtypes.float32, None)
        return rounded(kernel((operand, *args[1:-1], dtypes.float32), requests))

    return route


def _as_tensor(op: Op, array: gpu.Array, operands: list[Tensor]) -> Tensor:
    """A new tensor must have memory of its own, and the strides that PyTorch's would have."""
    if not gpu.is_array(array):
        raise TypeError(f"{op.name}: a CUDA kernel must return CuPy arrays, not {type(array)}")
    shared = [
        operand for operand in operands if gpu.cupy.may_share_memory(array, operand._plain_array())
    ]
    if op.returns_view and shared and min(array.strides, default=0) >= 0:
        offset = (array.data.ptr - shared[0].untyped_storage().data_ptr()) // array.itemsize
        return shared[0]._view(array.shape, element_strides(array), offset)
    order = arrays.result_order(op, array.ndim, operands)
    if shared or element_strides(array) != shapes.dense_strides(array.shape, order):
        array = copies.copied(array, array.dtype, order)
    return from_gpu_array(array)
