"""Checks derivatives against finite differences."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.autograd.entry import grad, wants_grad
from minitorch.core.dtypes import float64
from minitorch.core.tensor import Tensor, from_array


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare the Jacobians of `func` by backward and by central differences.

    Use float64 or complex128. A complex number counts as its two parts.
    """
    arguments = _as_tuple(inputs)
    variables = [(i, x) for i, x in enumerate(arguments) if wants_grad(x)]
    if not variables:
        raise ValueError("gradcheck: at least one input tensor must require grad")
    if any(x.dtype.to_real() is not float64 for _, x in variables):
        warnings.warn(
            "gradcheck: inputs that are not float64 or complex128 will likely fail", stacklevel=2
        )

    def outputs() -> list[Tensor]:
        results = _as_tuple(func(*arguments))
        return [_parts(y) for y in results if isinstance(y, Tensor) and y.dtype.is_inexact]

    for position, x in variables:
        numerical = _by_differences(outputs, x, eps)
        analytical = _by_backward(outputs(), x)
        if not np.allclose(analytical, numerical, rtol, atol):
            if not raise_exception:
                return False
            raise GradcheckError(
                f"Jacobian mismatch with respect to input {position}, one row for each output "
                f"element:\nnumerical:\n{numerical}\nanalytical:\n{analytical}"
            )
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    **options: Any,
) -> bool:
    """`gradcheck` for the gradients of `func`, which tests its second derivatives."""
    arguments = _as_tuple(inputs)

    def outputs(*values: Any) -> list[Tensor]:
        return list(filter(wants_grad, _as_tuple(func(*values))))

    def gradients(*values: Any) -> tuple[Tensor, ...]:
        own, seeds = values[: len(arguments)], values[len(arguments) :]
        variables = filter(wants_grad, own)
        return grad(outputs(*own), variables, seeds, create_graph=True, allow_unused=True)

    if grad_outputs is None:
        rng = np.random.default_rng(0)
        grad_outputs = [y.new_empty(y.shape).requires_grad_() for y in outputs(*arguments)]
        for parts in (_parts(seed.detach()) for seed in grad_outputs):
            parts.copy_(from_array(rng.uniform(-1, 1, parts.shape)))
    return gradcheck(gradients, (*arguments, *_as_tuple(grad_outputs)), **options)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _parts(tensor: Tensor) -> Tensor:
    return tensor.view_as_real() if tensor.dtype.is_complex else tensor


def _flat(tensors: Sequence[Tensor]) -> np.ndarray:
    arrays = [_parts(x.detach().to_dense()).double().numpy(force=True).ravel() for x in tensors]
    return np.concatenate([np.empty(0), *arrays])


def _by_differences(outputs: Callable[[], list[Tensor]], x: Tensor, eps: float) -> np.ndarray:
    values = _parts(x.detach())
    jacobian = np.empty((_flat(outputs()).size, values.numel()))
    for column, index in enumerate(np.ndindex(*values.shape)):
        original = values[index].item()
        values[index] = original + eps
        above = _flat(outputs())
        values[index] = original - eps
        below = _flat(outputs())
        values[index] = original
        jacobian[:, column] = (above - below) / (2 * eps)
    return jacobian


def _by_backward(outputs: list[Tensor], x: Tensor) -> np.ndarray:
    jacobian = np.zeros((sum(y.numel() for y in outputs), _parts(x).numel()))
    elements = ((y, index) for y in outputs for index in np.ndindex(*y.shape))
    for row, (y, index) in enumerate(elements):
        if y.requires_grad:
            seed = y.new_zeros(y.shape)
            seed[index] = 1
            jacobian[row] = _flat(grad(y, x, seed, retain_graph=True, materialize_grads=True))
    return jacobian
