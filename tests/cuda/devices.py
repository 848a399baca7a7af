"""Runs one function on the CPU and on the GPU, and compares all that comes of it.

    check(lambda t, x, w: t.conv2d(x, w, stride=2), (2, 17, 9, 7), (5, 17, 3, 3))

It is `oracle.check` with our own CPU backend as the oracle, so it needs no PyTorch.
"""

import functools
from types import SimpleNamespace

import numpy as np

import minitorch

# Of the largest value. 16-bit results may land on the neighbouring float.
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 2e-3, "bfloat16": 1.6e-2}
FACTORIES = (
    "arange",
    "empty",
    "eye",
    "full",
    "ones",
    "rand",
    "randint",
    "randperm",
    "tensor",
    "zeros",
)


class OnDevice:
    """minitorch, with factories and layers that put what the caller asks for on one device."""

    def __init__(self, device):
        for name in FACTORIES:
            setattr(self, name, functools.partial(getattr(minitorch, name), device=device))
        self.device, self.nn = device, SimpleNamespace(**vars(minitorch.nn))
        for name, layer in vars(minitorch.nn).items():
            if isinstance(layer, type) and issubclass(layer, minitorch.nn.Module):
                setattr(self.nn, name, functools.partial(self._layer, layer))

    def _layer(self, layer, *args, **kwargs):
        return layer(*args, **kwargs).to(self.device)  # with the CPU's random weights

    def from_numpy(self, array):
        return minitorch.from_numpy(array).to(self.device)

    def __getattr__(self, name):
        return getattr(minitorch, name)


on_device = functools.cache(OnDevice)


def values(tensor):
    tensor = tensor.detach().cpu().to_dense()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def tensors_of(result):
    if isinstance(result, tuple | list):
        return [tensor for item in result for tensor in tensors_of(item)]
    return [result] if isinstance(result, minitorch.Tensor) else []


def assert_same(on_gpu, on_cpu, tolerance=None):
    """The same shapes, dtypes and layouts, and values within the dtype's tolerance."""
    for ours, theirs in zip(tensors_of(on_gpu), tensors_of(on_cpu), strict=True):
        assert ours.is_cuda and not theirs.is_cuda
        assert (ours.shape, ours.dtype, ours.layout) == (theirs.shape, theirs.dtype, theirs.layout)
        expected = values(theirs)
        if theirs.is_floating_point():
            bound = tolerance or TOLERANCES[theirs.dtype.name]
            scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1e-2)
            np.testing.assert_allclose(values(ours), expected, 0, bound * scale)
        else:
            np.testing.assert_array_equal(values(ours), expected)


def make_operands(device, operands, dtype="float32", grad=True):
    """A shape is filled with normal numbers, and a NumPy array taken as it is."""
    rng, tensors = np.random.default_rng(0), []
    for operand in operands:
        if isinstance(operand, tuple):
            tensor = minitorch.from_numpy(np.asarray(rng.standard_normal(operand)))
            tensor = tensor if "float" in dtype else (tensor * 3).abs()
            tensor = tensor.to(getattr(minitorch, dtype))
        else:
            tensor = minitorch.tensor(operand)
        tensors.append(tensor.to(device).requires_grad_(grad and tensor.is_floating_point()))
    return tensors


def gradients(outputs, leaves, create_graph=False):
    rng, outputs = np.random.default_rng(1), [y for y in outputs if y.requires_grad]
    if not outputs:
        return []
    seeds = [minitorch.tensor(np.asarray(rng.uniform(-1, 1, y.shape))).to(y) for y in outputs]
    options = {"create_graph": create_graph, "materialize_grads": True}
    return minitorch.autograd.grad(outputs, leaves, seeds, **options)


def run(device, function, operands, dtype="float32", grad=True, twice=False):
    tensors = make_operands(device, operands, dtype, grad)
    minitorch.manual_seed(0)
    outputs = tensors_of(function(on_device(device), *tensors))
    assert outputs
    leaves = [x for x in tensors if x.requires_grad]
    first = gradients(outputs, leaves, twice) if leaves else []
    return outputs, first, gradients([g * g for g in first], leaves) if twice else []


def check(function, *operands, tolerance=None, **options):
    """Compare results and gradients; with `twice`, second derivatives too."""
    on_gpu, on_cpu = (run(device, function, operands, **options) for device in ("cuda", "cpu"))
    assert_same(on_gpu, on_cpu, tolerance)
