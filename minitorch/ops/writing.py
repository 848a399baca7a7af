"""The in-place and `out=` forms of ops."""

from collections.abc import Callable
from typing import Any

from minitorch.autograd.mutation import edge_of
from minitorch.core import devices, keys
from minitorch.core.modes import mode
from minitorch.core.requests import WRITE, Request
from minitorch.core.tensor import Tensor
from minitorch.kernels.dispatch import Route, key_of, tensors_in
from minitorch.kernels.elementwise import check_target


def check_writable(op: str, target: Tensor) -> None:
    array = target._array
    if array is None or getattr(array.flags, "carray", False):  # CuPy lacks these two flags
        return
    if not getattr(array.flags, "writeable", True) or target._storage.owner.is_locked:
        raise RuntimeError(f"{op}: the tensor shares a read-only array. clone() it first.")
    steps = zip(array.shape, array.strides, strict=True)
    if array.size and op not in ("fill_", "zero_") and any(n > 1 and not step for n, step in steps):
        raise RuntimeError(
            f"{op}: more than one element of the written-to tensor refers to a single memory "
            "location, as after expand(). clone() it first."
        )


def count_write(written: Any) -> None:
    """Advance the version of a tensor, of each in a list, or of nothing."""
    if isinstance(written, Tensor):
        written._storage.version += 1
    else:
        for tensor in written or ():
            tensor._storage.version += 1


def refuse_history(op: str, args: tuple[Any, ...]) -> None:
    """For an in-place form with no derivative: its target's history would become a lie."""
    if mode.grad_enabled and edge_of(args[0]):
        raise RuntimeError(f"{op} has no derivative, but its target requires grad. Use no_grad().")


def write_in_place(op: str, route: Route, args: tuple[Any, ...]) -> None:
    target = args[0]
    check_writable(op, target)
    _deliver(op, route(args, (Request("inplace", target),)), target)


def assign(op: str, target: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """The in-place form of a composed op. `compute` gets a copy, which it may save for backward."""
    result = compute(target.clone() if mode.grad_enabled else target)
    check_target(op, target, result._shape, result.dtype)
    _refuse_filling(op, target, result)
    return target.copy_(result)


def write_out(op: str, route: Route, args: tuple[Any, ...], out: Any, count: int) -> Any:
    targets = (out,) if count == 1 else tuple(out) if isinstance(out, list | tuple) else ()
    if len(targets) != count or not all(isinstance(target, Tensor) for target in targets):
        raise TypeError(f"{op}(): argument 'out' must be {'Tensor' if count == 1 else 'Tensors'}")
    if mode.grad_enabled and any(map(edge_of, tensors_in((args, targets)))):
        raise RuntimeError(
            f"{op}(): functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad."
        )
    on_gpu = key_of(tensors_in(args)) & keys.CUDA
    for target in targets:
        check_writable(op, target)
        _check_device(op, target, on_gpu)
    if count == 1:
        request = WRITE if out.is_sparse else Request("write", out)
        return store(op, route(args, (request,)), out)
    results = route(args, (WRITE,) * count)
    return tuple([store(op, *pair) for pair in zip(results, targets, strict=True)])


def store(op: str, result: Tensor, out: Tensor | None) -> Tensor:
    """Serve an `out=` argument from a finished result. `out` takes the result's shape."""
    if out is None:
        return result
    if mode.grad_enabled and (edge_of(result) or edge_of(out)):
        raise RuntimeError(f"{op}(): out=... does not support automatic differentiation")
    _check_device(op, out, result._key & keys.CUDA)
    if out._shape != result._shape:
        check_target(op, out, out._shape, result.dtype)
        out.resize_(result._shape)
    _deliver(op, result, out)
    return out


def _check_device(op: str, out: Tensor, on_gpu: int) -> None:
    if out._key & keys.CUDA != on_gpu:
        raise devices.mismatch(op, devices.current_gpu(), devices.cpu)


def _refuse_filling(op: str, target: Tensor, result: Tensor) -> None:
    """A step written by hand must not give a sparse parameter, or its `.data`, new entries."""
    if target.is_sparse and not result.is_sparse:
        is_data = target._storage.owner is not target._storage
        if is_data or (target.requires_grad and target.is_leaf):
            raise RuntimeError(
                f"{op}: the result is dense, and would fill in the zeros of a sparse parameter. "
                "Keep a dense operand to its entries with operand.sparse_mask(parameter)."
            )


def _deliver(op: str, result: Tensor, target: Tensor) -> None:
    if result is target:
        target._storage.version += 1
    else:
        check_target(op, target, result._shape, result.dtype)
        _refuse_filling(op, target, result)
        target._alias().copy_(result._alias())
