"""The `out=` forms of ops, and the in-place forms of composed ones."""

from collections.abc import Callable
from typing import Any

from minitorch.core import devices, dtypes, keys
from minitorch.core.modes import mode
from minitorch.core.nested import key_of, tensors_in
from minitorch.core.requests import WRITE, Request
from minitorch.core.tensor import Tensor
from minitorch.planning.op import Op
from minitorch.planning.planner import check_writable
from minitorch.planning.sparse import refuse_filling
from minitorch.rules.pointwise import check_target


def assign(op: str, target: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """The in-place form of a composed op. `compute` gets a copy, which it may save for backward."""
    result = compute(target.clone() if mode.grad_enabled else target)
    return _deliver(op, result, target)


def has_meta_mask(indices: Any) -> bool:
    """Whether only values could tell how many positions these indices name."""
    return any(x.is_meta and x.dtype in (dtypes.bool_, dtypes.uint8) for x in tensors_in(indices))


def write_somewhere(target: Tensor, values: Any) -> Tensor:
    """A write through such a mask. Nothing shows of it but the version and the history."""
    term = values.sum().to(target.dtype) if isinstance(values, Tensor) else target.new_empty(())
    return target.add_(term.to(devices.meta))


def write_out(op: Op, args: tuple[Any, ...], out: Any, count: int) -> Any:
    targets = (out,) if count == 1 else tuple(out) if isinstance(out, list | tuple) else ()
    if len(targets) != count or not all(isinstance(target, Tensor) for target in targets):
        expected = "Tensor" if count == 1 else "Tensors"
        raise TypeError(f"{op.name}(): argument 'out' must be {expected}")
    if mode.grad_enabled and any(tensor.requires_grad for tensor in tensors_in((args, targets))):
        raise RuntimeError(
            f"{op.name}(): functions with out=... arguments don't support automatic "
            "differentiation, but one of the arguments requires grad."
        )
    for target in targets:
        check_writable(op.name, target)
        _check_device(op.name, target, key_of(tensors_in(args)))
    if count == 1:
        request = WRITE if out.layout.is_sparse else Request("write", out)
        return store(op.name, op.call(*args, (request,)), out)
    results = op.call(*args, (WRITE,) * count)
    return tuple([store(op.name, *pair) for pair in zip(results, targets, strict=True)])


def store(op: str, result: Tensor, out: Tensor | None) -> Tensor:
    """Serve an `out=` argument from a finished result. `out` takes the result's shape."""
    if out is None or out is result:
        return result
    if mode.grad_enabled and (result.requires_grad or out.requires_grad):
        raise RuntimeError(f"{op}(): out=... does not support automatic differentiation")
    _check_device(op, out, result._key)
    if out._shape != result._shape:
        check_target(op, out._spec, out._shape, result.dtype)
        out.resize_(result._shape)
    return _deliver(op, result, out)


def _check_device(op: str, out: Tensor, key: int) -> None:
    if (out._key ^ key) & keys.DEVICES:
        raise devices.mismatch(op, out.device, devices.of_key(key))


def _deliver(op: str, result: Tensor, target: Tensor) -> Tensor:
    check_target(op, target._spec, result._shape, result.dtype)
    refuse_filling(op, target, result)
    return target.copy_(result)
