"""`help()` has something to say about every public function, class and method."""

import dataclasses
import importlib
import inspect

import pytest

NAMESPACES = [
    "minitorch", "accelerator", "amp", "autograd", "backends", "compiler", "cuda", "distributed",
    "distributions", "hub", "jit", "linalg", "multiprocessing", "nn", "nn.functional", "nn.grad",
    "nn.init", "nn.parallel", "nn.utils", "nn.utils.parametrizations", "nn.utils.parametrize",
    "nn.utils.rnn", "onnx", "optim", "optim.lr_scheduler", "optim.swa_utils", "profiler",
    "serialization", "sparse", "special", "testing", "utils.checkpoint", "utils.data",
    "vision.datasets",
    "vision.models", "vision.transforms", "vision.transforms.functional", "vision.utils",
]  # fmt: skip


def public(owner):
    """Its functions, classes and properties, less those that come from other packages."""
    for name, value in inspect.getmembers_static(owner):
        value = getattr(value, "theirs", value)  # a subclass's own version of a Tensor's member
        value = getattr(value, "fget", getattr(value, "__func__", value))
        is_code = inspect.isroutine(value) or inspect.isclass(value)
        if (
            is_code
            and not name.startswith("_")
            and str(getattr(value, "__module__", "")).startswith("minitorch")
        ):
            yield name, value


def undocumented(module):
    for name, value in public(module):
        is_made_up = dataclasses.is_dataclass(value) and value.__doc__.startswith(f"{name}(")
        if not value.__doc__ or is_made_up:
            yield name
        if inspect.isclass(value):  # a method may lean on the docstring of the one it overrides
            methods = (m for m, function in public(value) if function.__name__ != "<lambda>")
            yield from (f"{name}.{m}" for m in methods if not inspect.getdoc(getattr(value, m)))


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_public_names_have_docstrings(namespace):
    module = importlib.import_module(f"minitorch.{namespace}".removesuffix(".minitorch"))
    assert list(undocumented(module)) == []
