"""Checks derivatives against finite differences."""

import functools
import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minitorch.autograd.entry import grad, wants_grad
from minitorch.core.dtypes import float64
from minitorch.core.tensor import Tensor, from_array

Outputs = Callable[[Tensor], list[Tensor]]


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
    check_backward_ad: bool = True,
    check_forward_ad: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
) -> bool:
    """Compare the Jacobians of `func` by backward and by central differences.

    Use float64 or complex128. A complex number counts as its two parts. The first four `check`
    options choose among backward, forward mode, and either under `vmap`. The options after them
    have no effect.
    """
    arguments = _as_tuple(inputs)
    variables = [(i, x) for i, x in enumerate(arguments) if wants_grad(x)]
    if not variables:
        raise ValueError("gradcheck: at least one input tensor must require grad")
    if any(x.dtype.to_real() is not float64 for _, x in variables):
        warnings.warn(
            "gradcheck: inputs that are not float64 or complex128 will likely fail", stacklevel=2
        )

    if not (check_backward_ad or check_forward_ad):
        raise AssertionError("gradcheck: one of check_backward_ad and check_forward_ad must be set")
    ways = {
        "backward": check_backward_ad and _by_backward,
        "forward mode": check_forward_ad and _by_forward,
        "batched backward": check_batched_grad and functools.partial(_by_batch, "jacrev"),
        "batched forward mode": check_batched_forward_grad
        and functools.partial(_by_batch, "jacfwd"),
    }

    def outputs(old: Tensor, new: Tensor) -> list[Tensor]:
        results = _as_tuple(func(*[new if given is old else given for given in arguments]))
        return [_parts(y) for y in results if isinstance(y, Tensor) and y.dtype.is_inexact]

    for position, x in variables:
        function = functools.partial(outputs, x)
        numerical = _by_differences(function, x, eps)
        for way, jacobian in ways.items():
            if jacobian and not np.allclose(found := jacobian(function, x), numerical, rtol, atol):
                if not raise_exception:
                    return False
                raise GradcheckError(
                    f"Jacobian mismatch with respect to input {position}, by {way}, one row for "
                    f"each output element:\nnumerical:\n{numerical}\nanalytical:\n{found}"
                )
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    check_rev_over_rev: bool = True,
    check_fwd_over_rev: bool = False,
    **options: Any,
) -> bool:
    """`gradcheck` for the gradients of `func`, which tests its second derivatives."""
    options |= {"check_backward_ad": check_rev_over_rev, "check_forward_ad": check_fwd_over_rev}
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


def _by_differences(outputs: Outputs, x: Tensor, eps: float) -> np.ndarray:
    values = _parts(x.detach())
    jacobian = np.empty((_flat(outputs(x)).size, values.numel()))
    for column, index in enumerate(np.ndindex(*values.shape)):
        original = values[index].item()
        values[index] = original + eps
        above = _flat(outputs(x))
        values[index] = original - eps
        below = _flat(outputs(x))
        values[index] = original
        jacobian[:, column] = (above - below) / (2 * eps)
    return jacobian


def _by_backward(function: Outputs, x: Tensor) -> np.ndarray:
    outputs = function(x)
    jacobian = np.zeros((sum(y.numel() for y in outputs), _parts(x).numel()))
    elements = ((y, index) for y in outputs for index in np.ndindex(*y.shape))
    for row, (y, index) in enumerate(elements):
        if y.requires_grad:
            seed = y.new_zeros(y.shape)
            seed[index] = 1
            jacobian[row] = _flat(grad(y, x, seed, retain_graph=True, materialize_grads=True))
    return jacobian


def _by_forward(function: Outputs, x: Tensor) -> np.ndarray:
    jvp, parts = importlib.import_module("minitorch.func").jvp, _parts(x)
    jacobian = np.empty((_flat(function(x)).size, parts.numel()))
    for column, index in enumerate(np.ndindex(*parts.shape)):
        tangent = x.new_zeros(x.shape)
        _parts(tangent)[index] = 1
        jacobian[:, column] = _flat(jvp(function, (x,), (tangent,))[1])
    return jacobian


def _by_batch(transform: str, function: Outputs, x: Tensor) -> np.ndarray:
    def of_parts(parts: Tensor) -> list[Tensor]:
        return function(parts.view_as_complex() if x.dtype.is_complex else parts)

    blocks = getattr(importlib.import_module("minitorch.func"), transform)(of_parts)(_parts(x))
    return _flat(blocks).reshape(-1, _parts(x).numel())
