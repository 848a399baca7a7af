"""Runs one function under PyTorch and under minitorch, and compares all that comes of it.

    check(lambda t, x, w: t.conv2d(x, w, stride=2), (2, 17, 9, 7), (5, 17, 3, 3))

The function gets the library and one tensor for each operand. An operand is a shape, which is
filled with normal numbers, or a NumPy array. Floating-point and complex operands require grad.
"""

import warnings

import numpy as np
import pytest
import torch

import minitorch

# Of the largest value. 16-bit results may land on the neighbouring float.
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 2e-3, "bfloat16": 1.6e-2}
TOLERANCES |= {"complex128": 1e-9, "complex64": 1e-4}


def dtype_name(tensor):
    return str(tensor.dtype).removeprefix("torch.")


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def values(tensor):
    tensor = tensor.detach().to_dense().resolve_conj().resolve_neg()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def assert_same(ours, theirs, tolerance=None, what="result"):
    """The same structure, shapes and dtypes, and values within the dtype's tolerance."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), what
        for key in theirs:
            assert_same(ours[key], theirs[key], tolerance, f"{what}[{key!r}]")
    elif isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs), what
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, tolerance, f"{what}[{index}]")
    elif isinstance(theirs, torch.Tensor):
        assert isinstance(ours, minitorch.Tensor), what
        assert (tuple(ours.shape), dtype_name(ours)) == (theirs.shape, dtype_name(theirs)), what
        expected = values(theirs)
        if is_inexact(theirs):
            bound = TOLERANCES[dtype_name(theirs)] if tolerance is None else tolerance
            scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1e-2)
            np.testing.assert_allclose(values(ours), expected, 0, bound * scale, err_msg=what)
        else:
            np.testing.assert_array_equal(values(ours), expected, err_msg=what)
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, rel=1e-5, nan_ok=True), what
    else:
        assert ours == theirs, what


def make_operands(lib, operands, dtype="float32", grad=True):
    rng = np.random.default_rng(0)
    tensors = []
    for operand in operands:
        if isinstance(operand, tuple) and "complex" in dtype:
            numbers = rng.standard_normal((*operand, 2)).view(np.complex128)[..., 0]
            tensor = lib.from_numpy(numbers.copy()).to(getattr(lib, dtype))
        elif isinstance(operand, tuple):
            tensor = lib.from_numpy(np.asarray(rng.standard_normal(operand)))
            tensor = (tensor if "float" in dtype else (tensor * 3).abs()).to(getattr(lib, dtype))
        else:
            tensor = lib.from_numpy(np.array(operand))
        tensors.append(tensor.requires_grad_(grad and is_inexact(tensor)))
    return tensors


def tensors_of(lib, result):
    if isinstance(result, tuple | list):
        return [tensor for item in result for tensor in tensors_of(lib, item)]
    return [result] if isinstance(result, lib.Tensor) else []


def gradients(lib, outputs, leaves, create_graph=False):
    """For random output gradients: with all ones, many wrong formulas would pass."""
    rng = np.random.default_rng(1)
    outputs = [y for y in outputs if y.requires_grad]
    if not outputs:
        return [lib.zeros_like(leaf) for leaf in leaves]

    def seed(y):
        draws = rng.uniform(-1, 1, tuple(y.shape))
        if y.is_complex():
            draws = draws + 1j * rng.uniform(-1, 1, tuple(y.shape))
        return lib.from_numpy(np.asarray(draws)).to(y.dtype)

    seeds = list(map(seed, outputs))
    return lib.autograd.grad(
        outputs, leaves, seeds, create_graph=create_graph, materialize_grads=True
    )


def _run(lib, function, operands, dtype, grad, twice):
    tensors = make_operands(lib, operands, dtype, grad)
    lib.manual_seed(0)
    found = {"result": function(lib, *tensors)}
    outputs = tensors_of(lib, found["result"])
    found["requires_grad"] = [y.requires_grad for y in outputs]
    if leaves := [x for x in tensors if x.requires_grad]:
        found["gradients"] = gradients(lib, outputs, leaves, create_graph=twice)
        if twice:
            found["second"] = gradients(lib, [g * g for g in found["gradients"]], leaves)
    return found


def check(function, *operands, dtype="float32", grad=True, twice=False, tolerance=None):
    """Compare results and gradients; with `twice`, second derivatives too."""
    with warnings.catch_warnings(action="ignore"):
        theirs = _run(torch, function, operands, dtype, grad, twice)
    assert_same(_run(minitorch, function, operands, dtype, grad, twice), theirs, tolerance, "")


def check_raises(function, *operands, dtype="float32", grad=False):
    """Both must raise, and minitorch the type of exception that PyTorch does."""
    with warnings.catch_warnings(action="ignore"), pytest.raises(Exception) as theirs:
        function(torch, *make_operands(torch, operands, dtype, grad))
    tensors = make_operands(minitorch, operands, dtype, grad)
    with pytest.raises(theirs.type):
        function(minitorch, *tensors)


def through_convolution(lib, x):
    """The same values, fresh from a convolution: in minitorch, blocked."""
    channels, rank = x.shape[1], x.ndim - 2
    identity = lib.eye(channels, dtype=x.dtype).reshape(channels, channels, *[1] * rank)
    return getattr(lib, f"conv{rank}d")(x, identity)
